"""The final fit, of what the model predicts over each window: multiple shooting.

Each window's first state is fitted too. Noise then enters only what predictions are compared with,
and so biases nothing, even where the commands were a controller's answer to it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.learning.rigid.descent import descend, trust
from lookahead_planner.learning.rigid.prior import Prior
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.tasks.settings import MAX_DELAY

# Misses last, so a window counts as only this many independent numbers for each joint.
INDEPENDENT = 2
# Data pins down about this many parameters for each joint.
PER_JOINT = 10
# Of the variance of the misses that are not noise, the share that may be the parameters' fault.
LASTING = 0.1
# The prior's standard deviations: of delay plus lag, in seconds; of the lag's share of that; and of
# the seconds by which positions lead velocities, as they do if those are filtered.
LATENESS, LAG_SHARE, LEAD = 0.1, 2.0, 0.01
# An encoder that counts from where it was switched on has another zero in each recording. This is
# the standard deviation of those. Among more recordings than this, they average out.
ZERO, MOST_ZEROED = 0.03, 16
# Slopes are taken over these shares of a standard deviation: of the prior's, and of the misses'.
NUDGE, STATE_NUDGE = 1e-4, 0.1
STEPS_PER_JACOBIAN = 3
# First states are placed again until the misses change by less than this share.
MOST_PLACINGS, PLACED = 8, 0.05
RUNAWAY = 1e3
# A lag is kept if it is this many standard deviations from none.
CLEAR_LAG = 3.0


class Timing(NamedTuple):
    """In seconds, as in `Model`."""

    delay: float
    lag: float = 0.0

    @classmethod
    def of(cls, coordinates: Doubles) -> "Timing":
        lateness, share = coordinates * [LATENESS, LAG_SHARE]
        return cls(float(lateness * (1 - share)), float(lateness * share))

    @property
    def coordinates(self) -> Doubles:
        lateness = self.delay + self.lag
        return np.array([lateness / LATENESS, self.lag / (lateness or 1) / LAG_SHARE])


def unroll(
    mechanism: Mechanism, starts: Doubles, commands: Doubles, seconds: Doubles, stages: int
) -> Doubles:
    """(n, steps + 1, state). commands: (n, steps, actions). seconds: (n, steps)."""
    path = [starts]
    for step in range(commands.shape[1]):
        path.append(mechanism.advance(path[-1], commands[:, step], seconds[:, step], stages))
    return np.stack(path, 1)


def white_noise(misses: Doubles) -> Doubles:
    """(state,): the part of the misses that is new at each step, which is the sensors' own."""
    bends = np.abs(np.diff(misses, 3, axis=1)).reshape(-1, misses.shape[2]) / np.sqrt(20)
    most = 4 * np.quantile(bends, 0.9, axis=0)
    return np.asarray(np.sqrt(np.square(bends.clip(0, most)).mean(0)))


