"""The watchdog node: stops the robot for a planner that no longer can."""

import math
import os
import time
from contextlib import suppress
from time import monotonic
from typing import Any

from pydantic import ValidationError
from std_msgs.msg import String

from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.commands import ECHOES, STOP_MARK, CommandWriter
from lookahead_planner.ros.links import JointLink
from lookahead_planner.ros.listeners import Listeners
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import WatchdogOptions
from lookahead_planner.supervision.beats import Answer, Beat, Contract, Phase
from lookahead_planner.supervision.deadman import Deadman
from lookahead_planner.supervision.held_stop import LAST_REPEATS
from lookahead_planner.supervision.interlocks import MISSED
from lookahead_planner.supervision.stop import Seen

POLL_SECONDS, ANSWER_EVERY = 0.004, 0.1
# States are read once the planner has been silent for this share of a time-out, and not all along.
ALERT_SHARE = 0.3
# A planner that has rested and been silent for this long is forgotten.
FORGET_SECONDS = 5.0
CLOSING_SECONDS, DETACH_SECONDS = 1.0, 4.0


class _Ward:
    """One planner, and its robot's states."""

    def __init__(self, node: BaseNode, contract: Contract) -> None:
        self._node, self.deadman = node, Deadman(contract)
        task = contract.task
        self._link = JointLink(task, task.joints, contract.derived)
        quality = topics.subscribed(False, 2 + len(task.joints))
        self.states = node.queue_for((topics.STATES[0], contract.states), quality)
        self.label, self.answered = "", -math.inf

    def sign(self, label: str, contract: Contract) -> None:
        self.label, self.deadman.contract = label, contract
        self.writer = CommandWriter(contract.task, contract.planner, contract.joints)

    @property
    def busy(self) -> bool:
        """Whether its robot may be moving."""
        stop = self.deadman.stop
        return not stop.quiet(monotonic()) if stop else self.deadman.driving

    def read_states(self, now: float) -> None:
        for message, info in self._node.taken(self.states):
            age = (time.time_ns() - (info["received_timestamp"] or time.time_ns())) / 1e9
            with suppress(LookaheadError):  # a stop does without a broken state
                if reading := self._link.read(message, came := now - max(age, 0)):
                    self.deadman.see(Seen(came, reading.state))


