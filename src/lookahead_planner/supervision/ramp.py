"""Let commands grow from rest. Braking is never held back."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask

SECONDS = 0.5
# Commands are at rest below this share of the top speed.
REST_SHARE = 0.05


class Ramp:
    """For the commands from one start on. seconds: to reach top speed, or full effort.

    idle: the command before the first. holding: the efforts that keep the robot where it is.
    """

    def __init__(
        self,
        task: RobotTask,
        idle: Doubles,
        holding: Doubles | None = None,
        seconds: float = SECONDS,
    ) -> None:
        self._interface, self._scales = task.interface, Scales(task)
        self._period, self._seconds = 1 / task.rate, seconds
        self._last, self._elapsed = idle, 0.0
        self._speed = idle if task.interface == "velocity" else 0 * idle
        self._holding = idle if holding is None else holding
        self._rest = np.sort([idle, self._holding], axis=0)

    def again(self) -> None:
        """A new goal has come: a robot that stands still sets off as gently as at the start."""
        slow = np.abs(self._speed) <= REST_SHARE * self._scales.usual_speeds
        if self._interface != "effort" and slow.all():
            self._elapsed = 0.0

    def limit(self, command: Doubles) -> Doubles:
        """The command to send for this one: the same array, if that is allowed."""
        self._elapsed += self._period
        if self._elapsed < self._seconds:
            allowed = command.clip(*self._window())
            if (allowed != command).any():
                command = (
                    self._balanced(command, allowed) if self._interface == "effort" else allowed
                )
        if self._interface == "velocity":
            self._speed = command
        elif self._interface == "position":
            self._speed = (command - self._last) / self._period
        self._last = command
        return command

    def _balanced(self, wanted: Doubles, allowed: Doubles) -> Doubles:
        """Cut all efforts back by the same share. Those of coupled joints partly cancel, so to cut
        one alone would fling the other.
        """
        cut, extra = allowed != wanted, wanted - self._holding
        share = ((allowed - self._holding)[cut] / extra[cut]).min()
        return self._scales.within_limits(self._holding + share * extra, self._last, self._period)

    def _window(self) -> Doubles:
        """(2, actions). It holds the last command, so no limit on commands is broken."""
        if self._interface == "effort":
            reach = np.abs(self._scales.limits).max(0) * self._elapsed / self._seconds
            return np.array([self._rest[0] - reach, self._rest[1] + reach])
        gain = self._scales.usual_speeds * self._period / self._seconds
        speeds = np.array([np.minimum(self._speed, 0) - gain, np.maximum(self._speed, 0) + gain])
        return speeds if self._interface == "velocity" else self._last + speeds * self._period
