"""Projected Adam from several starts at once."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.costs.objective import Bounds
from lookahead_planner.optimizers import spectral
from lookahead_planner.optimizers.base import Best, Budget, Optimizer, keep_best
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.functions import clip
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import (
    LANES,
    load,
    maximum,
    minimum,
    numbers_of,
    skip,
    sqrt,
    store,
    zeros,
)

MOMENTUM = 0.5
MEMORY = 0.9
# The share of its cost that one step may promise a plan. This shrinks steps near the goal.
TRUST = 1.0
LAST_STEP = 0.1
# Costs near the goal are almost zero, so gains are also weighed against this share of a far step's.
SMALL = 0.01


class Adam(NamedTuple):
    """Running means of each action's gradient and of its square, shaped like the plans."""

    mean: Floats
    square: Floats


class Gradient(Optimizer):
    """Steps shrink over the passes, and the rollout projects each onto the action limits.

    With guidance, a row stops as soon as its cheapest plan is near a minimum. In a familiar state
    the policy's proposal already is, so the decision takes one pass. Without LQR nothing proposes
    an exact plan, so the last decision's is refined by `spectral` steps.
    """

    gradients = True
    guided_budget = Budget(samples=8, iterations=8)
    unguided_budget = Budget(samples=16, iterations=8)
    most_starts = 1 << 30

    def prepare(self) -> None:
        self._adam = Adam(np.zeros_like(self.batch.plans), np.zeros_like(self.batch.plans))
        self._sizes = (
            self.settings.step_size * np.geomspace(1, LAST_STEP, self.iterations)
        ).tolist()
        guidance = self.rollout.guidance
        self._tolerance = self.tolerance if guidance else -1.0
        secant = spectral.Secant(np.zeros_like(self.best.plans), np.zeros_like(self.best.plans))
        refine = not (guidance and guidance.lqr)
        self._job = (
            self.rollout.objective.bounds,
            self.batch,
            self.best,
            self._adam,
            secant,
            refine,
        )
        self._step = bind(_step, *self._job, self._rows, 0, 0.0, 0.0)

    def update(self, iteration: int, rows: Indices) -> int:
        left: int = self._step(*self._job, rows, iteration, self._sizes[iteration], self._tolerance)
        return left


@compiled
def _step(
    bounds: Bounds,
    batch: Batch,
    best: Best,
    adam: Adam,
    secant: spectral.Secant,
    refine: bool,
    rows: Indices,
    iteration: int,
    size: float,
    tolerance: float,
) -> int:
    left, small = 0, SMALL * batch.weights[0, -1]
    for i in range(len(rows)):
        row = rows[i]
        leader = keep_best(batch, best, row)
        enough = tolerance * (abs(best.costs[row]) + small)
        if tolerance >= 0 and _promise(bounds, batch, row, leader, size) <= enough:
            continue
        rate = spectral.measure(bounds, batch, secant, row) if refine else 0.0
        for column in range(0, batch.plans.shape[3], LANES):
            _descend(bounds, batch, adam, row, column, iteration, size)
        if refine and iteration == 0:
            spectral.shorten(batch, secant, row)
        elif rate > 0:
            spectral.descend(bounds, batch, secant, row, rate, size)
        rows[left] = row
        left += 1
    return left


@part
def _promise(bounds: Bounds, batch: Batch, row: int, k: int, size: float) -> float:
    """What a step would gain for one plan, if the cost were linear."""
    gain = 0.0
    for t in range(batch.plans.shape[1]):
        for a in range(batch.plans.shape[2]):
            term = bounds[a]
            u, slope = batch.plans[row, t, a, k], batch.gradients[row, t, a, k]
            room = u - term.low if slope > 0 else term.high - u
            gain += abs(slope) * min(room, size * (term.high - term.low) / 2)
    return gain


@part
def _descend(
    bounds: Bounds,
    batch: Batch,
    adam: Adam,
    row: int,
    column: int,
    iteration: int,
    size: float,
) -> None:
    """One step for `LANES` plans of a row."""
    _, horizon, actions, stride = batch.plans.shape
    count, corner = stride - column, row * horizon * actions * stride + column
    plans, gradients = (
        skip(numbers_of(batch.plans), corner),
        skip(numbers_of(batch.gradients), corner),
    )
    means, squares = skip(numbers_of(adam.mean), corner), skip(numbers_of(adam.square), corner)
    # Weights that make the running means unbiased, and start them afresh on the first pass.
    fresh_mean = (1 - MOMENTUM) / (1 - MOMENTUM ** (iteration + 1))
    fresh_square = (1 - MEMORY) / (1 - MEMORY ** (iteration + 1))

    promise = 1e-30
    for t in range(horizon):
        for a in range(actions):
            term, k = bounds[a], (t * actions + a) * stride
            g = maximum(-1e15, minimum(1e15, load(skip(gradients, k), count, zeros())))  # never NaN
            mean = fresh_mean * g + (1 - fresh_mean) * load(skip(means, k), count, zeros())
            square = fresh_square * g * g + (1 - fresh_square) * load(
                skip(squares, k), count, zeros()
            )
            store(skip(means, k), count, mean)
            store(skip(squares, k), count, square)
            u = load(skip(plans, k), count, zeros())
            move = size * (term.high - term.low) / 2 * mean / sqrt(square + 1e-30)
            move = clip(move, u - term.high, u - term.low)
            store(skip(gradients, k), count, move)
            promise += maximum(move * g, 0.0)

    cost = load(skip(numbers_of(batch.costs), row * stride + column), count, zeros())
    scale = minimum(1.0, TRUST * maximum(cost, -cost) / promise)
    for k in range(0, horizon * actions * stride, stride):
        move = scale * load(skip(gradients, k), count, zeros())
        store(skip(plans, k), count, load(skip(plans, k), count, zeros()) - move)
