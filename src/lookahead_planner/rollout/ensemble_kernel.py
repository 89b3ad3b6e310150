"""The kernel for an ensemble: costs that may be learned, episodes that may end, and doubt."""

from typing import NamedTuple

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.models.ensemble import MEMBERS, OUTCOMES
from lookahead_planner.rollout.compiler import compiled, part
from lookahead_planner.rollout.functions import Lanes, Pointer, clip, inverse_sigmoid
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.kernel import (
    PackedGuide,
    encode,
    follow_experience,
    lay_out,
    limit_action,
    load_tile,
    near_anchor,
    state_cost,
    store_tile,
    value,
)
from lookahead_planner.rollout.lanes import above, floats, load, maximum, skip, width
from lookahead_planner.rollout.layers import Packed, activate, forward
from lookahead_planner.rollout.objective import Objective

# The anchor proposes where it has at least this share, which is out to five or six radii.
PROPOSING = 1e-3


class Attitude(NamedTuple):
    """discount: what the next step counts for, against this one.

    caution: the cost of a step in full doubt. If it is negative, doubt is sought.
    distrust: the share of their trust that such a step takes from itself and all later ones.
    discrete: an action is a score for each choice, and the highest is taken.
    """

    discount: float
    caution: float
    distrust: float
    discrete: bool


@compiled
def evaluate(
    trunk: Packed,
    head: Packed,
    guide: PackedGuide,
    anchored: bool,
    floor: float,
    bounds: Floats,
    attitude: Attitude,
    objective: Objective,
    batch: Batch,
    rows: Indices,
    memory: Floats,
    starts: Indices,
    first: int,
    last: int,
) -> None:
    """As `kernel.evaluate`, with no gradients. anchored: the anchor proposes actions near it."""
    work = lay_out(memory, starts)
    _, horizon, actions, plans = batch.plans.shape
    size, feeds, lanes = len(objective.states), trunk.layers[0, 0], width(work.states)
    tiles, hidden = (plans + lanes - 1) // lanes, head.layers[0, 0] - feeds

    for tile in range(first, last):
        row, column = rows[tile // tiles], tile % tiles * lanes
        load_tile(batch, row, column, work)
        handover = load(skip(floats(batch.handover), column), plans - column, work.states[0])
        total, alive, trust, believed = 0.0, 1.0, 1.0, 0.0
        for t in range(horizon):
            state, after = skip(work.states, t * size), skip(work.states, (t + 1) * size)
            action = skip(work.actions, (t + 1) * actions)
            chosen = skip(work.inputs, encode(objective, state, work.inputs))
            if anchored:
                near = above(near_anchor(guide, objective, state, work.error)[1], PROPOSING)
                share = near * above(t + 0.5, handover)
                follow_experience(guide, objective, state, work.inputs, share, action, work)
            cost = limit_action(objective, action, chosen)
            if attitude.discrete:
                keep_highest(chosen, actions)
            units = forward(trunk, work.inputs, work.slopes, work.one, work.two)
            activate(units, work.slopes, hidden, False)
            for j in range(hidden):
                work.inputs[feeds + j] = units[j]
            out = forward(head, work.inputs, work.slopes, work.one, work.two)

            for i in range(size):
                after[i] = clip(state[i] + out[i], bounds[0, i], bounds[1, i])
            ends = 1 / inverse_sigmoid(out[size + 1])
            cost += state_cost(objective, after) + out[size] + ends * (out[size + 2] - out[size])
            doubt = disagreement(skip(out, size + OUTCOMES))
            # As far as a step is not trusted, the cost of the one before stands in for its own.
            believed += trust * (cost - believed)
            total += alive * (believed + attitude.caution * doubt)
            trust *= 1 - attitude.distrust * doubt
            alive *= attitude.discount * (1 - ends)

        if len(guide.value.layers):
            state = skip(work.states, horizon * size)
            total += alive * (floor + value(guide, objective, state, work.inputs, False, work))
        store_tile(batch, row, column, total, work)


@part
def keep_highest(scores: Pointer, count: int) -> None:
    """Make the first of the highest scores 1, and the others 0."""
    highest, free = scores[0], 1.0
    for a in range(count):
        highest = maximum(highest, scores[a])
    for a in range(count):
        scores[a] = free * (1 - above(highest, scores[a]))
        free -= scores[a]


@part
def disagreement(deviations: Pointer) -> Lanes:
    spread = 0.0
    for k in range(MEMBERS):
        spread += deviations[k] * deviations[k]
    return spread / (1 + spread)
