"""May the robot be driven? A state machine: times and states in, commands and faults out."""

import math
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.model import Model
from lookahead_planner.planner import Planner
from lookahead_planner.supervision.beats import Beat, Phase
from lookahead_planner.supervision.checks import Stuck
from lookahead_planner.supervision.freshness import Freshness
from lookahead_planner.supervision.hold import can_hold, with_stated
from lookahead_planner.supervision.interlocks import Interlocks
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.outlet import Outlet
from lookahead_planner.supervision.pilot import Pilot
from lookahead_planner.supervision.probe import Probe
from lookahead_planner.supervision.recovery import Recovery, beyond_recovery
from lookahead_planner.supervision.scales import first_command
from lookahead_planner.supervision.speeds import Speeds
from lookahead_planner.supervision.states import Reading
from lookahead_planner.supervision.stop import Seen
from lookahead_planner.supervision.trail import ESTIMATE_EVERY, Trail
from lookahead_planner.supervision.trajectory import ToolWaypoints, Waypoints
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY
from lookahead_planner.tasks.space import Pose

if TYPE_CHECKING:
    from lookahead_planner.supervision.clearance import Clearance


class Plant(Enum):
    """What is being controlled."""

    ROBOT = "robot"
    LOCKSTEP = "lockstep"  # someone's simulator, which waits for each command
    SIMULATION = "simulation"  # our own, or a world whose actions happen once


class Mode(str, Enum):
    DISABLED = "disabled"
    STOPPED = "stopped"  # by a fault, until it is enabled again
    WAITING = "waiting"  # enabled, but not all is in place
    ARMING = "arming"  # the watchdogs have yet to answer
    PROBING = "probing"
    RECOVERING = "recovering"
    DRIVING = "driving"


MOVING = (Mode.PROBING, Mode.RECOVERING, Mode.DRIVING)
ARMED = (Mode.ARMING, *MOVING)
# Another state will not mend these, so even a simulation stays stopped.
LASTING = (Kind.PLAN, Kind.MODEL, Kind.BLOCKED)
# For so many seconds, what led up to a fault may have been learned as a load. A hold that went by
# that would push on.
MISLEADING = dict.fromkeys((Kind.MODEL, Kind.BLOCKED, Kind.COLLISION, Kind.LIMIT), 3.0)
MISLEADING[Kind.SENSOR] = 0.1
# An explorer takes this long to find out what holds its arm up.
GUESSING_SECONDS = 0.5


class Purpose(Enum):
    PLAN = "plan"
    MANOEUVRE = "manoeuvre"
    BETWEEN = "between"  # goes on along the spline, with no new decision
    STOP = "stop"


class Command(NamedTuple):
    """action: in the task's order; `Knots`, for a trajectory controller.

    trusted: the controller is known to fit.
    """

    action: Any
    purpose: Purpose
    trusted: bool = True


