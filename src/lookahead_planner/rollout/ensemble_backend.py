"""The rollout of an `Ensemble`, for the optimisers that need no gradient."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.models.ensemble import Ensemble
from lookahead_planner.models.model import Anchor, Guide
from lookahead_planner.rollout import ensemble_kernel
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.ensemble_kernel import Attitude
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.kernel import Work
from lookahead_planner.rollout.lanes import LANES, aligned
from lookahead_planner.rollout.layers import SUMS, Packed
from lookahead_planner.rollout.numba_backend import FIRST_ROW, pack_guide, predict_with
from lookahead_planner.rollout.objective import Objective


class View(NamedTuple):
    """A model, and how it is to be planned with."""

    model: Ensemble
    anchor: Anchor | None
    attitude: Attitude


class EnsembleRollout:
    """A `Rollout` on one thread: the other cores are left to the fitting."""

    guide: Guide | None = None

    def __init__(self, objective: Objective, view: View) -> None:
        self.objective = objective
        self.install(view)
        job = (*self._problem, False, *self._rest, Batch.zeros(objective, 1, 1, 1), FIRST_ROW)
        self._run = bind(ensemble_kernel.evaluate, *job, *self._allocate(1), 0, 0)

    def install(self, view: View) -> None:
        """Change to another model of the same depth."""
        model, lanes, (size, actions) = view.model, 2 * LANES, map(len, self.objective)
        shapes = [(size,), (size,), (size,), (size, size), (actions,), (actions, size)]
        nowhere = Anchor(*(np.full(shape, 1e-9, np.float32) for shape in shapes))
        guide = pack_guide(Guide(model.value, None, view.anchor or nowhere, 1), lanes)
        self._problem = (Packed.of(model.trunk, lanes), Packed.of(model.head, lanes), guide)
        bounds = np.array(model.bounds, "f4", order="C")
        states = self.objective.states.copy()
        if model.home[1].any():
            states["goal"], states["weight"] = model.home
        self._rest = (
            float(model.floor),
            bounds,
            view.attitude,
            self.objective._replace(states=states),
        )
        self._anchored, self._horizon = view.anchor is not None, 0

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        self._tiles(batch, rows, propose and self._anchored)

    def workers(self, batch: Batch, rows: int) -> int:
        return 1

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """See `Rollout.predict`."""
        return predict_with(
            lambda b: self._tiles(b, FIRST_ROW), self.objective, state, previous, actions
        )

    def _tiles(self, batch: Batch, rows: Indices, propose: bool = False) -> Floats:
        _, horizon, _, plans = batch.plans.shape
        if horizon > self._horizon:
            self._layout, self._horizon = self._allocate(horizon), horizon
        tiles = len(rows) * -(-plans // (2 * LANES))
        self._run(*self._problem, propose, *self._rest, batch, rows, *self._layout, 0, tiles)
        return self._layout[0]

    def _allocate(self, horizon: int) -> tuple[Floats, Indices]:
        networks = (*self._problem[:2], self._problem[2].value)
        widest = max(network.layers[:, :2].max(initial=0) for network in networks) + SUMS
        units = max(network.units for network in networks) + widest
        states, actions = ((horizon + 1) * len(table) for table in self.objective)
        lengths = Work(states, actions, widest, units, units, widest, widest, widest, widest)
        return aligned(sum(lengths), (2, LANES)), np.cumsum([0, *lengths])
