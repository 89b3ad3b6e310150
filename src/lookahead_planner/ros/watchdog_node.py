"""The watchdog node: sends the stop command for a planner that no longer can."""

import os
from time import monotonic
from typing import Any

from std_msgs.msg import Float64MultiArray, String

from lookahead_planner.bags.description import READY
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import WatchdogOptions
from lookahead_planner.ros.safety import Deadman

POLL_SECONDS = 0.004
# The stop command is repeated, since the planner's last command may have been overtaken by it.
REPEAT_EVERY, REPEAT_FOR = 0.05, 0.5


class WatchdogNode(BaseNode):
    """Needs no task: each heartbeat brings the stop command, and says when the next is due."""

    def __init__(self, defaults: WatchdogOptions) -> None:
        super().__init__("watchdog")
        self._parent = self.read_parameters(defaults).parent
        self._deadman, self._sent = Deadman(), 0
        self._commands = self.create_publisher(*topics.COMMANDS, 1)
        self._alarms = self.create_publisher(*topics.ALARM, 1)
        self._beats: Any = None
        self.every(POLL_SECONDS, self._watch)

    def _on_beat(self, message: Any) -> None:
        try:
            self._deadman.beat(monotonic(), message.data)
            self._sent = 0
            if not message.data:
                self._alarms.publish(String(data=f"{READY} {self.get_name()}"))
        except LookaheadError as error:
            self.get_logger().error(f"ignored: {error}", throttle_duration_sec=1)

    def _watch(self) -> None:
        # A planner waits to be heard here, so it does not drive before a stop could get through.
        if self._beats is None and self._connected():
            self._beats = self.create_subscription(*topics.HEARTBEAT, self._on_beat, 1)
        if self._beats:  # after a pause of this process, a beat may be waiting
            while self._deadman.overdue(monotonic()) >= 0 and (beat := self.take(self._beats)):
                self._on_beat(beat)
        overdue = self._deadman.overdue(monotonic())
        if overdue > REPEAT_FOR and self._sent:
            self._deadman.beat(0, ())
        elif overdue >= self._sent * REPEAT_EVERY:
            self._stop()
        self.finished = self._parent not in (0, os.getppid()) and not self._deadman.armed

    def _connected(self) -> bool:
        """To a controller or, if none is in sight, at least to the logger."""
        known = self.get_subscriptions_info_by_topic(self._commands.topic_name)
        loggers = sum(info.node_name == "logger" for info in known)
        return bool(self._commands.get_subscription_count() > loggers * (len(known) > loggers))

    def _stop(self) -> None:
        self._commands.publish(Float64MultiArray(data=self._deadman.command))
        self._sent += 1
        if self._sent == 1:
            self._alarms.publish(String(data="the watchdog missed the planner's heartbeat"))
            self.get_logger().error("the planner is silent, so the stop command was sent")

    def close(self) -> None:
        """A robot is not left driving with no watchdog."""
        if self._deadman.armed:
            self._stop()
        self._commands.wait_for_all_acked(DELIVERY_TIME)
