"""The numba kernel: unroll a vector of plans at a time, add up their cost, and differentiate it."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.models.model import SPEED_SHARE
from lookahead_planner.rollout.compiler import compiled, part
from lookahead_planner.rollout.functions import Lanes, Pointer, clip, sine_and_cosine, wrap
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import (
    above,
    floats,
    load,
    minimum,
    skip,
    store,
    vectors,
    where,
    width,
)
from lookahead_planner.rollout.layers import Packed, backward, forward
from lookahead_planner.rollout.objective import Objective


class PackedGuide(NamedTuple):
    """A `Guide` as the kernel reads it. What it lacks is empty."""

    value: Packed
    experience: Packed
    state: Floats
    radius: Floats
    slope: Floats
    curvature: Floats
    action: Floats
    gain: Floats
    pace: Floats


class Work(NamedTuple):
    """Scratch memory, as pointers to lanes; outside the kernel, as the length of each part."""

    states: Pointer  # one state for each step, and the last
    actions: Pointer  # the previous command, then one action for each step
    inputs: Pointer  # the world model's inputs at each step, and the last state's features
    slopes: Pointer  # the world model's slopes at each step
    guide_slopes: Pointer
    error: Pointer  # the distance from the anchor
    adjoint: Pointer  # the gradient with respect to one state
    one: Pointer  # two buffers that layers take turns to write
    two: Pointer


@compiled
def evaluate(
    world: Packed,
    guide: PackedGuide,
    objective: Objective,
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
    work = lay_out(memory, starts)
    _, horizon, actions, plans = batch.plans.shape
    lanes = width(work.states)
    size, feeds = len(objective.states), world.layers[0, 0]
    tiles = (plans + lanes - 1) // lanes
    guided = len(guide.state) > 0
    taped = world.units if gradients else 0  # otherwise the steps share their slopes' memory

    for tile in range(first, last):
        row, column = rows[tile // tiles], tile % tiles * lanes
        count = min(lanes, plans - column)
        corner = row * horizon * actions * plans + column
        load_tile(batch, row, column, work)
        handover = load(skip(floats(batch.handover), column), count, work.states[0])
        earliest = np.float32(horizon)
        for lane in range(count if propose and guided else 0):
            earliest = min(earliest, batch.handover[column + lane])

        cost = 0.0
        for t in range(horizon):
            state, after = skip(work.states, t * size), skip(work.states, (t + 1) * size)
            action, inputs = skip(work.actions, (t + 1) * actions), skip(work.inputs, t * feeds)
            features = encode(objective, state, inputs)
            if t >= earliest:
                share = above(t + 0.5, handover)
                follow_experience(guide, objective, state, inputs, share, action, work)
            cost += limit_action(objective, action, skip(inputs, features))
            change = forward(world, inputs, skip(work.slopes, t * taped), work.one, work.two)
            for i in range(size):
                after[i] = state[i] + change[i]
            cost += state_cost(objective, after)

        for i in range(size):
            work.adjoint[i] = 0.0
        if guided:
            state, inputs = skip(work.states, horizon * size), skip(work.inputs, horizon * feeds)
            cost += value(guide, objective, state, inputs, gradients, work)
        store_tile(batch, row, column, cost, work)

        if gradients:
            backpropagate(
                world, objective, horizon, skip(floats(batch.gradients), corner), plans, count, work
            )


@part
def lay_out(memory: Floats, starts: Indices) -> Work:
    m = vectors(memory)
    return Work(
        skip(m, starts[0]), skip(m, starts[1]), skip(m, starts[2]),
        skip(m, starts[3]), skip(m, starts[4]), skip(m, starts[5]),
        skip(m, starts[6]), skip(m, starts[7]), skip(m, starts[8]),
    )  # fmt: skip


@part
def load_tile(batch: Batch, row: int, column: int, work: Work) -> None:
    """Put a row's state, its last command, and its plans from `column` on into the lanes."""
    _, horizon, actions, plans = batch.plans.shape
    plan = skip(floats(batch.plans), row * horizon * actions * plans + column)
    for i in range(batch.states.shape[1]):
        work.states[i] = batch.states[row, i]
    for a in range(actions):
        work.actions[a] = batch.previous[row, a]
    for k in range(horizon * actions):
        work.actions[actions + k] = load(skip(plan, k * plans), plans - column, work.states[0])


@part
def store_tile(batch: Batch, row: int, column: int, cost: Lanes, work: Work) -> None:
    """Write back the costs, and the plans as they were unrolled."""
    _, horizon, actions, plans = batch.plans.shape
    plan = skip(floats(batch.plans), row * horizon * actions * plans + column)
    store(skip(floats(batch.costs), row * plans + column), plans - column, minimum(np.inf, cost))
    for k in range(horizon * actions):
        store(skip(plan, k * plans), plans - column, work.actions[actions + k])


