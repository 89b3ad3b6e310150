"""What goes out to a robot: each decision, the steps between them, and the stop."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.faults import Kind
from lookahead_planner.supervision.beats import Phase
from lookahead_planner.supervision.clock import StateClock
from lookahead_planner.supervision.feeders import FEEDERS, Feeder, Trajectories
from lookahead_planner.supervision.held_stop import HeldStop
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.scales import Scales, first_command
from lookahead_planner.supervision.spline import Knots, Veto
from lookahead_planner.supervision.states import Pace
from lookahead_planner.supervision.stop import Seen, Stop
from lookahead_planner.supervision.trail import Trail
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.robot import RobotTask

# After a pause, the states that come first may be from before it.
CATCH_UP_SECONDS = 0.05
# An arm under efforts cannot wait as long, and feedback soon mends a start from an old state.
HOLD_CATCH_UP_SECONDS = 0.005
# A robot that has moved by this share of a harmless move since its stop has been moved by others.
UNMOVED = 0.1


class Outlet:
    """delay: seconds from a command to its effect. local: as in `Feeder`.

    last: the last command of this start. feeder: of its commands, if they follow a spline.
    stop: one that is still being repeated. trail: for an arm that a stop holds up.
    """

    def __init__(
        self, task: Task, delay: float, local: Callable[[float], float], trail: Trail | None = None
    ) -> None:
        self._task, self.delay, self._local, self.trail = task, delay, local, trail
        self.clock, self._pace = StateClock(task.stale_after), Pace(task.rate)
        self.last: Any = None
        self.feeder: Feeder | None = None
        self.stop: Stop | None = None
        self._abandoned: Feeder | None = None  # its last trajectory may still be running
        self._held: tuple[Doubles, Doubles] | None = None  # the last command, and where it led

    def decision_due(self) -> bool:
        """Whether the clock's last state is one to decide for."""
        return self._pace.due(self.clock.last)

    def braking(self, now: float) -> bool:
        """Whether the commands of the last start have yet to come to rest."""
        if self._abandoned and self._abandoned.at_rest(now):
            self._held, self._abandoned = (self._abandoned.spline.end,) * 2, None
        return bool(self._abandoned or (self.stop and self.stop.braking))

    def begin_spline(self, robot: RobotTask, state: Sequence[float]) -> None:
        """From the command in force, where that is known: a joint may lag or sag behind it."""
        first, scales = first_command(robot, state), Scales(robot)
        known = self.stop.command if self.last is None and self.stop else self.last
        if known is None and self._held:
            moved = scales.moved(scales.split(state)[0], self._held[1])
            known = self._held[0] if (np.abs(moved) <= UNMOVED * scales.harmless).all() else None
        if known is not None and (np.abs(scales.moved(known, first)) <= scales.harmless).all():
            first = known
        start, feeder = self.clock.last, FEEDERS[robot.controller]
        self.feeder = feeder(robot, first, start, self.clock, self._local)
        self._pace = Pace(robot.rate, start)

    def release(
        self, now: float, action: Any, plan: Sequence[Doubles], allows: Veto | None
    ) -> tuple[Any, Any]:
        """Take a decision. Return what to send, and the action as the robot gets it."""
        message = last = action
        if self.feeder:
            action = self.feeder.steer(now, self._pace.slot, action, plan, allows)
            message, last = self.feeder.due(now, insist=True), self.feeder.last
        self.last, self.stop, self._held = last, None, None
        if self.trail:
            self.trail.note(now, last)
        return message, action

    def between(self, now: float) -> Doubles | Knots | None:
        """What is to be sent with no new decision, if anything."""
        if not self.feeder or self.last is None:
            return None
        step, self.last = self.feeder.due(now), self.feeder.last
        return step

    def halt(
        self, now: float, cause: Kind | None, seen: Seen | None, misfit: Misfit | None
    ) -> None:
        """Begin a stop, if any command has gone out since the last. seen, misfit: as in `Stop`."""
        robot, last, feeder = self._task, self.last, self.feeder
        self.last, self.feeder, self._pace = None, None, Pace(robot.rate)
        if last is None or not isinstance(robot, RobotTask):
            return
        if self.trail:
            wait = HOLD_CATCH_UP_SECONDS * (cause == Kind.TIMING)
            self.stop = HeldStop(robot, now, self.trail, wait, misfit)
            return
        # After a pause, the robot may no longer be where the last command left it.
        unsure = cause == Kind.TIMING and robot.interface == "position"
        if feeder and robot.controller == "trajectory":
            if cause == Kind.RIVAL or (unsure and feeder.at_rest(now)):
                self._abandoned = feeder
                return
            unsure = False
        wait, feeder = (CATCH_UP_SECONDS, None) if unsure else (0.0, feeder)
        self.stop = Stop(robot, now, last, seen, self.delay, wait, misfit, feeder)

    def stopping(
        self, now: float, seen: Seen | None, replaced: bool, fired: bool
    ) -> Doubles | Knots | None:
        """What the stop has to send now. seen: the newest state.

        replaced: the controller may take it for something else. fired: a watchdog has begun one.
        """
        stop = self.stop
        if stop and stop.braking and replaced:
            stop.give_way(now)
        if stop and stop.over(now):
            if stop.command is not None and seen and isinstance(self._task, RobotTask):
                self._held = stop.command, np.take(seen.state, self._task.driven)
            self.stop = None
        elif stop and fired and stop.travels:  # two ways to one place would shake the robot
            self.stop = None
        return self.stop.due(now) if self.stop and not replaced else None

    def give_way(self, until: float) -> None:
        """Something else commands the robot."""
        self._held = None
        if self.stop:
            if isinstance(self.stop.feeder, Trajectories):
                self._abandoned = self.stop.feeder
            self.stop.give_way(until)

    def stop_phase(self) -> tuple[Phase, Doubles] | None:
        """A stop as the watchdogs are told of it; None while it is best left to them."""
        assert self.stop
        if self.stop.feeder and self.stop.braking:
            return Phase.DRIVING, self.stop.feeder.last
        return None if self.stop.command is None else (Phase.STOPPING, self.stop.command)

    def fixed_actions(self) -> list[tuple[float, Doubles]]:
        """The spline's control points that have gone out since the last call, with their times."""
        feeder = self.feeder or (self.stop and self.stop.feeder)
        return feeder.spline.take_news() if feeder and feeder.clock is self.clock else []