class WatchdogNode(BaseNode):
    """Serves the planners on one commands topic. Their beats bring all that it has to know."""

    def __init__(self, defaults: WatchdogOptions) -> None:
        super().__init__("watchdog")
        self._options = self.read_parameters(defaults)
        self._orphaned_at = math.inf
        self._wards: dict[str, _Ward] = {}
        self._commands: Any = None
        self._echoes: Any = None
        self._others: Any = None
        self._listeners: Listeners | None = None
        self._alarms = self.publish_on(topics.ALARM, 1)
        self._answers = self.publish_on(topics.ANSWER, topics.REPEATED)
        self._beats = self.listen_to(topics.HEARTBEAT, self._on_beat, topics.REPEATED)
        self.every(POLL_SECONDS, self._watch)

    def _on_beat(self, message: Any) -> None:
        now = monotonic()
        try:
            if not (ward := self._ward(message.layout.dim[0].label)):
                return
            contract = ward.deadman.contract
            parameters = len(contract.arm.numbers) if contract.arm else 0
            beat = Beat.of(message.data, len(contract.joints), parameters)
            # To compile for a newcomer would leave another planner's robot unwatched.
            if ward.deadman.prepared or not any(w.busy for w in self._wards.values() if w != ward):
                ward.deadman.prepare(now, beat)
        except (IndexError, ValidationError, LookaheadError):
            self.get_logger().error("ignored a malformed heartbeat", throttle_duration_sec=5)
            return
        now = monotonic()
        if beat.phase == Phase.ARMING or not ward.deadman.seen:
            ward.read_states(now)
        if beat.phase == Phase.ARMING and not self._ready(ward):
            beat = beat._replace(phase=Phase.RESTING)
        relayed = ward.deadman.hear(now, beat)
        if relayed is not None and self._options.planner:
            self._commands.publish(ward.writer.write(relayed, False))
        if beat.phase == Phase.ARMING or ward.deadman.stop or now > ward.answered + ANSWER_EVERY:
            self._answer(ward, now)

    def _take_beats(self) -> None:
        for message, _ in self.taken(self._beats):
            self._on_beat(message)

    def _ward(self, label: str) -> _Ward | None:
        if self._options.planner not in label:
            return None
        for ward in self._wards.values():
            if ward.label == label:
                return ward
        contract = Contract.model_validate_json(label)
        if contract.task.controller == "forward" and not self._listeners:
            self._commands = self.publish_on(topics.COMMANDS, 1, quiet=False)
            self._listeners = Listeners(self, self._commands)
        if contract.arm and not self._others:
            # This also shows that it is no controller, once it listens to the commands.
            self._others = self.queue_for(topics.ANSWER, topics.REPEATED)
        if contract.planner not in self._wards:
            self._wards[contract.planner] = _Ward(self, contract)
        self._wards[contract.planner].sign(label, contract)
        return self._wards[contract.planner]

    def _ready(self, ward: _Ward) -> bool:
        """Whether it has the states, and each node that answers the planner has answered it too."""
        if not self._listeners or ward.deadman.contract.task.controller == "trajectory":
            return bool(ward.deadman.seen)
        known = self._listeners.known if ward.deadman.prepared else []
        answered = {listener.name for listener in known if listener.answered}
        return bool(ward.deadman.seen and known and answered >= set(ward.deadman.contract.nodes))

    def _answer(self, ward: _Ward, now: float) -> None:
        ward.answered, deadman = now, ward.deadman
        answer = Answer(
            watchdog=self.get_name(),
            planner=deadman.contract.planner,
            ready=self._ready(ward),
            armed=deadman.armed,
            fired=deadman.fired,
            holding=deadman.holding,
        )
        self._answers.publish(String(data=answer.model_dump_json()))

    def _watch(self) -> None:
        if any(monotonic() >= ward.deadman.due for ward in self._wards.values()):
            self._take_beats()  # this process may have been paused
        now, orphaned = monotonic(), self._options.parent not in (0, os.getppid())
        self._give_way()
        for name, ward in list(self._wards.items()):
            ward.deadman.orphaned = orphaned
            self._guard(ward, now)
            if ward.deadman.idle and now > ward.deadman.heard + FORGET_SECONDS:
                self.destroy_subscription(self._wards.pop(name).states)
        if self._listeners:
            self._listeners.update(now)
        self.finished = orphaned and all(ward.deadman.idle for ward in self._wards.values())
        self._orphaned_at = min(self._orphaned_at, now) if orphaned else math.inf
        # Whoever waits for the planner's output to end need not wait for a robot that is silent.
        self.detached = now > self._orphaned_at + DETACH_SECONDS

    def _give_way(self) -> None:
        """An arm is held until something else commands it. Only then are commands listened to, as
        each listener costs the planner time.
        """
        holding = [ward.deadman for ward in self._wards.values() if ward.deadman.holding]
        if self._echoes and not holding:
            self.destroy_subscription(self._echoes)
            self._echoes = None
        elif self._echoes:
            for data, _ in self.taken(self._echoes, raw=True):
                for deadman in holding:
                    if STOP_MARK not in data and deadman.contract.planner.encode() not in data:
                        deadman.stop = None
        elif any(each.stop and not each.stop.braking for each in holding):
            self._echoes = self.queue_for(topics.COMMANDS, topics.subscribed(False, ECHOES))
        # Two would shake it, so a planner's own leaves it to one that is beside the robot.
        for message, _ in self.taken(self._others) if holding and self._options.planner else ():
            with suppress(ValidationError):
                other = Answer.model_validate_json(message.data)
                ours = other.planner == self._options.planner and other.watchdog != self.get_name()
                if ours and other.holding:
                    holding[0].stop = None

    def _guard(self, ward: _Ward, now: float) -> None:
        deadman = ward.deadman
        late = now - deadman.heard > ALERT_SHARE * deadman.contract.task.stale_after
        if deadman.stop or (late and not deadman.idle):
            ward.read_states(now)
        alarm, stop = now >= deadman.due and deadman.fire(now), deadman.stop
        if (command := deadman.command(now)) is not None:
            self._commands.publish(ward.writer.write(command, True))
        if alarm or (deadman.holding and now > ward.answered + ANSWER_EVERY):
            self._answer(ward, now)
        if alarm:
            self._alarms.publish(String(data=MISSED))
            how = "the stop command is being sent" if deadman.stop else "its last trajectory ends"
            self.get_logger().error(f"the planner is silent, so {how}")
        if stop and stop.moving and not deadman.stop:
            self.get_logger().error("the robot does not obey the stop command")
        if self._listeners and not (self._listeners.known or self._listeners.asking):
            deadman.stop = None  # the next controller here may take it for something else

    def close(self) -> None:
        """A robot is not left driving with no watchdog."""
        until = monotonic() + CLOSING_SECONDS
        for ward in self._wards.values():
            if ward.deadman.due < math.inf:
                ward.deadman.due = ward.deadman.heard = -math.inf
                self._guard(ward, monotonic())
        while wards := [w for w in self._wards.values() if w.busy or w.deadman.due < math.inf]:
            if monotonic() > until + LAST_REPEATS * POLL_SECONDS:
                break
            if self._others:  # a planner that lives takes over the holding
                self._take_beats()
            for ward in wards:
                if ward.deadman.stop and monotonic() > until:
                    ward.deadman.stop.leave(monotonic())
                self._guard(ward, monotonic())
            time.sleep(POLL_SECONDS)
