"""One stop: braking, and then a command that is repeated until the states show it obeyed."""

import math
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.clock import StateClock
from lookahead_planner.supervision.feeders import Feeder, Steps
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.tasks.robot import RobotTask

# It goes out this often for this long, whatever the states show; and after that more slowly.
QUICK_EVERY, QUICK_SECONDS, SLOW_EVERY = 0.009, 0.5, 0.1
# Velocities are averaged over this many seconds, or periods.
WINDOW_SECONDS, WINDOW_PERIODS = 0.2, 2.5
# At rest is below this share of top speed. Noise may raise that, up to the second share.
REST_SHARE, MOST_NOISE = 0.005, 0.05
# A moving joint takes about this long to halt, or at most that long to catch up after braking.
BRAKING_SECONDS, SETTLING_SECONDS = 0.02, 0.3
FRESH_PERIODS = 1.5
# A position cannot run away, and would be a jump to a robot that has since been moved.
POSITION_SECONDS = 3.0


class Seen(NamedTuple):
    """A state, and when it came."""

    time: float
    state: list[float]


def _has_limits_to_keep(task: RobotTask) -> bool:
    """If not, the stop command goes out at once."""
    if task.interface != "position" or task.controller == "trajectory":
        return bool(task.smoothing)
    joints = (task.joints[name] for name in task.commanded)
    return any(joint.acceleration or joint.command_rate or joint.velocity for joint in joints)


