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
    """Moves the plan to the mean of its samples, weighted by `exp(-cost / temperature)`.

    A mean of plans that keep to limits need not keep to them. So where there are limits it is
    unrolled, and does not stand if it costs a far step more than those samples do on average.
    """

    guided_budget = Budget(samples=128, iterations=1)
    unguided_budget = Budget(samples=512, iterations=1)
    colour = 2.0

    def prepare(self) -> None:
        super().prepare()
        self._limited = any(self.rollout.objective.limits)
        self._usual = np.zeros_like(self.best.costs)
        self._mix = (
            self.batch,
            self.best,
            self.spread.mean,
            self._usual,
            self.settings.temperature,
        )
        self._average = bind(_average, *self._mix, self._rows)
        own = Batch.of(self.rollout, len(self._rows), self.horizon, 1)
        self._mean = self.batch._replace(plans=own.plans, costs=own.costs, handover=own.handover)
        self.rollout.prepare(self._mean, False)

    def update(self, iteration: int, rows: Indices) -> int:
        self._average(*self._mix, rows)
        mine = span(rows)
        mean, safe = self.spread.mean[mine], np.ones((1, 1, 1), bool)
        # One sample that outweighs all the others is its own mean.
        if self._limited and (self._usual[mine] > self.best.costs[mine]).any():
            self._mean.plans[mine, :, :, 0] = mean
            self.rollout.evaluate(self._mean, rows, False, False)
            safe = (
                self._mean.costs[mine, :, None]
                <= self._usual[mine, None, None] + self.batch.weights[0, -1]
            )
        np.copyto(self.best.plans[mine], mean, where=safe)
        if iteration + 1 < self.iterations:
            self.batch.plans[mine, :, :, 0] = self.spread.mean[mine]
            self.draw(rows, 1, iteration + 1)
        return len(rows)


@compiled
def _average(
    batch: Batch, best: Best, mean: Floats, usual: Floats, temperature: float, rows: Indices
) -> None:
    """Plan 0 is the present plan. Only cheaper samples move it, so a flat cost causes no drift.

    usual: receives the weighted mean of each row's costs.
    """
    _, horizon, actions, samples = batch.plans.shape
    for row in rows:
        lowest = batch.costs[row, keep_best(batch, best, row)]
        total = usual[row] = 0.0
        for k in range(samples):
            cost = batch.costs[row, k]
            excess = (cost - lowest) / temperature if cost > lowest else 0.0
            if excess < NEGLIGIBLE and (k == 0 or cost < batch.costs[row, 0]):
                weight = np.exp(-excess)
                total += weight
                usual[row] += weight / total * (cost - usual[row])
                for t in range(horizon):
                    for a in range(actions):
                        mean[row, t, a] += (
                            weight / total * (batch.plans[row, t, a, k] - mean[row, t, a])
                        )
