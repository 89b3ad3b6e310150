"""Brake an arm under efforts along the line of its velocity, and hold it where that ends.

The law is computed torque: the mechanism's efforts for that motion, and a spring and a damper that
are scaled by its mass matrix. It has no integral, so it never winds up against an obstacle.
"""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.deceleration import braking_seconds, decelerations
from lookahead_planner.supervision.distrust import Distrust
from lookahead_planner.supervision.momentum import MomentumObserver
from lookahead_planner.supervision.reckoning import Reckoning
from lookahead_planner.supervision.rest import Rest
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.supervision.stop import QUICK_EVERY, Seen
from lookahead_planner.supervision.trail import Trail
from lookahead_planner.tasks.robot import RobotTask

# Feedback reacts after a period, the delay, and these seconds for the network and the unforeseen.
ALLOWANCE_SECONDS = 0.01
# The damper takes this share of a velocity's error away in that time. The spring goes with it.
DAMPING, STIFFNESS = 0.8, 1 / 3
# A `command_rate` adds the time that it takes for this share of a command's range.
SLEW_SHARE = 0.1
# The spring gives way beyond this share of a command's range. Beyond that one it bears a load.
YIELDING_SHARE, LOADED_SHARE = 0.25, 0.05
# At rest, the spring's effort is moved this share of the dry friction towards the likely load.
FRICTION_SHARE = 0.5
# An arm that falls this share of its speed behind the line has met something.
HINDERED = 0.25
# An arm is slow under this share of its top speed. No braking is drawn out beyond these seconds.
SLOW_SHARE, LONGEST_SECONDS = 0.05, 10.0
# With no states, feedback goes on for this long after the braking, to bring the model to rest.
SETTLING_SECONDS = 0.05
# States are taken this many seconds apart at least, and efforts are compared over that many.
APART_SECONDS, OBSERVED_SECONDS = 0.0015, 0.02


def can_hold(task: RobotTask) -> bool:
    """Whether a stop holds this robot up, given a mechanism. One that swings is left to hang."""
    unstated = any(joint.stop is None for joint in task.joints.values())
    return task.interface == "effort" and not task.swings and unstated


def with_stated(task: RobotTask, efforts: Doubles) -> Doubles:
    """These efforts inside their limits, or a joint's `stop` where it has one."""
    stated = np.array([joint.stop for joint in task.joints.values()], float)
    return np.where(np.isnan(stated), np.nan_to_num(efforts).clip(*task.command_limits), stated)


class Line(NamedTuple):
    """Braking at a steady rate, for so many seconds from a time."""

    time: float
    seconds: float
    position: Doubles
    velocity: Doubles

    def left(self, time: float) -> float:
        """The share of the velocity."""
        return min(max(1 - (time - self.time) / self.seconds, 0.0), 1.0)

    def at(self, time: float) -> tuple[Doubles, Doubles]:
        left = self.left(time)
        gone = self.seconds * (1 - left * left) / 2
        return self.position + gone * self.velocity, left * self.velocity


