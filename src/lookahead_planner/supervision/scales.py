"""What counts as fast, and as a small move, for each commanded joint of a task."""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.tasks.robot import RobotTask

# A move is harmless up to this distance, and up to this share of the joint's travel.
HARMLESS, HARMLESS_SHARE = 0.06, 0.02


class Scales:
    """Each array is (actions,), or (2, actions) for lows and highs.

    limits, places: of commands and of positions. Both are infinite for an endless joint.
    speeds: the top speed that the task allows; infinite if it states none.
    usual_speeds: the same, with the travel in a second in place of that.
    changes: the largest change of a command in a second.
    """

    def __init__(self, task: RobotTask) -> None:
        joints = [joint for joint in task.joints.values() if joint.command]
        self._driven = np.array(task.driven, int)
        self._wraps = np.array([joint.continuous for joint in joints])
        self.limits = task.command_limits
        self.changes = np.array([joint.command_rate or math.inf for joint in joints])
        self.speeds = np.abs([joint.velocity or (0, math.inf) for joint in joints]).max(1)
        self.places = np.transpose([joint.position or (-math.inf, math.inf) for joint in joints])
        if task.interface == "velocity":
            self.speeds = np.minimum(self.speeds, np.abs(self.limits).max(0))
        elif task.interface == "position":
            self.speeds = np.minimum(self.speeds, self.changes)
            self.places = self.limits.clip(*self.places)
        self.travel = np.minimum(self.places[1] - self.places[0], math.tau)
        self.usual_speeds = np.where(np.isfinite(self.speeds), self.speeds, self.travel)
        self.harmless = np.minimum(HARMLESS, HARMLESS_SHARE * self.travel)

    def split(self, state: Sequence[float] | Doubles) -> Doubles:
        """(2, actions): the commanded joints' positions and velocities."""
        return np.asarray(state, float).reshape(2, -1)[:, self._driven]

    def moved(self, position: Doubles, origin: Doubles) -> Doubles:
        """`position - origin`, the short way round where an angle wraps."""
        return np.asarray(shortest(position - origin, self._wraps))

    def within_limits(self, command: Doubles, last: Doubles, seconds: float) -> Doubles:
        """Inside the command limits, and as near as `command_rate` lets it get from the last."""
        most = self.changes * seconds
        return np.asarray(command.clip(last - most, last + most).clip(*self.limits))


def first_command(task: RobotTask, state: Sequence[float]) -> Doubles:
    """The one that changes nothing. A position is where the joint is, even outside its limits."""
    if task.interface == "position":
        return np.asarray(state, float)[task.driven]
    return task.idle_command(state)
