"""What the P controllers that we are compared with share: our command limits, and a search."""

import math
from collections.abc import Callable

import numpy as np

from lookahead_planner.tasks.robot import RobotTask


class Limiter:
    """Keeps one episode's commands to the task's `command` and `command_rate`."""

    def __init__(self, task: RobotTask, state: np.ndarray) -> None:
        self._limits = np.transpose(list(task.commanded.values()))
        rates = [task.joints[name].command_rate or math.inf for name in task.commanded]
        self._change, self.last = np.divide(rates, task.rate), task.idle_command(state)

    def __call__(self, command: np.ndarray) -> np.ndarray:
        reachable = command.clip(self.last - self._change, self.last + self._change)
        self.last = reachable.clip(*self._limits)
        return self.last


def best_gain(badness: Callable[[float], float]) -> float:
    """The best of no gain and the powers of two from 1/8 to 128, refined to within 5%."""
    scores = {gain: badness(gain) for gain in [0.0, *2.0 ** np.arange(-3, 8)]}
    for factor in 2 ** (0.5 ** np.arange(1, 5)):
        gain = min(scores, key=scores.get)
        scores |= {near: badness(near) for near in (gain / factor, gain * factor)}
    return float(min(scores, key=scores.get))
