"""A Kalman filter for an arm's `Unknowns` and its delay, from its efforts and its motion.

A wrist may turn out a thousand times as heavy as its URDF says. So every variance is in proportion
to what is now believed of its joint, and beliefs start on the light side, where feedback is stable.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.exploration.stall import stalled
from lookahead_planner.exploration.unknowns import BORNE, Unknowns
from lookahead_planner.tasks.robot import RobotTask

# It learns up to this many times a second, from rows that are smoothed twice with that constant.
RATE, SMOOTH_SECONDS = 100, 0.015
# Seconds from a command to its effect, a motor's lag included. One estimate is kept for each.
DELAYS = np.array([0, 4, 8, 12, 16, 22, 30, 40, 55, 75, 100]) / 1000
# The delay to go by at first, how strongly, and the seconds that evidence for another counts for.
FIRST_DELAY, LEANING, EVIDENCE_SECONDS = 0.016, 0.3, 2.0
# A row is off by the effort that takes a joint to top speed in a second, and by these shares of
# its viscous friction at that speed and of its dry friction.
ROUGH = 0.1
JITTER = 30
# The offset takes up what is left over in this time.
OFFSET_SECONDS = 0.1
# Variances grow by this share of a joint's own size a second, and at first, for so long, by more.
DRIFT, EARLY_DRIFT, EARLY_SECONDS = 0.1, 3.0, 2.0
# The first states come before the first command has acted, so they cannot settle what is borne.
BORNE_SECONDS = 0.05
# A joint slides above this share of its top speed, or this many times its sensor's noise.
CREEP, NOISES, NOISE_SECONDS = 0.04, 2.0, 0.5
# A joint is behind if its velocity is off by this share of its top speed.
BEHIND = 0.1
# After so long stuck or behind, its friction or its inertia is taken to grow e-fold in that time.
PATIENCE_SECONDS, GROWTH_SECONDS = 0.05, 0.12
# A joint that stands for so long against friction of this share of its effort is blocked.
BLOCKED_SECONDS, MOST_DRY = 0.5, 0.3


class Estimator:
    """top: (joints,), the speeds to go by.

    values, mechanism, delay: the likeliest so far. lagging: some joint is stuck or behind.
    """

    def __init__(self, task: RobotTask, unknowns: Unknowns, top: Doubles) -> None:
        self.unknowns, self._top, self._wraps = unknowns, top, task.wraps[: len(top)]
        self._names = list(task.joints)
        self._most_dry = MOST_DRY * np.ptp(task.command_limits, axis=0) / 2
        self._stride = stride = max(1, int(task.rate / RATE))
        self._period = stride / task.rate
        self._values = np.tile(unknowns.first[:, None], len(DELAYS))
        self._covariance = unknowns.covariance.copy()
        # For each delay, the share that each recent command has in the last interval.
        late = DELAYS[:, None] * task.rate
        ages = np.arange(math.ceil(late.max()) + stride)
        self._shares = (np.minimum(ages + 1, late + stride) - np.maximum(ages, late)).clip(0)
        self._shares /= stride
        self._misses = np.zeros((len(top), len(DELAYS)))
        self._age, self._size, self._noise = 0.0, 0 * top, 0 * top
        self._choose()

    def restart(self, state: Doubles, command: Doubles) -> None:
        """The arm has long been under this command. What has been learned is kept."""
        self._sent = np.tile([command, 0 * command], (self._shares.shape[1], 1, 1))
        self._before, self._steps, self.lagging = state, 0, False
        self._stuck, self._behind, self._blocked = np.zeros((3, len(command)))
        self._recent = np.tile(state[1], (4, 1))
        self._smooth = np.zeros((2, len(command), self.unknowns.size + len(DELAYS)))

    def direction(self, velocity: Doubles) -> Doubles:
        """From -1 to 1: the share of its dry friction that a joint has to overcome for this."""
        return np.asarray((velocity / (CREEP * self._top)).clip(-1, 1))

    def observe(self, state: Doubles, command: Doubles, pushed: Doubles, miss: Doubles) -> None:
        """Take in a state, (2, joints), and the command that was sent a period before it.

        pushed: the `direction` that the command was for. miss: the velocity that each joint lacks.
        """
        self._sent[1:] = self._sent[:-1]
        self._sent[0] = command, pushed
        self._steps += 1
        if self._steps % self._stride:
            return
        before, self._before = self._before, state
        position = before[0] + shortest(state[0] - before[0], self._wraps) / 2
        velocity, acceleration = (state[1] + before[1]) / 2, (state[1] - before[1]) / self._period
        # The friction of a joint that stands still is whatever holds back the push.
        pushed = self._shares[self._chosen] @ self._sent[:, 1]
        sliding = self._sliding(state[1], velocity)
        direction = sliding + (1 - np.abs(sliding)) * pushed
        rows = self.unknowns.regressor(position, velocity, acceleration, direction)
        efforts = (self._shares @ self._sent[:, 0]).T
        share, smooth = 1 - math.exp(-self._period / SMOOTH_SECONDS), self._smooth
        smooth[0] += share * (np.hstack([rows, efforts]) - smooth[0])
        smooth[1] += share * (smooth[0] - smooth[1])

        inertia = self.mechanism.mass_matrix(position).diagonal()
        rows, efforts = np.hsplit(smooth[1], [self.unknowns.size])
        self._update(rows, efforts, self._drift(inertia))
        self._check(np.abs(sliding) < 1)
        self._grow(inertia, (np.abs(pushed) > 0.9) & (np.abs(sliding) < 1), miss)
        self._bound()
        self._choose()

    def _sliding(self, reading: Doubles, velocity: Doubles) -> Doubles:
        """From -1 to 1. Noise shows in the third difference of readings, where motion does not."""
        self._recent = np.vstack([self._recent[1:], reading])
        # Each is taken to be no more than a few times the last, so that a jolt is not noise.
        noise = np.abs([1, -3, 3, -1] @ self._recent) / math.sqrt(40 / math.pi)
        noise = np.minimum(noise, 3 * self._noise + CREEP * self._top)
        self._noise += (
            self._period / min(NOISE_SECONDS, self._age + self._period) * (noise - self._noise)
        )
        creep = np.maximum(CREEP * self._top, NOISES * self._noise)
        return np.asarray((velocity / creep).clip(-1, 1))

    def _drift(self, inertia: Doubles) -> Doubles:
        """Let the variances grow for a period, and return those of the rows."""
        u, period, top = self.unknowns, self._period, self._top
        viscous, dry = self.values[u.viscous], self.values[u.dry]
        size = (inertia + ROUGH * viscous) * top + ROUGH * dry
        noise = size**2 / RATE / period * (1 + (JITTER * self._noise / top) ** 2)
        self._age += period
        drift = period * (DRIFT + EARLY_DRIFT * math.exp(-self._age / EARLY_SECONDS))
        # What was learned of a joint that was taken for lighter is worth that much less.
        drift += np.maximum(1 - (self._size / size) ** 2, 0)
        self._size = np.maximum(size, self._size)
        variances = self._covariance.reshape(-1)[:: u.size + 1]
        variances[u.rotor] += drift * (size / top) ** 2
        variances[u.viscous] += drift * ((size**2 + dry**2) / top**2 + viscous**2)
        variances[u.dry] += drift * (size**2 + dry**2)
        variances[u.offset] += noise * (period / OFFSET_SECONDS) ** 2
        variances[u.borne] += (
            BORNE**2 * period / BORNE_SECONDS * math.exp(-self._age / BORNE_SECONDS)
        )
        return np.asarray(noise)

    def _update(self, rows: Doubles, efforts: Doubles, noise: Doubles) -> None:
        """The delays differ only in their efforts, (joints, delays), so they share one gain."""
        misses, cross = efforts - rows @ self._values, rows @ self._covariance
        spread = cross @ rows.T + np.diag(noise)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        root = whiten @ cross
        self._values += root.T @ (whiten @ misses)
        self._covariance -= root.T @ root
        squares = misses**2 / spread.diagonal()[:, None]
        self._misses += self._period / EVIDENCE_SECONDS * (squares - self._misses)

    def _check(self, standing: Mask) -> None:
        """Raise for a joint that is blocked, and forget the efforts that would later fling it."""
        u = self.unknowns
        self._blocked = standing * (
            self._blocked + self._period * (self.values[u.dry] >= self._most_dry)
        )
        for i in np.flatnonzero(self._blocked > BLOCKED_SECONDS).tolist():
            self._values[[part.start + i for part in (u.rotor, u.viscous, u.dry, u.offset)]] = 0
            self._choose()
            raise stalled(self._names[i])

    def _grow(self, inertia: Doubles, stuck: Mask, miss: Doubles) -> None:
        """Efforts that are far too small for a joint teach nothing, so they have to be raised."""
        u, period = self.unknowns, self._period
        way = np.sign(miss) * ((np.abs(miss) > BEHIND * self._top) & ~stuck)
        self._stuck = stuck * (self._stuck + period)
        self._behind = self._behind * (self._behind * way > 0) + way * period
        waited = np.abs([self._stuck, self._behind]) > PATIENCE_SECONDS + self.delay
        rougher, heavier = waited * period / GROWTH_SECONDS
        dry, self.lagging = self.values[u.dry], bool(waited.any())
        self._values[u.dry] += (rougher * (dry < self._most_dry) * (dry + self._size))[:, None]
        self._values[u.rotor] += (heavier * inertia)[:, None]
        variances = self._covariance.reshape(-1)[:: u.size + 1]
        variances[u.dry] += rougher * dry**2
        variances[u.rotor] += heavier * inertia**2

    def _bound(self) -> None:
        """What an unknown may not take up goes to those that could stand in for it."""
        (low, high), values = self.unknowns.bounds[..., None], self._values
        for i in np.flatnonzero(((values < low) | (values > high)).any(1)).tolist():
            beyond = values[i] - np.minimum(np.maximum(values[i], low[i]), high[i])
            values -= self._covariance[i, :, None] * (beyond / self._covariance[i, i])
        np.clip(values, low, high, out=values)

    def _choose(self) -> None:
        leaning = LEANING * np.abs(DELAYS / FIRST_DELAY - 1) * math.exp(-self._age)
        self._chosen = int((np.log(self._misses + 1e-3).mean(0) + leaning).argmin())
        self.values, self.delay = self._values[:, self._chosen].copy(), float(DELAYS[self._chosen])
        self.mechanism = self.unknowns.mechanism(self.values)
