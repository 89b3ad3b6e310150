"""The logger node: records the planner's and the robot's topics to a bag."""

import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from pydantic import ValidationError
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from lookahead_planner.bags.description import Description
from lookahead_planner.bags.kinds import Message, Topic
from lookahead_planner.bags.recorder import Recorder
from lookahead_planner.bags.writer import BagWriter, new_bag_path
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.diagnostics import Diagnostics
from lookahead_planner.ros.losses import Losses
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import LoggerOptions
from lookahead_planner.ros.transport import is_fast_dds
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.file import load_task, task_path
from lookahead_planner.tasks.robot import RobotTask

QUEUE = 5000
DRAIN_SECONDS = 0.02
# The other nodes are told to stop at the same moment, and their last messages belong in the bag.
LINGER_SECONDS = 0.3
# A delay is measured between the arrivals of these.
TIMED = (topics.STATES[1], topics.COMMANDS[1])
# The planner latches these.
GOALS = ("goal", "tool_goal")


class _Source(NamedTuple):
    subscription: Any
    topic: Topic
    losses: Losses | None  # none if a callback takes some messages, whose numbers it is not told


def _task_named(name: str) -> Task | None:
    """A task that cannot be read is for the planner to refuse."""
    with suppress(LookaheadError):
        return load_task(name) if name and task_path(name) else None
    return None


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
        self._reported, self._next_report = 0, 0.0
        self._reliable, self._sources = options.reliable, dict[str, _Source]()
        self._heard: list[Message] = []
        # Other middleware gives no time of arrival, or the time at which a message is taken.
        self._told_arrivals = is_fast_dds()
        task, self._echoes = _task_named(options.task), dict(topics.ECHOES)
        commands = topics.COMMANDS if self.simulated else topics.commands_for(task)
        if isinstance(task, RobotTask) and task.spatial:
            self._record_space()
        # A simulator starts once its states are heard, so those subscriptions come last.
        for topic in reversed(topics.RECORDED):
            self._subscribe(commands if topic == topics.COMMANDS else topic)
        self.every(DRAIN_SECONDS, self._drain)

    @property
    def dropped(self) -> int:
        """Messages that the disk did not take, or that were lost on their way here."""
        lost = sum(each.losses.count for each in self._sources.values() if each.losses)
        return self._recorder.dropped + lost

    def _record_space(self) -> None:
        from lookahead_planner.ros.space.topics import ECHOES

        for topic in ECHOES.keys() - self._echoes:
            self._echoes[topic] = ECHOES[topic]
            self._subscribe(topic)

    def _subscribe(self, topic: topics.Topic) -> None:
        """In place of any subscription for that name."""
        if before := self._sources.get(topic[1]):
            self.destroy_subscription(before.subscription)
        quality = topics.subscribed(self._reliable or topic not in topics.SENSED, QUEUE)
        quality = (
            topics.LATCHED if topic in (topics.DESCRIPTION, topics.SIMULATED_WITH) else quality
        )
        quality = topics.latched(QUEUE) if topic[1] in GOALS else quality
        found = topic[1] == topics.COMMANDS[1] and self.commands_topic
        recorded = Topic(self.resolve_topic_name(found or topic[1]), topics.type_name(topic))
        if self._told_arrivals or topic[1] not in TIMED:
            subscription = self.queue_for(self._echoes.get(topic, topic), quality)
            losses = Losses(partial(self.count_publishers, subscription.topic_name))
        else:
            subscription = self.listen_to(topic, partial(self._hear, recorded), quality, raw=True)
            losses = None
        self._sources[topic[1]] = _Source(subscription, recorded, losses)

    def _hear(self, topic: Topic, data: bytes) -> None:
        now = time.time_ns()
        self._heard.append((now, now, topic, data))

    def _drain(self) -> None:
        messages, self._heard, described = self._heard, [], None
        for name, (subscription, topic, losses) in self._sources.items():
            for data, info in self.taken(subscription, raw=True):
                received = info["received_timestamp"] or time.time_ns()
                messages.append((received, info["source_timestamp"], topic, data))
                if losses and (number := info.get("publication_sequence_number")):  # not on Humble
                    losses.note(number)
                described = data if name == topics.DESCRIPTION[1] else described
        self._recorder.add(sorted(messages))
        if described and not self.simulated:
            with suppress(ValidationError):
                self._follow(
                    Description.model_validate_json(deserialize_message(described, String).data)
                )
        if time.monotonic() >= self._next_report:
            self._report()

    def _follow(self, about: Description) -> None:
        """Record the commands from where the planner has found its controller."""
        if "obstacles" in about.topics:
            self._record_space()
        recorded = self._sources[topics.COMMANDS[1]].topic
        trajectory = about.task.get("controller") == "trajectory"
        commands = topics.TRAJECTORY_COMMANDS if trajectory else topics.COMMANDS
        name = about.topics.get(commands[1], recorded.name)
        if (name, topics.type_name(commands)) != recorded[:2] and not self.remapped(commands[1]):
            self.commands_topic = name
            for topic in (topics.ALARM, commands):  # the first shows that it is no controller
                self._subscribe(topic)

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
