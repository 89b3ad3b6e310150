"""The planner's side of its watchdogs: start one, and show them all that the planner is alive."""

import json
import math
import os
import subprocess
import sys
from array import array
from contextlib import suppress
from time import monotonic
from typing import Any

from pydantic import ValidationError

from lookahead_planner.ros import topics
from lookahead_planner.ros.links import labelled
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.supervision.beats import Answer, Beat, Contract, Phase
from lookahead_planner.supervision.interlocks import Interlocks

START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "from lookahead_planner.cli.main import main; main()"
)
RESTING_EVERY = 0.05


class Heartbeat:
    """own: start a watchdog on this host, which has to be there. Others may listen either way.

    log: the file descriptor that it writes to.
    """

    def __init__(
        self, node: BaseNode, interlocks: Interlocks, sender: str, own: bool, log: int
    ) -> None:
        self._node, self._interlocks, self._sender, self.own = node, interlocks, sender, own
        self._beats = node.publish_on(topics.HEARTBEAT, topics.REPEATED)
        self._answers = node.queue_for(topics.ANSWER, topics.REPEATED)
        self._process: subprocess.Popen[bytes] | None = None
        self._log = log
        self._message: Any = None
        self._next = -math.inf
        self.revive()

    def revive(self) -> None:
        """Start our watchdog, unless it is running."""
        if not self.own or (self._process and self._process.poll() is None):
            return
        node = self._node
        name = f"{node.get_name()}_watchdog_{os.urandom(2).hex()}"
        rules = [f"commands:={node.resolve_topic_name(node.name_of(topics.COMMANDS))}"]
        rules += [f"__ns:={node.get_namespace()}", f"__node:={name}"]
        words = ["node", "watchdog", "--ros-args", "-p", f"parent:={os.getpid()}"]
        words += ["-p", f"planner:={self._sender}", *(w for rule in rules for w in ("-r", rule))]
        # In a session of its own, Ctrl-C and Ctrl-Z at the terminal do not reach it.
        self._process = subprocess.Popen(
            [sys.executable, "-c", START, json.dumps(sys.path), *words], start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self._log,
        )  # fmt: skip
        self._interlocks.expect_watchdog(name)

    def sign(self, contract: Contract) -> None:
        """Send this with each beat from now on."""
        size = len(Beat(Phase.RESTING, 0, 0, True, [0] * len(contract.joints)).numbers())
        self._message = labelled(contract.model_dump_json(exclude_unset=True), size)

    def listen(self, now: float) -> None:
        for message, _ in self._node.taken(self._answers):
            with suppress(ValidationError):
                if (answer := Answer.model_validate_json(message.data)).planner == self._sender:
                    self._interlocks.hear_watchdog(now, answer)
        if self._process and self._process.poll() is not None:
            self._interlocks.lose_watchdog()

    def beat(self, beat: Beat | None) -> None:
        if beat and (beat.phase != Phase.RESTING or beat.parameters or monotonic() >= self._next):
            self._next = monotonic() + RESTING_EVERY if beat.phase == Phase.RESTING else -math.inf
            self._message.data = array("d", beat.numbers())
            self._beats.publish(self._message)

    def close(self, stopped: bool) -> None:
        """If the robot has not stopped, our watchdog stays to see to it."""
        if self._process and stopped:
            self._process.terminate()
            try:
                self._process.wait(2)
            except subprocess.TimeoutExpired:
                self._process.kill()
