"""Cut a rigid-body arm's efforts back to those that keep its accelerations and speeds in limits.

To a plan those limits are penalties, which a few passes of its optimiser may not settle.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.costs.limits import MARGIN, command_changes
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.tasks.robot import RobotTask

# The shares of an acceleration's and a velocity's limit that it lets through. The rest is for the
# model's error.
ACCELERATION_SHARE, VELOCITY_SHARE = 0.85, 1 - MARGIN
# Dry friction turns within a period, so that is followed in steps of at most so many seconds. It
# also makes a cut miss, which is then made again, up to so many times, until it is this close.
SUBSTEP, ROUNDS, CLOSE = 0.002, 4, 0.002
# The rows of the limits, and of the scratch.
ACCELERATION, SLOWEST, FASTEST, LOWEST, HIGHEST, CHANGE = range(6)
SECONDS, EFFORTS, PLANNED, ALLOWED, BEFORE, AFTER = range(6)


class EffortClamp:
    """mechanism: the model's, which may be replaced."""

    def __init__(self, task: RobotTask, mechanism: Mechanism) -> None:
        joints, self.mechanism = task.joints.values(), mechanism
        most = ACCELERATION_SHARE * np.array([joint.acceleration or math.inf for joint in joints])
        stated = [joint.velocity or (-math.inf, math.inf) for joint in joints]
        speeds = VELOCITY_SHARE * np.transpose(stated)
        self._limits = np.array([most, *speeds, *task.command_limits, command_changes(task)[:, 0]])
        self._substeps = math.ceil(1 / task.rate / SUBSTEP - 1e-9)
        self._scratch = np.full((AFTER + 1, len(joints)), 1 / task.rate / self._substeps)
        self._after, rows = np.zeros((2, 2 * len(joints))), np.zeros((0, 0))
        example = rows, np.zeros((0, 0, 0), "f4"), np.zeros((0, 0), "f4"), rows
        self._clamp = bind(_clamp, *self._job(), *example)

    @property
    def after(self) -> Doubles:
        """(state,): where the last row's action leads."""
        return np.asarray(self._after[0])

    def __call__(self, batch: Batch, states: Doubles, actions: Doubles) -> None:
        """Change the actions, (rows, actions), in place.

        states: (rows, state), those that the batch's plans start from.
        """
        self._clamp(*self._job(), states, batch.history, batch.disturbances, actions)

    def _job(self) -> tuple[object, ...]:
        mechanism = self.mechanism
        programs = mechanism.compiled("advance").address, mechanism.compiled("efforts").address
        own = self._limits, self._scratch, self._substeps, self._after
        return *programs, mechanism.numbers, *own


@compiled
def _clamp(
    advance: int,
    inverse: int,
    numbers: Doubles,
    limits: Doubles,
    scratch: Doubles,
    substeps: int,
    after: Doubles,
    states: Doubles,
    history: Floats,
    disturbances: Floats,
    actions: Doubles,
) -> None:
    joints, given = actions.shape[1], numbers_of(numbers)
    planned, allowed, period = scratch[PLANNED], scratch[ALLOWED], substeps * scratch[SECONDS, 0]
    for row in range(len(states)):
        state, action, last = states[row], actions[row], history[row, -1]
        position, velocity = numbers_of(state), numbers_of(state[joints:])
        for attempt in range(ROUNDS + 1):
            for i in range(joints):
                scratch[EFFORTS, i] = action[i] + disturbances[row, i]
            _advance(advance, numbers, scratch, substeps, state, after)
            for i in range(joints):
                planned[i] = (after[0, joints + i] - velocity[i]) / period
            if attempt == ROUNDS or not _cut(limits, period, state[joints:], planned, allowed):
                break
            for efforts, wanted in ((scratch[BEFORE], planned), (scratch[AFTER], allowed)):
                call(inverse, (numbers_of(efforts), given, position, velocity, numbers_of(wanted)))
            for i in range(joints):
                effort, step = action[i] + scratch[AFTER, i] - scratch[BEFORE, i], limits[CHANGE, i]
                if math.isfinite(effort):
                    near = min(max(effort, last[i] - step), last[i] + step)
                    action[i] = min(max(near, limits[LOWEST, i]), limits[HIGHEST, i])


@part
def _advance(
    program: int, numbers: Doubles, scratch: Doubles, substeps: int, state: Doubles, after: Doubles
) -> None:
    """Write the state a period on as the first row of `after`."""
    efforts, seconds = numbers_of(scratch[EFFORTS]), numbers_of(scratch[SECONDS])
    for left in range(substeps - 1, -1, -1):
        out = after[left % 2]
        call(program, (numbers_of(out), numbers_of(numbers), numbers_of(state), efforts, seconds))
        state = out


@part
def _cut(
    limits: Doubles, period: float, velocity: Doubles, planned: Doubles, allowed: Doubles
) -> bool:
    """Write the accelerations that are allowed. Return whether they are other than those planned.

    All are cut in proportion: no effort then grows, and the arm keeps its direction.
    """
    share, over = 1.0, False
    for i in range(len(planned)):
        most = limits[ACCELERATION, i]
        low = min((limits[SLOWEST, i] - velocity[i]) / period, most)
        high = max((limits[FASTEST, i] - velocity[i]) / period, -most)
        allowed[i] = min(max(planned[i], low), high)
        share = min(share, most / abs(allowed[i]))
        over |= abs(allowed[i] - planned[i]) * period > CLOSE * abs(velocity[i])
    for i in range(len(planned)):
        allowed[i] *= share
    return over or share < 1 - CLOSE
