"""The tuned rollout: our own networks on a CPU, through the numba kernel."""

import numpy as np

from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.model import Floats, Guide, Network
from lookahead_planner.rollout import kernel
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.cores import available_cores, spread
from lookahead_planner.rollout.interface import MAX_PLAN_NUMBERS, Batch, Indices
from lookahead_planner.rollout.lanes import BLOCK, LANES
from lookahead_planner.rollout.layers import Packed
from lookahead_planner.rollout.objective import Objective

# Vector operations, about 0.15 ms of them, that make it worth waking another thread.
WORK_PER_THREAD = 500_000
FIRST_ROW = np.zeros(1, np.int64)


class KernelRollout:
    """A `Rollout` that is compiled by the time it is constructed."""

    def __init__(
        self,
        world: Network,
        objective: Objective,
        guide: Guide | None = None,
        threads: int | None = None,
    ) -> None:
        self.objective, self.guide = objective, guide
        self._world, self._guide = Packed.of(world), _pack(guide)
        self._threads = threads or available_cores()
        self._step_work = self._world.weights.size // 2 + 16 * self._world.units
        self._horizon = 0
        self._reserve(1)
        problem = (self._world, self._guide, objective, Batch.zeros(objective, 1, 1, 1))
        scratch = (self._memory[0], self._starts)
        self._kernel = bind(kernel.evaluate, *problem, FIRST_ROW, True, True, *scratch, 0, 0)

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        _, horizon, _, plans = batch.plans.shape
        if horizon > self._horizon:
            self._reserve(horizon)
        tiles = len(rows) * -(-plans // LANES)
        job = (self._world, self._guide, self.objective, batch, rows, gradients, propose)
        workers = tiles * horizon * self._step_work * (1 + gradients) // WORK_PER_THREAD
        if workers < 2 or self._threads == 1:
            self._kernel(*job, self._memory[0], self._starts, 0, tiles)
            return
        workers = min(workers, tiles, self._threads)
        self._memory += [_aligned(self._starts[-1]) for _ in range(workers - len(self._memory))]
        spread(
            lambda worker, *span: self._kernel(*job, self._memory[worker], self._starts, *span),
            tiles,
            workers,
        )

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """See `Rollout.predict`."""
        batch = Batch.zeros(self.objective, 1, len(actions), 1)
        batch.states[0], batch.previous[0], batch.plans[0, :, :, 0] = state, previous, actions
        self.evaluate(batch, FIRST_ROW, False, False)
        states = self._memory[0][: (len(actions) + 1) * len(state), 0]  # `Work.states`, first lane
        return states.reshape(-1, len(state)).copy(), float(batch.costs[0, 0])

    def _reserve(self, horizon: int) -> None:
        """Lay out scratch memory for plans up to this long."""
        size, guide = len(self.objective.states), self._guide
        networks = (self._world, guide.value, guide.experience)
        widest = max(network.layers[:, :2].max(initial=0) for network in networks) + BLOCK
        lengths = kernel.Work(
            states=(horizon + 1) * size,
            actions=(horizon + 1) * len(self.objective.actions),
            inputs=(horizon + 1) * self._world.layers[0, 0],
            slopes=horizon * self._world.units,
            guide_slopes=max(guide.value.units, guide.experience.units),
            error=size,
            adjoint=size,
            one=widest,
            two=widest,
        )
        if sum(lengths) * LANES > MAX_PLAN_NUMBERS:
            raise LookaheadError(f"a horizon of {horizon} is too long for a network this large")
        self._starts = np.cumsum([0, *lengths])
        self._memory, self._horizon = [_aligned(self._starts[-1])], horizon


def _aligned(vectors: int) -> Floats:
    """(vectors, LANES) zeros that start on a cache line."""
    raw = np.zeros(vectors * LANES + 16, np.float32)
    start = -raw.ctypes.data % 64 // 4
    return raw[start : start + vectors * LANES].reshape(vectors, LANES)


def _pack(guide: Guide | None) -> kernel.PackedGuide:
    if guide is None:
        nothing, vector, matrix = Packed.of(None), np.zeros(0, "f4"), np.zeros((0, 0), "f4")
        return kernel.PackedGuide(nothing, nothing, vector, vector, vector, matrix, vector, matrix)
    anchor = {key: np.array(array, "f4", order="C") for key, array in vars(guide.anchor).items()}
    anchor["curvature"][:] = (anchor["curvature"] + anchor["curvature"].T) / 2
    return kernel.PackedGuide(Packed.of(guide.value), Packed.of(guide.experience), **anchor)
