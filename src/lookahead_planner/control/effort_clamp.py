"""Cut a rigid-body arm's efforts back to those that keep its accelerations and speeds in limits.

To a plan those limits are penalties, which a few passes of its optimiser may not settle.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.costs.limits import MARGIN, command_changes
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.tasks.robot import RobotTask

# The shares of an acceleration's and a velocity's limit that it lets through. The rest is for the
# model's error.
ACCELERATION_SHARE, VELOCITY_SHARE = 0.85, 1 - MARGIN
# The rows of the limits, and of the scratch.
ACCELERATION, SLOWEST, FASTEST, LOWEST, HIGHEST, CHANGE = range(6)
SECONDS, EFFORTS, PLANNED, ALLOWED, BEFORE, AFTER = range(6)


class EffortClamp:
    """mechanism: the model's, which may be replaced. after: (state,), where the last row's go."""

    def __init__(self, task: RobotTask, mechanism: Mechanism) -> None:
        joints, self.mechanism = task.joints.values(), mechanism
        most = ACCELERATION_SHARE * np.array([joint.acceleration or math.inf for joint in joints])
        speeds = VELOCITY_SHARE * np.transpose(
            [j.velocity or (-math.inf, math.inf) for j in joints]
        )
        self._limits = np.array([most, *speeds, *task.command_limits, command_changes(task)[:, 0]])
        self._scratch = np.full((AFTER + 1, len(joints)), 1 / task.rate)
        self.after, rows = np.zeros(2 * len(joints)), np.zeros((0, 0))
        example = rows, np.zeros((0, 0, 0), "f4"), np.zeros((0, 0), "f4"), rows
        self._clamp = bind(_clamp, *self._job(), *example)

    def __call__(self, batch: Batch, states: Doubles, actions: Doubles) -> bool:
        """Change the actions, (rows, actions), in place. Return whether any needed it.

        states: (rows, state), those that the batch's plans start from.
        """
        return bool(self._clamp(*self._job(), states, batch.history, batch.disturbances, actions))

    def _job(self) -> tuple[object, ...]:
        mechanism = self.mechanism
        programs = mechanism.compiled("advance").address, mechanism.compiled("efforts").address
        return *programs, mechanism.numbers, self._limits, self._scratch, self.after


@compiled
def _clamp(
    advance: int,
    inverse: int,
    numbers: Doubles,
    limits: Doubles,
    scratch: Doubles,
    after: Doubles,
    states: Doubles,
    history: Floats,
    disturbances: Floats,
    actions: Doubles,
) -> bool:
    joints, period, changed = actions.shape[1], scratch[SECONDS, 0], False
    given, seconds = numbers_of(numbers), numbers_of(scratch[SECONDS])
    efforts, planned = numbers_of(scratch[EFFORTS]), numbers_of(scratch[PLANNED])
    allowed = numbers_of(scratch[ALLOWED])
    for row in range(len(states)):
        state, velocity = numbers_of(states[row]), numbers_of(states[row, joints:])
        for i in range(joints):
            efforts[i] = actions[row, i] + disturbances[row, i]
        call(advance, (numbers_of(after), given, state, efforts, seconds))
        # All are cut in proportion: no effort then grows, and the arm keeps its direction.
        share, cut = 1.0, False
        for i in range(joints):
            planned[i] = (after[joints + i] - velocity[i]) / period
            low = min((limits[SLOWEST, i] - velocity[i]) / period, limits[ACCELERATION, i])
            high = max((limits[FASTEST, i] - velocity[i]) / period, -limits[ACCELERATION, i])
            allowed[i] = min(max(planned[i], low), high)
            cut |= low > planned[i] or planned[i] > high
            share = min(share, limits[ACCELERATION, i] / abs(allowed[i]))
        if not (cut or share < 1):
            continue
        for i in range(joints):
            allowed[i] *= share
        call(inverse, (numbers_of(scratch[BEFORE]), given, state, velocity, planned))
        call(inverse, (numbers_of(scratch[AFTER]), given, state, velocity, allowed))
        for i in range(joints):
            action, last = (
                actions[row, i] + scratch[AFTER, i] - scratch[BEFORE, i],
                history[row, -1, i],
            )
            if abs(action) < np.inf:
                action = min(max(action, last - limits[CHANGE, i]), last + limits[CHANGE, i])
                actions[row, i] = min(max(action, limits[LOWEST, i]), limits[HIGHEST, i])
            efforts[i] = actions[row, i] + disturbances[row, i]
        call(advance, (numbers_of(after), given, state, efforts, seconds))
        changed = True
    return changed
