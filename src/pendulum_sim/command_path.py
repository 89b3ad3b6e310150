"""The way from an action to the motors: a trajectory controller's spline, a delay, and a lag."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from lookahead_planner import smoothing
from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.tasks.robot import RobotTask, Simulation


class CommandPath:
    """cycles: how many commands the motors take in one period of the task."""

    def __init__(self, task: RobotTask, scene: Simulation, cycles: int) -> None:
        cycle = 1 / task.rate / cycles
        self._shares = [(i + 1) / cycles for i in range(cycles)]
        self._degree = task.smoothing if task.controller == "trajectory" else 0
        self._wraps = task.wraps[task.driven] & (task.interface == "position")
        self._delay = round(scene.delay / cycle)
        self._behind = math.exp(-cycle / scene.lag) if scene.lag else 0.0

    def reset(self, command: Doubles) -> None:
        """Start as if this command had been held for ever."""
        self._actions = [command] * (self._degree + 1)
        self._pending = deque([command] * self._delay)
        self._acting = command

    def commands(self, action: Doubles) -> Iterator[Doubles]:
        """What the motors get in each cycle of the period that this action begins."""
        action, last = np.array(action, float), self._actions[-1]
        if self._wraps.any():  # or the spline and the lag would sweep through a whole turn
            action = last + shortest(action - last, self._wraps)
        self._actions = [*self._actions[1:], action]
        for share in self._shares:
            self._pending.append(smoothing.along(self._actions, share))
            command = self._pending.popleft()
            self._acting = command + self._behind * (self._acting - command)
            yield self._acting
