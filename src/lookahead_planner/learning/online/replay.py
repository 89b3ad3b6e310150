"""The transitions that a run has seen, in bounded memory, and views of them with their past."""

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.model import Steps


class Replay:
    """Keeps the newest `capacity` steps. count: of all that were ever added."""

    def __init__(self, size: int, actions: int, capacity: int) -> None:
        shapes = [(size,), (actions,), (size,), (), (), (), ()]
        self._steps = Steps(*(np.zeros((capacity, *shape), np.float32) for shape in shapes))
        self.count, self._capacity = 0, capacity

    def add(self, *step: ArrayLike) -> None:
        """The fields of `Steps`, for one step."""
        for column, value in zip(self._steps, step, strict=True):
            column[self.count % self._capacity] = value
        self.count += 1

    def steps(self) -> Steps:
        """A copy, the oldest first."""
        rows = np.arange(max(0, self.count - self._capacity), self.count) % self._capacity
        return pick(self._steps, rows)

    def reweigh(self, weights: Doubles, count: int) -> None:
        """New weights for a copy that was made when `count` steps had been added."""
        rows = np.arange(count - len(weights), count)
        kept = rows >= self.count - self._capacity
        self._steps.weights[rows[kept] % self._capacity] = weights[kept]


def pick(steps: Steps, rows: np.ndarray) -> Steps:
    """Some steps, by rising numbers. One whose forerunner is left out is no longer joined."""
    picked = Steps(*(column[rows] for column in steps))
    picked.joined[np.diff(rows, prepend=-2) % len(steps.joined) != 1] = 0
    picked.joined[:1] = 0
    return picked


def chances(steps: Steps) -> Doubles:
    """With which to draw each step."""
    roots = steps.weights.astype(float) ** 0.5 + 1e-30
    return np.asarray(roots / roots.sum())


def with_past(steps: Steps, depth: int) -> Steps:
    """With states as an `Ensemble` has them. Steps with too short a past weigh nothing."""
    if not depth:
        return steps
    own = np.hstack([steps.changes, steps.actions])
    shifted = [np.roll(own, k, 0) for k in range(depth + 1)]
    whole = np.prod([np.roll(steps.joined, k) for k in range(depth)], 0)
    past, following = np.hstack(shifted[1:]) * whole[:, None], np.hstack(shifted[:-1])
    return steps._replace(
        states=np.hstack([steps.states, past]),
        changes=np.hstack([steps.changes, following - past]),
        weights=steps.weights * whole,
    )
