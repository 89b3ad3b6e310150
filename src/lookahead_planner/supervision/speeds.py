"""Judge a joint's speed over a control period, so that one cycle's spike stops nothing."""

import math
from collections import deque

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.supervision.sensors import MAX_HISTORY
from lookahead_planner.tasks.robot import RobotTask

# Stamps jitter, so this share of a period counts as a whole one.
WHOLE = 0.9


class Speeds:
    def __init__(self, task: RobotTask) -> None:
        self._period, self._wraps = WHOLE / task.rate, task.wraps[: len(task.joints)]
        self._states = deque[tuple[float, list[float]]](maxlen=MAX_HISTORY)
        self._limits = [joint.velocity or (-math.inf, math.inf) for joint in task.joints.values()]

    def judge(self, time: float, state: list[float]) -> list[float]:
        """Take in a state. Return it with any velocity that is past its limit cut to what the last
        period bears out: the mean speed by the positions or, if that is more, the least reading.
        """
        states, count = self._states, len(self._limits)
        states.append((time, state))
        while len(states) > 2 and states[1][0] <= time - self._period:
            states.popleft()
        past = [
            not low <= v <= high for v, (low, high) in zip(state[count:], self._limits, strict=True)
        ]
        if not any(past) or (lasted := time - states[0][0]) <= 0:
            return state
        period = np.array([each for _, each in states]).reshape(len(states), 2, count)
        mean = np.abs(shortest(period[-1, 0] - period[0, 0], self._wraps)) / lasted
        most = np.where(past, np.maximum(mean, np.abs(period[:, 1]).min(0)), np.inf)
        return [*state[:count], *period[-1, 1].clip(-most, most).tolist()]
