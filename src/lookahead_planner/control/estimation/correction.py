"""Take a reading into the state filter's estimate.

One that is far from the prediction is a surprise: the process noise is scaled up until it fits, and
then fades. Meanwhile the state keeps to the readings, and the disturbance moves quickly, as it has
to for a payload. If the surprise was a shove, then the disturbance from before it fits again as
soon as it ends, and is taken back. A velocity that the positions do not bear out is left out.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.control.estimation.belief import Belief, Scratch, Tuning
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.lanes import COLUMNS, numbers_of, read, skip, write

# A miss of this many standard deviations is a surprise.
SURPRISING = 4.0
# What has lasted this long since the last surprise is a load, and no shove.
SHOVE_SECONDS = 0.5
# Where the process noise would have to be this many times larger, the robot is somewhere else.
LOST = 1e12
# So it is if a position alone is off by this many times what all commands together could do.
JUMP = 2.0
# A push that changes a velocity moves the joint by about half of that in a period. One that moves
# it by under this share came at the period's very end, and will show in the next, or is a glitch.
BORNE_OUT = 0.25
# A velocity that nothing has yet told may move a joint about this far in a period, in rad or m.
STRIDE = 1.0
# A sensor's deviation is multiplied by one of these at each step. They cancel at about 1.4 times
# that of white noise, so the model's own figure stays in force where it is right.
NOISIER, QUIETER = 1.15, 0.96


@part
def begin(tuning: Tuning, belief: Belief, row: int, reading: Doubles) -> None:
    """Start from a reading, the settled disturbance, and any velocity that may still hold."""
    mean, covariance, size = belief.means[row], belief.covariances[row], len(reading)
    covariance[:], belief.sensors[row] = 0, 0
    for i in range(size):
        if not np.isnan(reading[i]):
            mean[i] = reading[i]
        elif not abs(mean[i]) < STRIDE / tuning.period:
            mean[i] = 0
        belief.sensors[row, 0, i] = deviation = tuning.sensors[i]
        covariance[i, i] = (
            STRIDE / tuning.period if _unread(tuning, reading, i) else deviation
        ) ** 2
    for a in range(len(tuning.efforts)):
        mean[size + a] = belief.settled[row, a]
        covariance[size + a, size + a] = tuning.slow * tuning.efforts[a] ** 2
    belief.levels[row], belief.calm[row] = 1.0, np.inf


@part
def correct(
    wraps: Mask, tuning: Tuning, belief: Belief, scratch: Scratch, row: int, reading: Doubles
) -> bool:
    """Return False if the prediction and the reading have nothing to do with each other."""
    mean, covariance, targets = belief.means[row], belief.covariances[row], scratch.targets
    size, joints, sensors = len(reading), len(tuning.derived), belief.sensors[row]
    for i in range(size):
        if not abs(mean[i]) < np.inf:
            return False
        targets[i] = near(reading[i], mean[i]) if wraps[i] else reading[i]
        if _unread(tuning, reading, i):
            targets[i] = np.nan
    if _jumped(tuning, mean, covariance, scratch):
        return False
    _gauge(tuning, sensors, mean, targets)
    _screen(tuning, belief, scratch, row)
    if belief.calm[row] < SHOVE_SECONDS:
        _take_back(belief, scratch, row)

    level = belief.levels[row]
    for i in range(size):
        wanted = ((targets[i] - mean[i]) / SURPRISING) ** 2 - covariance[i, i] - sensors[0, i] ** 2
        if wanted > level * scratch.noise[i, i]:
            level = wanted / scratch.noise[i, i]
    if level > LOST:
        return False
    surprised = level > belief.levels[row]
    belief.calm[row] = 0.0 if surprised else belief.calm[row] + tuning.period
    for i in range(size):
        for j in range(size):
            covariance[i, j] += level * scratch.noise[i, j]
    # The state may have come late. A derived velocity allows for that, and is half a period old.
    for v in range(joints, size if surprised else 0):
        if tuning.derived[v - joints]:
            targets[v] = reading[v] + (mean[v] - scratch.before[v]) / 2
    for i in range(size):
        if not np.isnan(targets[i]):
            _measure(mean, covariance, scratch.vector, i, targets[i], sensors[0, i] ** 2)
    for i in range(size):
        sensors[1, i] = targets[i] - mean[i]
    _loosen(tuning, belief, row, level)
    return True


@part
def near(angle: float, other: float) -> float:
    """An angle, on the turn of another."""
    return float(angle - math.tau * np.rint((angle - other) / math.tau))


@part
def _unread(tuning: Tuning, reading: Doubles, i: int) -> bool:
    """Whether this is a velocity that no sensor gives. The positions tell a derived one sooner."""
    joints = len(tuning.derived)
    return bool(i >= joints and (tuning.derived[i - joints] or np.isnan(reading[i])))


@part
def _jumped(tuning: Tuning, mean: Doubles, covariance: Doubles, scratch: Scratch) -> bool:
    """Whether a joint with no velocity sensor has been put elsewhere, which is no sign of speed."""
    joints = len(tuning.derived)
    for i in range(joints):
        if np.isnan(scratch.targets[joints + i]):
            most = SURPRISING * math.sqrt(
                covariance[i, i] + scratch.noise[i, i] + tuning.sensors[i] ** 2
            )
            for a in range(len(tuning.spans)):
                most += JUMP * tuning.spans[a] * abs(scratch.slopes[2 * joints + a, i])
            if (
                abs(scratch.targets[i] - mean[i]) > most
                or abs(mean[i] - scratch.before[i]) > math.pi
            ):
                return True
    return False


@part
def _gauge(tuning: Tuning, sensors: Doubles, mean: Doubles, targets: Doubles) -> None:
    """Notice sensors that are noisier than in training, or that are not read a period apart.

    A reading's noise goes into the change before it and, reversed, into the change after it. What
    the model gets wrong keeps its sign for longer.
    """
    for i in range(len(tuning.sensors)):
        missed = targets[i] - mean[i] - sensors[1, i]
        factor = NOISIER if -missed * sensors[2, i] > sensors[0, i] ** 2 else QUIETER
        sensors[0, i], sensors[2, i] = max(factor * sensors[0, i], tuning.sensors[i]), missed


@part
def _screen(tuning: Tuning, belief: Belief, scratch: Scratch, row: int) -> None:
    """Leave out each velocity that is further from the prediction than the positions allow."""
    mean, targets, joints, moved = belief.means[row], scratch.targets, len(tuning.derived), 0.0
    for i in range(2 * joints):
        variance = belief.covariances[row, i, i] + belief.sensors[row, 0, i] ** 2
        room, miss = SURPRISING * math.sqrt(variance + scratch.noise[i, i]), targets[i] - mean[i]
        if i < joints:
            moved = max(moved, abs(miss) + room)
        elif BORNE_OUT * tuning.period * (abs(miss) - room) > moved:
            targets[i] = np.nan


@part
def _take_back(belief: Belief, scratch: Scratch, row: int) -> None:
    """Return to the settled disturbance, if the last step fits that far better."""
    mean, settled, changes = belief.means[row], belief.settled[row], scratch.vector
    size, as_it_is, as_it_was = len(mean) - len(settled), 0.0, 0.0
    for i in range(size):
        changes[i], miss = 0, scratch.targets[i] - mean[i]
        for a in range(len(settled)):
            changes[i] += scratch.slopes[size + a, i] * (settled[a] - mean[size + a])
        if not np.isnan(miss):
            variance = scratch.noise[i, i] + 2 * belief.sensors[row, 0, i] ** 2
            as_it_is += miss**2 / variance
            as_it_was += (miss - changes[i]) ** 2 / variance
    if as_it_is > 2 * as_it_was + SURPRISING**2:
        for i in range(size):
            mean[i] += changes[i]
        for a in range(len(settled)):
            mean[size + a] = settled[a]
            belief.covariances[row, size + a, :] = belief.covariances[row, :, size + a] = 0
        belief.levels[row] = 1.0


@routine
def _measure(
    mean: Doubles, covariance: Doubles, column: Doubles, i: int, value: float, variance: float
) -> None:
    """The Kalman update for one number of the state."""
    scale, miss = 1 / (covariance[i, i] + variance), value - mean[i]
    for k in range(len(mean)):
        column[k] = covariance[i, k]
    for k in range(len(mean)):
        gain, line = column[k] * scale, numbers_of(covariance[k])
        mean[k] += gain * miss
        for j in range(0, len(mean), COLUMNS):
            write(skip(line, j), read(skip(line, j)) - gain * read(skip(numbers_of(column), j)))
    for k in range(len(mean)):  # the same, but safe from rounding
        covariance[i, k] = covariance[k, i] = column[k] * scale * variance


@part
def _loosen(tuning: Tuning, belief: Belief, row: int, level: float) -> None:
    """Bound the disturbance, and let it change by the next step as this level of noise suggests."""
    mean, size, highest = belief.means[row], len(tuning.sensors), 1.0
    for a in range(len(tuning.most)):
        most, usual, k = tuning.most[a], tuning.efforts[a] ** 2, size + a
        mean[k] = min(max(mean[k], -most), most)
        if belief.calm[row] >= SHOVE_SECONDS:
            belief.settled[row, a] = mean[k]
        # What is too large for a load counts the less, the larger it is.
        largest = (most / SURPRISING) ** 2
        sudden = tuning.quick**2 * min((level - 1) * usual, largest)
        belief.covariances[row, k, k] += tuning.slow**2 * usual + sudden
        highest = max(highest, largest / usual)
    belief.levels[row] = 1 + (min(level, highest) - 1) * tuning.fading
