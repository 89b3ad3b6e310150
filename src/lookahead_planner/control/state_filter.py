"""Estimate a rigid body's positions, its velocities, and the efforts that its model misses.

This is an extended Kalman filter on the step that plans take, so what a plan cancels leaves no
steady error. A reading that is far from the prediction is a surprise: the process noise is scaled
up until it fits, and then fades. Meanwhile the state keeps to the readings, and the disturbance
moves quickly, as it has to for a payload. If the surprise was a shove, then the disturbance from
before it fits again as soon as it ends, and is taken back.

The estimate is then moved on to when the next command takes effect. Under a first-order lag T, it
is (q + T v, v + T a) that follows the commands as the model says, so plans start from that.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask
from lookahead_planner.control.delay import DelayBuffer, steps_under_way
from lookahead_planner.control.disturbance import SECONDS, most_disturbance
from lookahead_planner.control.noise import Noise
from lookahead_planner.model import Model
from lookahead_planner.rollout.compiler import bind, compiled, part, routine
from lookahead_planner.rollout.frames import Work, World, advance, encode, lay_out, sizes
from lookahead_planner.rollout.lanes import COLUMNS, numbers_of, read, skip, width, write
from lookahead_planner.rollout.matrices import add_product, fill, padded
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.robot import RobotTask

# A miss of this many standard deviations is a surprise.
SURPRISING = 4.0
# The time constants of the disturbance after a surprise, and of the surprise's own fading.
QUICK_SECONDS, FADING_SECONDS = 0.04, 0.05
# The disturbance takes in this share of its error in a step at most.
LARGEST_SHARE = 0.25
# What has lasted this long since the last surprise is a load, and no shove.
SHOVE_SECONDS = 0.5
# The share of a driven joint's process noise that friction does not hold back.
UNDAMPED = 0.3
# Where the process noise would have to be this many times larger, the robot is somewhere else.
LOST = 1e12
# Slopes are taken over this much speed, and this share of a command's range.
SPEED_NUDGE, COMMAND_NUDGE = 0.01, 0.02
# The variance of a velocity that has not been read, at an episode's start.
UNKNOWN_SPEED = 1.0


class Tuning(NamedTuple):
    """What stays the same from step to step. Times are in periods.

    sensors, accelerations, efforts: as in `Noise`; the last for the actions alone.
    derived: (joints,), as in `Model`.
    most, spans: (actions,), the largest disturbance, and the range of each command.
    slow, quick: shares of the disturbance's error that a step takes in. fading: of a surprise.
    shares: as in `DelayBuffer`. whole, fraction: of the delay.
    """

    sensors: Doubles
    accelerations: Doubles
    efforts: Doubles
    derived: Mask
    most: Doubles
    spans: Doubles
    shares: Doubles
    period: float
    slow: float
    quick: float
    fading: float
    whole: int
    fraction: float
    lag: float


class Belief(NamedTuple):
    """means: (rows, state + actions), the state and the disturbance; NaN at an episode's start.

    settled: (rows, actions), the disturbance before the last surprise.
    levels: (rows,), the factor on the process noise. calm: (rows,), seconds since that surprise.
    states: (2, rows, state), as they are now, and as plans start from them.
    matrices, vectors: scratch.
    """

    means: Doubles
    covariances: Doubles
    settled: Doubles
    levels: Doubles
    calm: Doubles
    states: Doubles
    matrices: Doubles
    vectors: Doubles


class StateFilter:
    """buffer: the commands under way, which it reads. delay: seconds."""

    def __init__(
        self,
        task: RobotTask,
        model: Model,
        rollout: KernelRollout,
        buffer: DelayBuffer,
        delay: float,
    ) -> None:
        (rows, _, actions), size, period = buffer.sent.shape, rollout.size, 1 / task.rate
        # A swing's misses come and go with its state, and each change would upset a long plan.
        quick, wanted = SECONDS if task.swings else QUICK_SECONDS, task.planner.disturbance
        self._rollout, self._sent, self._mechanism = rollout, buffer.sent, model.mechanism
        noise = Noise.of(task, model)
        self._tuning = Tuning(
            noise.sensors,
            noise.accelerations,
            noise.efforts[task.driven],
            np.isin(list(task.joints), model.derived),
            most_disturbance(task, rigid=True) * wanted,
            np.ptp(task.plan_limits, axis=0),
            buffer.shares,
            period,
            min(period / SECONDS, LARGEST_SHARE) * wanted,
            min(period / quick, LARGEST_SHARE) * wanted,
            math.exp(-period / FADING_SECONDS),
            steps_under_way(delay * task.rate) - 1,
            buffer.fraction,
            model.lag * task.rate,
        )
        room = padded(size + actions)
        self._belief = Belief(
            np.full((rows, size + actions), np.nan),
            np.zeros((rows, room, room)),
            np.zeros((rows, actions)),
            np.zeros(rows),
            np.zeros(rows),
            np.zeros((2, rows, size)),
            np.zeros((3, room, room)),
            np.zeros((5, room)),
        )
        self._arguments: tuple[Any, ...] = ()
        example = np.zeros((0, 0)), np.zeros((0, 0, 0), "f4"), np.zeros((0, 0), "f4")
        self._update = bind(_update, *self._job(), *example)

    def restart(self, rows: Mask, disturbances: Doubles | float = 0.0) -> None:
        """disturbances: those that these rows start from."""
        self._belief.means[rows] = np.nan
        self._belief.settled[rows] = np.clip(disturbances, -self._tuning.most, self._tuning.most)

    def update(self, readings: Doubles, history: Floats, disturbances: Floats) -> Doubles:
        """Take in the readings, (rows, state), that have just entered a batch's history, and put
        the state that plans start from in their place. A velocity may be NaN.

        Returns `Belief.states`, on the turn of the readings.
        """
        self._update(*self._job(), readings, history, disturbances)
        return self._belief.states.copy()

    def install(self, model: Model, disturbances: Floats) -> None:
        """Go on with other parameters. What it has learned leaves the disturbance."""
        before, after, belief, size = (
            self._mechanism,
            model.mechanism,
            self._belief,
            self._rollout.size,
        )
        assert before and after
        self._rollout.renumber(model.dynamics)
        self._mechanism = after
        q, v = np.split(np.nan_to_num(belief.means[:, :size]), 2, 1)
        new, old = (m.efforts(q, v, 0 * v)[:, m.driven] for m in (after, before))
        for estimates in (belief.means[:, size:], belief.settled):
            estimates[:] = (estimates + new - old).clip(-self._tuning.most, self._tuning.most)
        disturbances[:] = np.nan_to_num(belief.means[:, size:])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arguments": ()}

    def _job(self) -> tuple[Any, ...]:
        if not self._arguments:
            variant = self._rollout.variant(wide=False, gradients=False, terms=False)
            scratch = self._rollout.scratch(variant, 1)
            self._arguments = (variant.world, *scratch, self._tuning, self._belief, self._sent)
        return self._arguments


@compiled
def _update(
    world: World,
    memory: Floats,
    starts: Indices,
    tuning: Tuning,
    belief: Belief,
    sent: Doubles,
    readings: Doubles,
    history: Floats,
    disturbances: Floats,
) -> None:
    work, (actions, size, _) = lay_out(memory, starts), sizes(world)
    for row in range(len(readings)):
        mean, reading, estimate = belief.means[row], readings[row], disturbances[row]
        present, ahead = belief.states[0, row], belief.states[1, row]
        for k in range(3):
            for a in range(actions):
                belief.vectors[k, a] = 0
                for t in range(sent.shape[1]):
                    belief.vectors[k, a] += tuning.shares[k, t] * sent[row, t, a]
        going = not np.isnan(mean[0])
        if going:
            for a in range(actions):
                estimate[a] = mean[size + a]
            _predict(world, work, tuning, belief, row, estimate)
            going = _correct(world, tuning, belief, row, reading)
        if not going:
            _begin(tuning, belief, row, reading)
        for a in range(actions):
            estimate[a] = mean[size + a]

        # The history has each angle on a turn where single precision is fine enough.
        entered = history[row, -1, actions:]
        for i in range(size):
            present[i] = mean[i]
            if world.wraps[i]:
                present[i] = reading[i] + _wrapped(mean[i] - reading[i])
                mean[i] = present[i] - math.tau * np.rint((present[i] - entered[i]) / math.tau)
            ahead[i] = mean[i]
        _look_ahead(world, work, tuning, ahead, belief.vectors[2], sent[row], estimate)
        for i in range(size):
            entered[i] = ahead[i]
            ahead[i] += present[i] - mean[i]


@part
def _wrapped(angle: float) -> float:
    return float(angle - math.tau * np.rint(angle / math.tau))


@part
def _begin(tuning: Tuning, belief: Belief, row: int, reading: Doubles) -> None:
    """Start from a reading alone, and the settled disturbance."""
    mean, covariance, size = belief.means[row], belief.covariances[row], len(reading)
    covariance[:] = 0
    for i in range(size):
        known = not np.isnan(reading[i])
        mean[i] = reading[i] if known else 0.0
        covariance[i, i] = tuning.sensors[i] ** 2 if known else UNKNOWN_SPEED
    for a in range(len(tuning.efforts)):
        mean[size + a] = belief.settled[row, a]
        covariance[size + a, size + a] = tuning.slow * tuning.efforts[a] ** 2
    belief.levels[row], belief.calm[row] = 1.0, np.inf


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


@part
def _predict(
    world: World, work: Work, tuning: Tuning, belief: Belief, row: int, disturbance: Floats
) -> None:
    """Move the mean and the covariance on a period, as yet with no process noise.

    The first matrix gets the slopes of the new mean, with a row for each number of the old one.
    The fourth vector gets the old state.
    """
    (actions, size, length), lanes = sizes(world), width(work.frames)
    joints, count, values = size // 2, size + actions, numbers_of(work.frames)
    mean, slopes, before = belief.means[row], belief.matrices[0], belief.vectors[3]
    for i in range(size):
        before[i] = mean[i]
    for i in range(count):  # over a period, what the positions change of the forces is slight
        slopes[i, i] = 1
    # The first lane takes the step as it was; each other one has more of one velocity or command.
    for first in range(joints, count, lanes - 1):
        last = min(first + lanes - 1, count)
        _enter(world, work, before, belief.vectors[0])
        for k in range(first, last):
            place = actions + k if k < size else length + k - size
            values[place * lanes + 1 + k - first] += _nudge(tuning, k - size)
        _step(world, work, disturbance)
        for i in range(size):
            after = skip(values, (length + actions + i) * lanes)
            mean[i] = after[0]
            for k in range(first, last):
                slopes[k, i] = (after[1 + k - first] - after[0]) / _nudge(tuning, k - size)
    # An effort that comes early in the period moves a joint further than its mean would.
    for a in range(actions):
        early = (belief.vectors[1, a] - belief.vectors[0, a]) * tuning.period / 2
        for i in range(joints):
            mean[i] += slopes[size + a, joints + i] * early

    covariance, product = numbers_of(belief.covariances[row]), numbers_of(belief.matrices[1])
    shape, stride = (count, count, count), len(slopes)
    fill(product, product, 0.0, count, count, stride)
    add_product(product, product, covariance, numbers_of(slopes), shape, stride)
    fill(covariance, covariance, 0.0, count, count, stride)
    add_product(covariance, covariance, numbers_of(slopes), product, shape, stride)


@part
def _nudge(tuning: Tuning, action: int) -> float:
    return SPEED_NUDGE if action < 0 else float(COMMAND_NUDGE * tuning.spans[action])


@part
def _process_noise(tuning: Tuning, belief: Belief) -> None:
    """Make the second matrix the covariance that a usual period adds to the state."""
    slopes, noise, pushes = belief.matrices[0], belief.matrices[1], belief.matrices[2]
    joints, actions, period = len(tuning.accelerations), len(tuning.efforts), tuning.period
    for a in range(actions):
        for i in range(2 * joints):
            pushes[a, i] = slopes[2 * joints + a, i] * tuning.efforts[a]
    out, size = numbers_of(noise), 2 * joints
    fill(out, out, 0.0, size, size, len(noise))
    add_product(out, out, numbers_of(pushes), numbers_of(pushes), (size, actions, size), len(noise))
    for i in range(joints):
        whole, v = (tuning.accelerations[i] * period) ** 2, joints + i
        own = whole * (UNDAMPED**2 if actions == joints else 1.0)
        noise[v, v] += own
        noise[i, v] += own * period / 2
        noise[v, i] += own * period / 2
        noise[i, i] += (own / 4 + whole / 12) * period**2


@part
def _correct(world: World, tuning: Tuning, belief: Belief, row: int, reading: Doubles) -> bool:
    """Add the process noise, and take in a reading. Return False if the two have parted."""
    _process_noise(tuning, belief)
    mean, covariance, noise = belief.means[row], belief.covariances[row], belief.matrices[1]
    (actions, size, _), before, targets = sizes(world), belief.vectors[3], belief.vectors[4]
    joints = size // 2
    for i in range(size):
        targets[i] = mean[i] + _wrapped(reading[i] - mean[i]) if world.wraps[i] else reading[i]
        if not abs(mean[i]) < np.inf:
            return False
        if i >= joints and tuning.derived[i - joints]:  # the positions say the same, and sooner
            targets[i] = np.nan
    if belief.calm[row] < SHOVE_SECONDS:
        _take_back(tuning, belief, row, noise)

    needed = 1.0
    for i in range(size):
        excess = (
            ((targets[i] - mean[i]) / SURPRISING) ** 2 - covariance[i, i] - tuning.sensors[i] ** 2
        )
        if excess > needed * noise[i, i]:
            needed = excess / noise[i, i]
    if needed > LOST:
        return False
    level, highest = max(needed, belief.levels[row]), 1.0
    belief.calm[row] = 0.0 if needed > belief.levels[row] else belief.calm[row] + tuning.period
    for i in range(size):
        for j in range(size):
            covariance[i, j] += level * noise[i, j]
    for i in range(joints if not belief.calm[row] else 0):
        if tuning.derived[i]:  # it may be a state that came late, which its stamp allowed for
            targets[joints + i] = reading[joints + i] + (mean[joints + i] - before[joints + i]) / 2
    for i in range(size):
        if not np.isnan(targets[i]):
            _measure(mean, covariance, belief.vectors[0], i, targets[i], tuning.sensors[i])

    for a in range(actions):
        most, usual, k = tuning.most[a], tuning.efforts[a] ** 2, size + a
        mean[k] = min(max(mean[k], -most), most)
        if belief.calm[row] >= SHOVE_SECONDS:
            belief.settled[row, a] = mean[k]
        # What is too large for a load counts the less, the larger it is.
        bound = (most / SURPRISING) ** 2
        highest = max(highest, bound / usual)
        covariance[k, k] += tuning.slow**2 * usual + tuning.quick**2 * min(
            (level - 1) * usual, bound
        )
    belief.levels[row] = 1 + (min(level, highest) - 1) * tuning.fading
    return True


@part
def _take_back(tuning: Tuning, belief: Belief, row: int, noise: Doubles) -> None:
    """Return to the settled disturbance, if the last step fits that far better."""
    mean, slopes, targets = belief.means[row], belief.matrices[0], belief.vectors[4]
    size, changes = len(tuning.sensors), belief.vectors[0]
    as_it_is = as_it_was = 0.0
    for i in range(size):
        changes[i] = 0
        for a in range(len(tuning.most)):
            changes[i] += slopes[size + a, i] * (belief.settled[row, a] - mean[size + a])
        miss = targets[i] - mean[i]
        if not np.isnan(targets[i]):
            variance = noise[i, i] + 2 * tuning.sensors[i] ** 2
            as_it_is += miss**2 / variance
            as_it_was += (miss - changes[i]) ** 2 / variance
    if as_it_is > 2 * as_it_was + SURPRISING**2:
        covariance = belief.covariances[row]
        for i in range(size):
            mean[i] += changes[i]
        for a in range(len(tuning.most)):
            mean[size + a] = belief.settled[row, a]
            covariance[size + a, :] = covariance[:, size + a] = 0
        belief.levels[row] = 1.0


@routine
def _measure(
    mean: Doubles, covariance: Doubles, column: Doubles, i: int, value: float, deviation: float
) -> None:
    """The Kalman update for one number of the state."""
    total, miss = covariance[i, i] + deviation**2, value - mean[i]
    for k in range(len(mean)):
        column[k] = covariance[i, k]
    for k in range(len(mean)):
        gain, line = column[k] / total, numbers_of(covariance[k])
        mean[k] += gain * miss
        for j in range(0, len(mean), COLUMNS):
            write(skip(line, j), read(skip(line, j)) - gain * read(skip(numbers_of(column), j)))
    for k in range(len(mean)):  # the same, but safe from rounding
        covariance[i, k] = covariance[k, i] = column[k] / total * deviation**2


@part
def _look_ahead(
    world: World,
    work: Work,
    tuning: Tuning,
    state: Doubles,
    in_effect: Doubles,
    sent: Doubles,
    disturbance: Floats,
) -> None:
    """Move a state on to where plans start. sent: (commands, actions)."""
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
        for i in range(joints):
            coasted = tuning.period * state[joints + i]
            if t >= 0:
                state[i] += share * (coasted + share * (after[i * lanes] - state[i] - coasted))
            state[joints + i] += share * (after[(joints + i) * lanes] - state[joints + i])
