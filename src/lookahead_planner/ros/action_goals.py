"""Notice that a trajectory controller is carrying out someone's action goal, as MoveIt sends."""

from action_msgs.msg import GoalStatus, GoalStatusArray

from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode

UNDER_WAY = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)


class ActionGoals:
    """Such a goal does not show on the controller's topic. topic: that one, in full."""

    def __init__(self, node: BaseNode, topic: str) -> None:
        name = f"{topic.rpartition('/')[0]}/follow_joint_trajectory/_action/status"
        self._node, self._under_way = node, False
        self._statuses = node.queue_for((GoalStatusArray, name), topics.LATCHED)

    def under_way(self) -> bool:
        for message, _ in self._node.taken(self._statuses):
            self._under_way = any(goal.status in UNDER_WAY for goal in message.status_list)
        if self._under_way and not self._node.count_publishers(self._statuses.topic_name):
            self._under_way = False
        return self._under_way
