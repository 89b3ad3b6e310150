"""Timed routes, the limits that they keep, and the quickest motion along straight lines."""

import math
from collections.abc import Generator
from itertools import pairwise, product
from typing import NamedTuple, TypeVar

import numpy as np

from lookahead_planner.arrays import Doubles

T = TypeVar("T")
# Work that pauses often, so that its caller can keep a deadline, and then returns a `T`.
Slices = Generator[None, None, T]
# Three stages, each begun or not: every instant at which a straight motion's jerk changes.
CORNERS = np.array(list(product((0, 1), repeat=3)))
SIGNS = (-1.0) ** CORNERS.sum(1)


class Limits(NamedTuple):
    """Each is (joints,). `low`, `high` and `jerk` are infinite where there is none."""

    low: Doubles
    high: Doubles
    velocity: Doubles
    acceleration: Doubles
    jerk: Doubles


class Route(NamedTuple):
    """From rest to rest. Row k of each (n, joints) array is k periods after the start."""

    positions: Doubles
    velocities: Doubles
    period: float

    @property
    def duration(self) -> float:
        return (len(self.positions) - 1) * self.period


def stages(change: Doubles, limits: Limits) -> tuple[float, float, float]:
    """Seconds at top speed, acceleration and jerk that a straight motion comes to.

    The quickest one is a step, averaged over each of these in turn, and takes their sum.
    """
    travel, rise, ease = (float((abs(change) / limit).max()) for limit in limits[2:])
    ramp = ease / rise
    cruise = max(travel, (ramp + math.sqrt(ramp**2 + 4 * rise)) / 2)
    if rise / cruise >= ramp:
        return cruise, rise / cruise, ramp
    # It never gets to the top acceleration.
    cruise = max(travel, (4 * ease) ** (1 / 3))
    return cruise, math.sqrt(ease / cruise), math.sqrt(ease / cruise)


def straight_route(path: Doubles, limits: Limits, period: float) -> Route:
    """Along (n, joints), with a stop at each. It never needs to leave its lines to brake."""
    positions, velocities = [path[:1]], [np.zeros_like(path[:1])]
    for start, end in pairwise(path):
        if abs(end - start).max() < 1e-12:
            continue
        seconds = np.array(stages(end - start, limits))
        count = math.ceil(seconds.sum() / period)
        seconds *= count / seconds.sum()  # now in periods
        since = np.maximum(np.arange(1, count + 1)[:, None] - CORNERS @ seconds, 0)
        squares, scale = since * since, SIGNS / seconds.prod()
        positions.append(start + np.outer((squares * since) @ scale / 6, end - start))
        velocities.append(np.outer(squares @ scale / (2 * period), end - start))
        positions[-1][-1], velocities[-1][-1] = end, 0
    return Route(np.concatenate(positions), np.concatenate(velocities), period)
