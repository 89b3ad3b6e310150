"""The papers' choices, as variants of the product's optimiser and rollout."""

import numpy as np

from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.user import with_terms
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.optimizers import Gradient
from lookahead_planner.optimizers.base import Budget, Optimizer
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.settings import Settings

RATE = 20


class Descent(Optimizer):
    """Plain gradient descent on the last plan, with a zero added. It acts on wherever it ends."""

    gradients, most_starts = True, 1
    guided_budget = unguided_budget = Budget(samples=1, iterations=100)

    def prepare(self):
        """It keeps nothing but the plan."""

    def begin(self, rows, first):
        super().begin(rows, first)
        self.batch.plans[rows, -1] = 0

    def update(self, iteration, rows):
        plans = self.batch.plans
        with np.errstate(all="ignore"):
            plans -= self.settings.step_size * self.batch.gradients
        if iteration + 1 == self.iterations:
            lost = ~np.isfinite(plans).all((1, 2, 3))
            self.best.plans[:] = np.where(lost[:, None, None], 0, plans[..., 0])
        return len(rows)


class Weighted(KernelRollout):
    """Weights the steps' costs, as a sum of the costs of shorter plans.

    weights: gives them for a horizon. The last one is also the value's.
    """

    def __init__(self, dynamics, objective, guidance, weights):
        super().__init__(dynamics, objective, guidance, threads=1)
        self._weights, self._plain = weights, KernelRollout(dynamics, objective, threads=1)

    def evaluate(self, batch, rows, gradients, propose):
        super().evaluate(batch, rows, gradients, propose)
        weights = self._weights(batch.plans.shape[1])
        with np.errstate(all="ignore"):
            batch.costs[rows] *= weights[-1]
            batch.gradients[rows] *= weights[-1]
            for steps, share in enumerate(-np.diff(weights), 1):
                short = beginning(self._plain, batch, rows, steps)
                batch.costs[rows] += share * short.costs[rows]
                batch.gradients[rows, :steps] += share * short.gradients[rows]


class Scaled(KernelRollout):
    """Weights each action's gradient, and leaves the costs as they are."""

    def __init__(self, dynamics, objective, guidance, weights):
        super().__init__(dynamics, objective, guidance, threads=1)
        self._weights = weights

    def evaluate(self, batch, rows, gradients, propose):
        super().evaluate(batch, rows, gradients, propose)
        with np.errstate(all="ignore"):
            batch.gradients[rows] *= self._weights(batch.plans.shape[1])[:, None, None]


def beginning(rollout, batch, rows, steps):
    """The costs and gradients of some plans' first steps alone."""
    short = Batch.of(rollout, len(batch.states), steps, batch.costs.shape[1])
    short.states[:], short.plans[:] = batch.states, batch.plans[:, :steps]
    rollout.evaluate(short, rows, True, False)
    return short


def unjointed(world, task, size, residuals):
    """Dynamics and an objective for a state that is not joints. residuals: a cost term."""
    task, terms = with_terms(task, [residuals])
    return NetworkDynamics(world, np.zeros(size, bool)), Objective(task, terms, size)


class Controller:
    """Any optimiser on any rollout, for some states side by side: (rows, state) -> actions."""

    def __init__(self, rollout, rows, kind=Gradient, **settings):
        self.optimizer = kind(rollout, Settings(**settings), RATE, rows)

    def __call__(self, states):
        self.optimizer.batch.states[:] = states
        self.optimizer.decide()
        return self.optimizer.best.plans[:, 0].copy()
