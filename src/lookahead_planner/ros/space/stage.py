"""For the simulator: the obstacles and the tool's goal, as the planner has taken them."""

from lookahead_planner.bags.markers import Action, obstacle_of, read_markers
from lookahead_planner.episodes import SpatialEpisode
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.space import topics
from lookahead_planner.ros.space.inbox import DEPTH
from lookahead_planner.ros.space.poses import written_pose
from lookahead_planner.ros.topics import LATCHED, subscribed
from lookahead_planner.tasks.space import Obstacle, Pose


class Stage:
    """judged: the episode goes by the planner's goals. for_tool: the last was the tool's."""

    def __init__(self, node: BaseNode, judged: bool) -> None:
        self._node, self.obstacles = node, dict[str, Obstacle]()
        self._changes = node.queue_for(topics.OBSTACLES_TAKEN, subscribed(True, DEPTH))
        self._goals = node.queue_for(topics.TOOL_GOAL_IN_FORCE, LATCHED) if judged else None
        self._goal: Pose | None = None
        self._contact: str | None = None
        self.for_tool = True

    def update(self, episode: SpatialEpisode) -> None:
        """Before each step. An episode's first contact is logged."""
        changes = [data for data, _ in self._node.taken(self._changes, raw=True)]
        for marker in (marker for data in changes for marker in read_markers(data)):
            if marker.action == Action.ADD:
                self.obstacles[marker.name] = obstacle_of(marker)
            elif marker.action == Action.DELETE:
                self.obstacles.pop(marker.name, None)
            else:
                self.obstacles.clear()
        if changes:
            episode.set_obstacles(dict(self.obstacles))
        for message, _ in self._node.taken(self._goals) if self._goals else ():
            self._goal = written_pose(message)
        if episode.contact and episode.contact != self._contact:
            self._node.get_logger().error(episode.contact)
        self._contact = episode.contact
        if self._goal or not self.for_tool:
            episode.aim_tool(self._goal if self.for_tool else None)
