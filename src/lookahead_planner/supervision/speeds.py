"""Judge a joint's speed over a control period, so that one cycle's spike stops nothing."""

from collections import deque

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.supervision.states import MAX_HISTORY
from lookahead_planner.tasks.robot import RobotTask

# Stamps jitter, so this share of a period counts as a whole one.
WHOLE = 0.9


class Speeds:
    def __init__(self, task: RobotTask) -> None:
        self._period, self._wraps = WHOLE / task.rate, task.wraps[: len(task.joints)]
        self._states = deque[tuple[float, list[float]]](maxlen=MAX_HISTORY)

    def add(self, time: float, state: list[float]) -> None:
        self._states.append((time, state))
        while len(self._states) > 2 and self._states[1][0] <= time - self._period:
            self._states.popleft()

    def judged(self, state: list[float]) -> list[float]:
        """The last state, with each velocity cut to what the last period bears out.

        That is the joint's mean speed by its positions or, if that is more, its least reading.
        """
        if len(self._states) < 2 or (lasted := self._states[-1][0] - self._states[0][0]) <= 0:
            return state
        past = np.array([each for _, each in self._states]).reshape(len(self._states), 2, -1)
        mean = np.abs(shortest(past[-1, 0] - past[0, 0], self._wraps)) / lasted
        most = np.maximum(mean, np.abs(past[1:, 1]).min(0))
        position, velocity = np.reshape(state, (2, -1))
        return [*position.tolist(), *velocity.clip(-most, most).tolist()]
