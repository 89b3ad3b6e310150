"""The rollout of an `Ensemble`, for the optimisers that need no gradient."""

import numpy as np

from lookahead_planner.models.ensemble import Ensemble
from lookahead_planner.models.model import Floats
from lookahead_planner.rollout import ensemble_kernel
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.ensemble_kernel import Attitude
from lookahead_planner.rollout.interface import Batch, Indices
from lookahead_planner.rollout.kernel import Work
from lookahead_planner.rollout.lanes import LANES, aligned
from lookahead_planner.rollout.layers import SUMS, Packed
from lookahead_planner.rollout.numba_backend import FIRST_ROW, predict_with
from lookahead_planner.rollout.objective import STATE_TERM, Objective


class EnsembleRollout:
    """A `Rollout` on one thread: the other cores are left to the fitting."""

    guide = None

    def __init__(self, model: Ensemble, objective: Objective, attitude: Attitude) -> None:
        """objective: of the task's own state. What the model remembers costs nothing."""
        past = np.zeros(model.bounds.shape[1] - len(objective.states), STATE_TERM)
        self.objective = Objective(np.append(objective.states, past), objective.actions)
        self._horizon = 0
        self.install(model, attitude)
        job = (*self._problem, Batch.zeros(self.objective, 1, 1, 1), FIRST_ROW)
        self._run = bind(ensemble_kernel.evaluate, *job, *self._allocate(1), 0, 0)

    def install(self, model: Ensemble, attitude: Attitude) -> None:
        """Change to another model of the same depth."""
        self._networks = [Packed.of(n, 2 * LANES) for n in (model.trunk, model.head, model.value)]
        self._problem = (
            *self._networks,
            float(model.floor),
            np.array(model.bounds, "f4", order="C"),
            attitude,
            self.objective,
        )
        self._horizon = 0

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        self._tiles(batch, rows)

    def workers(self, batch: Batch, rows: int) -> int:
        return 1

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """See `Rollout.predict`."""
        return predict_with(
            lambda b: self._tiles(b, FIRST_ROW), self.objective, state, previous, actions
        )

    def _tiles(self, batch: Batch, rows: Indices) -> Floats:
        _, horizon, _, plans = batch.plans.shape
        if horizon > self._horizon:
            self._layout, self._horizon = self._allocate(horizon), horizon
        tiles = len(rows) * -(-plans // (2 * LANES))
        self._run(*self._problem, batch, rows, *self._layout, 0, tiles)
        return self._layout[0]

    def _allocate(self, horizon: int) -> tuple[Floats, Indices]:
        widest = max(network.layers[:, :2].max(initial=0) for network in self._networks) + SUMS
        units = max(network.units for network in self._networks) + widest
        states, actions = ((horizon + 1) * len(table) for table in self.objective)
        lengths = Work(states, actions, widest, units, 0, 0, 0, widest, widest)
        return aligned(sum(lengths), (2, LANES)), np.cumsum([0, *lengths])
