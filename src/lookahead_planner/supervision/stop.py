"""One stop: its command, which is repeated until the states show that it was obeyed."""

import math
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.task import Task

# It goes out this often for this long, whatever the states show; and after that more slowly.
QUICK_EVERY, QUICK_SECONDS, SLOW_EVERY = 0.009, 0.5, 0.1
# Velocities are averaged over this many seconds, or periods.
WINDOW_SECONDS, WINDOW_PERIODS = 0.2, 2.5
# At rest is below this share of top speed. Noise may raise that, up to the second share.
REST_SHARE, MOST_NOISE = 0.005, 0.05
# A moving joint takes about this long to halt.
BRAKING_SECONDS = 0.02
FRESH_PERIODS = 1.5
# A position cannot run away, and would be a jump to a robot that has since been moved.
POSITION_SECONDS = 3.0


class Seen(NamedTuple):
    """A state, and when it came."""

    time: float
    state: list[float]


class Stop:
    """last: the last command that went out. seen: the last state that can be believed, if any.

    delay: seconds from a command to its effect. wait: seconds to wait for a better state first.
    misfit: for a controller that has not been shown to fit.
    command: None until it first goes out. moving: the states show that it is not being obeyed.
    """

    def __init__(
        self,
        task: Task,
        now: float,
        last: Doubles,
        seen: Seen | None,
        delay: float = 0.0,
        wait: float = 0.0,
        misfit: Misfit | None = None,
    ) -> None:
        self._task, self._scales, self._last, self._seen = task, Scales(task), last, seen
        self._delay, self._misfit = delay, misfit
        self._positions = task.interface == "position"  # the command is meant as such
        self.began = self._next = now + wait
        self.command: Doubles | None = None
        self._start: Doubles | None = None
        self._window: list[Doubles] = []
        self._window_end = self.began + delay + self._window_length
        self._obeyed = self.moving = False

    @property
    def _window_length(self) -> float:
        return max(WINDOW_SECONDS, WINDOW_PERIODS / self._task.rate)

    def over(self, now: float) -> bool:
        """Whether there is no more need to send it."""
        if self._positions and now > self.began + POSITION_SECONDS:
            return True
        return self._obeyed and now > self.began + QUICK_SECONDS

    def due(self, now: float) -> Doubles | None:
        """The command, if it is time to send it."""
        if now < self._next:
            return None
        if self.command is None:
            self.command = self._choose(now)
        self._next = now + (QUICK_EVERY if now < self.began + QUICK_SECONDS else SLOW_EVERY)
        return self.command

    def give_way(self, until: float) -> None:
        """Something else commands the robot. To alternate with it would only shake the robot."""
        if self.command is not None:
            self._next, self._window, self._obeyed = until, [], False
            self._window_end = until + self._delay + self._window_length
            if self._positions:
                self.began = -math.inf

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
        """How the robot takes the command shows more of what its controller is."""
        self._start = position if self._start is None else self._start
        if self._positions:
            if misfit.refuted(position, self._start, sent, now >= self._window_end):
                self._begin_again(now, 0 * sent)
                self._misfit = None
        elif (halt := misfit.halt(now, position, sent)) is not None and halt.any():
            self._begin_again(now, halt)
            self._start = position

    def _begin_again(self, now: float, command: Doubles) -> None:
        self.command, self._positions, self._obeyed = command, bool(command.any()), False
        self.began = self._next = now
        self._window, self._window_end = [], now + self._delay + self._window_length

    def _judge(self, velocities: Doubles, command: Doubles) -> None:
        """An effort does not show in a velocity: a robot that has none may swing on."""
        top = self._scales.usual_speeds
        noise = 3 * velocities.std(0) / math.sqrt(len(velocities))
        allowed = np.minimum(REST_SHARE * top + noise, MOST_NOISE * top)
        wanted = command if self._task.interface == "velocity" and not self._positions else 0.0
        self._obeyed = bool((np.abs(velocities.mean(0) - wanted) <= allowed).all())
        self.moving = not self._obeyed and self._task.interface != "effort"

    def _choose(self, now: float) -> Doubles:
        if self._misfit and self._seen:
            self._start = self._scales.split(self._seen.state)[0]
            if (halt := self._misfit.halt(now, self._start, self._last)) is not None:
                self._positions = bool(halt.any())
                self._misfit = self._misfit if self._positions else None
                return halt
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
        speed, top = np.abs(velocity), scales.speeds
        if age * self._task.rate < FRESH_PERIODS:  # with no limit to go by, its present speed holds
            top = np.where(np.isfinite(top), top, speed)
        reach = np.maximum(speed, top) * (age + self._delay) + BRAKING_SECONDS * speed
        allowed = np.minimum(scales.limits[0], last), np.maximum(scales.limits[1], last)
        return np.asarray(last.clip(position - reach, position + reach).clip(*allowed))
