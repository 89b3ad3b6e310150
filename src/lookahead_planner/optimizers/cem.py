"""The cross-entropy method, with iCEM's coloured noise and kept elites (Pinneri et al., 2020)."""

import numpy as np

from lookahead_planner.arrays import Floats, Indices, Mask
from lookahead_planner.optimizers.base import Best, Budget, keep_best
from lookahead_planner.optimizers.sampling import Sampler, Spread, span
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch

ELITE_SHARE = 0.1
KEPT_SHARE = 0.3
# The share of the old distribution in the new one, which stops a few elites from collapsing it.
INERTIA = 0.1


class CrossEntropy(Sampler):
    """Refits a Gaussian to each pass's cheapest samples, and acts on the best plan seen.

    The cheapest elites take part in the next pass as well, and, shifted, in the next decision.
    """

    guided_budget = Budget(samples=64, iterations=3)
    unguided_budget = Budget(samples=128, iterations=4)
    colour = 2.0

    def prepare(self) -> None:
        super().prepare()
        self._elites = max(1, round(ELITE_SHARE * self.samples))
        kept = max(1, round(KEPT_SHARE * self._elites))
        self._kept = np.zeros((*self.best.plans.shape, kept), np.float32)
        self._fit = (self.batch, self.best, self.spread, self._kept)
        self._refit = bind(_refit, *self._fit, self._rows, np.zeros((1, 1), np.int64), 0)

    def reset(self, rows: Mask) -> None:
        super().reset(rows)
        self._kept[rows] = self.best.plans[rows][..., None]

    def begin(self, rows: Indices, first: int) -> None:
        super().begin(rows, first)
        place = self.batch.plans[span(rows), :, :, self.most_starts :][..., : self._kept.shape[3]]
        kept = self._kept[span(rows), :, :, : place.shape[3]]
        place[:, :-1], place[:, -1] = kept[:, 1:], kept[:, -1]

    def update(self, iteration: int, rows: Indices) -> int:
        mine, kept = span(rows), self._kept.shape[3]
        self._refit(*self._fit, rows, self.batch.costs[mine].argsort(kind="stable"), self._elites)
        if iteration + 1 < self.iterations:
            self.batch.plans[mine, :, :, :kept] = self._kept[mine]
            self.draw(rows, kept, iteration + 1)
        return len(rows)


@compiled
def _refit(
    batch: Batch,
    best: Best,
    spread: Spread,
    kept: Floats,
    rows: Indices,
    order: Indices,
    elites: int,
) -> None:
    """order: each row's plans from the cheapest on, (rows, samples)."""
    _, horizon, actions, _ = batch.plans.shape
    for i in range(len(rows)):
        row = rows[i]
        keep_best(batch, best, row)
        for t in range(horizon):
            for a in range(actions):
                mean = square = 0.0
                for rank in range(elites):
                    u = np.float64(batch.plans[row, t, a, order[i, rank]])
                    mean += u / elites
                    square += u * u / elites
                    if rank < kept.shape[3]:
                        kept[row, t, a, rank] = u
                deviation = np.sqrt(max(square - mean * mean, 0.0))
                spread.mean[row, t, a] = mean + INERTIA * (spread.mean[row, t, a] - mean)
                old = spread.deviation[row, t, a]
                spread.deviation[row, t, a] = deviation + INERTIA * (old - deviation)