class Supervisor:
    """Tell it what happens, `watch` several times a period, and after each of those send whatever
    `next_command` gives, until that is None. Every `now` is in seconds on one steady clock.

    fault: why it last stopped, until it is enabled or drives again. stops: faults so far.
    last_decision: if set, it plans no more after that one.
    """

    last_decision: int | None = None

    def __init__(self, task: Task, planner: Planner, plant: Plant, now: float, paced: bool) -> None:
        """paced: decide at the task's rate, and not for every state."""
        self._task, self._planner, self.plant = task, planner, plant
        self.pilot = Pilot(task, planner, plant != Plant.SIMULATION, plant == Plant.ROBOT)
        self.interlocks = Interlocks(self._robot, now) if plant == Plant.ROBOT else None
        self.freshness = Freshness(task.stale_after)
        self._holds = isinstance(task, RobotTask) and can_hold(task) and bool(planner.mechanism)
        self._stuck = None if plant == Plant.SIMULATION else Stuck(self._robot, self._holds)
        self._speeds = Speeds(self._robot) if plant == Plant.ROBOT else None
        self._clearance: Clearance | None = None
        if planner.checker and plant == Plant.ROBOT:
            from lookahead_planner.supervision import clearance

            self._clearance = clearance.Clearance(self._robot, planner.checker)
        self._paced = paced
        delay, trail = planner.delay - planner.spline_delay, None
        if self._holds and planner.mechanism and plant == Plant.ROBOT:
            delay += planner.model.lag if isinstance(planner.model, Model) else 0.0
            trail = Trail(planner.mechanism, delay)
        self.outlet = Outlet(task, delay, self.freshness.time, trail)
        self._told = -math.inf  # when the watchdogs last got the mechanism's parameters
        self._planned: Any = ()  # the actions after the one that is ready
        self.mode, self.stops = Mode.DISABLED, 0
        self.fault: Fault | None = None
        self._newest: Seen | None = None
        self._believed: Seen | None = None
        self._manoeuvre: Probe | Recovery | None = None
        self._misfit: Misfit | None = None
        self._ready: Command | None = None
        self._starts = self._sent = 0
        self._recover = False
        self._driving_since = 0.0

    @property
    def enabled(self) -> bool:
        return self.mode not in (Mode.DISABLED, Mode.STOPPED)

    @property
    def informed(self) -> bool:
        """Whether it has heard enough to tell if the robot may be enabled."""
        return not self.interlocks or bool(self._newest and self.interlocks.answered)

    def awaited(self, now: float) -> str:
        """What an enabled robot is waiting for, besides states; empty if nothing."""
        if self.mode == Mode.ARMING:
            return "the watchdog"
        return self.interlocks.awaited(now) if self.interlocks and self.mode == Mode.WAITING else ""

    def enable(self, now: float, recover: bool = False) -> Fault | None:
        """Return why not, if it is refused. recover: only drive back inside the limits."""
        if recover and not (
            self._newest and self._robot.crossed(self._newest.state, starting=True)
        ):
            return Fault(Kind.LIMIT, "no joint is known to be past a limit, so none is driven back")
        if self.mode in ARMED:
            busy = self._recover and not recover
            return Fault(Kind.LIMIT, "it is still being driven back inside") if busy else None
        self._recover = recover
        refusal = self.interlocks.refusal(now) if self.interlocks else None
        if self._newest and now - self._newest.time < self._task.stale_after:
            refusal = refusal or self._limit_fault(self._newest.state)
        self.mode, self.fault = (Mode.STOPPED if refusal else Mode.WAITING), refusal
        self.stops += bool(refusal)
        return refusal

    def disable(self, now: float) -> None:
        self._halt(now)
        if self.plant != Plant.SIMULATION:
            self.pilot.drop_goals()
        if self.enabled:
            self.mode, self.fault = Mode.DISABLED, None

    def fail(self, now: float, error: LookaheadError) -> None:
        """Stop, and stay stopped unless the fault is one that passes."""
        if not self.enabled:
            return
        fault = Fault.of(error)
        passes = fault.kind == Kind.CLOCK or (
            self.plant != Plant.ROBOT and fault.kind not in LASTING
        )
        if self.mode in ARMED or not (self.fault and self.fault.kind == fault.kind):
            self.stops += 1
        if self._misfit:
            self._misfit.suspected = fault.kind in (Kind.CONTROLLER, Kind.LIMIT)
        self._halt(now, fault.kind)
        self.mode, self.fault = (Mode.WAITING if passes else Mode.STOPPED), fault
        if self.plant == Plant.ROBOT or not (passes or self.plant == Plant.SIMULATION):
            self.pilot.drop_goals()

    def send_goal(self, names: list[str], positions: list[float]) -> None:
        """Raise if it is refused. One that comes while the robot is not driven is kept for then."""
        self.pilot.send_goal(names, positions)
        if self.mode == Mode.DRIVING:
            self.pilot.steer()

    def send_trajectory(self, now: float, waypoints: Waypoints) -> None:
        """Raise if it is refused. Unlike a goal, it is not kept for a robot that is stopped."""
        self.pilot.send_trajectory(waypoints, self._start_of(now, waypoints))

    def send_tool_goal(self, pose: Pose) -> None:
        """As `send_goal`."""
        self.pilot.send_tool_goal(pose)
        if self.mode == Mode.DRIVING:
            self.pilot.steer()

    def send_tool_path(self, now: float, waypoints: ToolWaypoints) -> None:
        """As `send_trajectory`."""
        self.pilot.send_tool_path(waypoints, self._start_of(now, waypoints))

    def _start_of(self, now: float, waypoints: Waypoints | ToolWaypoints) -> float | None:
        """None for the next decision. Raise if it cannot be followed from then."""
        if not self.enabled or self._recover:
            raise LookaheadError("the planner is not enabled; enable it, and then send it again")
        time, lead = self.freshness.time(now), waypoints.lead
        if lead is not None:
            if len(waypoints.times) and (late := -lead - waypoints.times.max()) > 0:
                raise LookaheadError(
                    f"by its stamp it ended {late:.3g} s ago; a stamp of zero means now"
                )
            since = self._driving_since if self.mode == Mode.DRIVING else time
            if time + lead < since - self._task.stale_after:
                raise LookaheadError(
                    "by its stamp it began before the robot was driven, which would leap to its "
                    "middle; a stamp of zero means now"
                )
        return None if lead is None else time + lead

    def hear_rival(self, now: float, stop: bool) -> None:
        """Something else has sent the robot a command, or a stop command."""
        assert self.interlocks
        until = self.interlocks.hear_rival(now, stop)
        if not stop:
            self.outlet.give_way(until)

    def observe(self, now: float, reading: Reading, time: float | None = None) -> None:
        """Take in a state. time: by which decisions are paced."""
        self.freshness.hear(now)
        if time is not None:
            self.outlet.clock.hear(self.freshness.time(now), time)
        try:
            if self.plant != Plant.SIMULATION:
                reading = reading._replace(state=self._inspect(now, reading.state))
            if self.mode not in MOVING and not self._start(now, reading.state):
                return
            if self._manoeuvre:
                self._manoeuvre.watch(now, reading.state)
                if self._manoeuvre.done:
                    self._go_on(now, reading.state)
            unpaced = time is None or not self._paced
            if self.mode in MOVING and (unpaced or self.outlet.decision_due()):
                self._decide(now, reading, time)
        except LookaheadError as error:
            self.fail(now, error)

    def watch(self, now: float, awaited: str = "state") -> None:
        """Look for faults that show as silence. awaited: what the next state still lacks."""
        fault = self._interrupted(now)
        self.freshness.watch(now)
        if not fault and self.mode in ARMED and self.plant != Plant.SIMULATION:
            if self.freshness.stale(now):
                fault = self.freshness.silence(awaited)
            elif self.freshness.standstill(now):
                fault = Fault(Kind.CLOCK, "simulated time stands still")
        if fault:
            self.fail(now, fault)

    def next_command(self, now: float) -> Command | None:
        """What is to be sent now, if anything."""
        if (self._ready or self.outlet.feeder) and (fault := self._interrupted(now)):
            self.fail(now, fault)
        try:
            if command := self._ready:
                return self._release(now, command)
            self._review(now)
        except LookaheadError as error:  # no model can predict a reading that is stuck
            self.fail(now, (self._stuck and self._stuck.suspicion) or error)
        if (step := self.outlet.between(now)) is not None:
            return Command(step, Purpose.BETWEEN)
        if not self.outlet.stop:
            return None
        fired = bool(self.interlocks and self.interlocks.fired(now, self._starts))
        action = self.outlet.stopping(now, self._newest, self._replaced, fired)
        if self.plant != Plant.ROBOT:
            self.outlet.stop = None
        return None if action is None else Command(action, Purpose.STOP)

    def beat(self, now: float) -> Beat | None:
        """For the watchdogs. None while the stop is best left to them."""
        phase, command = Phase.RESTING, np.zeros(len(self._robot.commanded))
        if self.mode in ARMED:
            assert self._believed
            phase, command = Phase.DRIVING, self.outlet.last
            if command is None:
                phase, command = Phase.ARMING, self._command_in_force(self._believed.state)
        elif self.outlet.stop and not self._replaced:
            if not (stopping := self.outlet.stop_phase()):
                return None
            phase, command = stopping
        beat = Beat(phase, self._starts, self._sent, not self._misfit, command.tolist())
        if not (trail := self.outlet.trail):
            return beat
        state = self._believed.state if self._believed else [0.0] * len(self._robot.wraps)
        if phase != Phase.ARMING and now < self._told + ESTIMATE_EVERY:
            return beat._replace(state=state)
        self._told = now
        return beat._replace(state=state, parameters=trail.mechanism.numbers.tolist())

    def _command_in_force(self, state: list[float]) -> Doubles:
        """Before a start's first. An arm that stands still is taken to be held up by something."""
        stop, trail = self.outlet.stop, self.outlet.trail
        mechanism = trail.mechanism if trail else self._planner.mechanism
        if not (self._holds and mechanism):
            return first_command(self._robot, state)
        if stop and stop.holds and not stop.moving and stop.command is not None:
            return stop.command
        return with_stated(self._robot, mechanism.holding(state[: len(state) // 2]))

    @property
    def _robot(self) -> RobotTask:
        """A world with no joints is always a simulation, which is neither inspected nor stopped."""
        assert isinstance(self._task, RobotTask)
        return self._task

    @property
    def _replaced(self) -> bool:
        """The robot's controller is now one that may take the stop for something else."""
        return bool(self.interlocks and self.interlocks.replaced())

    def _inspect(self, now: float, read: list[float]) -> list[float]:
        """Return the state, less any spike of speed. Raise if it is not one to drive from."""
        assert self._stuck
        state = self._speeds.judge(self.outlet.clock.last, read) if self._speeds else read
        self._newest = seen = Seen(now, state)
        if self.outlet.trail:
            self.outlet.trail.see(seen)
        if self.outlet.stop:
            self.outlet.stop.see(seen)
        elif self._misfit:
            self._misfit.follow(now, np.array(state)[self._robot.driven])
        stuck = self._stuck.fault(self.freshness.time(now), read)
        fault = (self._limit_fault(state) or stuck) if self.enabled else None
        if self._believed is None or not (fault or self._stuck.repeating):
            self._believed = seen
        if fault:
            raise fault
        return state

    def _limit_fault(self, state: list[float]) -> Fault | None:
        if not (crossing := self._robot.crossed(state, starting := self.mode != Mode.DRIVING)):
            return None
        # A position that leaps is the cause of the velocity that is worked out from it.
        at_rest = [*state[: len(state) // 2], *[0.0] * (len(state) // 2)]
        crossing = self._robot.crossed(at_rest, starting) or crossing
        modelled = self._holds or self.pilot.monitor.judge is not None
        why_not = beyond_recovery(self._robot, state, modelled)
        if self._recover and not why_not:
            return None
        if crossing.quantity == "velocity" or not self.interlocks:
            return Fault(Kind.LIMIT, str(crossing))
        advice = why_not or "the planner's 'recover' service drives it slowly back"
        return Fault(Kind.LIMIT, f"{crossing}; {advice}")

    def _interrupted(self, now: float) -> Fault | None:
        """A fault of the planner itself, or of what is around the robot."""
        if not (self.interlocks and self.enabled):
            return None
        if self.mode == Mode.WAITING:
            return self.interlocks.refusal(now)
        held_up = self.freshness.held_up(now)
        return held_up or self.interlocks.fault(now, self._starts)

    def _start(self, now: float, state: Any) -> bool:
        """Come nearer to moving the robot. Return whether it may now be moved."""
        if not self.enabled or self.freshness.standstill(now) or self.outlet.braking(now):
            return False
        if locks := self.interlocks:
            if self.mode == Mode.WAITING:
                if locks.refusal(now) or locks.awaited(now):
                    return False
                locks.begin()
                self.mode, self._misfit = Mode.ARMING, None
                self._starts += 1
                self.freshness.watch(now)
                if not locks.trusted:
                    self._misfit = Misfit(self._robot, np.array(state)[self._robot.driven])
            if not locks.armed(now, self._starts):
                return False
        self.fault = None
        if self._clearance:
            self._clearance.restart(state)
        if self._misfit and self._robot.interface != "effort":
            delay = self.outlet.delay if self._planner.model else MAX_DELAY
            self.mode, self._manoeuvre = Mode.PROBING, Probe(self._robot, now, state, delay)
        else:
            self._go_on(now, state)
        return True

    def _go_on(self, now: float, state: Any) -> None:
        """To the next thing to do: drive back inside the limits if asked to, or else plan."""
        if self.mode == Mode.PROBING:
            self._trust()
        if self.interlocks and self._robot.smoothing and not self.outlet.feeder:
            self.outlet.begin_spline(self._robot, state)
        if self._recover and self.mode != Mode.RECOVERING:
            trail, first = self.outlet.trail, self._command_in_force(state)
            model = trail.mechanism if trail else self.pilot.monitor.judge
            self._manoeuvre = Recovery(self._robot, now, state, model, self._planner.delay, first)
            self.mode = Mode.RECOVERING
            return
        if self._recover:
            if self._robot.interface != "effort" or self._holds:
                self.disable(now)
                return
            if self.pilot.goals:
                self.pilot.goals.stay(state)  # with no effort it would fall back
        self.mode, self._manoeuvre, self._recover = Mode.DRIVING, None, False
        self._driving_since = self.freshness.time(now)
        held = self._command_in_force(state) if self.outlet.trail else None
        self.pilot.begin(self._driving_since, state, self._misfit is not None, held)

    def _trust(self) -> None:
        assert self.interlocks
        self.interlocks.trust()
        self._misfit = None

    def _decide(self, now: float, reading: Reading, time: float | None) -> None:
        if self._clearance:
            self._clearance.see(reading.state)
        if self._manoeuvre:
            if (action := self._manoeuvre.command()) is not None:
                self._ready = Command(action, Purpose.MANOEUVRE, not self._misfit)
        elif self._planner.decisions != self.last_decision:
            action = self.pilot.decide(self.freshness.time(now), reading, time)
            self._ready = Command(action, Purpose.PLAN, not self._misfit)
            if self.outlet.feeder and not self._clearance and (plan := self._planner.plan):
                self._planned = plan.actions[1:] if (plan.actions[0] == action).all() else ()

    def _release(self, now: float, command: Command) -> Command:
        """The decision that is ready, as it goes out."""
        planned, self._planned = self._planned, ()
        allows = self._clearance.allows if self._clearance else None
        message, action = self.outlet.release(now, command.action, planned, allows)
        if action is not command.action:
            self.pilot.overrule(action)
        self._ready, self._sent = None, self._sent + 1
        if self._misfit:
            self._misfit.note(action)
        return command._replace(action=message)

    def _review(self, now: float) -> None:
        self.pilot.review()
        trail = self.outlet.trail
        if trail and self.mode == Mode.DRIVING and trail.wants_estimate(now):
            self._estimate(now, trail)
        if self._misfit and self.mode == Mode.DRIVING and not self.pilot.on_trial:
            self._trust()

    def _estimate(self, now: float, trail: Trail) -> None:
        mechanism = self._planner.mechanism
        if mechanism and np.isfinite(mechanism.numbers).all():
            early = self._planner.decisions < GUESSING_SECONDS * self._task.rate
            trail.estimate(now, mechanism, only=early and self._planner.model is None)

    def _halt(self, now: float, cause: Kind | None = None) -> None:
        """Begin a stop, if any command has gone out since the last one."""
        self._ready = self._manoeuvre = None
        self.pilot.end()
        self.pilot.end_trajectory()
        outlet, driven = self.outlet, self.outlet.last is not None
        if driven and outlet.trail:
            if cause in MISLEADING:
                outlet.trail.doubt(now - MISLEADING[cause])
            elif self.mode == Mode.DRIVING:
                self._estimate(now, outlet.trail)
        outlet.halt(now, cause, self._believed, self._misfit)
        if driven and self._holds and outlet.stop and not outlet.trail:  # it goes out only once
            outlet.stop.command = self._command_in_force(self.pilot.state)
