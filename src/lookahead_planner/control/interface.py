"""What the two controllers have in common."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookahead_planner.errors import LookaheadError
from lookahead_planner.task import Task


@dataclass(frozen=True)
class Plan:
    """One decision's plan. After a call with many states, each field has one more, first, axis.

    actions: (horizon, actions) in command units, or (horizon,) action numbers for a grid. The first
        is the one returned.
    states: (horizon + 1, state) or images, from the given state on. Angles run on without wrapping.
    cost: of those steps, plus the value of the last state if a value network is in use.
    """

    actions: NDArray[Any]
    states: NDArray[Any]
    cost: Any


class Control(Protocol):
    """The state between decisions. passes: how often the last one unrolled the model."""

    task: Task
    passes: int

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        """The action, and whether the search ended by itself and in time."""

    def plan(self) -> Plan:
        """The last decision's plan."""

    def reset(self, rows: ArrayLike | None) -> None:
        """Start a new episode."""

    def set_goal(self, goal: ArrayLike) -> None:
        """Aim for another goal from the next decision on."""


def numbers(name: str, given: Any) -> NDArray[np.float64]:
    """A float64 copy of a list, an array or a torch tensor."""
    try:
        plain = given.detach().cpu().numpy() if hasattr(given, "detach") else given
        return np.array(plain, float, order="C")
    except (TypeError, ValueError):
        raise LookaheadError(f"the {name} is not an array of numbers: {given!r:.60}") from None
