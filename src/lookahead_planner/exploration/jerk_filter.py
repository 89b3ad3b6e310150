"""Keep exploring's velocity or position commands to the joints' acceleration and jerk limits."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.tasks.joint import Joint

# Acceleration is kept low enough to build up in this time, which is then the most that it lags by.
RISE_SECONDS = 0.1


def top_acceleration(joint: Joint) -> float:
    """Infinite for a joint that has neither limit."""
    return min(joint.acceleration or math.inf, (joint.jerk or math.inf) * RISE_SECONDS)


class JerkFilter:
    """A moving average of commands whose acceleration is at most `top_acceleration`.

    That can turn from its highest to its lowest in one step, and the average spreads it over enough
    steps for the jerk limit. An average breaks no limit that the commands keep to.
    first: the command before the first. lag: seconds by which the slowest joint is held back.
    """

    def __init__(self, joints: list[Joint], rate: float, first: Doubles) -> None:
        spans = [2 * top_acceleration(j) / j.jerk if j.jerk else 0.0 for j in joints]
        steps = np.ceil(np.multiply(spans, rate) - 1e-9).clip(1)
        self._shares = (np.arange(steps.max())[:, None] < steps) / steps
        self._recent = np.tile(first, (len(self._shares), 1))
        self.lag = (len(self._shares) - 1) / 2 / rate

    def smooth(self, command: Doubles) -> Doubles:
        self._recent = np.vstack([command, self._recent[:-1]])
        return np.asarray((self._shares * self._recent).sum(0))
