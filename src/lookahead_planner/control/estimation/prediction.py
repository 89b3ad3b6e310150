"""Move the state filter's estimate through the model: over the last period, and into the future."""

import math

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.control.estimation.belief import Belief, Scratch, Tuning
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.frames import Work, World, advance, encode, sizes
from lookahead_planner.rollout.lanes import numbers_of, skip, width
from lookahead_planner.rollout.matrices import add_product, fill

# Slopes are taken over this much speed, and this share of a command's range.
SPEED_NUDGE, COMMAND_NUDGE = 0.01, 0.02
# Where every joint is driven, this share of the process noise is not an effort that friction damps.
UNDAMPED = 0.3


@part
def predict(
    world: World,
    work: Work,
    tuning: Tuning,
    belief: Belief,
    scratch: Scratch,
    row: int,
    disturbance: Floats,
) -> None:
    """Move a row's mean and covariance on a period. The process noise is left in the scratch."""
    (actions, size, length), lanes = sizes(world), width(work.frames)
    joints, count, values = size // 2, size + actions, numbers_of(work.frames)
    mean, slopes, acting = belief.means[row], scratch.slopes, scratch.acting
    for i in range(count):
        scratch.before[i] = mean[i]
        slopes[i, i] = 1  # over one period, the positions' error changes the forces very little
    # The first lane takes the step as it was; each other one has more of one velocity or command.
    for first in range(joints, count, lanes - 1):
        last = min(first + lanes - 1, count)
        _enter(world, work, scratch.before, acting[0])
        for k in range(first, last):
            place = actions + k if k < size else length + k - size
            values[place * lanes + 1 + k - first] += _nudge(tuning, k - size)
        _step(world, work, disturbance)
        for k in range(first, last):
            scale = 1 / _nudge(tuning, k - size)
            for i in range(size):
                after = skip(values, (length + actions + i) * lanes)
                mean[i], slopes[k, i] = after[0], (after[1 + k - first] - after[0]) * scale
    # An effort that comes early in the period moves a joint further than its mean would.
    for a in range(actions):
        early = (acting[1, a] - acting[0, a]) * tuning.period / 2
        for i in range(joints):
            mean[i] += slopes[size + a, joints + i] * early

    _multiply(scratch.matrix, belief.covariances[row], slopes, count, count)
    _multiply(belief.covariances[row], slopes, scratch.matrix, count, count)
    _process_noise(tuning, scratch)


@part
def _nudge(tuning: Tuning, action: int) -> float:
    """For an action or, if that is negative, a velocity. A command may have no range."""
    return SPEED_NUDGE if action < 0 else float(COMMAND_NUDGE * (tuning.spans[action] or 1.0))


@part
def _process_noise(tuning: Tuning, scratch: Scratch) -> None:
    joints, actions, period = len(tuning.accelerations), len(tuning.efforts), tuning.period
    noise, pushes = scratch.noise, scratch.matrix
    for a in range(actions):
        for i in range(2 * joints):
            pushes[a, i] = scratch.slopes[2 * joints + a, i] * tuning.efforts[a]
    _multiply(noise, pushes, pushes, 2 * joints, actions)
    for i in range(joints):  # as white noise in the acceleration gives it
        whole, v = (tuning.accelerations[i] * period) ** 2, joints + i
        own = whole * (UNDAMPED**2 if actions == joints else 1.0)
        noise[v, v] += own
        noise[i, v] += own * period / 2
        noise[v, i] += own * period / 2
        noise[i, i] += (own / 4 + whole / 12) * period**2


@routine
def _multiply(out: Doubles, a: Doubles, b: Doubles, size: int, rows: int) -> None:
    """`out = a.T @ b`, for those with this many rows of this size."""
    result = numbers_of(out)
    fill(result, result, 0.0, size, size, len(out))
    add_product(result, result, numbers_of(a), numbers_of(b), (size, rows, size), len(out))


@part
def look_ahead(
    world: World,
    work: Work,
    tuning: Tuning,
    state: Doubles,
    in_effect: Doubles,
    sent: Doubles,
    disturbance: Floats,
) -> None:
    """Move a state on to when the next command arrives. sent: (commands, actions).

    Under a first-order lag T, it is (q + T v, v + T a) that follows the commands as the model says,
    so that comes first, under the efforts that are in effect now.
    """
    (actions, size, length), lanes = sizes(world), width(work.frames)
    joints, lagging = size // 2, math.ceil(tuning.lag)
    after = skip(numbers_of(work.frames), (length + actions) * lanes)
    for i in range(joints):
        state[i] += tuning.lag * tuning.period * state[joints + i]
    for t in range(-lagging, tuning.whole + 1):
        share = tuning.lag / lagging if t < 0 else 1.0 if t else tuning.fraction
        if not share:
            continue
        _enter(world, work, state, in_effect if t < 0 else sent[t - tuning.whole - 1])
        _step(world, work, disturbance)
        for i in range(joints):  # for part of a step, at the whole step's acceleration
            coasted = tuning.period * state[joints + i]
            if t >= 0:
                state[i] += share * (coasted + share * (after[i * lanes] - state[i] - coasted))
            state[joints + i] += share * (after[(joints + i) * lanes] - state[joints + i])


@routine
def _enter(world: World, work: Work, state: Doubles, command: Doubles) -> None:
    """Put these in every lane."""
    actions, size, length = sizes(world)
    for i in range(size):
        work.frames[actions + i] = state[i]
    for a in range(actions):
        work.frames[length + a] = command[a]


@routine
def _step(world: World, work: Work, disturbance: Floats) -> None:
    """From the first frame's state, under the second's action, to the second's state."""
    (actions, _, length), d = sizes(world), numbers_of(disturbance)
    encode(world.wraps, skip(work.frames, actions), work.inputs)
    advance(world, work, 0, skip(work.frames, length), (d, d, d))
