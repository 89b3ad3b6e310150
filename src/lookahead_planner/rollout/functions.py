"""Elementary functions on lanes, accurate to float32. NaN in gives NaN out."""

import math
from typing import Any

from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.lanes import maximum, minimum, power_of_two

Lanes = Any
Pointer = Any


@part
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@part
def nearest(x: Lanes) -> Lanes:
    """The nearest whole number: a float32 this large has no bits left for a fraction."""
    return (x + 1.5 * 2**23) - 1.5 * 2**23


@part
def wrap(angle: Lanes) -> Lanes:
    """The same angle, from -pi to pi."""
    return angle - math.tau * nearest(angle * (1 / math.tau))


@part
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """By Taylor series of half the angle, where they converge quickly."""
    h = 0.5 * wrap(angle)
    z = h * h
    s = h + h * z * (-1 / 6 + z * (1 / 120 + z * (-1 / 5040 + z * (1 / 362880 - z * 2.47e-8))))
    c = 1 + z * (-0.5 + z * (1 / 24 + z * (-1 / 720 + z * (1 / 40320 - z * 2.7047e-7))))
    return 2 * s * c, 1 - 2 * s * s


@part
def exp(x: Lanes) -> Lanes:
    """Saturates at 2**-60 and 2**60, so that later products stay clear of slow subnormals."""
    y = clip(x * math.log2(math.e), -60.0, 60.0)
    n = nearest(y)
    f = y - n
    tail = 0.0555071 + f * (0.00967554 + f * 0.00132765)
    return (1 + f * (0.693147 + f * (0.2402212 + f * tail))) * power_of_two(n)
