"""Iterative LQR: Gauss-Newton steps inside the bounds (Tassa, Mansard and Todorov, 2014)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.costs.term import PAST
from lookahead_planner.optimizers import nominal, riccati
from lookahead_planner.optimizers.base import Best, Budget, Optimizer, cheapest, keep_best
from lookahead_planner.optimizers.sampling import coloured_noise
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.cores import PerThread
from lookahead_planner.rollout.frames import World, lay_out
from lookahead_planner.rollout.interface import Batch, Feedback, check_size
from lookahead_planner.rollout.lanes import numbers_of
from lookahead_planner.rollout.linearise import linearise
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.quadratic import quadratic_for

SHORTEST_STEP = 0.01
# A full step that succeeds divides the wariness by this.
BOLDER = 3.0
# In costs of a step far from the goal: a gain that is not worth a pass, and a plan that is dear.
SMALL, DEAR = 1e-4, 1.0
# Sets of random plans to restart from, and the most decisions between two rounds of restarts.
SEEDS, LONGEST_WAIT = 127, 8
# A restart has to arrive in a share of the horizon, of this much or more.
SHORTEST, GOLDEN = 0.2, (5**0.5 - 1) / 2
# A plan that costs this many times the last decision's has met something new. Any other gets so
# many times fewer restarts.
SURPRISE, FEWER = 1.2, 2

PROGRESS = np.dtype(
    [
        ("warm", bool),  # `kept` is from the last decision
        ("age", np.int64),  # passes over the present plan; none, if that has yet to be chosen
        ("idle", np.int64),  # how many of the last ones gained nothing
        ("before", float),  # its cost before this pass
        ("expected", float),  # the model's for after it
        ("wariness", float),  # of limits; see `rollout/quadratic.py`
        ("last", float),  # the last decision's cost
        ("own", float),  # this one's, before its restarts
        ("restarts", np.int64),  # left in this decision
        ("wait", np.int64),  # decisions until the next ones
        ("patience", np.int64),  # what that was at the last ones
        ("seed", np.int64),
    ],
    align=True,
)


class Search(NamedTuple):
    """kept: the frames of each row's best plan. seeds: (SEEDS, horizon, actions, samples).

    angles: which numbers of a step's reference hold on any turn.
    wary: of limits at an episode's start, in costs of a step far from the goal.
    """

    kept: Floats
    angles: Mask
    progress: NDArray[Any]
    seeds: Floats
    step_sizes: Floats
    iterations: int
    restarts: int
    tolerance: float
    limited: bool
    wary: float


class IterativeLqr(Optimizer):
    """A pass unrolls one step in several sizes, under the feedback that came with it.

    A decision begins with a step from the last one's plan, so it mostly takes one pass. While the
    plan is dear, `restarts` others are refined from random ones, less often while none is better.
    Each is first refined for an earlier end. Over the whole horizon, what happens after a missed
    arrival would outweigh the miss, and a pendulum would settle for one more turn.
    """

    paths, usual_tolerance = True, 0.001
    guided_budget = unguided_budget = Budget(samples=8, iterations=20)
    most_starts = 1
    rollout: KernelRollout

    def prepare(self) -> None:
        shape, rows, restarts = self.rollout.shape, len(self._rows), self.settings.restarts or 0
        variables = riccati.variables_of(shape, self.rollout.objective)
        places = np.array([p for p in variables[shape.size + shape.actions :] if p is not None])
        check_size(rows, self.horizon, len(places), shape.actions)
        frames = np.zeros((rows, PAST + self.horizon, shape.stride), np.float32)
        gains = np.zeros((rows, self.horizon, shape.actions, len(places)), np.float32)
        lengths = np.full(rows, self.horizon)
        self.batch = self.batch._replace(feedback=Feedback(frames, gains, places, lengths))
        # The last plan takes no step, which tells what the others gain.
        steps = np.geomspace(1, SHORTEST_STEP, max(1, self.samples - 1), dtype=np.float32)
        self._search_state = Search(
            frames.copy(),
            np.append(self.rollout.objective.endless, self.rollout.objective.wraps),
            np.zeros(rows, PROGRESS),
            self._seeds(SEEDS if restarts else 0),
            np.append(steps, np.float32(0))[: self.samples],
            self.iterations,
            restarts,
            self.tolerance,
            any(self.rollout.objective.limits),
            0.0 if self.rollout.objective.routed else 1.0,
        )
        self.most_passes = self.iterations * (1 + restarts)
        self._variables, self._scratch = variables, PerThread()
        self.reset(np.ones(rows, bool))
        self._iterate = bind(_iterate, *self._job(), self._rows, 0)

    def reset(self, rows: Mask) -> None:
        super().reset(rows)
        self._search_state.progress[rows] = 0

    def shift(self, change: Doubles) -> None:
        super().shift(change)
        self._search_state.kept[..., : change.shape[1]] += change[:, None]

    @property
    def frames(self) -> Floats:
        """(rows, 1 + horizon, frame): of the best plans, from the states that they start in."""
        return self._search_state.kept[:, PAST - 1 :]

    def suggest(self, steps: Doubles) -> None:
        """Work the next decision out around these actions and states, (horizon, actions + state),
        in place of the last plan. They follow the batch's history.
        """
        search, width = self._search_state, steps.shape[1]
        # A decision begins by moving what is kept one step on.
        search.kept[:, 1 : PAST + 1, :width] = self.batch.history
        search.kept[:, PAST + 1 :, :width], search.progress["warm"] = steps[:-1], True

    def begin(self, rows: Indices, first: int) -> None:
        self._iterate(*self._job(), rows, first)

    def update(self, iteration: int, rows: Indices) -> int:
        left: int = self._iterate(*self._job(), rows, -1)
        return left

    def _job(self) -> tuple[Any, ...]:
        """This thread's arguments for `_iterate`, under the rollout's present dynamics."""
        rollout, held = self.rollout, self._scratch.held
        variant = rollout.variant(wide=False, gradients=True, terms=False)
        if held is None or held[0] is not variant:
            shape, objective, count = rollout.shape, rollout.objective, len(self._variables)
            quadratic, program = quadratic_for(shape, objective, self._variables)
            job = (
                variant.world,
                riccati.window_of(shape, objective, quadratic),
                self.batch,
                self.best,
                self._search_state,
                *rollout.scratch(variant, 1),
                *riccati.scratch_for(shape, count, self.horizon),
            )
            held = self._scratch.held = variant, job, program
        return held[1]  # type: ignore[no-any-return]

    def _seeds(self, count: int) -> Floats:
        """Smooth random plans that are often at a bound."""
        bounds = self.rollout.objective.bounds
        shape = (self.horizon, len(bounds), count * self.samples)
        noise = coloured_noise(np.random.default_rng(self.settings.seed), shape, 2.0)
        middle = (bounds["low"] + bounds["high"]) / 2
        plans = middle[:, None] + 2 * self.half_range[:, None] * noise
        sets = plans.reshape(*shape[:2], count, self.samples)
        return np.ascontiguousarray(sets.transpose(2, 0, 1, 3))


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
    work, left = lay_out(memory, starts), 0
    horizon, lengths = len(derivatives), batch.feedback.lengths
    for i in range(len(rows)):
        row = rows[i] if first < 0 else first + i
        progress = search.progress[row]
        if first >= 0:
            best.costs[row], progress.own, progress.restarts = np.inf, np.nan, 0
            progress.age, progress.idle, progress.before, lengths[row] = 1, 0, np.inf, horizon
            warm, progress.warm = progress.warm, False
            if warm:
                nominal.shift(world, batch, search.kept[row], row)
            else:
                nominal.stay(batch, row)
                if search.limited:
                    nominal.hold(world, work, batch, row, matrices, derivatives)
                    progress.wariness = search.wary * batch.weights[0, -1]
        elif _converged(batch, best, search, row):
            hopeful = lengths[row] < horizon and progress.before < best.costs[row]
            if hopeful:
                nominal.extend(batch, search.angles, row)
            elif not _restarts(batch, best, search, row):
                continue
            progress.age, progress.idle, progress.before = 1 if hopeful else 0, 0, np.inf
        if progress.age:
            frames = batch.feedback.nominal[row, PAST - 1 : PAST + lengths[row]]
            linearise(world, work, frames, batch.disturbances[row], derivatives)
            progress.expected = riccati.backward_pass(
                world,
                window,
                batch,
                row,
                matrices,
                derivatives,
                search.step_sizes,
                progress.wariness,
            )
        else:
            _seed(batch, search, row)
        rows[left] = row
        left += 1
    return left


@part
def _seed(batch: Batch, search: Search, row: int) -> None:
    """Random plans to choose the next one from, with no feedback."""
    progress = search.progress[row]
    progress.wariness, progress.seed = 0.0, (progress.seed + 1) % len(search.seeds)
    share = SHORTEST + (1 - SHORTEST) * (GOLDEN * progress.seed % 1)  # covers the lengths evenly
    batch.feedback.lengths[row] = math.ceil(share * batch.plans.shape[1])
    plans, seeds = numbers_of(batch.plans[row]), numbers_of(search.seeds[progress.seed])
    for k in range(batch.plans[row].size):
        plans[k] = seeds[k]
    for k in range(batch.feedback.gains[row].size):
        numbers_of(batch.feedback.gains[row])[k] = 0


@part
def _converged(batch: Batch, best: Best, search: Search, row: int) -> bool:
    """Choose the nominal plan from a pass's. Return whether to leave it at that."""
    progress, lowest, far = search.progress[row], best.costs[row], batch.weights[0, -1]
    whole, samples = batch.feedback.lengths[row] == len(batch.reference), batch.costs.shape[1]
    leader = keep_best(batch, best, row) if whole else cheapest(batch, row)
    if best.costs[row] < lowest:
        nominal.take(batch, row, leader, search.kept[row])
        progress.warm = True
    cost, full = batch.costs[row, leader], batch.costs[row, 0]
    nominal.take(batch, row, leader, batch.feedback.nominal[row])

    enough = search.tolerance * (abs(cost) + SMALL * far)
    before = batch.costs[row, samples - 1] if samples > 1 else progress.before
    gains, foreseen = before - cost > enough, abs(full - progress.expected) <= enough
    progress.idle = 0 if gains or not progress.age else progress.idle + 1
    walled = full > cost + enough
    exact = progress.age > 0 and not (walled or progress.wariness)
    settled = progress.idle > 1 or (exact and (foreseen or not gains))
    if progress.age and walled:
        shortened = max(search.step_sizes[leader], SHORTEST_STEP)
        progress.wariness = min(progress.wariness / shortened or cost / len(batch.reference), cost)
    elif progress.age:
        progress.wariness /= BOLDER if gains else BOLDER**2
        if progress.wariness < enough / len(batch.reference):
            progress.wariness = 0.0
    progress.age, progress.before = progress.age + 1, cost
    return settled or progress.age >= search.iterations or not cost < np.inf


@part
def _restarts(batch: Batch, best: Best, search: Search, row: int) -> bool:
    """A plan has converged. Return whether to try another."""
    progress, cost = search.progress[row], best.costs[row]
    if np.isnan(progress.own):  # it was the decision's first
        surprised = not cost <= SURPRISE * progress.last
        if surprised:
            progress.wait = progress.patience = 0
        progress.own, progress.wait = cost, progress.wait - 1
        if progress.wait < 0 and cost > DEAR * batch.weights[0, -1]:
            progress.restarts = search.restarts if surprised else -(-search.restarts // FEWER)
    elif not progress.restarts:
        better = cost < (1 - search.tolerance) * progress.own
        progress.wait = progress.patience = (
            0 if better else min(progress.patience + 1, LONGEST_WAIT)
        )
    progress.last, more = cost, progress.restarts > 0
    progress.restarts = max(0, progress.restarts - 1)
    return bool(more)
