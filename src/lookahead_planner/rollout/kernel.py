"""The numba kernel: unroll a vector of plans at a time, add up their cost, and differentiate it."""

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.costs.outlook import Tally
from lookahead_planner.costs.term import PAST
from lookahead_planner.rollout.compiler import compiled, part
from lookahead_planner.rollout.frames import (
    Work,
    World,
    advance,
    encode,
    lay_out,
    retreat,
    sizes,
    tape,
)
from lookahead_planner.rollout.functions import Lanes, Pointer, clip
from lookahead_planner.rollout.guidance import PackedGuidance, follow_policy, value
from lookahead_planner.rollout.interface import Batch, Feedback
from lookahead_planner.rollout.lanes import above, load, minimum, numbers_of, skip, store, width

FIRST_TALLY = tuple(Tally())
TOTAL, ALIVE = 0, 1


@compiled
def evaluate(
    world: World,
    guidance: PackedGuidance,
    batch: Batch,
    rows: Indices,
    gradients: bool,
    propose: bool,
    memory: Floats,
    starts: Indices,
    first: int,
    last: int,
) -> None:
    """Do tiles `first` to `last` of `Rollout.evaluate`. A tile is one vector of a row's plans."""
    work, (actions, size, stride) = lay_out(memory, starts), sizes(world)
    _, horizon, _, plans = batch.plans.shape
    lanes = width(work.frames)
    tiles, lengths = (plans + lanes - 1) // lanes, batch.feedback.lengths
    propose = propose and len(guidance.lqr) + len(guidance.policy.layers) > 0
    taped = 1 if gradients else 0  # otherwise the steps share the network's memory

    for tile in range(first, last):
        row, column = rows[tile // tiles], tile % tiles * lanes
        count, corner = min(lanes, plans - column), row * horizon * actions * plans + column
        plan = skip(numbers_of(batch.plans), corner)
        handover = load(skip(numbers_of(batch.handover), column), count, work.frames[0])
        earliest = np.float32(horizon)
        for lane in range(count if propose else 0):
            earliest = min(earliest, batch.handover[column + lane])
        load_history(world, batch, row, work)
        steps = lengths[row] if len(lengths) else horizon

        for t in range(steps):
            frame, costs = skip(work.frames, (PAST + t) * stride), costs_of(batch, row, t, steps)
            state, inputs = skip(frame, actions - stride), tape(world, work, t * taped)[0]
            for a in range(actions):
                frame[a] = load(skip(plan, (t * actions + a) * plans), count, state[0])
            feed_back(batch.feedback, row, t, frame, work)
            encode(world.wraps, state, inputs)
            if t >= earliest:
                wanted, chosen = skip(costs[0], actions), above(t + 0.5, handover)
                follow_policy(guidance, world, inputs, wanted, costs[2], chosen, frame, work)
            for a in range(actions):
                clamp(world, frame, a)
                store(skip(plan, (t * actions + a) * plans), count, frame[a])
            advance(world, work, t * taped, frame, costs)
            for i in range(size if len(batch.paths) else 0):
                place = ((row * horizon + t) * size + i) * plans + column
                store(skip(numbers_of(batch.paths), place), count, frame[actions + i])

        cost = finish(world, guidance, work, steps, horizon, gradients)
        store(skip(numbers_of(batch.costs), row * plans + column), count, minimum(np.inf, cost))

        for t in range(steps * taped - 1, -1, -1):
            frame, adjoint = (
                skip(work.frames, (PAST + t) * stride),
                skip(work.adjoints, (PAST + t) * stride),
            )
            retreat(world, work, t, frame, adjoint, costs_of(batch, row, t, steps))
            for a in range(actions):
                place = corner + (t * actions + a) * plans
                store(skip(numbers_of(batch.gradients), place), count, adjoint[a])


@part
def clamp(world: World, frame: Pointer, a: int) -> None:
    """Keep a number of a frame's action inside its bounds, and near enough to the one before."""
    bound, previous = world.bounds[a], frame[a - sizes(world)[2]]
    u = clip(frame[a], previous - bound.change, previous + bound.change)
    frame[a] = clip(u, bound.low, bound.high)


@part
def finish(
    world: World, guidance: PackedGuidance, work: Work, steps: int, horizon: int, gradients: bool
) -> Lanes:
    """The plans' cost, with the value of their last state. The backward pass starts from it."""
    actions, size, stride = sizes(world)
    end = (PAST + steps - 1) * stride + actions
    state, adjoint = skip(work.frames, end), skip(work.adjoints, end)
    for i in range((PAST + horizon) * stride if gradients else 0):
        work.adjoints[i] = 0.0
    cost, alive = state[size + TOTAL], state[size + ALIVE]
    if len(guidance.value.layers):
        inputs = tape(world, work, horizon)[0]
        to_go = value(guidance, world.wraps, state, inputs, gradients, adjoint, work)
        cost += alive * to_go
        adjoint[size + ALIVE] = to_go
        for i in range(size):
            adjoint[i] *= alive
    adjoint[size + TOTAL] = 1.0
    return cost


@part
def costs_of(batch: Batch, row: int, step: int, steps: int) -> tuple[Pointer, Pointer, Pointer]:
    """A step's reference and weights, and the row's disturbance."""
    weighed = step if step + 1 < steps else len(batch.weights) - 1
    return (
        skip(numbers_of(batch.reference), step * batch.reference.shape[1]),
        skip(numbers_of(batch.weights), weighed * batch.weights.shape[1]),
        skip(numbers_of(batch.disturbances), row * batch.disturbances.shape[1]),
    )


@part
def load_history(world: World, batch: Batch, row: int, work: Work) -> None:
    """Put a row's past into every lane of the first frames."""
    actions, size, stride = sizes(world)
    for t in range(PAST):
        for i in range(actions + size):
            work.frames[t * stride + i] = batch.history[row, t, i]
    for i in range(len(FIRST_TALLY)):
        work.frames[(PAST - 1) * stride + actions + size + i] = FIRST_TALLY[i]


@part
def feed_back(feedback: Feedback, row: int, step: int, frame: Pointer, work: Work) -> None:
    """Add to a frame's action; see `Feedback`."""
    _, steps, stride = feedback.nominal.shape
    nominal = skip(numbers_of(feedback.nominal), (row * steps + PAST + step) * stride)
    for j in range(len(feedback.places)):
        work.one[j] = frame[feedback.places[j]] - nominal[feedback.places[j]]
    for a in range(feedback.gains.shape[2]):
        u = frame[a]
        for j in range(len(feedback.places)):
            u += feedback.gains[row, step, a, j] * work.one[j]
        frame[a] = u
