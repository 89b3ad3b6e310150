"""The planner's side of the watchdog: start one, and show it that the planner is alive."""

import json
import os
import subprocess
import sys
from array import array
from time import monotonic
from typing import Any

from std_msgs.msg import Float64MultiArray

from lookahead_planner.bags.description import READY
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode

START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "from lookahead_planner.cli.main import main; main()"
)


class Heartbeat:
    """own: start a watchdog on this host, and wait for it. Others may listen either way.

    heard: ours has answered a beat. That it is in sight does not show that beats reach it.
    """

    def __init__(self, node: BaseNode, timeout: float, own: bool) -> None:
        self._node, self._timeout, self._own = node, timeout, own
        self._beats = node.create_publisher(*topics.HEARTBEAT, 1)
        self._last: float | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self.heard, self._name = not own, ""
        self.revive()

    def revive(self) -> None:
        """Start our watchdog, unless it is running."""
        if not self._own or (self._process and self._process.poll() is None):
            return
        node, names = self._node, (topics.COMMANDS[1], topics.HEARTBEAT[1], topics.ALARM[1])
        self._name = f"{node.get_name()}_watchdog_{os.urandom(2).hex()}"
        rules = [f"{name}:={node.resolve_topic_name(name)}" for name in names]
        rules += [f"__ns:={node.get_namespace()}", f"__node:={self._name}"]
        words = ["node", "watchdog", "--ros-args", "-p", f"parent:={os.getpid()}"]
        words += [word for rule in rules for word in ("-r", rule)]
        # In a session of its own, Ctrl-C and Ctrl-Z at the terminal do not reach it.
        self._process = subprocess.Popen(
            [sys.executable, "-c", START, json.dumps(sys.path), *words],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True,
        )  # fmt: skip
        self.heard = False

    def answer(self, words: str) -> bool:
        """Take in a watchdog's message. Return whether it is an alarm."""
        self.heard = self.heard or words == f"{READY} {self._name}"
        return not words.startswith(READY)

    @property
    def listeners(self) -> int:
        return int(self._beats.get_subscription_count())

    @property
    def armed(self) -> bool:
        return self._last is not None

    def fault(self) -> str:
        """Why the robot must not be driven on; empty if it may be."""
        if self._process and self._process.poll() is not None:
            return "the watchdog has ended"
        if self._last is not None and (pause := monotonic() - self._last) > self._timeout:
            return f"the planner was held up for {pause:.3f} s"
        return ""

    def beat(self, stop: Any) -> None:
        """Promise another beat in time, or else this stop command."""
        self._last = monotonic()
        self._beats.publish(Float64MultiArray(data=array("d", [self._timeout, *stop.data])))

    def rest(self) -> None:
        """The robot has been stopped, so silence is no fault."""
        self._last = None
        self._beats.publish(Float64MultiArray())

    def close(self) -> None:
        if self._process is None or self._process.poll() is None:
            self._beats.wait_for_all_acked(DELIVERY_TIME)
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(2)
            except subprocess.TimeoutExpired:
                self._process.kill()
