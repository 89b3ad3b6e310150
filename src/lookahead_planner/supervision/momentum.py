"""Set the efforts that an arm is sent beside those that would explain its motion."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism


class MomentumObserver:
    """Both go through the same low-pass filter, in which the noise of the velocities cancels.

    seconds: the filter's time constant. applied, explained: (joints,), in command units. They
    differ by the load on the arm that its mechanism does not know of.
    """

    def __init__(self, joints: int, seconds: float) -> None:
        self._seconds = seconds
        self.applied, self.explained = np.zeros((2, joints))

    def observe(
        self, mechanism: Mechanism, before: Doubles, after: Doubles, seconds: float, acting: Doubles
    ) -> None:
        """Take in a step. before, after: (2, joints), its positions and velocities."""
        velocity, change = (before[1] + after[1]) / 2, after[1] - before[1]
        needed = mechanism.efforts(after[0] - velocity * (seconds / 2), velocity, change / seconds)
        share = seconds / (self._seconds + seconds)
        self.applied = self.applied + share * (acting - self.applied)
        self.explained = self.explained + share * (needed - self.explained)