class Shooting:
    """A point is the prior's coordinates, then those of `zeros`, a `Timing`'s, and the lead.

    added: (n, steps, joints), efforts that act besides the commands.
    slopes: of the weighted misses, (n, point), where the last round began.
    """

    def __init__(
        self,
        prior: Prior,
        windows: Windows,
        start: Doubles,
        timing: Timing,
        stages: int,
        added: Doubles | None = None,
    ) -> None:
        self.prior, self.windows, self._stages, self._added = prior, windows, stages, added
        present, self._sources = np.unique(windows.sources, return_inverse=True)
        self._zeroed = len(present) if 1 < len(present) <= MOST_ZEROED else 0
        zeros = np.zeros(self._zeroed * len(windows.measured) // 2)
        self.point = np.concatenate([start, zeros, timing.coordinates, [0]])
        self._lagging = bool(timing.lag)
        self.starts, self._seconds = windows.states[:, 0].copy(), windows.seconds
        self.spread = np.ones(len(windows.measured))
        self._sent: tuple[Timing, Doubles] | None = None
        self._settle_starts()

    @property
    def timing(self) -> Timing:
        return Timing.of(self.point[-3:-1])

    def zeros(self, point: Doubles) -> Doubles:
        """(n, joints): what each window's recording reads where the mean of them all reads 0."""
        if not self._zeroed:
            return np.zeros_like(np.split(self.starts, 2, 1)[0])
        zeros = ZERO * point[self.prior.size : -3].reshape(self._zeroed, -1)
        return np.asarray((zeros - zeros.mean(0))[self._sources])

    def improve(self) -> float:
        """One round. It returns the share by which the sum of squares fell."""
        here, base = self.misfit(self.point), self._weighted(self.point)
        nudged = self.point + NUDGE * np.eye(len(self.point))
        slopes = np.array([(self._weighted(point) - base) / NUDGE for point in nudged])
        self.slopes = self._beyond_starts(slopes).reshape(len(slopes), -1).T
        bounds = np.outer([-np.inf, np.inf], np.ones(len(self.point)))
        bounds[:, : self.prior.size] = self.prior.bounds
        bounds[:, -3:-1] = np.array([[0, 0], [MAX_DELAY / LATENESS, self._lagging / LAG_SHARE]])
        self.point = descend(self.misfit, self.slopes, self.point, bounds, STEPS_PER_JACOBIAN)
        there = self.misfit(self.point)
        self._settle_starts()
        return float(1 - there @ there / (here @ here + 1e-300))

    def drop_doubtful_lag(self) -> float:
        """Make it a part of the delay, unless the data tells them apart. Returns what it moved."""
        covariance = np.linalg.inv(self.slopes.T @ self.slopes + np.eye(len(self.point)))
        if self.point[-2] > CLEAR_LAG * np.sqrt(covariance[-2, -2]):
            return 0.0
        lag, self.point[-2], self._lagging = self.timing.lag, 0, False
        return lag

    def misfit(self, point: Doubles) -> Doubles:
        """The weighted misses that no other first states would mend."""
        return self._beyond_starts(self._weighted(point)[None]).ravel()

    def misses(self, point: Doubles, starts: Doubles) -> Doubles:
        """(n, steps + 1, state). A prediction that runs away counts as a large miss."""
        timing = Timing.of(point[-3:-1])
        if not self._sent or self._sent[0] != timing:
            self._sent = timing, self.windows.commands(*timing)
        mechanism, commands = self.prior.mechanism(point[: self.prior.size]), self._sent[1]
        if self._added is not None:  # as commands, and to passive joints too
            commands = self._added / mechanism.parameters.gain
            commands[..., mechanism.driven] += self._sent[1]
            mechanism = replace(mechanism, driven=tuple(range(commands.shape[2])))
        with np.errstate(all="ignore"):
            path = unroll(mechanism, starts, commands, self._seconds, self._stages)
            positions, velocities = np.split(path, 2, -1)
            positions += LEAD * point[-1] * np.split(self.windows.measured, 2)[1] * velocities
            positions += self.zeros(point)[:, None]
        return np.asarray(
            np.nan_to_num(path - self.windows.states, nan=RUNAWAY).clip(-RUNAWAY, RUNAWAY)
        )

    def plain_misses(self) -> Doubles:
        """Those that a planner will meet, which knows of no lead. It ends the fit."""
        self.point[-1] = 0
        self._settle_starts()
        return self.misses(self.point, self.starts)

    def _weighted(self, point: Doubles) -> Doubles:
        return np.reshape(self._weights * self.misses(point, self.starts), (len(self.starts), -1))

    def _beyond_starts(self, rows: Doubles) -> Doubles:
        """rows: (k, n, misses of a window), which it overwrites."""
        by_window = rows.swapaxes(0, 1)
        by_window -= by_window @ self._basis @ self._basis.swapaxes(1, 2)
        return rows

    def _settle_starts(self) -> None:
        """The first states and the weights depend on each other."""
        for _ in range(MOST_PLACINGS):
            before = self.spread
            self._place_starts()
            if np.abs(np.log(self.spread / before)).max() < PLACED:
                break

    def _place_starts(self) -> None:
        """Weigh the misses anew, and take one Gauss-Newton step for each window's first state."""
        misses, measured = self.misses(self.point, self.starts), self.windows.measured
        sizes = np.sqrt(np.square(misses).mean(1))
        scale = np.quantile(sizes, 0.75, axis=0) + 1e-9
        trusted = trust(np.sqrt(np.square(sizes / scale)[:, measured].mean(1)))[:, None]
        self.spread = np.sqrt(np.square(trusted * sizes).mean(0)) + 1e-7
        # Noise averages out over the data, but a fault of the model does not. However long the
        # data, it says nothing of a change that is small beside what the model misses anyway.
        noisy = np.square(white_noise(misses) / self.spread).clip(0, 1)[measured].mean()
        counted = 1 / (1 / (INDEPENDENT * len(misses)) + LASTING * (1 - noisy) / PER_JOINT)
        share = counted * len(measured) / 2 / misses[..., measured].size
        self._weights = (trusted * measured / self.spread)[:, None] * np.sqrt(share)

        nudges = STATE_NUDGE * np.diag(self.spread)
        changes = [self.misses(self.point, self.starts + nudge) - misses for nudge in nudges]
        slopes = np.stack([self._weights * change for change in changes], -1)
        slopes = slopes.reshape(len(misses), -1, len(nudges))
        # A joint that sticks forgets its first velocity, so nothing else would decide on that.
        normal = slopes.swapaxes(1, 2) @ slopes + 1e-6 * STATE_NUDGE**2 * np.eye(len(nudges))
        whitening = np.linalg.inv(np.linalg.cholesky(normal)).swapaxes(1, 2)
        self._basis = slopes @ whitening
        weighted = (self._weights * misses).reshape(len(misses), 1, -1)
        moved = self.starts - (whitening @ (weighted @ self._basis).swapaxes(1, 2))[..., 0] @ nudges
        costs = [
            np.square(self._weights * m).sum((1, 2))
            for m in (self.misses(self.point, moved), misses)
        ]
        self.starts = np.where((costs[0] < costs[1])[:, None], moved, self.starts)
