"""Iterative LQR: Gauss-Newton steps inside the bounds (Tassa, Mansard and Todorov, 2014)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.costs.term import PAST
from lookahead_planner.optimizers import riccati
from lookahead_planner.optimizers.base import Best, Budget, Optimizer, cheapest, keep_best
from lookahead_planner.optimizers.sampling import coloured_noise
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.cores import PerThread
from lookahead_planner.rollout.frames import World, lay_out, sizes
from lookahead_planner.rollout.interface import Batch, Feedback, check_size
from lookahead_planner.rollout.lanes import numbers_of, skip
from lookahead_planner.rollout.linearise import linearise
from lookahead_planner.rollout.machine_code import Program
from lookahead_planner.rollout.matrices import padded
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.programs import quadratic_program

SHORTEST_STEP = 0.01
# In costs of a step far from the goal: a gain that is not worth a pass, and a plan that is dear.
SMALL, DEAR = 1e-4, 1.0
# Sets of random plans to restart from, and the most decisions between two rounds of restarts.
SEEDS, LONGEST_WAIT = 61, 8
# A restart has to arrive in a share of the horizon, of this much or more.
SHORTEST, GOLDEN = 0.2, (5**0.5 - 1) / 2
# A plan that costs this many times the last decision's has met something new.
SURPRISE = 1.2

# Of each row. age: passes over its present plan; none, if that has yet to be chosen.
# before, expected: that plan's cost before this pass, and the model's for after it.
# last: the last decision's cost. restarts: left in this decision. wait: decisions to the next ones.
PROGRESS = np.dtype(
    [(name, np.float64) for name in ("before", "expected", "last", "own")]
    + [(name, np.int64) for name in ("age", "restarts", "wait", "patience", "seed")]
)


class Search(NamedTuple):
    """kept: the frames of each row's best plan. seeds: (SEEDS, horizon, actions, samples)."""

    kept: Floats
    progress: NDArray[Any]
    seeds: Floats
    step_sizes: Floats
    iterations: int
    restarts: int
    tolerance: float


class IterativeLqr(Optimizer):
    """A pass unrolls one step in several sizes, under the feedback that came with it.

    A decision begins with a step from the last one's plan, so it mostly takes one pass. While the
    plan is dear, `restarts` others are refined from random ones, less often while none is better.
    Each is first refined for an earlier end. Over the whole horizon, what happens after a missed
    arrival would outweigh the miss, and a pendulum would settle for one more turn.
    """

    paths, usual_tolerance = True, 0.001
    guided_budget = unguided_budget = Budget(samples=8, iterations=10)
    most_starts = 1 << 30
    rollout: KernelRollout

    def prepare(self) -> None:
        shape, rows, restarts = self.rollout.shape, len(self._rows), self.settings.restarts or 0
        variables = riccati.variables_of(shape, self.rollout.objective)
        places = np.array([p for p in variables[shape.size + shape.actions :] if p is not None])
        check_size(rows, self.horizon, len(places), shape.actions)
        nominal = np.zeros((rows, PAST + self.horizon, shape.stride), np.float32)
        gains = np.zeros((rows, self.horizon, shape.actions, len(places)), np.float32)
        lengths = np.full(rows, self.horizon)
        self.batch = self.batch._replace(feedback=Feedback(nominal, gains, places, lengths))
        # The last plan takes no step, which tells what the others gain.
        steps = np.geomspace(1, SHORTEST_STEP, max(1, self.samples - 1), dtype=np.float32)
        self._search_state = Search(
            nominal.copy(),
            np.zeros(rows, PROGRESS),
            self._seeds(SEEDS if restarts else 1),
            np.append(steps, np.float32(0))[: self.samples],
            self.iterations,
            restarts,
            self.tolerance,
        )
        self.most_passes = self.iterations * (1 + restarts)
        self._variables, self._scratch = variables, PerThread()
        self.reset(np.ones(rows, bool))
        self._iterate = bind(_iterate, *self._job(), self._rows, 0)

    def reset(self, rows: Mask) -> None:
        super().reset(rows)
        self._search_state.progress[rows] = (0, 0, math.inf, 0, 0, 0, 0, 0, 0)

    def begin(self, rows: Indices, first: int) -> None:
        self._iterate(*self._job(), rows, first)

    def update(self, iteration: int, rows: Indices) -> int:
        left: int = self._iterate(*self._job(), rows, -1)
        return left

    def _job(self) -> tuple[Any, ...]:
        """This thread's arguments for `_iterate`, under the rollout's present dynamics."""
        rollout, held = self.rollout, self._scratch.held
        if held is None or held[0] is not rollout.dynamics:
            shape, objective, count = rollout.shape, rollout.objective, len(self._variables)
            variant = rollout.variant(wide=False, gradients=True, terms=False)
            program: Program = quadratic_program(
                shape, objective.residuals, self._variables, padded(count)
            )
            job = (
                variant.world,
                riccati.window_of(shape, objective, program.address),
                self.batch,
                self.best,
                self._search_state,
                *rollout.scratch(variant, 1),
                *riccati.scratch_for(shape, count, self.horizon),
            )
            held = self._scratch.held = rollout.dynamics, job, (variant, program)
        return held[1]  # type: ignore[no-any-return]

    def _seeds(self, count: int) -> Floats:
        """The usual starting plans, and then smooth random ones that are often at a bound."""
        bounds = self.rollout.objective.bounds
        shape = (self.horizon, len(bounds), count * self.samples)
        noise = coloured_noise(np.random.default_rng(self.settings.seed), shape, 2.0)
        plans = ((bounds["low"] + bounds["high"]) / 2)[:, None] + 2 * self.half_range[
            :, None
        ] * noise
        seeds = plans.reshape(*shape[:2], count, -1).transpose(2, 0, 1, 3).copy()
        seeds[0] = self._starts
        return np.asarray(seeds)


