"""The planner's ties to a real robot: its controller, its watchdogs, and any rival for it."""

import os
from typing import Any

from lookahead_planner.ros import topics
from lookahead_planner.ros.heartbeat import Heartbeat
from lookahead_planner.ros.links import CommandWriter
from lookahead_planner.ros.listeners import Listeners
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.supervision.beats import Contract, stopping_task
from lookahead_planner.supervision.controller import Controller
from lookahead_planner.supervision.supervisor import Command, Purpose, Supervisor
from lookahead_planner.tasks.robot import RobotTask

# As `Label` puts it. In a joint's name, these quotes would be escaped.
STOP_MARK = b'"stop":true'
ECHOES = 50
# A new subscriber hears nothing until DDS has made it known to the publishers, which has been
# seen to take a second.
DISCOVERY_SECONDS = 2.0


class RobotTies:
    """publisher: of the commands. delay: the model's."""

    def __init__(
        self,
        node: BaseNode,
        supervisor: Supervisor,
        publisher: Any,
        task: RobotTask,
        delay: float,
        options: PlannerOptions,
    ) -> None:
        assert supervisor.interlocks
        self._node, self._supervisor, self._publisher = node, supervisor, publisher
        self._task, self._delay, self._interlocks = task, delay, supervisor.interlocks
        self._sender = f"run_{os.urandom(6).hex()}"
        self.heartbeat = Heartbeat(node, self._interlocks, self._sender, options.watchdog)
        self._interlocks.vouched = not options.trial
        # A publisher in the graph may be idle or long dead. Only its messages show a rival.
        self._echoes = node.queue_for(topics.COMMANDS, topics.subscribed(False, ECHOES))
        self._interlocks.listening_since += DISCOVERY_SECONDS
        self._listeners = Listeners(node, publisher)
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

    def beat(self) -> None:
        self.heartbeat.beat(self._supervisor.beat())

    def send(self, command: Command) -> None:
        if command.trusted or not self.heartbeat.own:
            stop = command.purpose == Purpose.STOP
            self._publisher.publish(self._writer.write(command.action, stop))
        # A watchdog passes on the commands of a trial, and holds no position behind the last one.
        if not command.trusted or self._task.interface == "position":
            self.beat()

    def _address(self, controller: Controller) -> None:
        self._controller = controller
        self._writer = CommandWriter(self._task, self._sender, controller.joints)
        contract = Contract(
            planner=self._sender,
            states=self._node.resolve_topic_name(topics.STATES[1]),
            task=stopping_task(self._task),
            delay=self._delay,
            joints=controller.joints,
            nodes=controller.nodes,
        )
        self.heartbeat.sign(contract)
