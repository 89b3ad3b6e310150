"""A motion from rest to rest as a uniform cubic B-spline in time, and where it could brake to."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.rollout.compiler import compiled, part

# This many control points shape each span. One fewer at each end are the same, which is rest.
ORDER = 4
RESTING = ORDER - 1
# The rows of `Limits`, as an array.
LOW, HIGH, VELOCITY, ACCELERATION, JERK = range(5)


@part
def _coasting(limits: Doubles, velocity: Doubles, acceleration: Doubles, i: int) -> float:
    """Joints in the state of row `i` brake to rest in as far as they would coast in these seconds.

    They brake along their velocity, all in proportion, as hard as acceleration and jerk allow.
    """
    most = jerk = np.inf  # these and `now` are in shares of the velocity
    along = square = 0.0
    for j in range(limits.shape[1]):
        speed, weight = abs(velocity[i, j]), limits[ACCELERATION, j] ** -2
        most, jerk = min(most, limits[ACCELERATION, j] / speed), min(jerk, limits[JERK, j] / speed)
        along -= weight * velocity[i, j] * acceleration[i, j]
        square += weight * speed * speed
    if square < 1e-18:
        return 0.0
    now = max(min(along / square, most, math.sqrt(2 * jerk)), -most)
    peak = min(most, math.sqrt(jerk + now * now / 2))
    rising, easing = (peak - now) / jerk, peak / jerk
    first, last = 1 - rising * (now + peak) / 2, easing * peak / 2
    onset = rising * (1 - rising * (now / 2 + rising * jerk / 6))
    return float(onset + (first * first - last * last) / (2 * peak) + last * easing / 3)


@compiled
def evaluate(
    points: Doubles,
    span: float,
    limits: Doubles,
    places: Doubles,
    states: Doubles,
    weights: Doubles,
) -> None:
    """The spline of (m, joints) control points, `span` seconds apart, at (n,) places in spans.

    states: (4, n, joints), for the position, where braking would end, velocity and acceleration.
    weights: (2, n, ORDER), of the span's control points in the position and in that end.
    """
    for i in range(len(places)):
        first = min(int(places[i]), len(points) - ORDER)
        u = places[i] - first
        v = 1 - u
        shares = v**3 / 6, 2 / 3 - u * u * (1 - u / 2), 2 / 3 - v * v * (1 - v / 2), u**3 / 6
        slopes = -v * v / 2, u * (1.5 * u - 2), v * (2 - 1.5 * v), u * u / 2
        bends = v, 3 * u - 2, 3 * v - 2, u
        for j in range(points.shape[1]):
            position = velocity = acceleration = 0.0
            for k in range(1, ORDER):  # from the first, so that a joint at rest is exactly so
                offset = points[first + k, j] - points[first, j]
                position += shares[k] * offset
                velocity += slopes[k] * offset
                acceleration += bends[k] * offset
            states[0, i, j], states[2, i, j] = points[first, j] + position, velocity / span
            states[3, i, j] = acceleration / span**2
        seconds = _coasting(limits, states[2], states[3], i)
        for j in range(points.shape[1]):
            states[1, i, j] = states[0, i, j] + seconds * states[2, i, j]
        for k in range(ORDER):
            weights[0, i, k], weights[1, i, k] = shares[k], shares[k] + seconds / span * slopes[k]
