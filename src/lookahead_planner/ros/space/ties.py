"""A spatial planner's own topics, and what it adds to the diagnostics."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from std_msgs.msg import Float64

from lookahead_planner.collision.checker import Contact
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.planner import Planner
from lookahead_planner.ros.goals import GoalListener
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.reporter import Reporter
from lookahead_planner.ros.space import topics
from lookahead_planner.ros.space.display import Display
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.ros.space.obstacles import ObstacleListener
from lookahead_planner.ros.space.poses import read_path, read_pose, write_pose
from lookahead_planner.ros.topics import PUBLISHED, latched, subscribed
from lookahead_planner.supervision.supervisor import Mode, Supervisor
from lookahead_planner.tasks.space import Pose

SHOW_EVERY = 0.2
GOALS_KEPT = 20
FAR = Contact(math.inf, "", "")


class SpaceTies:
    """now: gives the supervisor's time. outputs: the publishers that a logger has to hear."""

    def __init__(
        self,
        node: BaseNode,
        planner: Planner,
        supervisor: Supervisor,
        reporter: Reporter,
        now: Callable[[], float],
    ) -> None:
        assert planner.checker
        self._node, self._planner, self._supervisor = node, planner, supervisor
        self._checker, self._now, self._refuse = planner.checker, now, reporter.count_refusal
        self._frames = frames = Frames(self._checker.body.tree)
        self._joints, self._nearest = len(planner.task.joints), FAR
        self._state: Any = None
        self._told: Pose | None = None
        self._obstacles = ObstacleListener(
            node, planner, frames, lambda: supervisor.freshness.time(now()), self._refuse
        )
        self._goals = node.publish_on(topics.TOOL_GOAL_IN_FORCE, latched(GOALS_KEPT))
        self._paths = node.publish_on(topics.TOOL_PATH_TAKEN, 10)
        self._clearances = node.publish_on(topics.CLEARANCE, PUBLISHED)
        self.outputs = [self._goals, self._paths, self._clearances, self._obstacles.echo.publisher]
        GoalListener(node, topics.TOOL_GOAL, self._on_goal)
        node.listen_to(topics.TOOL_PATH, self._on_path, subscribed(True, 1), quiet=False, raw=True)
        self._display = Display(node, planner, self._checker.body)
        node.every(SHOW_EVERY, self._show)
        reporter.more = self._news

    def see(self, state: Any, decided: bool) -> None:
        """Take in a state, once any command for it has gone out."""
        self._state = state
        if decided:
            contact = self._checker.nearest(state[: self._joints], self._planner.obstacle_age)
            self._nearest = min(self._nearest, contact)
            if contact.link:
                self._clearances.publish(Float64(data=contact.distance))

    def tell_goal(self) -> None:
        """Publish the tool's goal in force, if it has changed."""
        pose, told = self._supervisor.pilot.tool_goal, self._told
        self._told = pose
        if pose and pose is not told:
            message = write_pose(pose, self._frames.root)
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._goals.publish(message)

    def _news(self) -> tuple[list[str], dict[str, Any]]:
        driving = self._supervisor.mode == Mode.DRIVING
        warnings = self._planner.obstruction if driving else "", self._obstacles.trouble
        return [words for words in warnings if words], self._figures()

    def _figures(self) -> dict[str, Any]:
        """The clearance is the least since the last call. The rest is of the last decision."""
        planner, pilot = self._planner, self._supervisor.pilot
        nearest, self._nearest = self._nearest, FAR
        figures: dict[str, Any] = {"obstacles": len(planner.obstacles)}
        figures |= {"obstruction": planner.obstruction or None}
        if nearest.link:
            figures |= {"least_clearance": nearest.distance}
            figures |= {"nearest": f"'{nearest.link}' and '{nearest.other}'"}
        if (goal := pilot.tool_goal) and pilot.state is not None:
            position, orientation = planner.tool_pose(pilot.state[: self._joints])
            figures |= {"tool_distance": math.dist(position, goal.position)}
            if goal.orientation:
                figures |= {"tool_angle": float(angle_between(orientation, goal.orientation))}
        return figures

    @property
    def _oriented(self) -> bool:
        """A message always has an orientation, which an arm with few joints may not manage."""
        return self._planner.weights.get("tool.orientation") != 0

    def _on_goal(self, message: Any) -> None:
        try:
            pose = read_pose(message, self._frames)
            self._supervisor.send_tool_goal(
                pose if self._oriented else Pose(position=pose.position)
            )
        except LookaheadError as error:
            self._refuse(f"tool goal refused: {error}")

    def _on_path(self, data: bytes) -> None:
        now, stamp = self._now(), self._node.get_clock().now().nanoseconds
        try:
            path = read_path(data, self._frames, stamp)
            path = path if self._oriented else path._replace(orientations=None)
            self._supervisor.send_tool_path(now, path)
        except LookaheadError as error:
            self._refuse(f"tool path refused: {error}")
        else:
            self._paths.publish(data)

    def _show(self) -> None:
        goals, driving = self._supervisor.pilot.goals, self._supervisor.mode == Mode.DRIVING
        positions = None if self._state is None else np.array(self._state[: self._joints])
        self._display.show(positions, goals.tool if goals else None, driving, self._obstacles.drawn)
