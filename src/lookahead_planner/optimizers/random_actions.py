"""What stands in for a search while a model is blank."""

import math

import numpy as np

from lookahead_planner.arrays import Indices, Mask
from lookahead_planner.optimizers.base import Budget, Optimizer

# An action is kept for about this many steps.
HOLD = 3


class RandomActions(Optimizer):
    guided_budget = unguided_budget = Budget(samples=1, iterations=1)
    most_starts = 1

    def prepare(self) -> None:
        self._rng, self._fresh = np.random.default_rng([self.settings.seed, 3]), True

    def reset(self, rows: Mask) -> None:
        self._fresh = True

    def decide(self, until: float = math.inf) -> bool:
        bounds, plans = self.rollout.objective.bounds, self.best.plans
        if self._rng.random() < 1 / HOLD or self._fresh:
            plans[:] = self._rng.uniform(bounds["low"], bounds["high"], plans[:, :1].shape)
        self._fresh = False
        return True

    def update(self, iteration: int, rows: Indices) -> int:
        """It makes no pass."""
        return 0
