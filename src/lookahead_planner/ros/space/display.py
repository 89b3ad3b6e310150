"""The `markers` topic: what the planner sees and means to do, for RViz."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.markers import UNMOVED, Action, Marker, Shape, write_marker
from lookahead_planner.kinematics.body import Body
from lookahead_planner.kinematics.poses import matrix_of
from lookahead_planner.planner import Planner
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.space import topics
from lookahead_planner.ros.space.obstacle_table import marker_of
from lookahead_planner.ros.space.obstacles import ObstacleFeed
from lookahead_planner.tasks.space import Pose

MOST_POINTS = 100
# Metres.
LINE_WIDTH, GOAL_SIZE, AXIS_LENGTH = 0.004, 0.03, 0.08
GREY, PALE_BLUE = (0.5, 0.5, 0.5, 0.8), (0.3, 0.6, 1.0, 0.3)
RED, GREEN, BLUE = (0.9, 0.1, 0.1, 1.0), (0.1, 0.7, 0.1, 1.0), (0.1, 0.2, 0.9, 1.0)
PATH, GOAL, SPHERES, TASK = (f"planner/{part}" for part in ("path", "goal", "spheres", "task"))


class Display:
    """All is in the root link's frame, so RViz needs no other."""

    def __init__(self, node: BaseNode, planner: Planner, body: Body) -> None:
        self._planner, self._body, self._frame = planner, body, body.tree.root
        self._feed = ObstacleFeed(node.publish_on(topics.MARKERS, 10), self._frame)
        own = {f"{TASK}/{i}": each for i, each in enumerate(planner.task.obstacles.values())}
        self._own = {n: write_marker(marker_of(n, own[n], self._frame), GREY) for n in own}

    def show(
        self, positions: Doubles | None, goal: Pose | None, driving: bool, drawn: dict[str, bytes]
    ) -> None:
        """positions: of the joints, if they are known. drawn: the markers of sent obstacles."""
        markers = []
        if self._feed.publisher.get_subscription_count():
            markers = [self._path(driving), *self._goal(goal)]
            markers += [] if positions is None else self._spheres(positions)
            drawn = self._own | drawn
        self._feed.tell(drawn, markers)

    def _path(self, driving: bool) -> bytes:
        ahead = self._planner.route if driving and self._planner.task.tool else ()
        if len(ahead) < 2:
            return self._deleted(PATH, 0)
        rows = np.linspace(0, len(ahead) - 1, min(len(ahead), MOST_POINTS)).astype(int)
        return write_marker(self._line(PATH, 0), GREEN, self._planner.tool_pose(ahead[rows])[0])

    def _goal(self, goal: Pose | None) -> list[bytes]:
        """A ball, which is red while it cannot be reached, and three axes for its orientation."""
        markers = [self._deleted(GOAL, number) for number in range(4)]
        if goal:
            colour = RED if self._planner.obstruction else GREEN
            markers[0] = write_marker(self._ball(GOAL, 0, goal.position, GOAL_SIZE), colour)
        if goal and goal.orientation:
            tips = goal.position + AXIS_LENGTH * matrix_of(goal.orientation).T
            for number, (tip, colour) in enumerate(zip(tips, (RED, GREEN, BLUE), strict=True), 1):
                ends = np.array([goal.position, tip])
                markers[number] = write_marker(self._line(GOAL, number), colour, ends)
        return markers

    def _spheres(self, positions: Doubles) -> list[bytes]:
        placed = np.column_stack([self._body.centres(positions), 2 * self._body.spheres[:, 3]])
        return [
            write_marker(self._ball(SPHERES, number, (x, y, z), size), PALE_BLUE)
            for number, (x, y, z, size) in enumerate(placed.tolist())
        ]

    def _ball(self, namespace: str, number: int, at: tuple[float, ...], size: float) -> Marker:
        pose, scale = at + UNMOVED[3:], (size, size, size)
        return Marker(namespace, number, Action.ADD, self._frame, Shape.SPHERE, pose, scale)

    def _line(self, namespace: str, number: int) -> Marker:
        scale = LINE_WIDTH, 0.0, 0.0
        return Marker(namespace, number, Action.ADD, self._frame, Shape.LINE_STRIP, scale=scale)

    def _deleted(self, namespace: str, number: int) -> bytes:
        return write_marker(Marker(namespace, number, Action.DELETE, self._frame))
