"""What every optimiser shares: the starting plans, the passes, the best plan and the deadline."""

import math
from abc import ABC, abstractmethod
from time import perf_counter
from typing import ClassVar, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.cores import spread
from lookahead_planner.rollout.interface import Batch, Rollout
from lookahead_planner.tasks.settings import Settings

# With no value network, a plan looks a second ahead, within these numbers of steps.
UNGUIDED_STEPS = (10, 100)


class Budget(NamedTuple):
    """Default size of a search."""

    samples: int
    iterations: int


class Best(NamedTuple):
    """The cheapest plan found for each row. plans: (rows, horizon, actions). costs: (rows,)."""

    plans: Floats
    costs: Floats


class Optimizer(ABC):
    """Searches for a plan from each of `batch.states`, starting from its last result, shifted.

    A subclass says how large its search is, and how one pass's costs lead to the next plans.
    Threads call it for different `rows` at once, so it must touch no other row.
    """

    gradients: ClassVar[bool] = False
    usual_tolerance: ClassVar[float] = 0.01
    paths: ClassVar[bool] = False
    guided_budget: ClassVar[Budget]
    unguided_budget: ClassVar[Budget]
    most_starts: ClassVar[int]

    def __init__(self, rollout: Rollout, settings: Settings, rate: float, rows: int = 1) -> None:
        guided = rollout.guidance.horizon if rollout.guidance else None
        budget = self.guided_budget if guided else self.unguided_budget
        horizon = guided or int(np.clip(rate, *UNGUIDED_STEPS))
        self.rollout = rollout
        self.horizon = settings.horizon or horizon
        self.samples = settings.samples or budget.samples
        self.iterations = self.most_passes = settings.iterations or budget.iterations
        self.tolerance = self.usual_tolerance if settings.tolerance is None else settings.tolerance
        chosen = ("horizon", "samples", "iterations", "tolerance")
        self.settings = settings.model_copy(update={name: getattr(self, name) for name in chosen})
        self.batch = Batch.of(rollout, rows, self.horizon, self.samples, self.paths)
        rollout.prepare(self.batch, self.gradients)
        self.best = Best(np.zeros(self.batch.plans.shape[:3], np.float32), np.zeros(rows, "f4"))
        self.half_range = rollout.objective.half_range
        self._proposed, self._stiffness = np.zeros_like(self.batch.plans[..., :1]), np.zeros(rows)
        self.passes = 0
        self._rows = np.arange(rows)
        # A few states leave the cores to the rollout, which shares out each one's plans.
        workers = rollout.workers(self.batch, rows)
        self._workers = workers if rows >= 4 * workers else 1
        self._starts = self._starting_plans(min(self.samples, self.most_starts))
        self._start = bind(_start, self.batch.plans, self.best, self._starts, self._rows, 0)
        self.prepare()

    def reset(self, rows: Mask) -> None:
        """Forget these rows' last plans: they start again from holding `batch.previous`."""
        self.best.plans[rows] = self.batch.previous[rows, None]

    def shift(self, change: Doubles) -> None:
        """Add this, (rows, actions + state), to each step that is kept from the last decision."""
        self.batch.history[:] += change[:, None]
        self.best.plans[:] += change[:, None, : self.best.plans.shape[2]]

    def continue_from(self, other: "Optimizer") -> None:
        """Take over another's episodes, and its plans, cut or extended to this horizon."""
        width = min(self.batch.history.shape[2], other.batch.history.shape[2])
        self.batch.history[..., :width] = other.batch.history[..., :width]
        self.batch.disturbances[:] = other.batch.disturbances
        self.reset(np.ones(len(self._rows), bool))
        self.best.plans[:] = other.best.plans[
            :, np.arange(self.horizon).clip(max=other.horizon - 1)
        ]

    def decide(self, until: float = math.inf) -> bool:
        """Put the best plans in `best`. Return False if the time `until` cut the search short."""
        self._until, self._finished, self.passes = until, True, 0
        if self._workers > 1:
            spread(self._search, len(self._rows), self._workers)
        else:
            self._search(0, len(self._rows))
        return self._finished

    def _search(self, first: int, last: int) -> None:
        rows = self._rows[first:last]
        self.begin(rows, first)
        now = perf_counter()
        for iteration in range(self.most_passes):
            self.rollout.evaluate(self.batch, rows, self.gradients, iteration == 0)
            if (guidance := self.rollout.guidance) and guidance.tether and self.samples > 1:
                self._tether(rows, iteration, guidance.tether)
            left = self.update(iteration, rows)
            if not left or iteration + 1 == self.most_passes:
                break
            rows, before, now = rows[:left], now, perf_counter()
            if now + (now - before) > self._until:
                self._finished = False
                break
        self.passes = max(self.passes, iteration + 1)

    def _tether(self, rows: Indices, iteration: int, weight: float) -> None:
        """Add the cost of leaving the policy's plan, which is the second of a first pass."""
        batch = self.batch
        if iteration == 0:
            self._proposed[rows] = batch.plans[rows, :, :, 1:2]
            self._stiffness[rows] = weight * np.nan_to_num(np.abs(batch.costs[rows, 1]), posinf=0)
        apart = batch.plans[rows] - self._proposed[rows]
        slopes = apart * np.outer(self._stiffness[rows], self.half_range**-2)[:, None, :, None]
        batch.costs[rows] += (apart * slopes).sum((1, 2))
        if self.gradients:
            batch.gradients[rows] += 2 * slopes

    @abstractmethod
    def prepare(self) -> None:
        """Allocate and compile whatever `begin` and `update` need."""

    def begin(self, rows: Indices, first: int) -> None:
        """Number the rows from `first` on, and write their first pass's plans."""
        self._start(self.batch.plans, self.best, self._starts, rows, first)

    @abstractmethod
    def update(self, iteration: int, rows: Indices) -> int:
        """Learn from a pass: update `best`, and write the next pass's plans.

        Move the rows that need another pass to the front of `rows`, and return their number.
        """

    def _starting_plans(self, count: int) -> Floats:
        """(horizon, actions, count). The first is a placeholder for the last plan, shifted.

        The second is the policy's plan, or does nothing. The others come in opposite
        pairs that push fully one way, and then hand over to the policy or push the other way.
        A gradient cannot find a swing that starts away from the goal; one of these can.
        """
        limits, horizon = self.rollout.objective.bounds, self.horizon
        rng, pairs = np.random.default_rng(self.settings.seed), max(1, (count - 1) // 2)
        plans = np.empty((horizon, len(limits), count), np.float32)
        plans[:] = self.rollout.objective.goal.action[:, None]
        self.batch.handover[:2] = (horizon - 1, 0)[:count]
        for k in range(2, count):
            if k % 2 == 0:
                upwards = rng.random(len(limits)) < 0.5
            upwards = ~upwards
            switch = max(1, round(horizon * (k // 2) / pairs))
            plans[:switch, :, k] = np.where(upwards, limits["high"], limits["low"])
            plans[switch:, :, k] = np.where(upwards, limits["low"], limits["high"])
            self.batch.handover[k] = switch
        return plans


@compiled
def _start(plans: Floats, best: Best, starts: Floats, rows: Indices, first: int) -> None:
    horizon, actions, count = starts.shape
    for row in range(first, first + len(rows)):
        rows[row - first] = row
        for t in range(horizon):
            for a in range(actions):
                for k in range(count):
                    plans[row, t, a, k] = starts[t, a, k]
                last = best.plans[row, min(t + 1, horizon - 1), a]
                plans[row, t, a, 0] = best.plans[row, t, a] = last
        best.costs[row] = np.inf


@part
def cheapest(batch: Batch, row: int) -> int:
    """Of a pass's plans, and the first of equals."""
    leader = 0
    for k in range(batch.costs.shape[1]):
        if batch.costs[row, k] < batch.costs[row, leader]:
            leader = k
    return leader


@part
def keep_best(batch: Batch, best: Best, row: int) -> int:
    """Return a pass's `cheapest` plan, and keep it if it is the best so far."""
    leader: int = cheapest(batch, row)
    if batch.costs[row, leader] < best.costs[row]:
        best.costs[row] = batch.costs[row, leader]
        for t in range(batch.plans.shape[1]):
            for a in range(batch.plans.shape[2]):
                best.plans[row, t, a] = batch.plans[row, t, a, leader]
    return leader
