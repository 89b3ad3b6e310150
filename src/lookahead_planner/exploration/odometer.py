"""Notice a velocity sensor that its joint's positions belie. Feedback on it would fling the arm."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask

MEMORY_SECONDS = 0.2
# The distances by the two may differ by this many seconds at top speed, and by this share of the
# longer, which allows for states that are missed.
APART_SECONDS, APART_SHARE = 0.02, 0.75
# A driver's filter may make velocities this many seconds late.
LATE_SECONDS = 0.06


class Odometer:
    """top: (joints,), the speeds to go by. state: (2, joints), the first."""

    def __init__(self, task: RobotTask, top: Doubles, state: Doubles) -> None:
        self._names, self._wraps = list(task.joints), task.wraps[: len(top)]
        self._period, self._room = 1 / task.rate, APART_SECONDS * top
        self._last, self._distances = state, 0 * state

    def check(self, state: Doubles) -> None:
        """Take in the next state, and raise if it has to."""
        before, self._last = self._last, state
        moved = shortest(state[0] - before[0], self._wraps)
        self._distances *= math.exp(-self._period / MEMORY_SECONDS)
        self._distances += moved, self._period * (state[1] + before[1]) / 2
        late = LATE_SECONDS * np.sqrt((state[1] * moved).clip(0) / self._period)  # if they agree
        room = np.maximum(self._room + late, APART_SHARE * np.abs(self._distances).max(0))
        for i in np.flatnonzero(np.abs(self._distances[0] - self._distances[1]) > room):
            actual, told = self._distances[:, i]
            seen = f"has moved by {actual:.2g}, but by {told:.2g} according to its velocities"
            words = f"{seen}; are they missing, reversed or in another unit?"
            if state[1, i] and (state[:, i] == before[:, i]).all():
                words = f"does not follow its commands: it {seen}; is its sensor dead?"
            raise Fault(Kind.SENSOR, f"joint '{self._names[i]}' {words}")
