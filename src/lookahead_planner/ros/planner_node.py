"""The planner node: messages to the supervisor, and its commands to messages."""

import math
import os
import sys
from functools import partial
from time import monotonic, sleep, time
from typing import TYPE_CHECKING, Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from lookahead_planner.errors import LookaheadError
from lookahead_planner.faults import Kind
from lookahead_planner.model import Model
from lookahead_planner.ros import silence, topics
from lookahead_planner.ros.finder import Finder
from lookahead_planner.ros.goals import GoalListener
from lookahead_planner.ros.links import GridLink, JointLink, link_for
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.ros.reporter import Reporter
from lookahead_planner.ros.robot import RobotTies
from lookahead_planner.ros.startup import awaits_goal, describe, make_planner
from lookahead_planner.ros.trajectories import read_trajectory
from lookahead_planner.ros.weights import WeightParameters
from lookahead_planner.supervision.feeders import STEP_EVERY
from lookahead_planner.supervision.held_stop import LAST_REPEATS
from lookahead_planner.supervision.hold import can_hold
from lookahead_planner.supervision.supervisor import Mode, Plant, Purpose, Supervisor
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

if TYPE_CHECKING:
    from lookahead_planner.ros.space.ties import SpaceTies

PLANS_PER_SECOND = 25
GOALS_KEPT = 20
WATCHES_PER_TIMEOUT = 10
LOOK_EVERY = 0.1
# The longest that an answer to `enable` waits for the robot, and that closing waits for its stop.
ANSWER_SECONDS, CLOSING_SECONDS = 1.5, 1.0


