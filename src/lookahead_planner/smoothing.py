"""What a robot is sent between decisions: a B-spline, with the actions as its control points.

Its degree is the task's `smoothing`. It stays between its control points, and so do its derivatives
between their differences. A limit that the actions keep from one period to the next therefore holds
at every instant.
"""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles

# An action takes effect this long after the state that it is for, or at the next whole period. By
# then it has been decided and has reached the controller, even on a busy host.
LEAD_SECONDS = 0.04


def lead_steps(rate: float) -> int:
    return math.ceil(LEAD_SECONDS * rate - 1e-9)


def along(actions: Sequence[Doubles] | Doubles, share: float) -> Doubles:
    """The command when this share of the last action's period has passed.

    actions: (degree + 1, ...), the oldest first.
    """
    if len(actions) == 1:
        return np.asarray(actions[0])
    start, slope = actions[0], actions[1] - actions[0]
    if len(actions) == 2:
        return np.asarray(start + share * slope)
    bend = actions[2] - actions[1] - slope
    return np.asarray(start + (0.5 + share) * slope + 0.5 * share**2 * bend)


def added_delay(rate: float, degree: int, learned: bool) -> float:
    """Seconds by which the spline is behind actions that are sent at once, and held.

    learned: a model has the spline's own lag in its dynamics.
    """
    return (lead_steps(rate) + (0 if learned else degree / 2)) / rate
