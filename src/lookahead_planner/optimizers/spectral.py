"""Spectral gradient steps (Barzilai and Borwein, 1988) for the plan kept from the last decision.

That plan starts close to a minimum. Adam's steps are sized without regard to curvature, so where
the minimum is narrow and its cost is not zero, as when holding a load, they all overshoot. The plan
then never improves, and the robot drifts off its goal. These steps are sized by the curvature that
the last one met.
"""

from typing import NamedTuple

from lookahead_planner.arrays import Floats
from lookahead_planner.costs.objective import Bounds
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.interface import Batch

# The first step only has to measure the curvature, so it is cut to this share of Adam's.
PROBE = 0.1


class Secant(NamedTuple):
    """Plan 0 as it was last unrolled, and its gradient. Each is (rows, horizon, actions)."""

    plans: Floats
    gradients: Floats


@part
def measure(bounds: Bounds, batch: Batch, secant: Secant, row: int) -> float:
    """Remember plan 0. Return 1 / curvature along its last step, or 0 if that is not positive.

    Actions are measured in half command ranges, so their units do not matter.
    """
    length = bend = 0.0
    for t in range(batch.plans.shape[1]):
        for a in range(batch.plans.shape[2]):
            u, slope = batch.plans[row, t, a, 0], batch.gradients[row, t, a, 0]
            moved, term = u - secant.plans[row, t, a], bounds[a]
            if moved != 0:
                length += (2 * moved / (term.high - term.low)) ** 2
            bend += moved * (slope - secant.gradients[row, t, a])
            secant.plans[row, t, a], secant.gradients[row, t, a] = u, slope
    return length / bend if bend > 0 else 0.0


@part
def shorten(batch: Batch, secant: Secant, row: int) -> None:
    """Cut the step that plan 0 has taken since `measure` to a probe."""
    for t in range(batch.plans.shape[1]):
        for a in range(batch.plans.shape[2]):
            u = secant.plans[row, t, a]
            batch.plans[row, t, a, 0] = u + PROBE * (batch.plans[row, t, a, 0] - u)


@part
def descend(
    bounds: Bounds, batch: Batch, secant: Secant, row: int, rate: float, size: float
) -> None:
    """Replace the step that plan 0 has taken since `measure` by one down its gradient.

    rate: from `measure`. size: the furthest that an action may move, in half command ranges.
    """
    for t in range(batch.plans.shape[1]):
        for a in range(batch.plans.shape[2]):
            half_range = (bounds[a].high - bounds[a].low) / 2
            move = min(max(rate * half_range * secant.gradients[row, t, a], -size), size)
            batch.plans[row, t, a, 0] = secant.plans[row, t, a] - half_range * move
