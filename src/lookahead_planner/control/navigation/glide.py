"""The quickest minimum-jerk motion from any motion to rest at a nearby pose."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.rollout.compiler import bind, compiled, part, routine
from lookahead_planner.routes.timing import Limits

# It is slower than a route over a long way, and swings wide.
LONGEST_SECONDS = 1.2
# A motion that is at a limit may stay there, give or take rounding.
SLACK = 1.01
# Most durations are far too short, which a look at so many of their instants shows.
GLANCES = 12


class Glide:
    def __init__(self, limits: Limits, period: float) -> None:
        self._limits, self._period = np.array(limits, float), period
        self._path = np.zeros((math.ceil(LONGEST_SECONDS / period) + 2, len(limits.low)))
        example = self._path, self._path[0], self._path
        self._quickest = bind(_quickest, self._limits, period, *example)

    def __call__(self, around: Doubles, target: Doubles) -> Doubles | None:
        """Positions a period apart, or None if it would take too long.

        around: (3, joints), the motion so far: where it sets off, and a period either side.
        """
        given = np.ascontiguousarray(around), np.ascontiguousarray(target)
        steps = self._quickest(self._limits, self._period, *given, self._path)
        return self._path[: steps + 1].copy() if steps else None


@compiled
def _quickest(
    limits: Doubles, period: float, around: Doubles, target: Doubles, out: Doubles
) -> int:
    for steps in range(2, len(out)):
        path, coarse = out[: steps + 1], 1 + steps // GLANCES
        if _all_fit(limits, period, around, target, path, coarse) and _all_fit(
            limits, period, around, target, path, 1
        ):
            return steps
    return 0


@routine
def _all_fit(
    limits: Doubles, period: float, around: Doubles, target: Doubles, out: Doubles, stride: int
) -> bool:
    i = 0
    while i < len(target) and _fits(
        limits[:, i], period, around[:, i], target[i], out[:, i], stride
    ):
        i += 1
    return i == len(target)


@part
def _fits(
    limits: Doubles, period: float, around: Doubles, target: float, out: Doubles, stride: int
) -> bool:
    """Write one joint's quintic, in time that runs from 0 to 1, unless it crosses a limit."""
    steps, start = len(out) - 1, around[1]
    seconds, gap = steps * period, target - start
    v, a = (around[2] - around[0]) / 2 * steps, (around[2] - 2 * start + around[0]) * steps**2
    c3, c4, c5 = 10 * gap - 6 * v - 1.5 * a, 8 * v + 1.5 * a - 15 * gap, 6 * gap - 3 * v - 0.5 * a
    low, high = min(limits[0], start), max(limits[1], start)
    speed = max(limits[2] * seconds * SLACK, abs(v))
    acceleration, jerk = max(limits[3] * seconds**2 * SLACK, abs(a)), limits[4] * seconds**3
    for k in range(0, steps + 1, stride):
        s = k / steps
        out[k] = start + s * (v + s * (a / 2 + s * (c3 + s * (c4 + s * c5))))
        if not (
            abs(6 * c3 + s * (24 * c4 + s * 60 * c5)) <= jerk
            and abs(a + s * (6 * c3 + s * (12 * c4 + s * 20 * c5))) <= acceleration
            and abs(v + s * (a + s * (3 * c3 + s * (4 * c4 + s * 5 * c5)))) <= speed
            and (low <= out[k] <= high or k == steps)
        ):
            return False
    out[steps] = target
    return True
