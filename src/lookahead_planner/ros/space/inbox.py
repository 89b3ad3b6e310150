"""Every message of a topic, once, whether its publisher latches, is reliable or is neither."""

from bisect import bisect_left
from typing import Any

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from lookahead_planner.ros import topics
from lookahead_planner.ros.goals import LOOK_EVERY
from lookahead_planner.ros.node import BaseNode

DEPTH = 1000


class Inbox:
    """No one subscription serves all three, so there is one for each kind that is offered."""

    def __init__(self, node: BaseNode, topic: topics.Topic) -> None:
        self._node, self._topic = node, topic
        self._plain = node.queue_for(topic, topics.subscribed(True, DEPTH))
        self._others: dict[str, Any] = {}
        self._sent: list[int] = []  # when those that were passed on were sent, in rising order
        node.every(LOOK_EVERY, self._look)

    def take(self) -> list[bytes]:
        """Those that have come since the last call."""
        queues = self._plain, *self._others.values()
        taken = (pair for queue in queues for pair in self._node.taken(queue, raw=True))
        return [data for data, info in taken if self._is_news(info["source_timestamp"])]

    def _is_news(self, sent: int) -> bool:
        """A latched history may come after newer messages. Those then count again, to undo it."""
        place = bisect_left(self._sent, sent)
        if sent and self._sent[place : place + 1] == [sent]:
            return False
        self._sent[place:] = [sent]
        del self._sent[: -3 * DEPTH]
        return True

    def _look(self) -> None:
        for offer in self._node.get_publishers_info_by_topic(self._plain.topic_name):
            reliable = offer.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
            latches = offer.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            kind = "latched" if reliable else "best effort"
            if (latches or not reliable) and kind not in self._others:
                quality = topics.latched(DEPTH) if reliable else topics.subscribed(False, DEPTH)
                self._others[kind] = self._node.queue_for(self._topic, quality)
