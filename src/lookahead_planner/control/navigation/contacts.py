"""Lay out the nearest contacts along the last plan, for the `collision` term."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask
from lookahead_planner.collision.checker import Checker
from lookahead_planner.costs.collision import NEAREST
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.tasks.robot import RobotTask

# The penalty starts at this share of the clearance, so a route that has just that costs nothing.
FREE_SHARE = 0.9
# Metres beyond the clearance. A plan does not move further than this from one decision to the next.
REACH = 0.05
# Plans of short steps share the contacts of poses that are up to so many seconds apart.
SHARED_SECONDS = 0.02


class Contacts:
    """first: the table's first column that is the term's. shared: see `SHARED_SECONDS`."""

    def __init__(
        self, task: RobotTask, checker: Checker, horizon: int, first: int, shared: bool = False
    ) -> None:
        joints, self._period = len(task.joints), 1 / task.rate
        self._checker, self._wraps = checker, task.wraps[:joints]
        self._columns, self._free = (len(task.driven), first), FREE_SHARE * task.clearance
        # Of a plan's half steps, so many in a row take the contacts of the one in their middle.
        self._sharing = max(math.floor(2 * SHARED_SECONDS * task.rate), 1) if shared else 1
        halves = np.arange(0, 2 * horizon, self._sharing)
        halves += np.minimum(self._sharing - 1, 2 * horizon - 1 - halves) // 2
        self._steps, self._early = halves // 2, (1 - halves[:, None] % 2) * self._period / 2
        self._times = (1 + halves) * self._period / 2
        self._poses = np.zeros((len(halves), joints))
        self._distances = np.full((len(halves), NEAREST), math.inf)
        self._gradients = np.zeros((len(halves), NEAREST, joints))
        self._lay_out = bind(_lay_out, *self._found(), np.zeros((0, 0), "f4"))

    @property
    def pressed(self) -> bool:
        """Whether the last plan came inside the clearance of anything."""
        return bool(self._distances[:, 0].min() < self._checker.clearance)

    def write(self, table: Floats, states: Doubles, time: float) -> None:
        """Into a `Batch.reference` that has its positions already.

        states: (horizon, state), after each step of a plan that starts at this time.
        """
        poses, joints, chosen = self._poses, len(self._wraps), states.take(self._steps, 0)
        np.subtract(chosen[:, :joints], self._early * chosen[:, joints : 2 * joints], out=poses)
        within, times = self._checker.clearance + REACH, time + self._times
        self._checker.contacts(poses, times, within, self._distances, self._gradients)
        self._lay_out(*self._found(), table)

    def _found(self) -> tuple[object, ...]:
        found = self._poses, self._distances, self._gradients
        return *found, self._sharing, self._wraps, self._free, self._columns


@compiled
def _lay_out(
    poses: Doubles,
    distances: Doubles,
    gradients: Doubles,
    sharing: int,
    wraps: Mask,
    free: float,
    columns: tuple[int, int],
    table: Floats,
) -> None:
    """columns: the first of the reference's positions, and the first of the contacts."""
    (wanted, first), joints = columns, len(wraps)
    for half in range(2 * len(table)):
        row, p = table[half // 2], half // sharing
        for k in range(NEAREST):
            column = first + (half % 2 * NEAREST + k) * (1 + joints)
            spare = distances[p, k] - free
            for i in range(joints):
                off = row[wanted + i] - poses[p, i]
                off -= math.tau * np.rint(off / math.tau) if wraps[i] else 0.0
                spare += gradients[p, k, i] * off
                row[column + 1 + i] = gradients[p, k, i]
            row[column] = spare
            for i in range(0 if abs(spare) < np.inf else 1 + joints):  # a plan that ran away
                row[column + i] = 0.0
