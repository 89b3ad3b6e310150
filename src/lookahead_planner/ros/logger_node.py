"""The logger node: records the planner's and the robot's topics to a bag."""

import os
import time
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticStatus

from lookahead_planner.bags.kinds import Topic
from lookahead_planner.bags.recorder import Recorder
from lookahead_planner.bags.writer import BagWriter, new_bag_path
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.diagnostics import Diagnostics
from lookahead_planner.ros.losses import Losses
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import LoggerOptions

QUEUE = 5000
DRAIN_SECONDS = 0.02
# The other nodes are told to stop at the same moment, and their last messages belong in the bag.
LINGER_SECONDS = 0.3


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
        self.path, self._recorder = path, Recorder(BagWriter(path, options.split))
        self._diagnostics = Diagnostics(self, "logger")
        self._sources, self._reported, self._next_report = [], 0, 0.0
        # A simulator starts once its states are heard, so those subscriptions come last.
        for topic in reversed(topics.RECORDED):
            quality = topics.subscribed(options.reliable or topic not in topics.SENSED, QUEUE)
            quality = topics.LATCHED if topic == topics.DESCRIPTION else quality
            quality = topics.latched(QUEUE) if topic == topics.GOAL else quality
            source = self.queue_for(topics.ECHOES.get(topic, topic), quality)
            losses = Losses(partial(self.count_publishers, source.topic_name))
            recorded = Topic(self.resolve_topic_name(topic[1]), topics.type_name(topic))
            self._sources.append((source, recorded, losses))
        self.every(DRAIN_SECONDS, self._drain)

    @property
    def dropped(self) -> int:
        """Messages that the disk did not take, or that were lost on their way here."""
        return self._recorder.dropped + sum(losses.count for _, _, losses in self._sources)

    def _drain(self) -> None:
        messages = []
        for source, topic, losses in self._sources:
            for data, info in self.taken(source, raw=True):
                received = info["received_timestamp"] or time.time_ns()
                messages.append((received, info["source_timestamp"], topic, data))
                if number := info.get("publication_sequence_number"):  # not on Humble
                    losses.note(number)
        self._recorder.add(sorted(messages))
        if time.monotonic() >= self._next_report:
            self._report()

    def _report(self) -> None:
        """It is silent for as long as nothing has been dropped."""
        self._next_report, dropped = time.monotonic() + 1, self.dropped
        if not dropped:
            return
        cause = self._recorder.fault or "they were lost on their way to the logger"
        words = f"{dropped:,} messages were dropped: {cause}"
        if dropped > self._reported:
            self.get_logger().warning(words, throttle_duration_sec=10)
        self._reported = dropped
        self._diagnostics.publish(DiagnosticStatus.WARN, words, {"dropped_messages": dropped})

    def close(self) -> None:
        """Record what is still on its way, and finish the bag."""
        time.sleep(LINGER_SECONDS)
        try:
            self._drain()
            self._report()
            self._drain()
        finally:
            self._recorder.close()

    def check_written(self) -> None:
        """After `close`: raise if the disk failed at any time."""
        if fault := self._recorder.fault:
            raise LookaheadError(
                f"{fault}; {self.dropped:,} messages were dropped, and the rest can be read"
            )
