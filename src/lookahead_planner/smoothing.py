"""What a robot is sent between decisions: a B-spline, with the actions as its control points.

Its degree is the task's `smoothing`. It stays between its control points, and so do its derivatives
between their differences. A limit that the actions keep from one period to the next therefore holds
at every instant.
"""

from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles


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


def lag(degree: int) -> float:
    """Periods by which the spline is behind actions that are each held for a period."""
    return degree / 2
