"""Add up a plan's steps under a model that has an `Outlook`: learned costs, ends, uncertainty."""

from typing import Any, NamedTuple

from lookahead_planner.dynamics.base import Outlook


class Attitude(NamedTuple):
    """discount: what the next step counts for, against this one.

    caution: the cost of a step that is fully uncertain. If it is negative, such steps are sought.
    distrust: the share of their trust that such a step takes from itself and all later ones.
    """

    discount: float = 1.0
    caution: float = 0.0
    distrust: float = 0.0


class Tally(NamedTuple):
    """What a plan carries from step to step, as it is before the first.

    alive: what the next step counts for. believed: the last step's cost, as far as it was trusted.
    """

    total: Any = 0.0
    alive: Any = 1.0
    trust: Any = 1.0
    believed: Any = 0.0


def add_step(tally: Tally, cost: Any, outlook: Outlook | None, attitude: Attitude) -> Tally:
    """cost: of the step's terms."""
    if outlook is None:
        return Tally(tally.total + cost)
    # As far as a step is not trusted, the cost of the one before stands in for its own.
    believed = tally.believed + tally.trust * (cost + outlook.cost - tally.believed)
    return Tally(
        tally.total + tally.alive * (believed + attitude.caution * outlook.uncertainty),
        tally.alive * attitude.discount * (1 - outlook.ends),
        tally.trust * (1 - attitude.distrust * outlook.uncertainty),
        believed,
    )
