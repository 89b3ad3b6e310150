"""Bayesian linear regression: a last layer in a millisecond, with errors and uncertainty."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles

PENALTIES = 10.0 ** np.arange(-5, 2.1)
RECENT = 20
# Old steps are forgotten if that makes the recent ones this much easier to predict.
HALF_LIFE, FORGETTING_GAIN, NOTICEABLE, LEAST_WEIGHT = 8, 3.0, 0.02, 1e-6
# They also have to be missed by this many times what the old steps would lead one to expect.
SURPRISE = 5.0


class Ridge(NamedTuple):
    """coefficients: (basis, outputs). misses: (n, outputs), each step's error were it left out.

    root: (basis, basis), a square root of the coefficients' covariance, for noise of variance 1.
    leverage: (n,), from 0 to 1; how much each step's prediction rests on that step alone.
    """

    coefficients: Doubles
    misses: Doubles
    root: Doubles
    leverage: Doubles


def ridge(x: Doubles, y: Doubles, weights: Doubles, least: float = 0.0) -> Ridge:
    """With the penalty, of at least `least`, that generalised cross-validation prefers."""
    weighted = x * weights[:, None]
    sizes, axes = np.linalg.eigh(x.T @ weighted)
    sizes, reach = sizes.clip(0), axes.T @ (weighted.T @ y)
    total, squares = weights.sum(), weights @ np.square(y)

    def score(penalty: float) -> float:
        explained = (sizes + 2 * penalty) / (sizes + penalty) ** 2 @ np.square(reach)
        free = max(1 - (sizes / (sizes + penalty)).sum() / total, 0.02)
        return float(np.log(np.maximum(squares - explained, 0) / free**2 + 1e-9 * total).mean())

    penalty = min((penalty for penalty in PENALTIES if penalty >= least), key=score)
    root = axes / np.sqrt(sizes + penalty)
    coefficients = axes @ (reach / (sizes + penalty)[:, None])
    leverage = np.square(x @ root).sum(1) * weights
    misses = (y - x @ coefficients) / np.maximum(1 - leverage, 1e-6)[:, None]
    return Ridge(coefficients, misses, root, leverage)


def size_of(misses: Doubles) -> Doubles:
    """One figure for each step."""
    return np.asarray(np.sqrt(np.square(misses).mean(-1)))


def forgetting(x: Doubles, y: Doubles, weights: Doubles, fit: Ridge) -> Doubles | None:
    """Lower weights for the older steps, if the world has changed since; None if it has not."""
    sizes = size_of(fit.misses)
    recent = np.median(sizes[-RECENT // 2 :])
    if len(x) < 4 * RECENT or recent < max(NOTICEABLE, 2 * np.median(sizes[:-RECENT])):
        return None
    # In a new place, misses are to be expected. In a changed world they come where all was known.
    before = ridge(x[:-RECENT], y[:-RECENT], weights[:-RECENT])
    last = slice(-RECENT // 2, None)
    noise = np.average(
        size_of(before.misses), weights=before.leverage * (1 - before.leverage) + 1e-30
    )
    expected = noise * np.sqrt(1 + np.square(x[last] @ before.root).sum(1))
    if np.median(size_of(y[last] - x[last] @ before.coefficients) / (expected + 1e-12)) < SURPRISE:
        return None
    ages = np.arange(len(x))[::-1]
    faded = np.maximum(
        weights * 0.5 ** (np.maximum(ages - RECENT // 2, 0) / HALF_LIFE),
        np.minimum(weights, LEAST_WEIGHT),
    )
    afresh = np.median(size_of(ridge(x, y, faded).misses[-RECENT // 2 :]))
    return faded if afresh * FORGETTING_GAIN < recent else None
