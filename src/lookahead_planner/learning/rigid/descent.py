"""Least squares under a standard normal prior and bounds, by Levenberg and Marquardt's method."""

from collections.abc import Callable

import numpy as np

from lookahead_planner.arrays import Doubles

# A step is halved, or damped ten times more, this often before the descent gives up.
TRIES = 8
# A miss counts half at this many times the size that three quarters of them keep to.
OUTLYING = 3.0


def descend(
    misfit: Callable[[Doubles], Doubles],
    slopes: Doubles,
    start: Doubles,
    bounds: Doubles,
    steps: int = 1,
) -> Doubles:
    """Lower the sum of the squares of the misfit and of the coordinates themselves.

    misfit: from coordinates to (n,). slopes: (n, coordinates), its Jacobian at the start, which
    serves for all steps. bounds: (2, coordinates).
    """
    curvature = slopes.T @ slopes + np.eye(len(start))
    point, misses, damping = start, misfit(start), 0.0
    for _ in range(steps):
        gradient, cost = slopes.T @ misses + point, misses @ misses + point @ point
        for _ in range(TRIES):
            damped = curvature + damping * np.eye(len(point))
            trial = point + _bounded_step(damped, gradient, bounds - point)
            with np.errstate(all="ignore"):
                found = misfit(trial)
                if found @ found + trial @ trial < cost:
                    break
            damping = 10 * damping + 1e-6 * curvature.diagonal().mean() + 1
        else:
            break
        point, misses = trial, found
    return point


def _bounded_step(curvature: Doubles, gradient: Doubles, room: Doubles) -> Doubles:
    """Newton's step, solved again for the others whenever a coordinate meets its bound."""
    step = np.zeros(len(gradient))
    free = ~np.where(gradient > 0, room[0] >= 0, room[1] <= 0)
    while free.any():
        pull = gradient[free] + curvature[free][:, ~free] @ step[~free]
        step[free] = -np.linalg.solve(curvature[free][:, free], pull)
        inside = step.clip(*room)
        if (inside == step).all():
            break
        free, step = free & (inside == step), inside
    return step


def trust(sizes: Doubles) -> Doubles:
    """Cauchy's weights for misses of these sizes, (n, ...), so that a knock counts for little."""
    usual = OUTLYING * np.quantile(sizes, 0.75, axis=0) + 1e-300
    return np.asarray(1 / np.sqrt(1 + np.square(sizes / usual)))
