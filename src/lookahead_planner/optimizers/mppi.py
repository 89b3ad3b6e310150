"""Model predictive path integral control (Williams and others, 2017)."""

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.optimizers.base import Best, Budget, keep_best
from lookahead_planner.optimizers.sampling import Sampler, span
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch

# Samples this many temperatures dearer than the cheapest weigh under a millionth as much.
NEGLIGIBLE = 14.0


class PathIntegral(Sampler):
    """Moves the plan to the mean of its samples, weighted by `exp(-cost / temperature)`."""

    guided_budget = Budget(samples=128, iterations=1)
    unguided_budget = Budget(samples=512, iterations=1)
    colour = 2.0

    def prepare(self) -> None:
        super().prepare()
        self._mix = (self.batch, self.best, self.spread.mean, self.settings.temperature)
        self._average = bind(_average, *self._mix, self._rows)
        # The mean has not been unrolled, and a mean of plans that keep to limits need not.
        self._trust_mean = not self.rollout.objective.states["stiffness"].any()

    def update(self, iteration: int, rows: Indices) -> int:
        self._average(*self._mix, rows)
        mine = span(rows)
        if self._trust_mean:
            self.best.plans[mine] = self.spread.mean[mine]
        if iteration + 1 < self.iterations:
            self.batch.plans[mine, :, :, 0] = self.spread.mean[mine]
            self.draw(rows, 1, iteration + 1)
        return len(rows)


@compiled
def _average(batch: Batch, best: Best, mean: Floats, temperature: float, rows: Indices) -> None:
    """Plan 0 is the present plan. Only cheaper samples move it, so a flat cost causes no drift."""
    _, horizon, actions, samples = batch.plans.shape
    for row in rows:
        lowest = batch.costs[row, keep_best(batch, best, row)]
        total = 0.0
        for k in range(samples):
            cost = batch.costs[row, k]
            excess = (cost - lowest) / temperature if cost > lowest else 0.0
            if excess < NEGLIGIBLE and (k == 0 or cost < batch.costs[row, 0]):
                weight = np.exp(-excess)
                total += weight
                for t in range(horizon):
                    for a in range(actions):
                        mean[row, t, a] += (
                            weight / total * (batch.plans[row, t, a, k] - mean[row, t, a])
                        )
