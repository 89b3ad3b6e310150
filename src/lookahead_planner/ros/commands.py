"""A robot's commands as its controller takes them, labelled as this sender's."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.description import Label
from lookahead_planner.ros.links import labelled
from lookahead_planner.ros.trajectories import TrajectoryTemplate
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.tasks.robot import RobotTask

# As `Label` puts it. In a joint's name, these quotes would be escaped.
STOP_MARK = b'"stop":true'
# So many commands are kept for one who looks among them for a rival's.
ECHOES = 50


class CommandWriter:
    """For a forward controller. joints: in its order."""

    def __init__(self, task: RobotTask, sender: str, joints: Sequence[str]) -> None:
        self._order = [list(task.commanded).index(name) for name in joints]
        self._messages = [labelled(label, len(joints)) for label in _labels(sender, joints)]

    def write(self, action: Any, stop: bool) -> Float64MultiArray:
        message = self._messages[stop]
        message.data = array("d", action[self._order].tolist())
        return message


class TrajectoryWriter:
    """joints: all of the controller's, which would reject a trajectory with fewer.

    others: those that the task lacks, each with the position at which it is held; NaN if unknown.
    """

    def __init__(self, task: RobotTask, sender: str, joints: Sequence[str]) -> None:
        self.others = {name: np.nan for name in joints if name not in task.commanded}
        names = [*task.commanded, *self.others]
        self._templates = [TrajectoryTemplate(label, names) for label in _labels(sender, names)]

    def see(self, positions: Mapping[str, float]) -> None:
        """Hold the others here."""
        known = {name: positions[name] for name in self.others.keys() & positions.keys()}
        self.others |= {name: value for name, value in known.items() if np.isfinite(value)}

    def write(self, knots: Knots, stop: bool, origin: float) -> bytes:
        """origin: the stamp of time 0."""
        held = np.tile(list(self.others.values()), (len(knots.times), 1))
        return self._templates[stop].fill(
            _nanoseconds(origin, knots.times[0]),
            knots.times - knots.times[0],
            np.hstack([knots.positions, held]),
            np.hstack([knots.velocities, 0 * held]),
        )


def write_action(task: RobotTask, origin: float, time: float, action: Doubles) -> JointState:
    """One control point of the spline, stamped with the start of its period."""
    message = JointState(name=list(task.commanded))
    setattr(message, task.interface, array("d", action.tolist()))
    stamp = message.header.stamp
    stamp.sec, stamp.nanosec = divmod(_nanoseconds(origin, time), 10**9)
    return message


def _nanoseconds(origin: float, time: float) -> int:
    """Rounded apart: seconds since 1970 are too coarse for one trajectory to continue another."""
    return round(origin * 1e9) + round(time * 1e9)


def _labels(sender: str, joints: Sequence[str]) -> list[str]:
    """For a command, and for a stop."""
    labels = (Label(sender=sender, joints=tuple(joints), stop=stop) for stop in (False, True))
    return [label.model_dump_json() for label in labels]
