"""A Kalman filter for an arm's `Unknowns` and its delay, from its efforts and its motion.

A wrist may turn out a thousand times as heavy as its URDF says. So every variance is in proportion
to what is now believed of its joint, and beliefs start on the light side, where feedback is stable.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.exploration.axes import AxisCheck
from lookahead_planner.exploration.jitter import USUAL, Jitter
from lookahead_planner.exploration.stall import stalled
from lookahead_planner.exploration.unknowns import BORNE, Unknowns
from lookahead_planner.tasks.robot import RobotTask

# It learns about this many times a second, from rows that are smoothed twice with that constant.
RATE, SMOOTH_SECONDS = 100, 0.015
# Noise that passes for acceleration makes a joint seem light. So rows are smoothed further, until
# it is under this share of the top speed a second.
QUIET = 0.15
# Seconds from a command to its effect, a motor's lag included. One estimate is kept for each.
DELAYS = np.array([0, 4, 8, 12, 16, 22, 30, 40, 55, 75, 100]) / 1000
# Inertia that is not yet known passes for delay. So it leans to this one, so much, for so long.
FIRST_DELAY, LEANING, LEANING_SECONDS = 0.016, 0.3, 4.0
# Misses are remembered for this long. Squares under that share of their variance tell nothing.
MISS_SECONDS, LEAST_MISS = 2.0, 1e-3
# A joint's size is the effort that takes it to top speed in a second, and this share of its
# friction. A row is off by that, and its variance grows by so many times its recent misses.
ROUGH, WARINESS = 0.1, 10.0
# The offset takes up what is left over in this time.
OFFSET_SECONDS = 0.1
# Variances grow by this share of a joint's size a second, and at first, for so long, by more.
DRIFT, EARLY_DRIFT, EARLY_SECONDS = 0.1, 3.0, 2.0
# The same for the scales, which say little until the arm moves briskly.
SCALE_DRIFT, SCALE_SECONDS = 0.3, 5.0
# The first states come before the first command has acted, so they cannot settle what is borne.
BORNE_SECONDS = 0.05
# Shares of a joint's top speed: above which it slides, and by which it may be off before it lags.
CREEP, BEHIND = 0.04, 0.1
# After so long stuck or behind, its friction or its inertia is taken to grow e-fold in that time.
PATIENCE_SECONDS, GROWTH_SECONDS = 0.05, 0.12
# A joint that speeds up away from its course may be falling. What holds it is then in doubt by its
# whole weight in so long, and its inertia is taken to grow e-fold in that time.
DOUBT_SECONDS, FALLING_SECONDS = 0.05, 0.04
# That is for these seconds from a start. Later it is likelier an overshoot, which this would feed.
START_SECONDS = 0.4
# Friction rises by at most this share of a joint's effort a second, or it would break away hard.
RAMP = 0.1
# A joint is blocked if this share of its effort more does not move it. Friction that turns round
# takes twice its own size, so a joint that has slid only the other way, and gained this share of
# its top speed, gets that one.
MOST_PUSH, SLID, FIRST_TURN = 0.4, 0.06, 0.65


class Estimator:
    """top: (joints,), the speeds to go by.

    values, mechanism, delay: the likeliest so far. lagging: some joint is stuck or behind.
    proven: the last mechanism under which no joint ran away. A reversed motor spoils later ones.
    """

    def __init__(self, task: RobotTask, unknowns: Unknowns, top: Doubles) -> None:
        self.unknowns, self._top, self._wraps = unknowns, top, task.wraps[: len(top)]
        self._names = list(task.joints)
        self._reach = np.ptp(task.command_limits, axis=0) / 2
        self._stride = stride = max(1, round(task.rate / RATE))
        self._period = stride / task.rate
        self.jitter, self._axes = Jitter(top, self._period), AxisCheck(task, unknowns, top)
        self._weights = np.abs(unknowns.weight(task.random_poses())).max(0)
        self._values = np.tile(unknowns.first[:, None], len(DELAYS))
        self._covariance = unknowns.covariance.copy()
        # For each delay, the share that each recent command has in the last interval.
        late = DELAYS[:, None] * task.rate
        ages = np.arange(math.ceil(late.max()) + stride)
        overlaps = np.minimum(ages + 1, late + stride) - np.maximum(ages, late)
        self._shares = overlaps.clip(0) / stride
        self._misses = np.zeros((len(top), len(DELAYS)))
        self._age, self._size = 0.0, 0 * top
        self._slid = np.zeros((2, len(top)), bool)  # backwards, and forwards
        self._choose()
        self.proven = self.mechanism

    def restart(self, state: Doubles, command: Doubles) -> None:
        """The arm has long been under this command. What has been learned is kept."""
        self._sent = np.tile([command, 0 * command], (self._shares.shape[1], 1, 1))
        # At high rates, its work and the course's then fall in different periods.
        self._before, self._steps, self.lagging = state, self._stride // 2, False
        self._stuck, self._behind, self._lack = np.zeros((3, len(command)))
        self._unjammed = command
        self._smooth = np.zeros((2, len(command), self.unknowns.size + len(DELAYS)))
        self.jitter.restart(state[1])
        self._axes.restart()

    def direction(self, velocity: Doubles) -> Doubles:
        """From -1 to 1: the share of its dry friction that a joint has to overcome for this."""
        return np.asarray((velocity / (CREEP * self._top)).clip(-1, 1))

    def observe(self, state: Doubles, command: Doubles, pushed: Doubles, lack: Doubles) -> None:
        """Take in a state, (2, joints), and the command that was sent a period before it.

        pushed: the `direction` that the command was for. lack: of velocity, in each joint.
        """
        self._sent[1:] = self._sent[:-1]
        self._sent[0] = command, pushed
        self._steps += 1
        if self._steps % self._stride:
            return
        before, self._before, size = self._before, state, self.unknowns.size
        self.jitter.add(state[1])
        position = before[0] + shortest(state[0] - before[0], self._wraps) / 2
        velocity, acceleration = (state[1] + before[1]) / 2, (state[1] - before[1]) / self._period
        share = velocity / np.maximum(CREEP * self._top, USUAL * self.jitter.noise)
        sliding, pushed = np.abs(share) >= 1, self._shares[self._chosen] @ self._sent[:, 1]
        # The friction of a joint that stands still is whatever holds back the push.
        direction = np.where(sliding, np.sign(share), share + (1 - np.abs(share)) * pushed)
        motion = position, velocity, acceleration, direction
        efforts = self._shares @ self._sent[:, 0]
        self._axes.add(np.array([*motion, efforts[self._chosen]]), sliding)

        loud = (self.jitter.noise / self._top).max() / QUIET
        seconds = max(SMOOTH_SECONDS, (loud**2 * self._period / 4) ** (1 / 3))
        taken, smooth = 1 - math.exp(-self._period / seconds), self._smooth
        smooth[0] += taken * (np.hstack([self.unknowns.regressor(*motion), efforts.T]) - smooth[0])
        smooth[1] += taken * (smooth[0] - smooth[1])
        self._lack += taken * (lack - self._lack)

        inertia = self.mechanism.mass_matrix(position).diagonal()
        away = -np.sign(velocity) * self._lack > BEHIND * self._top
        if self.starting:
            self._catch(inertia, away & (velocity * acceleration > 0) & ~self.jitter.chatter)
        self._update(smooth[1, :, :size], smooth[1, :, size:], self._drift(inertia))
        self._grow(inertia, ~sliding & (pushed * self._lack > CREEP * self._top))
        self._slid |= sliding & (np.outer([-1, 1], velocity) > SLID * self._top)
        self._check(position, command, ~sliding & (np.abs(pushed) > 1 / 2))
        self._bound()
        self._choose()
        if not away.any():
            self.proven = self.mechanism

    @property
    def starting(self) -> bool:
        """Whether a joint that runs off has most likely been sent the wrong weight."""
        return self._steps * self._period / self._stride < START_SECONDS

    @property
    def _variances(self) -> Doubles:
        """The covariance's diagonal, to write to."""
        return np.einsum("ii->i", self._covariance)  # type: ignore[no-any-return]

    def _drift(self, inertia: Doubles) -> Doubles:
        """Let the variances grow for a period, and return those of the rows."""
        parts, period, top, variances = self.unknowns, self._period, self._top, self._variances
        scales, viscous, dry = (self.values[p] for p in (parts.scales, parts.viscous, parts.dry))
        size = (inertia + ROUGH * viscous) * top + ROUGH * dry
        noise = size**2 / RATE / period * (1 + WARINESS * self._misses[:, self._chosen])
        self._age += period
        fading = np.exp(-self._age / np.array([EARLY_SECONDS, SCALE_SECONDS, BORNE_SECONDS]))
        # What was learned of a joint that was taken for lighter is worth that much less.
        outgrown = np.maximum(1 - (self._size / size) ** 2, 0)
        drift = period * (DRIFT + EARLY_DRIFT * fading[0]) + outgrown
        self._size = np.maximum(size, self._size)
        variances[parts.scales] += period * SCALE_DRIFT * fading[1] * (scales**2 + 1)
        variances[parts.borne] += period / BORNE_SECONDS * fading[2] * BORNE**2
        variances[parts.rotor] += drift * (size / top) ** 2
        variances[parts.viscous] += drift * ((size**2 + dry**2) / top**2 + viscous**2)
        variances[parts.dry] += drift * (size**2 + dry**2)
        variances[parts.offset] += noise * (period / OFFSET_SECONDS) ** 2
        return np.asarray(noise)

    def _catch(self, inertia: Doubles, falling: Mask) -> None:
        """Otherwise a fall passes for the work of a small effort on a joint with no inertia."""
        parts, share = self.unknowns, falling * self._period
        self._variances[parts.offset] += share / DOUBT_SECONDS * self._weights**2
        self._values[parts.rotor] += (share / FALLING_SECONDS * inertia)[:, None]

    def _update(self, rows: Doubles, efforts: Doubles, noise: Doubles) -> None:
        """The delays differ only in their efforts, (joints, delays), so they share one gain."""
        misses, cross = efforts - rows @ self._values, rows @ self._covariance
        spread = cross @ rows.T + np.diag(noise)
        whiten = np.linalg.inv(np.linalg.cholesky(spread))
        root = whiten @ cross
        self._values += root.T @ (whiten @ misses)
        self._covariance -= root.T @ root
        squares = misses**2 / spread.diagonal()[:, None]
        self._misses += min(1, self._period / MISS_SECONDS) * (squares - self._misses)

    def _check(self, position: Doubles, command: Doubles, jammed: Mask) -> None:
        """Raise for a joint that is blocked, and forget the efforts that would later fling it.

        jammed: the joints that are pushed, and stand.
        """
        stuck = self._stuck > PATIENCE_SECONDS
        self._unjammed = np.where(jammed, self._unjammed, command)
        push = command - self._unjammed
        turns = np.where(push > 0, self._slid[0] & ~self._slid[1], self._slid[1] & ~self._slid[0])
        blocked = stuck & (np.abs(push) > np.where(turns, FIRST_TURN, MOST_PUSH) * self._reach)
        if not blocked.any():
            return
        parts, joints = self.unknowns, np.flatnonzero(jammed)
        excess = self.mechanism.holding(position) - self._unjammed
        self._values[parts.offset][joints] -= excess[joints, None]
        for part in (parts.rotor, parts.viscous, parts.dry):
            self._values[part][joints] = 0
        self._choose()
        self.proven = self.mechanism
        also = f" Or friction and unknown weight take over {MOST_PUSH:.0%} of its 'command' limit"
        raise stalled(self._names[blocked.argmax()], also)

    def _grow(self, inertia: Doubles, stuck: Mask) -> None:
        """Efforts that are far too small for a joint teach nothing, so they have to be raised."""
        parts, period = self.unknowns, self._period
        way = np.sign(self._lack) * ((np.abs(self._lack) > BEHIND * self._top) & ~stuck)
        self._stuck = np.where(stuck, self._stuck + period, 0)
        self._behind = np.where(self._behind * way > 0, self._behind, 0) + way * period
        waited = np.abs([self._stuck, self._behind]) > PATIENCE_SECONDS + self.delay
        self.lagging = bool(waited.any())
        if not self.lagging:
            return
        (rougher, heavier), dry = waited * period / GROWTH_SECONDS, self.values[parts.dry]
        more = np.minimum(rougher * (dry + self._size), period * RAMP * self._reach)
        self._values[parts.dry] += more[:, None]
        self._values[parts.rotor] += (heavier * inertia)[:, None]
        self._variances[parts.dry] += more * dry
        self._variances[parts.rotor] += heavier * inertia**2
        # The efforts so far did not move it either, and must not count against the new friction.
        self._sent[:, 0] += more * self._sent[:, 1]
        self._smooth[..., parts.size :] += self._smooth[..., parts.dry] @ more[:, None]

    def _bound(self) -> None:
        """What an unknown may not take up goes to those that could stand in for it."""
        (low, high), values = self.unknowns.bounds[..., None], self._values
        for i in np.flatnonzero(((values < low) | (values > high)).any(1)).tolist():
            beyond = values[i] - np.minimum(np.maximum(values[i], low[i]), high[i])
            values -= self._covariance[i, :, None] * (beyond / self._covariance[i, i])
        np.clip(values, low, high, out=values)

    def _choose(self) -> None:
        leaning = LEANING * math.exp(-self._age / LEANING_SECONDS) * abs(DELAYS / FIRST_DELAY - 1)
        self._chosen = int((np.log(self._misses + LEAST_MISS).mean(0) + leaning).argmin())
        self.values, self.delay = self._values[:, self._chosen].copy(), float(DELAYS[self._chosen])
        self.mechanism = self.unknowns.mechanism(self.values)
