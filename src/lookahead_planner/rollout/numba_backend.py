"""The tuned rollout: our own networks on a CPU, through the numba kernel."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.model import Guide, Network
from lookahead_planner.rollout import kernel
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.cores import available_cores, spread
from lookahead_planner.rollout.interface import MAX_PLAN_NUMBERS, Batch
from lookahead_planner.rollout.lanes import LANES, MOST_LANES, aligned
from lookahead_planner.rollout.layers import SUMS, Packed
from lookahead_planner.rollout.objective import Objective

# Vector operations, about 0.15 ms of them, that make it worth waking another thread.
WORK_PER_THREAD = 500_000
FIRST_ROW = np.zeros(1, np.int64)


class KernelRollout:
    """A `Rollout` that is compiled by the time it is constructed.

    A few plans are quickest in vectors of one register. Many are quicker in vectors of two, which
    use each weight twice for one load.
    """

    def __init__(
        self,
        world: Network,
        objective: Objective,
        guide: Guide | None = None,
        threads: int | None = None,
    ) -> None:
        self.objective, self.guide = objective, guide
        self._threads = threads or available_cores()
        self._step_work = sum(w.size + 16 * len(w) for w in world.weights)
        self._narrow = _Kernel(world, objective, guide, (LANES,))
        self._wide = _Kernel(world, objective, guide, (2, LANES))

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        plans = batch.plans.shape[3]
        chosen = self._wide if plans > LANES else self._narrow
        tiles = len(rows) * -(-plans // chosen.lanes)
        if tiles == 1:  # the usual decision, and short enough for these calls to count
            chosen.run(batch, rows, gradients, propose, 0, 1)
        else:
            job = partial(chosen.run, batch, rows, gradients, propose)
            spread(job, tiles, self.workers(batch, len(rows)))

    def workers(self, batch: Batch, rows: int) -> int:
        """See `Rollout.workers`."""
        _, horizon, _, plans = batch.plans.shape
        work: int = rows * -(-plans // LANES) * horizon * self._step_work
        return min(self._threads, work // WORK_PER_THREAD)

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """See `Rollout.predict`."""
        run = partial(
            self._narrow.run, rows=FIRST_ROW, gradients=False, propose=False, first=0, last=1
        )
        return predict_with(run, self.objective, state, previous, actions)


def predict_with(
    run: Callable[[Batch], Floats],
    objective: Objective,
    state: Floats,
    previous: Floats,
    actions: Floats,
) -> tuple[Floats, float]:
    """`Rollout.predict`, by a kernel that does a batch's first tile and returns its memory."""
    batch = Batch.zeros(objective, 1, len(actions), 1)
    batch.states[0], batch.previous[0], batch.plans[0, :, :, 0] = state, previous, actions
    states = run(batch)[: (len(actions) + 1) * len(state)]  # `Work.states`
    return states.reshape(len(actions) + 1, len(state), -1)[..., 0].copy(), float(batch.costs[0, 0])


class _Scratch(threading.local):
    """One thread's memory, and where each part of `Work` starts in it."""

    horizon = 0
    layout: tuple[Floats, Indices]


class _Kernel:
    """The kernel for vectors of one shape, with the weights packed for it."""

    def __init__(
        self, world: Network, objective: Objective, guide: Guide | None, vector: tuple[int, ...]
    ) -> None:
        self._vector, self.lanes = vector, LANES * len(vector)
        self._problem = (Packed.of(world, self.lanes), pack_guide(guide, self.lanes), objective)
        self._scratch = _Scratch()
        job = (*self._problem, Batch.zeros(objective, 1, 1, 1), FIRST_ROW, True, True)
        self._run = bind(kernel.evaluate, *job, *self._allocate(1), 0, 0)

    def run(
        self, batch: Batch, rows: Indices, gradients: bool, propose: bool, first: int, last: int
    ) -> Floats:
        """Do some tiles on this thread, and return its memory."""
        scratch, horizon = self._scratch, batch.plans.shape[1]
        if horizon > scratch.horizon:
            scratch.layout, scratch.horizon = self._allocate(horizon), horizon
        self._run(*self._problem, batch, rows, gradients, propose, *scratch.layout, first, last)
        return scratch.layout[0]

    def _allocate(self, horizon: int) -> tuple[Floats, Indices]:
        """Memory for plans up to this long."""
        world, guide, (states, actions) = self._problem
        networks = (world, guide.value, guide.experience)
        widest = max(network.layers[:, :2].max(initial=0) for network in networks) + SUMS
        lengths = kernel.Work(
            states=(horizon + 1) * len(states),
            actions=(horizon + 1) * len(actions),
            inputs=(horizon + 1) * world.layers[0, 0],
            slopes=horizon * world.units,
            guide_slopes=max(guide.value.units, guide.experience.units),
            error=len(states),
            adjoint=len(states),
            one=widest,
            two=widest,
        )
        if sum(lengths) * MOST_LANES * len(self._vector) > MAX_PLAN_NUMBERS:
            raise LookaheadError(f"a horizon of {horizon} is too long for a network this large")
        return aligned(sum(lengths), self._vector), np.cumsum([0, *lengths])


def pack_guide(guide: Guide | None, lanes: int) -> kernel.PackedGuide:
    if guide is None:
        nothing, vector, matrix = Packed.of(None, lanes), np.zeros(0, "f4"), np.zeros((0, 0), "f4")
        anchor = (vector, vector, vector, matrix, vector, matrix)
        return kernel.PackedGuide(nothing, nothing, *anchor, vector)
    parts = {key: np.array(array, "f4", order="C") for key, array in vars(guide.anchor).items()}
    parts["curvature"][:] = (parts["curvature"] + parts["curvature"].T) / 2
    pace = np.array(() if guide.pace is None else guide.pace, "f4")
    value, experience = Packed.of(guide.value, lanes), Packed.of(guide.experience, lanes)
    return kernel.PackedGuide(value, experience, **parts, pace=pace)
