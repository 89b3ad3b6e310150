"""Unroll a policy inside a model from many states, a lane each, with the gradient of the cost."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.costs.term import PAST
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.frames import (
    Work,
    World,
    advance,
    decode,
    encode,
    lay_out,
    retreat,
    sizes,
    tape,
)
from lookahead_planner.rollout.functions import Lanes, Pointer, clip
from lookahead_planner.rollout.guidance import PackedGuidance
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.kernel import (
    ALIVE,
    TOTAL,
    clamp,
    costs_of,
    finish,
    load_history,
)
from lookahead_planner.rollout.lanes import LANES, above, load, numbers_of, skip, store, width
from lookahead_planner.rollout.layers import backward, forward
from lookahead_planner.rollout.numba_backend import KernelRollout


class Imagined(NamedTuple):
    """Rollouts lie along the last axis.

    starts: (actions + state, n), a last command and a state.
    noise: (actions, horizon, n), added to the policy's action.
    features: (features, horizon, n), of the state before each step.
    gradients: (actions, horizon, n), of the whole cost by the policy's action. Later steps follow
        the policy. It is 0 where it would push an action that is past its bound further out.
    spent, alive: (horizon, n), the `Tally` before each step. costs: (n,), with the last value.
    """

    starts: Floats
    noise: Floats
    features: Floats
    gradients: Floats
    spent: Floats
    alive: Floats
    costs: Floats


class Imagination:
    """For a rollout's dynamics and terms. Its guidance gives the sizes of the policy and value."""

    def __init__(self, rollout: KernelRollout, horizon: int, count: int) -> None:
        self._objective, actions = rollout.objective, rollout.objective.actions
        inputs = rollout.dynamics.network.weights[0].shape[1] - actions
        steps = [(n, horizon) for n in (actions, inputs, actions)] + [(horizon,)] * 2
        shapes = [(actions + rollout.size,), *steps, ()]
        self.rollouts = Imagined(*(np.zeros((*shape, count), np.float32) for shape in shapes))
        self._variant = variant = rollout.variant(wide=True, gradients=True)
        batch, scratch = Batch.of(rollout, 1, horizon, 1), rollout.scratch(variant, horizon)
        job = (variant.world, batch, self.rollouts, *scratch)
        self._run = partial(bind(_imagine, *job, variant.guidance), *job)

    def unroll(self, guidance: Guidance) -> Imagined:
        """From the `starts` and with the `noise` that `rollouts` has now."""
        self._run(PackedGuidance.of(guidance, self._objective, 2 * LANES))
        return self.rollouts


@compiled
def _imagine(
    world: World,
    batch: Batch,
    out: Imagined,
    memory: Floats,
    places: Indices,
    guidance: PackedGuidance,
) -> None:
    work, (actions, size, stride) = lay_out(memory, places), sizes(world)
    features, horizon, total = out.features.shape
    for column in range(0, total, width(work.frames)):
        count, blank = min(width(work.frames), total - column), work.frames[0]
        load_history(world, batch, 0, work)
        for i in range(actions + size):
            start = load(skip(numbers_of(out.starts), i * total + column), count, blank)
            for t in range(PAST):
                work.frames[t * stride + i] = start

        for t in range(horizon):
            frame, inputs = skip(work.frames, (PAST + t) * stride), tape(world, work, t)[0]
            state, at = skip(frame, actions - stride), t * total + column
            encode(world.wraps, state, inputs)
            for i in range(features):
                store(_row(out.features, i, at), count, inputs[i])
            store(skip(numbers_of(out.spent), at), count, state[size + TOTAL])
            store(skip(numbers_of(out.alive), at), count, state[size + ALIVE])
            _propose(guidance, inputs, work)
            for a in range(actions):
                frame[a] = work.pull[a] + load(_row(out.noise, a, at), count, blank)
                clamp(world, frame, a)
            advance(world, work, t, frame, costs_of(batch, 0, t, horizon))
        cost = finish(world, guidance, work, horizon, horizon, True)
        store(skip(numbers_of(out.costs), column), count, cost)

        for t in range(horizon - 1, -1, -1):
            first, at = (PAST + t) * stride, t * total + column
            frame, adjoint = skip(work.frames, first), skip(work.adjoints, first)
            retreat(world, work, t, frame, adjoint, costs_of(batch, 0, t, horizon))
            _centre(world, adjoint)
            inputs = tape(world, work, t)[0]
            _propose(guidance, inputs, work)
            for a in range(actions):
                wanted = work.pull[a] + load(_row(out.noise, a, at), count, blank)
                excess = wanted - clip(wanted, world.bounds[a].low, world.bounds[a].high)
                outwards = above(0.0, excess * adjoint[a])
                store(_row(out.gradients, a, at), count, adjoint[a] * (1 - outwards))
                work.pull[a] = adjoint[a] * (1 - above(excess * excess, 0.0))
            backward(guidance.policy, work.pull, work.guidance_slopes, work.one, work.two)
            decode(world.wraps, inputs, work.pull, skip(adjoint, actions - stride))


@part
def _row(table: Floats, row: int, place: int) -> Pointer:
    return skip(numbers_of(table), row * table.shape[1] * table.shape[2] + place)


@part
def _propose(guidance: PackedGuidance, features: Pointer, work: Work) -> None:
    """The policy's action, into `work.pull`."""
    forward(guidance.policy, features, work.pull, work.guidance_slopes, work.one, work.two)


@part
def _centre(world: World, adjoint: Pointer) -> None:
    """To raise every choice's score alike changes nothing."""
    if world.discrete:
        mean: Lanes = 0.0
        for a in range(len(world.bounds)):
            mean += adjoint[a] * (1 / len(world.bounds))
        for a in range(len(world.bounds)):
            adjoint[a] -= mean