@part
def backpropagate(
    world: Packed,
    objective: Objective,
    horizon: int,
    gradient: Pointer,
    stride: int,
    count: int,
    work: Work,
) -> None:
    """Walk back from the last state's `work.adjoint`, and store each action's gradient."""
    size, actions, feeds = len(objective.states), len(objective.actions), world.layers[0, 0]
    for t in range(horizon - 1, -1, -1):
        after, action = skip(work.states, (t + 1) * size), skip(work.actions, (t + 1) * actions)
        for i in range(size):
            term = objective.states[i]
            error, excess = state_errors(term, after[i])
            work.adjoint[i] += 2 * (term.weight * error + term.stiffness * excess)
        slopes = skip(work.slopes, t * world.units)
        pull = backward(world, work.adjoint, slopes, work.one, work.two)
        decode(objective, skip(work.inputs, t * feeds), pull, work.adjoint)
        for a in range(actions):
            term = objective.actions[a]
            bend = action[a] - action[a - actions]
            if t + 1 < horizon:
                bend -= action[a + actions] - action[a]
            own = term.weight * (action[a] - term.goal) + term.change_weight * bend
            total = pull[feeds - actions + a] + 2 * own
            store(skip(gradient, (t * actions + a) * stride), count, total)


@part
def encode(objective: Objective, state: Pointer, features: Pointer) -> int:
    """Write a state's features, and return how many there are."""
    count = len(objective.states)
    for i in range(len(objective.states)):
        if objective.states[i].wraps:
            features[i], features[count] = sine_and_cosine(state[i])
            count += 1
        else:
            features[i] = state[i]
    return count


@part
def decode(objective: Objective, features: Pointer, pull: Pointer, adjoint: Pointer) -> None:
    """Add the features' gradient `pull` to their state's."""
    cosine = len(objective.states)
    for i in range(len(objective.states)):
        if objective.states[i].wraps:
            adjoint[i] += pull[i] * features[cosine] - pull[cosine] * features[i]
            cosine += 1
        else:
            adjoint[i] += pull[i]


@part
def limit_action(objective: Objective, action: Pointer, copy: Pointer) -> Lanes:
    """Bring an action inside its limits, in place and in `copy`, and return its cost."""
    cost = 0.0
    for a in range(len(objective.actions)):
        term, previous = objective.actions[a], action[a - len(objective.actions)]
        u = clip(action[a], previous - term.change, previous + term.change)
        u = clip(u, term.low, term.high)
        action[a] = copy[a] = u
        error, change = u - term.goal, u - previous
        cost += term.weight * error * error + term.change_weight * change * change
    return cost


@part
def state_errors(term: Pointer, x: Lanes) -> tuple[Lanes, Lanes]:
    """How far one number of a state is from its goal, and how far past its limits."""
    error = wrap(x - term.goal) if term.wraps else x - term.goal
    return error, x - clip(x, term.low, term.high)


@part
def state_cost(objective: Objective, state: Pointer) -> Lanes:
    cost = 0.0
    for i in range(len(objective.states)):
        term = objective.states[i]
        error, excess = state_errors(term, state[i])
        cost += term.weight * error * error + term.stiffness * excess * excess
    return cost


@part
def near_anchor(
    guide: PackedGuide, objective: Objective, state: Pointer, error: Pointer
) -> tuple[Lanes, Lanes]:
    """Write the distance from the anchor; return it squared, in radii, and the anchor's share."""
    reach = 0.0
    for i in range(len(objective.states)):
        e = state[i] - guide.state[i]
        error[i] = wrap(e) if objective.states[i].wraps else e
        reach += error[i] * error[i] * (1 / guide.radius[i] ** 2)
    return reach, 1 / (1 + reach * reach)


@part
def follow_experience(
    guide: PackedGuide,
    objective: Objective,
    state: Pointer,
    features: Pointer,
    chosen: Lanes,
    action: Pointer,
    work: Work,
) -> None:
    """Replace the action by the experience network's, in the lanes where `chosen` is 1."""
    _, share = near_anchor(guide, objective, state, work.error)
    if not len(guide.experience.layers):
        share = 1.0
    joints = len(guide.pace)
    for i in range(joints):
        term, wanted = objective.states[joints + i], -guide.pace[i] * work.error[i]
        features[guide.experience.layers[0, 0] - joints + i] = clip(
            wanted, SPEED_SHARE * term.low, SPEED_SHARE * term.high
        )
    learned = forward(guide.experience, features, work.guide_slopes, work.one, work.two)
    for a in range(len(objective.actions)):
        exact = guide.action[a]
        for i in range(len(objective.states)):
            exact -= guide.gain[a, i] * work.error[i]
        proposed = share * exact + (1 - share) * learned[a]
        action[a] = where(chosen, proposed, action[a])


@part
def value(
    guide: PackedGuide,
    objective: Objective,
    state: Pointer,
    features: Pointer,
    gradients: bool,
    work: Work,
) -> Lanes:
    """The cost to go from a state. Its gradient, if asked for, goes to `work.adjoint`."""
    size, error = len(objective.states), work.error
    reach, share = near_anchor(guide, objective, state, error)
    learned = len(guide.value.layers) > 0
    share, exact = share if learned else 1.0, 0.0
    for i in range(size):
        bent = 0.0
        for j in range(size):
            bent += guide.curvature[i, j] * error[j]
        exact += (guide.slope[i] + bent) * error[i]
        work.adjoint[i] = share * (guide.slope[i] + 2 * bent)
    if not learned:
        return exact
    encode(objective, state, features)
    root = forward(guide.value, features, work.guide_slopes, work.one, work.two)[0]
    if gradients:
        fading = (root * root - exact) * share * share * reach
        for i in range(size):
            work.adjoint[i] += fading * error[i] * (4 / guide.radius[i] ** 2)
        work.two[0] = 2 * (1 - share) * root
        pull = backward(guide.value, work.two, work.guide_slopes, work.one, work.two)
        decode(objective, features, pull, work.adjoint)
    return share * exact + (1 - share) * root * root
