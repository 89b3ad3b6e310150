"""How noisy each joint's velocity is. That shows in third differences, where motion does not."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles

# The mean size of a third difference of noise whose standard deviation is 1.
THIRD = math.sqrt(40 / math.pi)
MEMORY_SECONDS = 0.5
# A reading is out of the ordinary beyond this many standard deviations.
USUAL = 2.0
# A joint chatters if it is further off than that by this share of its top speed.
CHATTER = 0.1


class Jitter:
    """top: (joints,), the speeds to go by. period: seconds between two readings.

    noise: (joints,), standard deviations. chatter: the joints whose last reading was a jolt.
    """

    def __init__(self, top: Doubles, period: float) -> None:
        self._top, self._period, self._count = top, period, 0
        self.noise, self.chatter = 0 * top, np.zeros(len(top), bool)

    def restart(self, velocity: Doubles) -> None:
        self._recent = np.tile(velocity, (4, 1))

    def add(self, velocity: Doubles) -> None:
        self._recent[:-1], self._recent[-1] = self._recent[1:], velocity
        size = np.abs([1, -3, 3, -1] @ self._recent) / THIRD
        most = USUAL * self.noise + CHATTER * self._top
        self.chatter, self._count = size > most, self._count + 1
        share = max(1 / self._count, self._period / MEMORY_SECONDS)
        self.noise += min(share, 1) * (np.minimum(size, most) - self.noise)
