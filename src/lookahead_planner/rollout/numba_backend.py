"""The tuned rollout: our own kinds of dynamics on a CPU, through the numba kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.costs.term import PAST
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.errors import LookaheadError
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.rollout import kernel
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.cores import PerThread, available_cores, spread
from lookahead_planner.rollout.frames import Work, World
from lookahead_planner.rollout.guidance import PackedGuidance
from lookahead_planner.rollout.interface import MAX_PLAN_NUMBERS, Batch
from lookahead_planner.rollout.lanes import LANES, MOST_LANES, memory
from lookahead_planner.rollout.layers import SUMS, Packed
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.rollout.programs import Shape, backward_program, forward_program

# Vector operations, about 0.15 ms of them, that make it worth waking another thread.
WORK_PER_THREAD = 500_000
NARROW, WIDE = (LANES,), (2, LANES)


class Variant(NamedTuple):
    """The kernel's arguments for one use. programs: kept alive for their addresses' sake."""

    world: World
    guidance: PackedGuidance
    vector: tuple[int, ...]
    programs: list[Program]
    scratch: PerThread


class KernelRollout:
    """A `Rollout`. discrete: as in `World`.

    A few plans are quickest in vectors of one register. Many are quicker in vectors of two, which
    use each weight twice for one load.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        objective: Objective,
        guidance: Guidance | None = None,
        attitude: Attitude | None = None,
        discrete: bool = False,
        threads: int | None = None,
    ) -> None:
        self.objective, self._discrete = objective, discrete
        self._threads = threads or available_cores()
        self._entries: dict[bool, Callable[..., Any]] = {}
        self.install(dynamics, guidance, attitude)

    def install(
        self, dynamics: Dynamics, guidance: Guidance | None, attitude: Attitude | None
    ) -> None:
        """Change to others. For dynamics of the same `shape`, nothing is compiled again."""
        self.dynamics, self.guidance, self.attitude = dynamics, guidance, attitude or Attitude()
        self.shape = Shape.of(dynamics)
        self.size = self.shape.size
        self._step_work = sum(w.size + 16 * len(w) for w in dynamics.network.weights)
        self._variants: dict[tuple[bool, bool, bool], Variant] = {}

    def renumber(self, dynamics: Dynamics) -> None:
        """Change in place to others that differ in their `numbers` alone."""
        self.dynamics = dynamics
        for variant in self._variants.values():
            variant.world.numbers[len(self.attitude) :] = dynamics.numbers

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_variants": {}}

    def prepare(self, batch: Batch, gradients: bool) -> None:
        """See `Rollout.prepare`."""
        wide = batch.plans.shape[3] > LANES
        variant = self.variant(wide, gradients)
        scratch = self.scratch(variant, batch.plans.shape[1])
        if wide not in self._entries:
            job = (*variant[:2], batch, np.zeros(0, np.int64), True, True, *scratch, 0, 0)
            self._entries[wide] = bind(kernel.evaluate, *job)

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """See `Rollout.evaluate`."""
        plans = batch.plans.shape[3]
        tiles = len(rows) * (-(-plans // (2 * LANES)) if plans > LANES else 1)
        if tiles == 1:  # the usual decision, and short enough for these calls to count
            self._run(batch, rows, gradients, propose, 0, 1)
        else:
            job = partial(self._run, batch, rows, gradients, propose)
            spread(job, tiles, self.workers(batch, len(rows)))

    def step(self, states: Doubles, actions: Doubles) -> Doubles:
        """See `Rollout.step`."""
        return self.dynamics.next_states(states, actions)

    def workers(self, batch: Batch, rows: int) -> int:
        """See `Rollout.workers`."""
        _, horizon, _, plans = batch.plans.shape
        work: int = rows * -(-plans // LANES) * horizon * self._step_work
        return min(self._threads, work // WORK_PER_THREAD)

    def variant(self, wide: bool, gradients: bool, terms: bool = True) -> Variant:
        if (key := (wide, gradients, terms)) not in self._variants:
            vector, dynamics = WIDE if wide else NARROW, self.dynamics
            lanes, residuals = LANES * len(vector), self.objective.residuals if terms else None
            makers = [forward_program, backward_program][: 1 + gradients]
            programs = [make(self.shape, residuals, lanes) for make in makers]
            world = World(
                Packed.of(dynamics.network, lanes),
                dynamics.all_wraps,
                np.append(self.attitude, dynamics.numbers).astype(np.float32),
                self.objective.bounds,
                self._discrete,
                programs[0].address,
                programs[-1].address,
                dynamics.trapezoid,
            )
            guidance = PackedGuidance.of(self.guidance, self.objective, lanes)
            self._variants[key] = Variant(world, guidance, vector, programs, PerThread())
        return self._variants[key]

    def scratch(self, variant: Variant, horizon: int) -> tuple[Floats, Indices]:
        """This thread's memory for plans up to this long, and where each part of `Work` starts."""
        if not variant.scratch.held or horizon > variant.scratch.held[0]:
            network, guidance = variant.world.network, variant.guidance
            frames = (PAST + horizon) * self.shape.stride
            widest = max(network.room, guidance.value.room, guidance.policy.room)
            lengths = Work(
                frames=frames,
                adjoints=frames,
                inputs=(horizon + 1) * network.layers[0, 0],
                outputs=horizon * self.shape.outputs + SUMS,
                slopes=horizon * network.units,
                guidance_slopes=max(guidance.value.units, guidance.policy.units),
                error=self.size,
                pull=widest,
                one=max(widest, PAST * self.shape.stride),
                two=widest,
            )
            if sum(lengths) * MOST_LANES * len(variant.vector) > MAX_PLAN_NUMBERS:
                raise LookaheadError(f"a horizon of {horizon} is too long for a network this large")
            layout = memory(sum(lengths), variant.vector), np.cumsum([0, *lengths])
            variant.scratch.held = horizon, layout
        return variant.scratch.held[1]  # type: ignore[no-any-return]

    def _run(
        self, batch: Batch, rows: Indices, gradients: bool, propose: bool, first: int, last: int
    ) -> None:
        """Do some tiles on this thread."""
        _, horizon, _, plans = batch.plans.shape
        wide = plans > LANES
        variant = self._variants.get((wide, gradients, True))
        if variant is None or wide not in self._entries:
            self.prepare(batch, gradients)
            variant = self.variant(wide, gradients)
        held = variant[4].held
        space, starts = held[1] if held and horizon <= held[0] else self.scratch(variant, horizon)
        self._entries[wide](
            variant[0], variant[1], batch, rows, gradients, propose, space, starts, first, last
        )