@compiled
def _iterate(
    world: World,
    window: riccati.Window,
    batch: Batch,
    best: Best,
    search: Search,
    memory: Floats,
    starts: Indices,
    matrices: Doubles,
    derivatives: Doubles,
    rows: Indices,
    first: int,
) -> int:
    """`Optimizer.begin` for the rows from `first` on or, if that is negative, `update`."""
    work, (_, size, length), left = lay_out(memory, starts), sizes(world), 0
    horizon, lengths = len(derivatives), batch.feedback.lengths
    for i in range(len(rows)):
        row = rows[i] if first < 0 else first + i
        progress = search.progress[row]
        if first >= 0:
            best.costs[row], progress.own, progress.restarts = np.inf, np.nan, 0
            progress.age, progress.before = (1 if progress.last < np.inf else 0), np.inf
            lengths[row] = horizon
            if progress.age:
                _shift(world, batch, search, row)
        elif _converged(batch, best, search, row):
            hopeful = lengths[row] < horizon and progress.before < best.costs[row]
            if hopeful:
                _extend(world, batch, row)
            elif not _restarts(batch, best, search, row):
                continue
            progress.age, progress.before = 1 if hopeful else 0, np.inf
        if progress.age:
            frames = skip(numbers_of(batch.feedback.nominal[row]), (PAST - 1) * length)
            out, stride = numbers_of(derivatives), derivatives.shape[2]
            disturbance = numbers_of(batch.disturbances[row])
            linearise(world, work, frames, lengths[row], disturbance, out, stride, size * stride)
            progress.expected = riccati.backward_pass(
                world, window, batch, row, matrices, derivatives, search.step_sizes
            )
        else:
            _seed(batch, best, search, row, first >= 0)
        rows[left] = row
        left += 1
    return left


@part
def _shift(world: World, batch: Batch, search: Search, row: int) -> None:
    """Make the best plan, one step on, the nominal one, with its angles on the state's own turn."""
    nominal, kept, actions = batch.feedback.nominal[row], search.kept[row], len(world.bounds)
    for t in range(len(kept)):
        for i in range(kept.shape[1]):
            nominal[t, i] = kept[min(t + 1, len(kept) - 1), i]
    for i in range(actions, actions + len(world.wraps)):
        if world.wraps[i - actions]:
            turns = np.rint((batch.history[row, PAST - 1, i] - nominal[PAST - 1, i]) / math.tau)
            for t in range(len(kept)):
                nominal[t, i] += math.tau * turns


