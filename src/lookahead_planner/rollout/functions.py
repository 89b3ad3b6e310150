"""Elementary functions on lanes, accurate to float32. NaN in gives NaN out."""

import math
from typing import Any

from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.lanes import maximum, minimum, power_of_two

Lanes = Any
Pointer = Any

# A float32 this large has no bits left for a fraction, so adding it rounds.
ROUNDING = 1.5 * 2**23


@part
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@part
def nearest(x: Lanes) -> Lanes:
    """The nearest whole number."""
    return (x + ROUNDING) - ROUNDING


@part
def wrap(angle: Lanes) -> Lanes:
    """The same angle, from -pi to pi."""
    return angle - math.tau * nearest(angle * (1 / math.tau))


@part
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Of an angle from -pi to pi, by Taylor series of half of it, where they converge quickly."""
    h = 0.5 * angle
    z = h * h
    s = h + h * z * (-1 / 6 + z * (1 / 120 + z * (-1 / 5040 + z * (1 / 362880 - z * 2.47e-8))))
    c = 1 + z * (-0.5 + z * (1 / 24 + z * (-1 / 720 + z * (1 / 40320 - z * 2.7047e-7))))
    return 2 * s * c, 1 - 2 * s * s


@part
def inverse_sigmoid(x: Lanes) -> Lanes:
    """`1 + exp(-x)`. It saturates, so that later products stay clear of slow subnormals."""
    y = clip(x * -math.log2(math.e), -60.0, 60.0)
    biased = y + (ROUNDING + 127)
    f = y - (biased - (ROUNDING + 127))
    power = 1 + f * (0.6931242 + f * (0.2402410 + f * (0.0559064 + f * 0.00958285)))
    return 1 + power * power_of_two(biased)
