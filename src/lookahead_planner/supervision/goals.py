"""Where a robot is to go: as it was sent, or else as its task states, or else nowhere."""

from collections.abc import Sequence

import numpy as np

from lookahead_planner.control.reference import Reference
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import Model
from lookahead_planner.supervision.trajectory import Trajectory, Waypoints
from lookahead_planner.tasks.robot import RobotTask


class Goals:
    """hold: a joint with no stated goal stays where driving began, and not at its default.

    trajectory: the one being followed, or about to be. Joints that a task does not have, such as a
    gripper's, are ignored. What is refused raises, and changes nothing.
    """

    def __init__(self, task: RobotTask, hold: bool) -> None:
        self._task, self._hold = task, hold
        self._checks = Reference(task)
        self._own = {name: joint.target for name, joint in task.joints.items()}
        self._sent: dict[str, float] = {}
        self.trajectory: Trajectory | None = None

    @property
    def positions(self) -> list[float]:
        """Those wanted now."""
        return list((self._own | self._sent | self._underway()).values())

    def send(self, names: Sequence[str], positions: Sequence[float]) -> None:
        if len(names) != len(positions):
            raise LookaheadError(f"it has {len(names)} names, but {len(positions)} positions")
        ours = {name: positions[column] for name, column in self._columns(names).items()}
        self._checks.checked_goal(list((self._own | ours).values()))
        self.end_trajectory()
        self._sent |= ours

    def send_trajectory(self, waypoints: Waypoints, start: float | None) -> None:
        """start: on the host's clock, or None for the next decision."""
        columns = self._columns(waypoints.names)
        if len(set(waypoints.names)) < len(waypoints.names):
            raise LookaheadError("it names a joint twice")
        table = np.tile(np.array(self.positions, float), (len(waypoints.times), 1))
        for i, name in enumerate(self._own):
            if name in columns:
                table[:, i] = waypoints.positions[:, columns[name]]
        times, table = self._checks.checked(waypoints.times, table)
        self.end_trajectory()
        self.trajectory = Trajectory(self._task, times, table, list(columns), start)

    def end_trajectory(self) -> None:
        """Its joints stay where it has got to: to go on to its end would be a leap."""
        self._sent |= self._underway()
        self.trajectory = None

    def drop(self) -> None:
        self._sent, self.trajectory = {}, None

    def begin(self, now: float, state: Sequence[float]) -> None:
        """Driving begins from this state."""
        for (name, joint), position in zip(self._task.joints.items(), state, strict=False):
            if self._hold and joint.goal is None:
                self._own[name] = joint.nearest(position)
        if self.trajectory:
            self.trajectory.postpone(now, self.positions)

    def stay(self, state: Sequence[float]) -> None:
        """Go nowhere from this state, whatever the task states, until a goal is sent."""
        self.trajectory = None
        for (name, joint), position in zip(self._task.joints.items(), state, strict=False):
            self._sent[name] = joint.nearest(position)

    def _columns(self, names: Sequence[str]) -> dict[str, int]:
        columns = {name: column for column, name in enumerate(names) if name in self._own}
        if not columns:
            raise LookaheadError(f"it names none of {list(self._own)}")
        return columns

    def _underway(self) -> dict[str, float]:
        if not (self.trajectory and self.trajectory.begun):
            return {}
        wanted = dict(zip(self._own, self.trajectory.wanted.tolist(), strict=True))
        return {name: wanted[name] for name in self.trajectory.named}


def swings_up(task: RobotTask, model: object) -> bool:
    """Whether it is a pendulum of some kind, whose model was not made to hold just any pose."""
    any_pose = isinstance(model, Model) and not (model.guidance or model.dynamics.uncertain)
    return task.may_swing and not any_pose
