"""Goals as they come, latched or not."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy

from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode

LOOK_EVERY = 0.25


class GoalListener:
    """A subscription that gets a latched message gets none from a publisher that does not latch.

    So there are two. The second waits until it is needed, as it makes other publishers warn.
    """

    def __init__(self, node: BaseNode, topic: topics.Topic, take: Callable[[Any], None]) -> None:
        self._node, self._topic, self._take = node, topic, take
        self._last: Any = None
        self._plain = node.listen_to(topic, self._on_goal, topics.subscribed(True, 10), quiet=False)
        self._timer = node.every(LOOK_EVERY, self._look)

    def _look(self) -> None:
        offers = self._node.get_publishers_info_by_topic(self._plain.topic_name)
        if any(o.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers):
            self._node.destroy_timer(self._timer)
            self._node.listen_to(self._topic, self._on_latched, topics.LATCHED)

    def _on_goal(self, message: Any) -> None:
        self._last = message
        self._take(message)

    def _on_latched(self, message: Any) -> None:
        if message != self._last:  # or a goal that a stop has dropped would come back
            self._on_goal(message)
