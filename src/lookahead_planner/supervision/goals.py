"""Where a robot is to go: as it was sent, or else as its task states, or else nowhere."""

from collections.abc import Sequence

import numpy as np

from lookahead_planner.control.reference import Reference
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import Model
from lookahead_planner.supervision.trajectory import (
    ToolTrajectory,
    ToolWaypoints,
    Trajectory,
    Waypoints,
)
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose


class Goals:
    """hold: a joint with no stated goal stays where driving began, and not at its default.

    trajectory: the one being followed, or about to be, of the joints or of the tool.
    Joints that a task does not have, such as a gripper's, are ignored. What is refused raises, and
    changes nothing.
    """

    def __init__(self, task: RobotTask, hold: bool) -> None:
        self._task, self._hold = task, hold
        self._checks = Reference(task)
        self._own = {name: joint.target for name, joint in task.joints.items()}
        self._sent: dict[str, float] = {}
        self.trajectory: Trajectory | ToolTrajectory | None = None
        self._own_tool = self._tool = task.tool.goal if task.tool and not task.swings else None

    @property
    def tool(self) -> Pose | None:
        """The pose that is wanted now. While there is one, the joints have no goal of their own."""
        path = self.trajectory
        return path.pose if isinstance(path, ToolTrajectory) and path.begun else self._tool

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
        self._sent, self._tool = self._sent | ours, None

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
        self._tool = None

    def send_tool_goal(self, pose: Pose) -> None:
        self._need_tool()
        self.end_trajectory()
        self._tool = pose

    def send_tool_path(self, waypoints: ToolWaypoints, start: float | None) -> None:
        # Only a spatial task is to load the code for routes.
        from lookahead_planner.control.navigation.tool_path import Poses

        self._need_tool()
        times, *parts = Poses.checked(waypoints.times, waypoints.positions, waypoints.orientations)
        self.end_trajectory()
        points = np.hstack([part for part in parts if part is not None])
        self.trajectory = ToolTrajectory(self._task, times, points, start)

    def pass_through(self, positions: Sequence[float]) -> None:
        """The tool's goal has taken the joints here. Those that the next goal leaves out stay."""
        for (name, joint), position in zip(self._task.joints.items(), positions, strict=False):
            self._sent[name] = joint.nearest(position)

    def end_trajectory(self) -> None:
        """Its joints stay where it has got to: to go on to its end would be a leap."""
        self._sent |= self._underway()
        self._tool, self.trajectory = self.tool, None

    def drop(self) -> None:
        self._sent, self._tool, self.trajectory = {}, self._own_tool, None

    def begin(self, now: float, state: Sequence[float]) -> None:
        """Driving begins from this state."""
        for (name, joint), position in zip(self._task.joints.items(), state, strict=False):
            if self._hold and joint.goal is None:
                self._own[name] = joint.nearest(position)
        if self.trajectory:
            self.trajectory.postpone(now)
        if isinstance(self.trajectory, Trajectory):
            self.trajectory.hold_others(self.positions)

    def stay(self, state: Sequence[float]) -> None:
        """Go nowhere from this state, whatever the task states, until a goal is sent."""
        self._tool = self.trajectory = None
        self.pass_through(state)

    def _need_tool(self) -> None:
        if not self._task.tool:
            raise LookaheadError("the task has no 'tool'; name its link with 'tool: {link: NAME}'")
        if self._task.swings:
            raise LookaheadError("a robot that has to swing takes no goal for its tool")

    def _columns(self, names: Sequence[str]) -> dict[str, int]:
        columns = {name: column for column, name in enumerate(names) if name in self._own}
        if not columns:
            raise LookaheadError(f"it names none of {list(self._own)}")
        return columns

    def _underway(self) -> dict[str, float]:
        if not (isinstance(self.trajectory, Trajectory) and self.trajectory.begun):
            return {}
        wanted = dict(zip(self._own, self.trajectory.wanted.tolist(), strict=True))
        return {name: wanted[name] for name in self.trajectory.named}


def swings_up(task: RobotTask, model: object) -> bool:
    """Whether it is a pendulum of some kind, whose model was not made to hold just any pose."""
    any_pose = isinstance(model, Model) and not (model.guidance or model.dynamics.uncertain)
    if isinstance(model, Model) and model.mechanism and len(task.commanded) < len(task.joints):
        any_pose = False
    return task.may_swing and not any_pose