@part
def _extend(world: World, batch: Batch, row: int) -> None:
    """Make a nominal plan that is cut short go on along the reference."""
    nominal, actions = batch.feedback.nominal[row], len(world.bounds)
    for t in range(batch.feedback.lengths[row], len(batch.reference)):
        for i in range(batch.history.shape[2]):
            before = nominal[PAST + t - 1, i]
            wanted = batch.reference[t, i] if i < batch.reference.shape[1] else before
            wraps = i >= actions and world.wraps[i - actions]
            turns = np.rint((before - wanted) / math.tau) if wraps else 0.0
            nominal[PAST + t, i] = wanted + math.tau * turns
    batch.feedback.lengths[row] = len(batch.reference)


@part
def _seed(batch: Batch, best: Best, search: Search, row: int, opening: bool) -> None:
    """Plans to choose the next one from, with no feedback. An episode opens with the usual ones."""
    progress = search.progress[row]
    progress.seed = 0 if opening else progress.seed % (len(search.seeds) - 1) + 1
    if not opening:  # steps of the golden ratio cover the lengths evenly
        share = SHORTEST + (1 - SHORTEST) * (GOLDEN * progress.seed % 1)
        batch.feedback.lengths[row] = math.ceil(share * batch.plans.shape[1])
    plans, seeds = numbers_of(batch.plans[row]), numbers_of(search.seeds[progress.seed])
    for k in range(batch.plans[row].size):
        plans[k] = seeds[k]
    for k in range(best.plans[row].size if opening else 0):
        plans[k * batch.plans.shape[3]] = numbers_of(best.plans[row])[k]
    for k in range(batch.feedback.gains[row].size):
        numbers_of(batch.feedback.gains[row])[k] = 0


@part
def _converged(batch: Batch, best: Best, search: Search, row: int) -> bool:
    """Make a pass's cheapest plan the nominal one. Return whether to leave it at that."""
    progress, nominal, lowest = search.progress[row], batch.feedback.nominal[row], best.costs[row]
    (_, horizon, actions, samples), steps = batch.plans.shape, batch.feedback.lengths[row]
    leader = keep_best(batch, best, row) if steps == horizon else cheapest(batch, row)
    for t in range(PAST):
        for i in range(batch.history.shape[2]):
            nominal[t, i] = batch.history[row, t, i]
    for t in range(steps):
        for a in range(actions):
            nominal[PAST + t, a] = batch.plans[row, t, a, leader]
        for i in range(batch.paths.shape[2]):
            nominal[PAST + t, actions + i] = batch.paths[row, t, i, leader]
    for k in range(nominal.size if best.costs[row] < lowest else 0):
        numbers_of(search.kept[row])[k] = numbers_of(nominal)[k]

    cost = batch.costs[row, leader]
    enough = search.tolerance * (abs(cost) + SMALL * batch.weights[0, -1])
    before = batch.costs[row, samples - 1] if samples > 1 else progress.before
    foreseen = abs(batch.costs[row, 0] - progress.expected) <= enough
    settled = progress.age > 0 and (foreseen or not before - cost > enough)
    progress.age, progress.before = progress.age + 1, cost
    return settled or progress.age >= search.iterations or not cost < np.inf


@part
def _restarts(batch: Batch, best: Best, search: Search, row: int) -> bool:
    """A plan has converged. Return whether to try another."""
    progress, cost = search.progress[row], best.costs[row]
    if np.isnan(progress.own):  # it was the decision's first
        if not cost <= SURPRISE * progress.last:
            progress.wait = progress.patience = 0
        progress.own, progress.wait = cost, progress.wait - 1
        if progress.wait < 0 and cost > DEAR * batch.weights[0, -1]:
            progress.restarts = search.restarts
    elif not progress.restarts:
        better = cost < (1 - search.tolerance) * progress.own
        progress.wait = progress.patience = (
            0 if better else min(progress.patience + 1, LONGEST_WAIT)
        )
    progress.last, more = cost, progress.restarts > 0
    progress.restarts = max(0, progress.restarts - 1)
    return bool(more)
