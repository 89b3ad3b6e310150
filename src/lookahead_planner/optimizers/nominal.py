"""Where iLQR's nominal plan comes from: the frames that its next step is worked out around."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.costs.term import PAST
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.frames import Work, World, sizes
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.linearise import linearise
from lookahead_planner.rollout.matrices import least_squares

HOLDING_ROUNDS = 3


@part
def shift(world: World, batch: Batch, kept: Floats, row: int) -> None:
    """Make the best plan, one step on, the nominal one, with its angles on the state's own turn."""
    nominal, actions = batch.feedback.nominal[row], len(world.bounds)
    for t in range(len(kept)):
        for i in range(kept.shape[1]):
            nominal[t, i] = kept[min(t + 1, len(kept) - 1), i]
    # Terms that look further back than the last action would take its standing still for a jolt.
    for a in range(actions if len(batch.feedback.places) > len(world.wraps) + actions else 0):
        bound = world.bounds[a]
        nominal[-1, a] = min(max(2 * kept[-1, a] - kept[-2, a], bound.low), bound.high)
    for i in range(actions, actions + len(world.wraps)):
        nominal[-1, i] += kept[-1, i] - kept[-2, i]
        if world.wraps[i - actions]:
            turns = np.rint((batch.history[row, PAST - 1, i] - nominal[PAST - 1, i]) / math.tau)
            for t in range(len(kept)):
                nominal[t, i] += math.tau * turns


@part
def stay(batch: Batch, row: int) -> None:
    """An episode's first nominal plan stays where the robot is, which is inside the limits.

    Its action may not do that, but the backward pass allows for the difference.
    """
    nominal = batch.feedback.nominal[row]
    for t in range(len(nominal)):
        for i in range(batch.history.shape[2]):
            nominal[t, i] = batch.history[row, min(t, PAST - 1), i]


@part
def hold(
    world: World, work: Work, batch: Batch, row: int, matrices: Doubles, slopes: Doubles
) -> None:
    """Give that plan the action which comes nearest to staying."""
    nominal, (actions, size, _) = batch.feedback.nominal[row], sizes(world)
    for _ in range(HOLDING_ROUNDS):
        linearise(world, work, nominal[PAST - 1 : PAST + 1], batch.disturbances[row], slopes)
        least_squares(matrices[0], slopes[0], size, actions, actions + size + 1)
        for a in range(actions):
            u = nominal[PAST, a] - matrices[0, a, actions + size]
            for t in range(PAST, len(nominal) if abs(u) < np.inf else 0):
                nominal[t, a] = min(max(u, world.bounds[a].low), world.bounds[a].high)


@part
def extend(batch: Batch, angles: Mask, row: int) -> None:
    """Make a nominal plan that is cut short go on along the reference."""
    nominal = batch.feedback.nominal[row]
    for t in range(batch.feedback.lengths[row], len(batch.reference)):
        for i in range(batch.history.shape[2]):
            before = nominal[PAST + t - 1, i]
            wanted = batch.reference[t, i] if i < len(angles) else before
            wraps = i < len(angles) and angles[i]
            turns = np.rint((before - wanted) / math.tau) if wraps else 0.0
            nominal[PAST + t, i] = wanted + math.tau * turns
    batch.feedback.lengths[row] = len(batch.reference)


@routine
def take(batch: Batch, row: int, plan: int, frames: Floats) -> None:
    """Copy one of a row's plans, with its past and its path."""
    actions = batch.plans.shape[2]
    for t in range(PAST):
        for i in range(batch.history.shape[2]):
            frames[t, i] = batch.history[row, t, i]
    for t in range(batch.feedback.lengths[row]):
        for a in range(actions):
            frames[PAST + t, a] = batch.plans[row, t, a, plan]
        for i in range(batch.paths.shape[2]):
            frames[PAST + t, actions + i] = batch.paths[row, t, i, plan]
