"""The planner node: `joint_states` in, `commands` out."""

import math
from array import array
from time import monotonic
from typing import Any

from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lookahead_planner.errors import LookaheadError
from lookahead_planner.planner import Planner
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.safety import Guard, Pace, StateReader

PLANS_PER_SECOND = 25
SILENCE_SECONDS = 5.0


class PlannerNode(BaseNode):
    """Subscribes to states only once the kernel is compiled.

    last_decision: if set, the node finishes once that decision's command has had its period.
    """

    last_decision: int | None = None

    def __init__(self, defaults: PlannerOptions) -> None:
        super().__init__("planner")
        self.options = options = self.read_parameters(defaults)
        self.planner = Planner.load(options.task, options.model or None)
        task = self.planner.task
        if options.lockstep:
            self.planner.deadline = math.inf
        self._reader = StateReader(task)
        self._pace = None if options.lockstep or options.simulated else Pace(task.rate)
        self._guard = Guard(task.rate, options.enable, resume=options.simulated)
        self._plan_every = math.ceil(task.rate / PLANS_PER_SECOND)
        self._command = Float64MultiArray()
        self._heard = monotonic()
        self._slowest = self.total_time = 0.0

        self._commands = self.create_publisher(*topics.COMMANDS, topics.PUBLISHED)
        self._plans = self.create_publisher(*topics.PLAN, topics.PUBLISHED)
        self._diagnostics = self.create_publisher(*topics.DIAGNOSTICS, 10)
        self.create_subscription(*topics.GOAL, self._on_goal, topics.subscribed(True, 10))
        self.create_service(SetBool, "~/enable", self._on_enable)
        self._states: Any = None
        self.when_heard(options.wait_for, [self._commands, self._plans], self._listen)
        self.every(1.0, self._report)
        if not options.enable:
            self.get_logger().info(f"disabled until {self.resolve_service_name('~/enable')} is set")

    def _listen(self) -> None:
        # Only the newest state matters, but a robot may spread one over several messages.
        depth = 1 if self.options.simulated else len(self.planner.task.joints)
        quality = topics.subscribed(self.options.simulated, depth)
        self._states = self.create_subscription(*topics.STATES, self._on_state, quality)
        self.create_subscription(*topics.EPISODE, self._on_episode, topics.subscribed(True, 10))
        if not self.options.lockstep:
            self.every(self._guard.stale_after / 4, self._watch)

    def _on_state(self, message: JointState) -> None:
        try:
            state = self._reader.read(message.name, message.position, message.velocity)
            if state is None:
                return
            self._heard = now = monotonic()
            if not self._guard.admit(now):
                return
            stamp = message.header.stamp
            if self._pace and not self._pace.due(stamp.sec + stamp.nanosec / 1e9 or now):
                return
            if self.planner.decisions == self.last_decision:
                return
            self._send(self.planner.act(state).tolist())
        except LookaheadError as error:
            self._stop(str(error))
            return
        if self.planner.decisions == self.last_decision:
            self.every(1 / self.planner.task.rate, lambda: setattr(self, "finished", True))
        self._slowest = max(self._slowest, self.planner.decision_time)
        self.total_time += self.planner.decision_time
        if self.planner.decisions % self._plan_every == 0 and self._plans.get_subscription_count():
            self._plans.publish(self._trajectory(message))

    def _on_episode(self, message: Any) -> None:
        # The first episode needs no reset, and its number may arrive after its first state.
        if message.data > 0:
            self.planner.reset()

    def _on_goal(self, message: JointState) -> None:
        goals = {name: joint.target for name, joint in self.planner.task.joints.items()}
        try:
            if len(message.name) != len(message.position) or not goals.keys() >= set(message.name):
                raise LookaheadError(f"it must give a position for each name, from {list(goals)}")
            goals.update(zip(message.name, message.position, strict=True))
            self.planner.set_goal(list(goals.values()))
        except LookaheadError as error:
            self.get_logger().error(f"goal refused: {error}")

    def _on_enable(self, request: Any, response: Any) -> Any:
        if request.data:
            self._guard.enabled = True
        else:
            self._stop()
        response.success, response.message = True, "enabled" if request.data else "disabled"
        return response

    def _watch(self) -> None:
        if self._guard.stale(monotonic()):
            self._stop(f"no state for {self._guard.stale_after:g} s")

    def _stop(self, fault: str = "") -> None:
        if not self._guard.stop(fault):
            return
        command = self.planner.task.stop_command(self._reader.positions).tolist()
        if all(map(math.isfinite, command)):  # with no state yet, there is no position to hold
            self._send(command)
        self.planner.reset()
        if fault:
            until = "a good state comes" if self._guard.enabled else "it is enabled again"
            self.get_logger().error(f"stopped until {until}: {fault}")

    def _send(self, command: list[float]) -> None:
        self._command.data = array("d", command)
        self._commands.publish(self._command)

    def _trajectory(self, state: JointState) -> JointTrajectory:
        task, plan = self.planner.task, self.planner.plan
        message = JointTrajectory(header=state.header, joint_names=list(task.joints))
        for step, row in enumerate(plan.states.tolist() if plan else []):
            seconds, nanoseconds = divmod(round(step / task.rate * 1e9), 10**9)
            point = JointTrajectoryPoint(
                positions=array("d", row[: len(task.joints)]),
                velocities=array("d", row[len(task.joints) :]),
                time_from_start=Duration(sec=seconds, nanosec=nanoseconds),
            )
            message.points.append(point)
        return message

    def _report(self) -> None:
        guard, planner = self._guard, self.planner
        status = DiagnosticStatus(name=self.get_fully_qualified_name(), hardware_id="planner")
        status.message = guard.fault or ("enabled" if guard.enabled else "disabled")
        status.level = DiagnosticStatus.ERROR if guard.fault else DiagnosticStatus.OK
        if self._states and monotonic() - self._heard > SILENCE_SECONDS and not guard.fault:
            publishers = self.count_publishers(self._states.topic_name)
            status.level = DiagnosticStatus.WARN
            status.message = (
                f"no state for {sorted(self._reader.missing)} on {self._states.topic_name}, "
                f"which has {publishers} publishers"
            )
            self.get_logger().warning(status.message, throttle_duration_sec=SILENCE_SECONDS)
        figures = {
            "decisions": planner.decisions,
            "missed_deadlines": planner.missed_deadlines,
            "deadline": planner.deadline,
            "decision_time": planner.decision_time,
            "slowest_decision_time": self._slowest,
        }
        status.values = [KeyValue(key=key, value=str(value)) for key, value in figures.items()]
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
        self._slowest = 0.0

    def close(self) -> None:
        """Send the stop command, and wait until it has arrived."""
        self._stop()
        self._commands.wait_for_all_acked(DELIVERY_TIME)
