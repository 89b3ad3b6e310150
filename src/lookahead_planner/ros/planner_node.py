"""The planner node: states in, actions out."""

import math
from time import monotonic
from typing import Any

from std_srvs.srv import SetBool

from lookahead_planner.environments import Ending
from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.models.ensemble import Ensemble
from lookahead_planner.models.model import Model
from lookahead_planner.ros import silence, topics
from lookahead_planner.ros.feed import Feed
from lookahead_planner.ros.heartbeat import Heartbeat
from lookahead_planner.ros.links import EnvironmentLink, JointLink, link_for
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.reporter import Reporter
from lookahead_planner.ros.safety import Guard, ModelCheck, Stuck
from lookahead_planner.ros.startup import describe, make_planner
from lookahead_planner.ros.states import Pace
from lookahead_planner.task_file import load_task

PLANS_PER_SECOND = 25
WATCHES_PER_TIMEOUT = 12
# Simulated time that stands still for this long is paused, or was never there.
STANDSTILL_SECONDS = 1.0


class PlannerNode(BaseNode):
    """Subscribes to states only once the kernel is compiled.

    last_decision: if set, the node finishes once that decision's command has had its period.
    """

    last_decision: int | None = None

    def __init__(self, defaults: PlannerOptions) -> None:
        super().__init__("planner")
        self.options = options = self.read_parameters(defaults)
        self._task = task = load_task(options.task)  # the planner's own has narrower limits
        self.planner = planner = make_planner(task, options)
        model = planner.model
        self._check = None
        if task.joints and isinstance(model, Model | Ensemble):
            self._check = ModelCheck(task, model, planner.delay)
        self._feed = Feed(planner) if options.learn else None
        derived = model.derived if isinstance(model, Model) else task.joints
        self._link = link = link_for(task, derived)
        self._pace = None if options.lockstep or options.simulated else Pace(task.rate)
        self._robot = link.holds and not options.simulated
        resume = options.lockstep or not self._robot
        self._guard, self._stuck = Guard(task.stale_after, options.enable, resume), Stuck(task)
        self._sim_time = self.get_parameter("use_sim_time").value and self._robot
        self._tick = (0.0, -math.inf)  # the simulated time, and when it last moved
        self._plan_every = math.ceil(task.rate / PLANS_PER_SECOND)
        drawn = options.simulated and task.draws_goals and not options.explore
        self._has_goal = bool(task.grid.target) if task.grid else not drawn
        self._driven_from: Any = None
        self._early: Any = None  # a state that came before the first goal

        # After a break in the network, a robot must get the newest command and no backlog.
        queue = topics.PUBLISHED if options.simulated else 1
        self._actions = self.create_publisher(*link.actions, queue)
        self._plans = self.create_publisher(*topics.PLAN, topics.PUBLISHED, **topics.QUIET_OUT)
        names = {name: self.resolve_topic_name(name) for _, name in topics.RECORDED}
        about = describe(task, planner, options, self.get_fully_qualified_name(), names)
        self.reporter = Reporter(self, planner, self._guard, self._silence, about)
        self.create_subscription(*link.goals, self._on_goal, topics.subscribed(True, 10))
        self.create_service(SetBool, "~/enable", self._on_enable)
        self._heartbeat: Heartbeat | None = None
        if self._robot and not options.lockstep:
            self._heartbeat = heartbeat = Heartbeat(self, task.stale_after, options.watchdog)
            self.reporter.watchdogs = lambda: heartbeat.listeners
            self.create_subscription(*topics.ALARM, self._on_alarm, 10, **topics.QUIET_IN)
        self.when_heard(options.wait_for, [self._actions, self._plans], self._listen)
        if not options.enable:
            self.get_logger().info(f"disabled until {self.resolve_service_name('~/enable')} is set")

    @property
    def status(self) -> str:
        """A few words for a progress line."""
        if self._guard.fault or not self._guard.enabled:
            return "stopped" if self._guard.fault else "disabled"
        return f"{self.planner.missed_deadlines} deadlines missed"

    def _listen(self) -> None:
        self.create_subscription(
            *topics.EPISODE, self._on_episode, topics.subscribed(True, 10), **topics.QUIET_IN
        )
        # Only the newest state matters, but a robot may spread one over several messages.
        depth = 1 if self.options.simulated else 2 + len(self._task.joints)
        quality = topics.subscribed(self.options.simulated, depth)
        self._states = self.create_subscription(*self._link.states, self._on_state, quality)
        self.reporter.heard = monotonic()
        if self._robot:
            self.every(self._guard.stale_after / WATCHES_PER_TIMEOUT, self._watch)

    def _on_state(self, message: Any) -> None:
        if not self._has_goal:
            self._early = message
            return
        try:
            link, now = self._link, self._now()
            stamp = link.stamp(message)
            state = link.read_state(message, stamp or now if self._pace else None)
            if state is None or not self._may_drive(state, now):
                return
            time = link.time if self._pace else None
            if self.planner.decisions == self.last_decision or not self._due(time):
                return
            if isinstance(link, EnvironmentLink) and link.ending == Ending.FIRST:
                self._restart()
            action = self.planner.act(state)
            if self._heartbeat:
                self._beat(self._heartbeat, again=False)
            self.reporter.count_decision()
            self._actions.publish(link.write_action(action))
            self._after_decision(message)
            self._check_model(time, state, action)
            if self._feed and isinstance(link, EnvironmentLink):
                self._feed.add(stamp, state, action, link.reward, link.ending == Ending.TERMINATED)
            elif self._feed:
                counted = (self.planner.decisions - 1) / self._task.rate
                self._feed.add(time or stamp or counted, state, action)
        except LookaheadError as error:
            if isinstance(error, PlanningError) and self.options.simulated:
                self._guard.stop(str(error), lasting=True)
                self.reporter.count_stop()
                raise  # the simulator would wait for ever
            self._stop(str(error), lasting=isinstance(error, PlanningError))

    def _check_model(self, time: float | None, state: Any, action: Any) -> None:
        """Raise if a robot has to stop. A model that starts from nothing is bound to be off."""
        check, model = self._check, self.planner.model
        if check and isinstance(model, Model | Ensemble):
            check.model, plan = model, self.planner.plan if isinstance(model, Ensemble) else None
            fault = check.observe(time, state, action, plan)
            self.reporter.count_error(check)
            learner = self.planner.learner
            if fault and self._robot and not (learner and learner.from_nothing):
                raise PlanningError(fault)

    def _due(self, time: float | None) -> bool:
        return self._pace is None or time is None or self._pace.due(time)

    def _may_drive(self, state: Any, now: float) -> bool:
        """Note a whole state. Raise if the robot has to stop."""
        self.reporter.heard = monotonic()
        starting = not self._guard.driving
        if self._robot:
            stuck = self._stuck.fault(now, state)
            if self._guard.enabled and (fault := self._task.crossed(state, starting) or stuck):
                raise LookaheadError(fault)
        if self._standstill or (self._heartbeat and not self._heartbeat.heard):
            return False
        self._driven_from = state if self._guard.admit(now) else None
        return self._guard.driving

    def _beat(self, heartbeat: Heartbeat, again: bool) -> None:
        """Arm the watchdog, or beat `again` to keep it so. Raise if it is too late for that."""
        if fault := heartbeat.fault():
            raise PlanningError(fault)
        if again or not heartbeat.armed:
            heartbeat.beat(self._link.stop_message(self._driven_from))

    def _after_decision(self, state: Any) -> None:
        planner = self.planner
        if planner.decisions == self.last_decision:
            self.every(1 / planner.task.rate, lambda: setattr(self, "finished", True))
        wanted = planner.decisions % self._plan_every == 0 and self._plans.get_subscription_count()
        if wanted and isinstance(self._link, JointLink) and planner.plan:
            message = self._link.write_plan(planner.plan.states, planner.delay)
            message.header = state.header
            self._plans.publish(message)

    def _on_episode(self, message: Any) -> None:
        # The first episode needs no reset, and its number may arrive after its first state.
        if message.data > 0:
            self._restart()

    def _on_goal(self, message: Any) -> None:
        try:
            self.planner.set_goal(self._link.read_goal(message, self.planner.task))
        except LookaheadError as error:
            self.get_logger().error(f"goal refused: {error}", throttle_duration_sec=1)
            # A robot keeps to its old goal, but an old target may no longer be wanted at all.
            self._has_goal = self._link.holds
            return
        self._has_goal, early, self._early = True, self._early, None
        if early and self.options.simulated:
            self._on_state(early)

    def _on_enable(self, request: Any, response: Any) -> Any:
        if request.data:
            self._guard.enabled = True
            if self._heartbeat:
                self._heartbeat.revive()
        else:
            self._stop()
        response.success, response.message = True, "enabled" if request.data else "disabled"
        return response

    def _on_alarm(self, message: Any) -> None:
        if self._heartbeat and self._heartbeat.answer(message.data) and self._guard.driving:
            self._stop(message.data)

    def _now(self) -> float:
        """The time by which states grow stale."""
        if not self._sim_time:
            return monotonic()
        now = self.get_clock().now().nanoseconds / 1e9
        if now != self._tick[0]:
            self._tick = now, monotonic()
        return float(now)

    @property
    def _standstill(self) -> bool:
        return bool(self._sim_time) and monotonic() - self._tick[1] > STANDSTILL_SECONDS

    def _watch(self) -> None:
        if self._guard.stale(self._now()) and (waiting := self.take(self._states)):
            self._on_state(waiting)
        try:
            if self._heartbeat and self._heartbeat.armed:
                self._beat(self._heartbeat, again=True)
            elif self._heartbeat and not self._heartbeat.heard:
                self._heartbeat.rest()  # until it answers
            if self._guard.stale(self._now()):
                age = f"{self._guard.stale_after:g} s"
                raise LookaheadError(f"no {self._link.awaited} with a new stamp for {age}")
        except LookaheadError as error:
            self._stop(str(error))
        if self._standstill and self._guard.driving:
            self._stop("simulated time stands still", passing=True)

    def _stop(self, fault: str = "", **kind: bool) -> None:
        if not self._guard.stop(fault, **kind):
            return
        self._send_stop()
        self._restart()
        if fault:
            self.reporter.count_stop()
            again = f"{self.resolve_service_name('~/enable')} is set again"
            until = "a good state comes" if self._guard.enabled else again
            self.get_logger().error(f"stopped until {until}: {fault}")

    def _send_stop(self) -> None:
        message, self._driven_from = self._link.stop_message(self._driven_from), None
        if message:
            self._actions.publish(message)
        if self._heartbeat:
            self._heartbeat.rest()

    def _restart(self) -> None:
        self.planner.reset()
        if self._check:
            self._check.restart()
        if self._feed:
            self._feed.restart()

    def _silence(self, silent: bool) -> str:
        """Why the robot is not being controlled, if that is for want of a message or a listener."""
        link = self._link
        if self._standstill:
            cause = silence.no_publisher(self, topics.CLOCK) or "/clock stands still"
            return f"use_sim_time is set, but {cause}"
        if silent:
            topic = link.states if self._has_goal else link.goals
            what = link.awaited if self._has_goal else "goal"
            cause = silence.no_publisher(self, topic) or link.why_silent
            return f"no {what} on {self.resolve_topic_name(topic[1])}: {cause}"
        if self._robot and (cause := silence.no_listener(self, self._actions, link.actions)):
            return cause
        return "waiting for the watchdog" if self._heartbeat and not self._heartbeat.heard else ""

    def close(self) -> None:
        """Send the stop command, and wait until it has arrived."""
        if self._guard.stop():
            self._send_stop()
        self._actions.wait_for_all_acked(DELIVERY_TIME)
        self.reporter.close()
        if self._heartbeat:
            self._heartbeat.close()
        if self.options.out:
            self.planner.save(self.options.out, polish=False)