class Hold:
    """For a trail that has a state. At rest its command stays the same until the arm moves.

    error: how far the velocities are from those wanted, as the largest share of a top speed.
    """

    def __init__(self, task: RobotTask, trail: Trail) -> None:
        mechanism = trail.mechanism
        self._task, self._mechanism, self._trail = task, mechanism, trail
        self._scales = scales = Scales(task)
        self._slowing, self._ranges = decelerations(task), np.ptp(scales.limits, axis=0)
        self._unstated = np.array([joint.stop is None for joint in task.joints.values()])
        self._stated = with_stated(task, 0 * self._ranges)
        slew = float((SLEW_SHARE * self._ranges / scales.changes).max())
        reaction = 1 / task.rate + trail.delay + slew + ALLOWANCE_SECONDS
        self._damping = DAMPING / reaction
        self._stiffness = STIFFNESS * self._damping**2
        self._dry = dry = mechanism.parameters.dry_commands
        self._distrust, self._rest = Distrust(scales, dry, reaction), Rest(scales)
        self._observer = MomentumObserver(len(dry), OBSERVED_SECONDS)
        self._line: Line | None = None
        self._steady: Doubles | None = None
        self._spring, self._yielded, self.error = 0 * dry, False, 0.0
        self._load = 0 * dry  # what the mechanism is thought to miss of the holding efforts
        self._sent: tuple[float, Doubles] | None = None
        first, *later = trail.recent()
        self._reckoning = Reckoning(task, trail, first)
        for seen in later:
            self.see(seen)

    @property
    def resting(self) -> bool:
        return self._rest.place is not None

    def braking(self, now: float) -> bool:
        return not (self.resting or (self._line and not self._line.left(now + self._trail.delay)))

    def rested(self, now: float) -> float:
        """Seconds for which states have shown the arm still under a command that it may be left
        with. One that bears a load may only be pressing on something, which could be taken away.
        """
        loaded = (np.abs(self._spring) > LOADED_SHARE * self._ranges).any()
        return 0.0 if loaded else max(now - self._rest.since, 0.0)

    def see(self, seen: Seen) -> bool:
        """Take in a state. Return whether it is news: not too soon, and not frozen."""
        reckoning, distrust = self._reckoning, self._distrust
        then, before = reckoning.time, reckoning.state
        if seen.time < then + APART_SECONDS:
            return False
        reckoning.see(seen)
        if not reckoning.measured.any():
            return False
        position, velocity = reckoning.state
        if reckoning.misled:  # a reversed sensor looks like a reversed motor
            distrust.forget_signs()
            self._observer = MomentumObserver(len(position), OBSERVED_SECONDS)
            reckoning.signs = distrust.signs
        if reckoning.leapt:
            self.start_anew()
        elif not self.resting and (acting := self._trail.acting(then, seen.time)) is not None:
            step = before, reckoning.state, seen.time - then, acting
            self._observer.observe(self._mechanism, *step)
            known = reckoning.measured.all() & self._unstated
            if distrust.judge_signs(seen.time, self._observer, velocity, known):
                reckoning.signs = distrust.signs
                self.start_anew()
        if line := self._line:
            error = (velocity - line.at(seen.time)[1]) * self._held
            distrust.judge_gains(seen.time, error)
            self.error = float((np.abs(error) / self._scales.usual_speeds).max())
            slipped = None if line.left(seen.time) else self._rest.see(seen.time, position)
            if slipped is not None:
                self._load = self._load - slipped * self._dry
        return True

    def keep(self, now: float, command: Doubles) -> None:
        """Take over an arm that rests under this command, which stays until the arm moves."""
        position = self._reckoning.state[0]
        spring = np.nan_to_num(command - self._mechanism.holding(position)) * self._unstated
        stiffness = np.nan_to_num(self._stiffness * self._inertia(position))
        stretch = np.linalg.lstsq(stiffness, spring, None)[0]
        self._line = Line(now, QUICK_EVERY, position + stretch, 0 * position)
        self._spring, self._load, self._steady = spring, spring, command
        self._rest.assume(position)

    def leave(self) -> None:
        """From now on the command is one to leave the arm with, until it is seen to move."""
        if not self.resting:
            position, velocity = self._reckoning.state
            if not self._slow(velocity):  # the spring then says nothing of a load
                self.start_anew()
            self._rest.assume(position)

    def command(self, now: float, blind: bool) -> Doubles:
        """blind: states have stopped coming, so the model stands in for the arm while it brakes."""
        time = now + self._trail.delay
        if blind and not (self.resting or self.braking(now - SETTLING_SECONDS)):
            position = self._reckoning.state[0]
            if self._line and self._line.left(self._reckoning.time):
                position = self._line.at(time)[0]
            self._rest.assume(position)
        if (place := self._rest.place) is None:
            self._steady, efforts = None, self._tracking(time)
        else:
            steady = self._steady
            efforts = self._steady = self._standing(time, place) if steady is None else steady
        efforts = self._distrust.signs * efforts
        then, last = self._sent or (now - 1 / self._task.rate, self._trail.last)
        last = np.nan_to_num(efforts) if last is None else last
        efforts = np.where(np.isfinite(efforts), efforts, last)
        allowed = self._scales.within_limits(efforts, last, max(now - then, APART_SECONDS))
        self._sent = now, np.where(self._unstated, allowed, self._stated)
        return self._sent[1]

    def start_anew(self) -> None:
        """Brake from wherever the arm is at the next command."""
        self._line, self._steady, self._yielded = None, None, False
        self._rest.restart()

    @property
    def _held(self) -> Doubles:
        """1 for each joint that takes part, or else 0."""
        return np.asarray(np.abs(self._distrust.signs) * self._unstated)

    def _tracking(self, time: float) -> Doubles:
        position, velocity = self._reckoning.at(time)
        if not self._line or self._hindered(self._line, time, velocity):
            self._line = self._brake_from(time, position, velocity)
        inertia = self._inertia(position)
        self._stretch(time, position, inertia)
        wanted = self._line.at(time)[1]
        slowing = (self._line.at(time + QUICK_EVERY)[1] - wanted) / QUICK_EVERY
        damper = self._damping * inertia @ (wanted - velocity)
        return np.asarray(
            self._mechanism.efforts(position, wanted, slowing) + self._spring + damper
        )

    def _standing(self, time: float, place: Doubles) -> Doubles:
        if self._yielded or not self._line:  # it stays where it has been pushed to
            self._line, self._yielded = Line(time, QUICK_EVERY, place, 0 * place), False
        self._stretch(time, place, self._inertia(place))
        # A spring comes to rest at the edge of what friction holds, and no feedback follows now.
        room = FRICTION_SHARE * self._dry
        self._load = self._load.clip(self._spring - room, self._spring + room)
        return np.asarray(self._mechanism.holding(place) + self._load)

    def _stretch(self, time: float, position: Doubles, inertia: Doubles) -> None:
        """Set the spring's effort. If that is too much, the line follows the arm."""
        assert self._line
        error = self._scales.moved(self._line.at(time)[0], position)
        self._spring = self._stiffness * inertia @ error
        excess = (np.abs(self._spring) / (YIELDING_SHARE * self._ranges + 1e-12)).max()
        if excess > 1:
            given = self._line.position - error * (1 - 1 / excess)
            self._line, self._yielded = self._line._replace(position=given), True
            self._spring = self._spring / excess

    def _inertia(self, position: Doubles) -> Doubles:
        """(joints, joints): the commands for accelerations, as far as feedback may trust that."""
        scale = np.sqrt(self._distrust.shares) * self._held
        rows = scale / self._mechanism.parameters.gain
        return np.asarray(self._mechanism.mass_matrix(position) * np.outer(rows, scale))

    def _brake_from(self, time: float, position: Doubles, velocity: Doubles) -> Line:
        velocity, limits = velocity * self._held, self._scales.limits
        seconds = braking_seconds(self._mechanism, limits, self._slowing, position, velocity)
        return Line(time, min(max(QUICK_EVERY, seconds), LONGEST_SECONDS), position, velocity)

    def _hindered(self, line: Line, time: float, velocity: Doubles) -> bool:
        """If so, to keep to the line's timing would be to push on."""
        way, left = line.velocity / self._slowing**2, line.left(time)
        behind = velocity @ way < (left - HINDERED) * (line.velocity @ way)
        return bool(behind and left > HINDERED and not self._slow(line.velocity))

    def _slow(self, velocity: Doubles) -> bool:
        return bool((np.abs(velocity) < SLOW_SHARE * self._scales.usual_speeds).all())