class Stop:
    """last: the last command that went out. seen: the last state that can be believed, if any.

    delay: seconds from a command to its effect. wait: for a state that comes this much later.
    misfit: for a controller that has not been shown to fit.
    feeder: that of the commands so far, if they followed a spline that is still to be braked.
    command: None until it is chosen. braking: the commands have yet to get to it.
    moving: the states show that it is not being obeyed. holds: it goes on at rest, by feedback.
    """

    holds = False

    def __init__(
        self,
        task: RobotTask,
        now: float,
        last: Doubles,
        seen: Seen | None,
        delay: float = 0.0,
        wait: float = 0.0,
        misfit: Misfit | None = None,
        feeder: Feeder | None = None,
    ) -> None:
        self._task, self._scales, self._last, self._seen = task, Scales(task), last, seen
        self._delay, self._waits, self._misfit = delay, wait > 0, misfit
        self._window_length = max(WINDOW_SECONDS, WINDOW_PERIODS / task.rate)
        self.command: Doubles | None = None
        self._smooth = _has_limits_to_keep(task) and not misfit
        self.feeder = feeder if self._smooth else None
        self.braking = self.feeder is not None
        if self.feeder:
            self._last = self.feeder.brake(now)
            # Judged now, as later states may be the very ones that cannot be believed.
            self._target = self._choose(now)
        self._begin(now + wait)

    def _begin(self, now: float) -> None:
        self.began = self._next = now
        self._window: list[Doubles] = []
        self._window_end = now + self._delay + self._window_length
        self._obeyed = self.moving = False

    @property
    def _positions(self) -> bool:
        return self._misfit.positions if self._misfit else self._task.interface == "position"

    @property
    def travels(self) -> bool:
        """Whether it is about to set off for a stated position, after a pause."""
        stated = any(joint.stop is not None for joint in self._task.joints.values())
        return stated and self._smooth and self._waits

    def over(self, now: float) -> bool:
        """Whether there is no more need to send it, or to watch how it is taken."""
        if self._expired(now) and not self._misfit:
            return True
        return self._obeyed and now > self.began + QUICK_SECONDS

    def safe_to_leave(self, now: float) -> bool:
        """Whether the robot needs nobody to see to it any more."""
        return not (self.moving or self.braking or self.blind(now))

    def quiet(self, now: float) -> bool:
        """Whether it only watches a robot that is at rest."""
        return False

    def leave(self, now: float) -> None:
        """The next commands may be the last ones, which the controller would keep for ever."""

    def blind(self, now: float) -> bool:
        """Whether states have stopped coming, so that the robot may be doing anything."""
        return self._seen is None or now - self._seen.time > self._task.stale_after

    def _expired(self, now: float) -> bool:
        return self._positions and now > self.began + POSITION_SECONDS

    def due(self, now: float) -> Doubles | Knots | None:
        """What is to be sent, if it is time to."""
        if self.feeder and self.braking and self._brakes_on(self.feeder, now):
            return self.feeder.due(now)
        unconfirmed = self.blind(now) or self._expired(now)
        if self._misfit and unconfirmed and self._misfit.give_up_a_guess():
            self.command = 0 * self._last
            self._begin(now)
        waiting = self._waits and not (self._seen and self._seen.time >= self.began)
        if now < self._next or waiting or self._expired(now):
            return None
        if self.command is None:
            self.command = self._choose(now)
            if self._smooth:
                start = self._position_to_hold(now) if self._positions else self._last
                clock = StateClock(self._task.stale_after)
                self.feeder, self.braking = Steps(self._task, start, now, clock), True
                self._waits = False
                return self.due(now)
        self._next = now + (QUICK_EVERY if now < self.began + QUICK_SECONDS else SLOW_EVERY)
        if self.feeder and self._task.controller == "trajectory":
            return self.feeder.due(now, insist=True)
        return self.command

    def _brakes_on(self, feeder: Feeder, now: float) -> bool:
        """First to rest, and from there to the stop command, if that is another."""
        self._begin(now)
        if self.command is None and feeder.at_rest(now):
            follows = (self._target == self._last) & self._positions
            self.command = np.where(follows, feeder.spline.end, self._target)
        if self.command is not None:
            feeder.approach(now, self.command)
            if feeder.at_rest(now):
                self.command, self.braking = feeder.spline.end, False
        return self.braking

    def give_way(self, until: float) -> None:
        """Something else commands the robot. To alternate with it would only shake the robot."""
        if self.command is not None or self.feeder:
            self._begin(until)
            if self._positions:
                self.began, self._misfit = -math.inf, None
            elif self.braking:
                self.command = self._choose(until)
            self.feeder, self.braking, self._smooth = None, False, False

    def see(self, seen: Seen) -> None:
        """Take in a state."""
        self._seen, (position, velocity) = seen, self._scales.split(seen.state)
        if self.command is None:
            return
        if self._misfit:
            self._think_again(self._misfit, seen.time, position, self.command)
        if seen.time >= self._window_end - self._window_length:
            self._window.append(velocity)
        if seen.time >= self._window_end and len(self._window) > 1:
            self._judge(np.array(self._window), self.command)
            self._window, self._window_end = [], seen.time + self._window_length

    def _think_again(self, misfit: Misfit, now: float, position: Doubles, sent: Doubles) -> None:
        better = misfit.better_stop(now, position, sent)
        elsewhere = np.abs(position - sent) > 2 * self._scales.harmless
        if better is None and now >= self._window_end and elsewhere.any():
            better = 0 * sent if misfit.give_up_a_guess() else None
        if better is not None:
            self.command = better
            self._begin(now)

    def _judge(self, velocities: Doubles, command: Doubles) -> None:
        """An effort does not show in a velocity: a robot that has none may swing on."""
        top = self._scales.usual_speeds
        noise = 3 * velocities.std(0) / math.sqrt(len(velocities))
        allowed = np.minimum(REST_SHARE * top + noise, MOST_NOISE * top)
        wanted = command if self._task.interface == "velocity" and not self._positions else 0.0
        self._obeyed = bool((np.abs(velocities.mean(0) - wanted) <= allowed).all())
        self.moving = not self._obeyed and self._task.interface != "effort"

    def _choose(self, now: float) -> Doubles:
        task = self._task
        command = task.stop_command(np.zeros(len(task.joints)))
        if task.interface != "position":
            return command
        unstated = [task.joints[name].stop is None for name in task.commanded]
        return np.where(unstated, self._position_to_hold(now), command)

    def _position_to_hold(self, now: float) -> Doubles:
        """The last command, but no further than the robot can have got before this takes effect."""
        if self._seen is None:
            return self._last
        scales, last, age = self._scales, self._last, now - self._seen.time
        position, velocity = scales.split(self._seen.state)
        position = last + scales.moved(position, last)  # in the same turn as the command
        speed, top = np.abs(velocity), scales.speeds
        if age * self._task.rate < FRESH_PERIODS:  # with no limit to go by, its present speed holds
            top = np.where(np.isfinite(top), top, speed)
        reach = np.maximum(speed, top) * (age + self._delay) + BRAKING_SECONDS * speed
        if self._smooth:  # one that is only catching up must not be drawn back
            settling = np.abs(last - position) <= reach + SETTLING_SECONDS * speed
            reach = np.where(settling, np.inf, reach)
        allowed = np.minimum(scales.limits[0], last), np.maximum(scales.limits[1], last)
        return np.asarray(last.clip(position - reach, position + reach).clip(*allowed))
