"""The planner's ties to a real robot: its controller, its watchdogs, and any rival for it."""

import math
import os
from time import monotonic
from typing import Any

from lookahead_planner.ros import topics
from lookahead_planner.ros.action_goals import ActionGoals
from lookahead_planner.ros.commands import (
    ECHOES,
    STOP_MARK,
    CommandWriter,
    TrajectoryWriter,
    write_action,
)
from lookahead_planner.ros.heartbeat import Heartbeat
from lookahead_planner.ros.listeners import Listeners
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.supervision.beats import Contract
from lookahead_planner.supervision.controller import Controller
from lookahead_planner.supervision.supervisor import Command, Purpose, Supervisor
from lookahead_planner.tasks.robot import RobotTask

# A new subscriber hears nothing until DDS has made it known to the publishers, which has been
# seen to take a second.
DISCOVERY_SECONDS = 2.0


class RobotTies:
    """For a node whose `commands_topic` is settled. log: as in `Heartbeat`.

    derived: as in `Model`. publisher: of the commands.
    """

    def __init__(
        self,
        node: BaseNode,
        supervisor: Supervisor,
        task: RobotTask,
        options: PlannerOptions,
        log: int,
        derived: tuple[str, ...],
    ) -> None:
        assert supervisor.interlocks
        self._node, self._supervisor, self._derived = node, supervisor, derived
        self._task, self._interlocks = task, supervisor.interlocks
        self._sender, topic = f"run_{os.urandom(6).hex()}", topics.commands_for(task)
        # After a break in the network, a robot must get the newest command and no backlog.
        self.publisher = node.publish_on(topic, 1, quiet=False)
        self._actions = node.publish_on(topics.ACTIONS, topics.PUBLISHED)
        self.heartbeat = Heartbeat(node, self._interlocks, self._sender, options.watchdog, log)
        self._interlocks.vouched = not options.trial
        # A publisher in the graph may be idle or long dead. Only its messages show a rival.
        self._echoes = node.queue_for(topic, topics.subscribed(False, ECHOES))
        self._goals = None
        if task.controller == "trajectory":
            self._goals = ActionGoals(node, self.publisher.topic_name)
        self._interlocks.listening_since = monotonic() + DISCOVERY_SECONDS
        self._listeners = Listeners(node, self.publisher)
        self._address(Controller(tuple(task.commanded), False, ()))

    def listen(self, now: float) -> None:
        """Tell the supervisor what has happened around the robot."""
        self.heartbeat.listen(now)
        self._listeners.update(now)
        self._interlocks.hear_listeners(self._listeners.known, self._listeners.asking)
        if (controller := self._interlocks.controller) and controller != self._controller:
            self._address(controller)
        for data, _ in self._node.taken(self._echoes, raw=True):
            if self._sender.encode() not in data:
                self._supervisor.hear_rival(now, STOP_MARK in data)
        if self._goals and self._goals.under_way():
            self._supervisor.hear_rival(now, stop=False)

    def see(self, state: Any) -> None:
        """Take in a message, for the joints that the controller has and the task does not."""
        writer, supervisor = self._writer, self._supervisor
        idle = not (supervisor.outlet.feeder or supervisor.outlet.stop)
        if isinstance(writer, TrajectoryWriter) and writer.others and idle:
            writer.see(dict(zip(state.name, state.position, strict=False)))
            self._interlocks.unseen = [n for n, at in writer.others.items() if math.isnan(at)]

    def beat(self) -> None:
        self.heartbeat.beat(self._supervisor.beat(monotonic()))

    def send(self, command: Command) -> None:
        stop, supervisor = command.purpose == Purpose.STOP, self._supervisor
        if isinstance(self._writer, TrajectoryWriter):
            if not self._interlocks.unseen:
                origin = supervisor.outlet.clock.origin
                self.publisher.publish(self._writer.write(command.action, stop, origin))
        else:
            if command.trusted or not self.heartbeat.own:
                self.publisher.publish(self._writer.write(command.action, stop))
            # A watchdog passes on the commands of a trial, and brakes from the very last one.
            if not command.trusted or self._task.smoothing:
                self.beat()
        for time, action in supervisor.outlet.fixed_actions():
            self._actions.publish(
                write_action(self._task, supervisor.outlet.clock.origin, time, action)
            )

    def _address(self, controller: Controller) -> None:
        self._controller, task = controller, self._task
        self._writer: CommandWriter | TrajectoryWriter
        if task.controller == "trajectory":
            self._writer = writer = TrajectoryWriter(task, self._sender, controller.joints)
            self._interlocks.unseen = list(writer.others)
            controller = controller._replace(joints=tuple(task.commanded))
        else:
            self._writer = CommandWriter(task, self._sender, controller.joints)
        trail = self._supervisor.outlet.trail
        contract = Contract.of(
            task,
            trail.mechanism if trail else None,
            planner=self._sender,
            states=self._node.resolve_topic_name(topics.STATES[1]),
            derived=self._derived if trail else (),
            delay=self._supervisor.outlet.delay,
            joints=controller.joints,
            nodes=controller.nodes,
        )
        self.heartbeat.sign(contract)
