"""Bayesian linear regression: a last layer in a millisecond, with errors and uncertainty."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import DivergedError

PENALTIES = 10.0 ** np.arange(-5, 2.1)
RECENT = 20
# The recent steps are this share of all, within these numbers.
WINDOW_SHARE, WINDOW = 0.04, (10, 200)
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
    weighted = x * np.sqrt(weights)[:, None]
    gram = weighted.T @ weighted
    if not np.isfinite(gram).all():
        raise DivergedError("a hidden unit is no longer finite")
    sizes, axes = np.linalg.eigh(gram)
    sizes, reach = sizes.clip(0), axes.T @ (x.T @ (y * weights[:, None]))
    total, squares = weights.sum(), weights @ np.square(y)

    def score(penalty: float) -> float:
        explained = (sizes + 2 * penalty) / (sizes + penalty) ** 2 @ np.square(reach)
        free = max(1 - (sizes / (sizes + penalty)).sum() / total, 0.02)
        return float(np.log(np.maximum(squares - explained, 0) / free**2 + 1e-9 * total).mean())

    penalty = min((penalty for penalty in PENALTIES if penalty >= least), key=score)
    root = axes / np.sqrt(sizes + penalty)
    coefficients = axes @ (reach / (sizes + penalty)[:, None])
    whitened = weighted @ root
    leverage = np.einsum("ij,ij->i", whitened, whitened)
    misses = (y - x @ coefficients) / np.maximum(1 - leverage, 1e-6)[:, None]
    return Ridge(coefficients, misses, root, leverage)


def size_of(misses: Doubles) -> Doubles:
    """One figure for each step."""
    return np.asarray(np.sqrt(np.square(misses).mean(-1)))


def forgetting(x: Doubles, y: Doubles, weights: Doubles, fit: Ridge) -> Doubles | None:
    """Lower weights for the older steps, if the world has changed since; None if it has not."""
    # A new place looks like a new world until the fit has had some steps of it, and more are
    # needed among more old ones.
    window = int(np.clip(len(x) * WINDOW_SHARE, *WINDOW))
    sizes, old, last = size_of(fit.misses), slice(-2 * window), slice(-window, None)
    recent = np.median(sizes[last])
    if len(x) < 8 * window or recent < max(NOTICEABLE, 2 * np.median(sizes[old])):
        return None
    # In a new place, misses are to be expected. In a changed world they come where all was known.
    before = ridge(x[old], y[old], weights[old])
    noise = np.average(
        size_of(before.misses), weights=before.leverage * (1 - before.leverage) + 1e-30
    )
    expected = noise * np.sqrt(1 + np.square(x[last] @ before.root).sum(1))
    if np.median(size_of(y[last] - x[last] @ before.coefficients) / (expected + 1e-12)) < SURPRISE:
        return None
    ages = np.arange(len(x))[::-1]
    faded = np.maximum(
        weights * 0.5 ** (np.maximum(ages - window // 2, 0) / HALF_LIFE),
        np.minimum(weights, LEAST_WEIGHT),
    )
    afresh = np.median(size_of(ridge(x, y, faded).misses[-window // 2 :]))
    return faded if afresh * FORGETTING_GAIN < recent else None
