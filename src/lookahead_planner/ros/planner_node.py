"""The planner node: states in, actions out."""

import math
from time import monotonic
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.publisher import PublisherEventCallbacks
from rclpy.subscription import SubscriptionEventCallbacks
from std_srvs.srv import SetBool

from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.planner import Planner
from lookahead_planner.ros import topics
from lookahead_planner.ros.links import JointLink, link_for
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.safety import Guard, Pace

PLANS_PER_SECOND = 25
SILENCE_SECONDS = 5.0


# The executor polls for mismatched peers before every state, so only the main topics warn of them.
QUIET_OUT = {"event_callbacks": PublisherEventCallbacks(use_default_callbacks=False)}
QUIET_IN = {"event_callbacks": SubscriptionEventCallbacks(use_default_callbacks=False)}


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
        self._link = link = link_for(task)
        self._pace = None if options.lockstep or options.simulated else Pace(task.rate)
        resume = options.simulated or options.lockstep or not link.holds
        self._guard = Guard(task.rate, options.enable, resume)
        self._plan_every = math.ceil(task.rate / PLANS_PER_SECOND)
        self._heard, self._has_goal = monotonic(), not task.grid or bool(task.grid.target)
        self._slowest = self.total_time = 0.0
        self._states: Any = None
        self._early: Any = None  # a state that came before the first goal

        # After a break in the network, a robot must get the newest command and no backlog.
        queue = topics.PUBLISHED if options.simulated else 1
        self._actions = self.create_publisher(*link.actions, queue)
        self._plans = self.create_publisher(*topics.PLAN, topics.PUBLISHED, **QUIET_OUT)
        self._diagnostics = self.create_publisher(*topics.DIAGNOSTICS, 10, **QUIET_OUT)
        self.create_subscription(*link.goals, self._on_goal, topics.subscribed(True, 10))
        self.create_service(SetBool, "~/enable", self._on_enable)
        self.when_heard(options.wait_for, [self._actions, self._plans], self._listen)
        self.every(1.0, self._report)
        if not options.enable:
            self.get_logger().info(f"disabled until {self.resolve_service_name('~/enable')} is set")

    def _listen(self) -> None:
        self.create_subscription(
            *topics.EPISODE, self._on_episode, topics.subscribed(True, 10), **QUIET_IN
        )
        # Only the newest state matters, but a robot may spread one over several messages.
        depth = 1 if self.options.simulated else max(1, len(self.planner.task.joints))
        quality = topics.subscribed(self.options.simulated, depth)
        self._states = self.create_subscription(*self._link.states, self._on_state, quality)
        if self._link.holds and not self.options.simulated:
            self.every(self._guard.stale_after / 4, self._watch)

    def _on_state(self, message: Any) -> None:
        if not self._has_goal:
            self._early = message
            return
        planner = self.planner
        try:
            state = self._link.read_state(message)
            if state is None:
                return
            now, stamp = monotonic(), message.header.stamp
            time = stamp.sec + stamp.nanosec / 1e9 or now
            if self._pace and self._pace.repeats(time):
                return
            self._heard, due = now, self._pace is None or self._pace.due(time)
            if not (self._guard.admit(now) and due) or planner.decisions == self.last_decision:
                return
            self._actions.publish(self._link.write_action(planner.act(state)))
        except LookaheadError as error:
            if isinstance(error, PlanningError) and self.options.simulated:
                raise  # the simulator would wait for ever
            self._stop(str(error), lasting=isinstance(error, PlanningError))
        else:
            self._after_decision(message.header)

    def _after_decision(self, header: Any) -> None:
        planner = self.planner
        if planner.decisions == self.last_decision:
            self.every(1 / planner.task.rate, lambda: setattr(self, "finished", True))
        self._slowest = max(self._slowest, planner.decision_time)
        self.total_time += planner.decision_time
        wanted = planner.decisions % self._plan_every == 0 and self._plans.get_subscription_count()
        if wanted and isinstance(self._link, JointLink) and planner.plan:
            message = self._link.write_plan(planner.plan.states)
            message.header = header
            self._plans.publish(message)

    def _on_episode(self, message: Any) -> None:
        # The first episode needs no reset, and its number may arrive after its first state.
        if message.data > 0:
            self.planner.reset()

    def _on_goal(self, message: Any) -> None:
        try:
            self.planner.set_goal(self._link.read_goal(message, self.planner.task))
        except LookaheadError as error:
            self.get_logger().error(f"goal refused: {error}")
            # A robot keeps to its old goal, but an old target may no longer be wanted at all.
            self._has_goal = self._link.holds
            return
        self._has_goal, early, self._early = True, self._early, None
        if early and self.options.simulated:
            self._on_state(early)

    def _on_enable(self, request: Any, response: Any) -> Any:
        if request.data:
            self._guard.enabled = True
        else:
            self._stop()
        response.success, response.message = True, "enabled" if request.data else "disabled"
        return response

    def _watch(self) -> None:
        if self._guard.stale(monotonic()):
            self._stop(f"no state with a new stamp for {self._guard.stale_after:g} s")

    def _stop(self, fault: str = "", lasting: bool = False) -> None:
        if not self._guard.stop(fault, lasting):
            return
        if message := self._link.stop_message():
            self._actions.publish(message)
        self.planner.reset()
        if fault:
            until = "a good state comes" if self._guard.enabled else "it is enabled again"
            self.get_logger().error(f"stopped until {until}: {fault}")

    def _report(self) -> None:
        guard, planner = self._guard, self.planner
        status = DiagnosticStatus(name=self.get_fully_qualified_name(), hardware_id="planner")
        status.message = guard.fault or ("enabled" if guard.enabled else "disabled")
        status.level = DiagnosticStatus.ERROR if guard.fault else DiagnosticStatus.OK
        if self._states and monotonic() - self._heard > SILENCE_SECONDS and not guard.fault:
            what, topic = self._link.awaited, self._states.topic_name
            if not self._has_goal:
                what, topic = "target", self.resolve_topic_name(self._link.goals[1])
            status.level = DiagnosticStatus.WARN
            status.message = (
                f"no {what} on {topic}, which has {self.count_publishers(topic)} publishers"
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
        self._actions.wait_for_all_acked(DELIVERY_TIME)
