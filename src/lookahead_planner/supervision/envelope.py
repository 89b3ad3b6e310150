"""The actions that may follow the last ones: inside every limit, and able to brake inside them."""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

# The share of each acceleration limit that is used. A forward controller takes a command at its
# next cycle, whenever that is, which adds to the acceleration; a trajectory is exact.
ACCELERATION_SHARE = {"forward": 0.8, "trajectory": 0.97}
# For the same reason, and to catch up after a pause, its positions keep to these shares of
# `command_rate` and of the velocity limit, which stops a robot.
RATE_SHARE, VELOCITY_SHARE = 0.9, 0.72


def with_headroom(task: RobotTask) -> RobotTask:
    """The task with the limits that commands along a spline keep to."""
    joints = dict(task.joints)
    for name in task.commanded:
        joint, keys = joints[name], {}
        if joint.acceleration:
            keys["acceleration"] = ACCELERATION_SHARE[task.controller] * joint.acceleration
        if (task.interface, task.controller) == ("position", "forward"):
            top = VELOCITY_SHARE * max(map(abs, joint.velocity or [math.inf]))
            top = min(top, RATE_SHARE * (joint.command_rate or math.inf))
            keys |= {"command_rate": top} if 0 < top < math.inf else {}
        joints[name] = joint.model_copy(update=keys)
    return task.model_copy(update={"joints": joints})


class Envelope:
    """For position or velocity commands. Each `before` ends with the last two actions."""

    def __init__(self, task: RobotTask) -> None:
        task = with_headroom(task)
        scales, period = Scales(task), 1 / task.rate
        joints = [task.joints[name] for name in task.commanded]
        gain = np.array([joint.acceleration or MAX_NUMBER for joint in joints]) * period
        self._positions, self._straight = task.interface == "position", task.spatial
        if self._positions:
            speeds = np.transpose([joint.velocity or (-math.inf, math.inf) for joint in joints])
            speeds = speeds * (VELOCITY_SHARE if task.controller == "forward" else 1)
            self._steps = speeds.clip(-scales.changes, scales.changes) * period
            self._gain, self._places = gain * period, scales.places
        else:
            self._gain = np.minimum(gain, scales.changes * period)
            self._stop = task.stop_command(np.zeros(len(task.joints)))

    def limit(self, before: Sequence[Doubles], wanted: Doubles) -> Doubles:
        """The nearest action to this one that may come next."""
        last = before[-1]
        if not self._positions:
            return np.asarray(wanted.clip(last - self._gain, last + self._gain))
        room = self._stoppable((self._places - last) * [[-1], [1]])
        step = (wanted - last).clip(-room[0], room[1]).clip(*self._steps)
        coasting = last - before[-2]
        return np.asarray(last + step.clip(coasting - self._gain, coasting + self._gain))

    def towards(self, before: Sequence[Doubles], target: Doubles) -> Doubles:
        """The next action on the quickest way to this one that does not overshoot it."""
        if not self._positions:
            return self.limit(before, target)
        gap = target - before[-1]
        return self.limit(before, before[-1] + np.sign(gap) * self._stoppable(np.abs(gap)))

    def braking(self, before: Sequence[Doubles]) -> Doubles:
        """(n, actions): those that bring the robot to rest soonest. The last may be held."""
        last = before[-1]
        speed = last - (before[-2] if self._positions else self._stop)
        periods = np.abs(speed) / self._gain
        steps = np.arange(1, math.ceil(periods.max()) + 1)[:, None]
        # In space, all joints slow down in proportion, so that the way is a straight line.
        for each in [periods.max()] * self._straight + [periods]:
            slower = speed * np.maximum(1 - steps / np.maximum(each, 1), 0)
            if not self._positions:
                return np.asarray(self._stop + slower)
            end = last + slower.sum(0)
            if (end == end.clip(*np.sort([last, *self._places], axis=0)[::2])).all():
                break
        return np.asarray(last + slower.cumsum(0))

    def _stoppable(self, distance: Doubles) -> Doubles:
        """The longest step that, with the braking after it, covers no more than this."""
        distance = distance.clip(0, MAX_NUMBER)
        later = np.floor(np.sqrt(0.25 + 2 * distance / self._gain) - 0.5)
        return np.asarray(distance / (later + 1) + self._gain * later / 2)
