"""Add up a plan's steps under a model that has an `Outlook`: learned costs, ends, uncertainty."""

from typing import Any, NamedTuple

from lookahead_planner.dynamics.base import Outlook


class Attitude(NamedTuple):
    """discount: what the next step counts for, against this one.

    caution: the cost of a step that is fully uncertain. If it is negative, such steps are sought.
    """

    discount: float = 1.0
    caution: float = 0.0


class Tally(NamedTuple):
    """What a plan carries from step to step, as it is before the first.

    alive: what the next step counts for.
    """

    total: Any = 0.0
    alive: Any = 1.0


def add_step(tally: Tally, cost: Any, outlook: Outlook | None, attitude: Attitude) -> Tally:
    """cost: of the step's terms."""
    if outlook is None:
        return Tally(tally.total + cost)
    return Tally(
        tally.total + tally.alive * (cost + outlook.cost + attitude.caution * outlook.uncertainty),
        tally.alive * attitude.discount * (1 - outlook.ends),
    )