class PlannerNode(BaseNode):
    """Subscribes to states only once the kernel is compiled.

    With a `last_decision` in its supervisor, it finishes once that command has had its period.
    """

    def __init__(self, defaults: PlannerOptions) -> None:
        super().__init__("planner")
        self.options = options = self.read_parameters(defaults)
        self._task = task = load_task(options.task)  # the planner's own has narrower limits
        self.planner = planner = make_planner(task, options)
        self._joints = list(task.joints) if isinstance(task, RobotTask) else []
        model = planner.model if isinstance(planner.model, Model) else None
        derived = ((), model.derived) if model else (self._joints, ())
        self._link = link = link_for(task, *derived)
        plant = Plant.LOCKSTEP if options.lockstep else Plant.ROBOT
        plant = plant if link.holds and not options.simulated else Plant.SIMULATION
        self._paced = not (options.lockstep or options.simulated)
        self.supervisor = supervisor = Supervisor(task, planner, plant, monotonic(), self._paced)
        self._sim_time = self.get_parameter("use_sim_time").value and plant != Plant.SIMULATION
        self._plan_every = math.ceil(task.rate / PLANS_PER_SECOND)
        self._has_goal = not awaits_goal(task, options)
        self._states: Any = None
        self._watcher: Any = None
        self._early: Any = None  # a state that came before the first goal
        self._told_goal: list[float] | None = None
        self._told_tool = ""
        self._tool = task.tool.link if isinstance(task, RobotTask) and task.tool else ""

        self._actions: Any = None  # for a robot, not until its controller is found
        if plant != Plant.ROBOT:
            queue = topics.PUBLISHED if options.simulated else 1
            self._whole = topics.commands_for(task) != topics.COMMANDS and not options.simulated
            kind = topics.TRAJECTORY_COMMANDS if self._whole else link.actions
            self._actions = self.publish_on(kind, queue, quiet=False)
        self._plans = self.publish_on(topics.PLAN, topics.PUBLISHED)
        self._goals = self.publish_on(topics.GOAL_IN_FORCE, topics.latched(GOALS_KEPT))
        names = {name: self.resolve_topic_name(name) for _, name in topics.recorded(task)}
        WeightParameters(self, planner, self._on_weights)
        about = describe(task, planner, options, self.get_fully_qualified_name(), names)
        self.reporter = Reporter(self, planner, supervisor, self._silence, about)
        GoalListener(self, link.goals, self._on_goal)
        outputs = [each for each in (self._actions, self._plans, self._goals) if each]
        if isinstance(link, JointLink):
            self._trajectories = self.publish_on(topics.TRAJECTORY_TAKEN, 10)
            outputs.append(self._trajectories)
            # Not latched, so that a publisher's old trajectory is never played again.
            newest = topics.subscribed(True, 1)
            self.listen_to(topics.TRAJECTORY, self._on_trajectory, newest, quiet=False, raw=True)
        self._space: SpaceTies | None = None
        if isinstance(task, RobotTask) and task.spatial:
            from lookahead_planner.ros.space import ties

            self._space = ties.SpaceTies(self, planner, supervisor, self.reporter, self._now)
            outputs += self._space.outputs
        side_by_side = {"callback_group": ReentrantCallbackGroup()}  # no answer holds up a disable
        self.create_service(SetBool, self.service("enable"), self._on_enable, **side_by_side)
        self._robot: RobotTies | None = None
        self._finder: Finder | None = None
        if plant == Plant.ROBOT and isinstance(task, RobotTask):
            self.create_service(Trigger, self.service("recover"), self._on_recover, **side_by_side)
            if task.drawing and can_hold(task) and not planner.mechanism:
                self.get_logger().warning(
                    "a stop drops this arm, as its model is not one of rigid bodies; train it again"
                )
            # What stands there once the node spins ends with this process, and a watchdog may not.
            self._log = os.fdopen(os.dup(sys.stderr.fileno()), "wb")
            if self.remapped(topics.COMMANDS[1]):
                self._tie(task)
            else:
                self._finder = Finder(self, task)
                self._looking = self.every(LOOK_EVERY, partial(self._look, self._finder, task))
        self.when_heard(options.wait_for, outputs, self._listen)
        if options.enable:
            supervisor.enable(monotonic())
        else:
            service = self.resolve_service_name(self.service("enable"))
            self.get_logger().info(f"disabled until {service} is set")

    @property
    def status(self) -> str:
        """A few words for a progress line."""
        if self.supervisor.mode != Mode.DRIVING:
            return str((Mode.STOPPED if self.supervisor.fault else self.supervisor.mode).value)
        return f"{self.planner.missed_deadlines} deadlines missed"

    def _look(self, finder: Finder, task: RobotTask) -> None:
        if not (topic := finder.update(monotonic())):
            return
        self.destroy_timer(self._looking)
        finder.close()
        self._finder = None
        if topic != self.resolve_topic_name(topics.COMMANDS[1]):
            self.commands_topic = topic
            self.get_logger().info(finder.why)
            self.reporter.describe({topics.COMMANDS[1]: topic})
        self._tie(task)

    def _tie(self, task: RobotTask) -> None:
        model, log = self.planner.model, self._log.fileno()
        derived = model.derived if isinstance(model, Model) else ()
        self._robot = RobotTies(self, self.supervisor, task, self.options, log, derived)
        self._actions, self.reporter.started = self._robot.publisher, monotonic()
        if task.smoothing and task.controller == "forward":  # states may be too sparse to go by
            self.every(1.25 * STEP_EVERY, self._step)

    def _step(self) -> None:
        self._now()
        self._send()

    def _listen(self) -> None:
        self.listen_to(topics.EPISODE, self._on_episode, topics.subscribed(True, 10))
        # Only the newest state matters, but a robot may spread one over several messages.
        depth = 1 if self.options.simulated else 2 + len(self._joints)
        quality = topics.subscribed(self.options.simulated, depth)
        self._states = self.listen_to(self._link.states, self._on_message, quality, quiet=False)
        self.reporter.heard = monotonic()
        if self.supervisor.plant != Plant.SIMULATION:
            self._watcher = self.every(self._task.stale_after / WATCHES_PER_TIMEOUT, self._watch)

    def _now(self) -> float:
        now = monotonic()
        if self._sim_time:
            self.supervisor.freshness.simulate(now, self.get_clock().now().nanoseconds / 1e9)
        return now

    def _on_message(self, message: Any) -> None:
        """A watch that is nearly due is kept now: to wake the executor costs more than it does."""
        self._on_state(message)
        watcher = self._watcher
        if watcher and watcher.time_until_next_call() < watcher.timer_period_ns / 2:
            watcher.reset()
            self._watch()

    def _on_state(self, message: Any) -> None:
        if not self._has_goal:
            self._early = message
            return
        supervisor, link, now = self.supervisor, self._link, self._now()
        if self._robot:
            self._robot.see(message)
        try:
            # For want of a stamp: a controller's time is that of ROS, and not the steady one.
            arrival = supervisor.freshness.time(now) if self._sim_time else time()
            reading = link.read(message, arrival if self._paced else None)
        except LookaheadError as error:
            reading = None
            supervisor.fail(now, error)
        else:
            if reading is None:
                return
            self.reporter.heard = now
            supervisor.observe(now, reading, link.time if self._paced else None)
        if decided := self._send():
            self._after_decision(message)
        if self._space and reading:
            self._space.see(reading.state, decided)
        fault = supervisor.fault
        if self.simulated and fault and fault.kind != Kind.SENSOR:
            raise fault  # the simulator would wait for ever

    def _send(self) -> bool:
        """Publish what the supervisor has to send. Return whether that was a new plan's action."""
        planned, pilot = False, self.supervisor.pilot
        tool = self._tool if pilot.tool_goal else ""
        news = pilot.goal is not self._told_goal or tool != self._told_tool
        if news and pilot.goal and isinstance(self._link, JointLink):
            self._told_goal, self._told_tool = pilot.goal, tool
            goal = self._link.write_goal(pilot.goal, pilot.velocity)
            goal.header.frame_id = tool
            self._goals.publish(goal)
        if self._space:
            self._space.tell_goal()
        while command := self.supervisor.next_command(monotonic()):
            if command.purpose == Purpose.PLAN:
                planned = True
                self.reporter.count_decision()
            if self._robot:
                self._robot.send(command)
            elif isinstance(self._link, JointLink) and self._whole:
                self._actions.publish(self._link.write_step(command.action))
            else:
                self._actions.publish(self._link.write_action(command.action))
            if command.purpose == Purpose.STOP:
                break
        if planned:
            self.reporter.count_error()
        self.reporter.tell_of_faults()
        return planned

    def _after_decision(self, state: Any) -> None:
        planner = self.planner
        if planner.decisions == self.supervisor.last_decision:
            self.every(1 / planner.task.rate, lambda: setattr(self, "finished", True))
        wanted = planner.decisions % self._plan_every == 0 and self._plans.get_subscription_count()
        if wanted and isinstance(self._link, JointLink) and planner.plan:
            plan = self._link.write_plan(planner.plan.states, planner.delay, state.header)
            self._plans.publish(plan)

    def _watch(self, catch_up: bool = False) -> None:
        """catch_up: take in the states that are waiting, even if the last one is fresh."""
        if catch_up or self.supervisor.freshness.stale(self._now()):
            for message, _ in list(self.taken(self._states)):
                self._on_state(message)
        if self._robot:
            self._robot.listen(monotonic())
        self.supervisor.watch(self._now(), self._link.awaited)
        self._send()
        if self._robot:
            self._robot.beat()

    def _on_episode(self, message: Any) -> None:
        # The first episode needs no reset, and its number may arrive after its first state.
        if message.data > 0:
            self.supervisor.pilot.restart()

    def _on_goal(self, message: Any) -> None:
        try:
            if isinstance(self._link, GridLink):
                self.planner.set_goal(self._link.read_image(message))
            else:
                self.supervisor.send_goal(message.name, message.position)
        except LookaheadError as error:
            self.reporter.count_refusal(f"goal refused: {error}")
            # A robot keeps to its old goal, but an old target may no longer be wanted at all.
            self._has_goal = not isinstance(self._link, GridLink)
            return
        self._has_goal, early, self._early = True, self._early, None
        if early and self.options.simulated:
            self._on_state(early)

    def _on_trajectory(self, data: bytes) -> None:
        now, stamp = self._now(), self.get_clock().now().nanoseconds / 1e9
        try:
            self.supervisor.send_trajectory(now, read_trajectory(data, stamp))
        except LookaheadError as error:
            self.reporter.count_refusal(f"trajectory refused: {error}")
        else:
            self._trajectories.publish(data)

    def _on_weights(self, weights: dict[str, float]) -> None:
        self.reporter.changed_weights |= weights

    async def _on_enable(self, request: Any, response: Any) -> Any:
        if request.data:
            return await self._enable(response, recover=False)
        self.supervisor.disable(monotonic())
        self._send()
        response.success, response.message = True, "disabled"
        return response

    async def _on_recover(self, request: Any, response: Any) -> Any:
        return await self._enable(response, recover=True)

    async def _enable(self, response: Any, recover: bool) -> Any:
        supervisor, until = self.supervisor, monotonic() + ANSWER_SECONDS
        if self._robot:
            self._robot.heartbeat.revive()
        refusal = supervisor.enable(monotonic(), recover)
        while supervisor.enabled and not supervisor.informed and monotonic() < until:
            await self._pause(0.02)
        self._send()
        response.success = supervisor.enabled and not refusal
        words = "recovering" if recover else "enabled"
        if awaited := supervisor.awaited(monotonic()):
            words += f"; waiting for {awaited}"
        response.message = (
            words if response.success else str(refusal or supervisor.fault or "disabled")
        )
        return response

    async def _pause(self, seconds: float) -> None:
        """Other callbacks go on meanwhile."""
        over = Future(executor=self.executor)
        timer = self.every(seconds, lambda: over.set_result(None))
        await over
        self.destroy_timer(timer)

    def _silence(self, silent: bool) -> str:
        """Why the robot is not being controlled, if that is for want of a message or a listener."""
        link, supervisor = self._link, self.supervisor
        if supervisor.freshness.standstill(self._now()):
            cause = silence.no_publisher(self, topics.CLOCK) or "/clock stands still"
            return f"use_sim_time is set, but {cause}"
        if silent:
            topic = link.states if self._has_goal else link.goals
            what = link.awaited if self._has_goal else "goal"
            cause = silence.no_publisher(self, topic) or link.why_silent
            return f"no {what} on {self.resolve_topic_name(self.name_of(topic))}: {cause}"
        if supervisor.plant == Plant.SIMULATION:
            return ""
        if self._finder:
            return self._finder.why
        if cause := silence.no_listener(self, self._actions, link.actions):
            return cause
        if supervisor.interlocks and supervisor.interlocks.misfit and not supervisor.fault:
            return str(supervisor.interlocks.misfit)
        awaited = supervisor.awaited(monotonic())
        return awaited and f"waiting for {awaited}"

    def close(self) -> None:
        """Stop the robot, and see that it obeys or else leave that to the watchdog."""
        supervisor, until = self.supervisor, monotonic() + CLOSING_SECONDS + self.planner.delay
        supervisor.disable(monotonic())
        self._send()
        while (stop := supervisor.outlet.stop) and monotonic() < until:
            if stop.quiet(monotonic()):
                break
            sleep(0.001)
            self._watch(catch_up=True)
            braking = supervisor.outlet.stop and supervisor.outlet.stop.braking
            if braking and not supervisor.freshness.standstill(self._now()):
                until = monotonic() + CLOSING_SECONDS
        if (stop := supervisor.outlet.stop) and stop.holds and not stop.quiet(monotonic()):
            for _ in range(LAST_REPEATS):
                stop.leave(monotonic())
                self._send()
                sleep(0.001)
        if self._robot:
            stop = supervisor.outlet.stop
            stopped = not stop or stop.safe_to_leave(monotonic())
            if stopped:
                supervisor.outlet.stop = None
                self._robot.beat()
            self._robot.heartbeat.close(stopped)
        if self._actions:
            self._actions.wait_for_all_acked(DELIVERY_TIME)
        self.reporter.close()
        if self.options.out:
            self.planner.save(self.options.out, polish=False)
