"""The logger node: records the planner's and the robot's topics to a bag."""

import os
import time
from pathlib import Path
from typing import Any

from rclpy.callback_groups import CallbackGroup

from lookahead_planner.bags.writer import BagWriter, new_bag_path
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import LoggerOptions

QUEUE = 4000
DRAIN_SECONDS = 0.02
FLUSH_SECONDS = 0.5
# The other nodes are told to stop at the same moment, and their last messages belong in the bag.
LINGER_SECONDS = 0.3


class _NeverRun(CallbackGroup):
    """Keeps subscriptions from the executor, whose work for one message is that of taking 20."""

    def can_execute(self, entity: Any) -> bool:
        return False


class LoggerNode(BaseNode):
    """Takes messages unparsed and in batches, with the times at which they arrived."""

    def __init__(self, defaults: LoggerOptions) -> None:
        super().__init__("logger")
        options = self.read_parameters(defaults)
        path = (
            Path(os.path.expanduser(options.bag))
            if options.bag
            else new_bag_path(options.task or "run")
        )
        self.bag = BagWriter(path)
        self._group, self._sources = _NeverRun(), []
        # A simulator starts once its states are heard, so those subscriptions come last.
        for topic in reversed(topics.RECORDED):
            quality = topics.subscribed(options.reliable or topic not in topics.SENSED, QUEUE)
            source = self.create_subscription(
                *topic, lambda _: None, quality, callback_group=self._group, raw=True
            )
            self._sources.append((source, (source.topic_name, topics.type_name(topic))))
        self.every(DRAIN_SECONDS, self._drain)
        self.every(FLUSH_SECONDS, self.bag.flush)

    def _drain(self) -> None:
        messages = []
        for source, topic in self._sources:
            with source.handle:
                for _ in range(QUEUE):
                    taken = source.handle.take_message(source.msg_type, True)
                    if taken is None:
                        break
                    data, info = taken
                    received = info["received_timestamp"] or time.time_ns()
                    messages.append((received, info["source_timestamp"], topic, data))
        self.bag.write(sorted(messages))

    def close(self) -> None:
        """Record what is still on its way, and finish the bag."""
        time.sleep(LINGER_SECONDS)
        try:
            self._drain()
        finally:
            self.bag.close()
