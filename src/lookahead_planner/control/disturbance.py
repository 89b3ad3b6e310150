"""Estimate what load, sag or friction adds to each command, so that plans can cancel it.

After each step, the estimate moves towards the addition that would have made the model right. This
is integral action on the model's error, so it does not wind up while a goal is far away.

A position servo mends its own passing errors, more stiffly than a plan would. A plan that started
from each reading would take that stiffness away, and shake. So it starts from the model's own
state, kept within some slack of the reading.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.frames import World, advance, encode, lay_out, sizes
from lookahead_planner.rollout.lanes import numbers_of, skip, width
from lookahead_planner.rollout.matrices import PADDING, least_squares, padded
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.robot import RobotTask

SECONDS, LARGEST_SHARE = 0.25, 0.2
# The largest estimate: as a share of the command's range, and in its own unit.
MOST = {"effort": (0.15, math.inf), "velocity": (0.1, math.inf), "position": (0.1, 0.1)}
# Rigid bodies carry payloads, which take up to about half of what a motor can give.
MOST_LOAD = (0.25, math.inf)
# A step that would take this many times the largest estimate to explain was a knock or a block.
UNSTEADY = 4.0
# A model errs most in the fastest motion, and that is no load. A step counts half if it changes a
# number of the state by this many times its scale, which is about its usual change.
BRISK = 2.0


def most_disturbance(task: RobotTask, rigid: bool = False) -> Doubles:
    """(actions,). rigid: for a model of rigid bodies."""
    share, most = MOST_LOAD if rigid else MOST[task.interface]
    return np.asarray(np.minimum(share * np.ptp(task.plan_limits, axis=0), most))


class Estimate(NamedTuple):
    """before: (rows, state), the last states; NaN at an episode's start.

    believed: (rows, state), those that the plans started from. slack: (state,).
    scale: (state,), what each number's error is measured in. share: of an error, taken in a step.
    matrices: scratch.
    """

    before: Floats
    believed: Floats
    slack: Doubles
    scale: Doubles
    most: Doubles
    share: float
    matrices: Doubles


class DisturbanceObserver:
    """far: as in `Model`."""

    def __init__(self, task: RobotTask, rollout: KernelRollout, far: Floats, rows: int) -> None:
        most, self._rollout = most_disturbance(task), rollout
        self._estimate = Estimate(
            np.full((rows, rollout.size), np.nan, np.float32),
            np.zeros((rows, rollout.size), np.float32),
            far.astype(float) * (task.interface == "position" and not task.swings),
            far.astype(float) + 1e-12,
            most,
            min(LARGEST_SHARE, 1 / task.rate / SECONDS),
            np.zeros((2, len(far) + PADDING, padded(len(most) + 1))),
        )
        self._arguments: tuple[Any, ...] = ()
        example = np.zeros((0, 0, 0), "f4"), np.zeros((0, 0)), np.zeros((0, 0), "f4")
        self._observe = bind(_observe, *self._job(), *example)

    def restart(self, rows: Mask) -> None:
        self._estimate.before[rows] = np.nan

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, state), to the states that it remembers."""
        self._estimate.before[:] += change
        self._estimate.believed[:] += change

    def observe(self, history: Floats, acting: Doubles, disturbances: Floats) -> None:
        """Update a batch's `disturbances`, and the states that have just entered its history.

        acting: (rows, actions), the commands that were in effect since the states before.
        """
        self._observe(*self._job(), history, acting, disturbances)

    def install(self, dynamics: Dynamics) -> None:
        """Go on with others of the same shape."""
        self._rollout.install(dynamics, None, None)
        self._arguments = ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arguments": ()}

    def _job(self) -> tuple[Any, ...]:
        if not self._arguments:
            variant = self._rollout.variant(wide=False, gradients=False, terms=False)
            self._arguments = (variant.world, *self._rollout.scratch(variant, 1), self._estimate)
        return self._arguments


@compiled
def _observe(
    world: World,
    memory: Floats,
    starts: Indices,
    estimate: Estimate,
    history: Floats,
    acting: Doubles,
    disturbances: Floats,
) -> None:
    work, (m, size, length) = lay_out(memory, starts), sizes(world)
    frame, lanes, n = skip(work.frames, length), width(work.frames), len(estimate.scale)
    values, slopes, system = numbers_of(frame), estimate.matrices[0], estimate.matrices[1]
    for row in range(len(history)):
        now, before, d = history[row, -1, m:], estimate.before[row], numbers_of(disturbances[row])
        believed, fresh, fastest = estimate.believed[row], np.isnan(before[0]), 0.0
        for i in range(size):
            frame[m - length + i], before[i] = before[i], now[i]
            values[(m - length + i + 1) * lanes - 1] = believed[i]
        encode(world.wraps, skip(frame, m - length), work.inputs)
        # The first lane takes the step as it was, the next ones with more of one command each,
        # and the last from the believed state.
        for first in range(0, m, lanes - 2):
            count = min(lanes - 2, m - first)
            for a in range(m):
                frame[a] = acting[row, a]
            for k in range(count):
                values[(first + k) * lanes + k + 1] += estimate.most[first + k]
            advance(world, work, 0, frame, (d, d, d))
            for i in range(n):
                predicted = skip(values, (m + i) * lanes)
                for k in range(count):
                    slopes[i, first + k] = (predicted[k + 1] - predicted[0]) / estimate.scale[i]
                miss = np.float64(now[i] - predicted[0])
                miss -= math.tau * np.rint(miss / math.tau) if world.wraps[i] else 0.0
                slopes[i, m] = miss / estimate.scale[i]
                change = miss + predicted[0] - values[(m - length + i) * lanes]
                fastest = max(fastest, abs(change) / estimate.scale[i])

        for i in range(n):
            miss, slack = now[i] - values[(m + i + 1) * lanes - 1], estimate.slack[i]
            if slack and not fresh and abs(miss) < np.inf:
                now[i] -= min(max(miss, -slack), slack)
        for i in range(size):
            believed[i] = now[i]

        least_squares(system, slopes, n, m, m + 1)
        share = estimate.share / (1 + (fastest / BRISK) ** 4)
        for a in range(m):
            most, step = estimate.most[a], system[a, m] * estimate.most[a]
            if abs(d[a] + step) <= UNSTEADY * most:  # never NaN
                d[a] = min(max(d[a] + share * step, -most), most)
