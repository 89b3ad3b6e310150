"""Look-ahead planning through a learned world model."""

from typing import TYPE_CHECKING

from lookahead_planner.errors import LookaheadError, PlanningError

if TYPE_CHECKING:
    from lookahead_planner.planner import Planner

__all__ = ["LookaheadError", "Planner", "PlanningError"]


def __getattr__(name: str) -> object:
    # The logger and the simulators live in this package too, and must not pay for numba.
    if name == "Planner":
        from lookahead_planner.planner import Planner

        return Planner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
