"""A first fit, of inverse dynamics, which needs no good guess to start from.

No acceleration is ever read off. Each joint's equation of motion is integrated over a window,
against sines that vanish at its ends, so that the sensors' noise averages out.
"""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.learning.rigid.descent import descend, trust
from lookahead_planner.learning.rigid.prior import Prior
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.tasks.settings import MAX_DELAY

MOST_SINES, STEPS_PER_SINE = 6, 4
# Under this share of its usual speed, a joint's friction may have any sign and size.
SLOW = 0.05
# A window counts half if its joint is that slow for this share of it.
STICKING = 0.15
# The fit ends with a round that lowers `surprise` by less than this.
ROUNDS, SETTLED = 40, 1e-3
DELAY_SPACING, MOST_DELAYS = 0.005, 2


class Rough(NamedTuple):
    """coordinates: the prior's. misses: (joints,), rms, in command units.

    surprise: minus the log of how likely it makes the data, for each number of that.
    """

    coordinates: Doubles
    misses: Doubles
    surprise: float


class Equations:
    """A row for each window, sine and joint. The efforts are linear in all parameters but gain.

    sines: (n, sines, steps), each step's weight. sliding: (n, 1, joints), each window's.
    """

    def __init__(self, prior: Prior, windows: Windows, guess: Mechanism | None = None) -> None:
        """guess: one with other axes than the prior's."""
        self.prior, self.windows = prior, windows
        self._guess = guess = guess or prior.guess
        self._driven = list(guess.driven)
        seconds, places = windows.seconds, prior.places
        q, v, a = windows.middles()
        whole = seconds.sum(1, keepdims=True)
        phases = np.pi * (seconds.cumsum(1) - seconds / 2) / whole
        orders = np.arange(1, 1 + min(MOST_SINES, seconds.shape[1] // STEPS_PER_SINE))
        self.sines = (
            np.sin(orders[:, None] * phases[:, None]) * (np.pi / 2 * seconds / whole)[:, None]
        )

        signs = v / np.hypot(v, SLOW * np.sqrt(np.square(v).mean((0, 1))) + 1e-12)
        self.sliding = 1 / np.hypot(1, (1 - np.square(signs)).mean(1, keepdims=True) / STICKING)
        joints = np.arange(q.shape[2])
        self._terms = np.zeros((len(q), len(orders), len(joints), len(guess.parameters.flat())))
        self._terms[..., places.inertias.ravel()] = self.integrate(guess.regressor(q, v, a))
        self._terms[..., places.carried.ravel()] = -self.integrate(guess.weight_regressor(q))
        for place, term in (
            (places.rotor, a),
            (places.viscous, v),
            (places.dry, signs),
            (places.offset, 0 * v - 1),
        ):
            self._terms[:, :, joints, place] = self.integrate(term)

        # A driven joint's equation is divided by its gain. A passive one's is divided by its own
        # inertia, as a share of the prior's, or else a lighter link would always fit it better.
        self._divisors = np.zeros(self._terms.shape[2:])
        self._divisors[self._driven, places.gain[self._driven]] = 1
        for joint in np.setdiff1d(joints, self._driven):
            still, row = 0 * joints, self._divisors[joint]
            pushed, held = (guess.regressor(q[:, 0], still, x) for x in (joints == joint, still))
            row[places.inertias.ravel()] = (pushed - held)[:, joint].mean(0)
            row[places.rotor[joint]] = 1
            row /= row @ prior.flat(np.zeros(prior.size))

    def under(self, prior: Prior) -> "Equations":
        """The same equations with another prior."""
        other = copy(self)
        other.prior = prior
        return other

    def unexplained(self, rough: Rough) -> float:
        """The largest of the driven joints' misses, as a share of how far its efforts vary."""
        spread = self.efforts(rough.coordinates)[:, 0].std(0)
        return float((rough.misses / (spread + 1e-12))[self._driven].max())

    def integrate(self, values: Doubles) -> Doubles:
        """(n, steps, ...) -> (n, sines, ...)"""
        sums = self.sines @ values.reshape(*values.shape[:2], -1)
        return np.asarray(sums.reshape(*sums.shape[:2], *values.shape[2:]))

    def commands(self, delay: float, lag: float = 0.0) -> Doubles:
        """(n, sines, joints): the other side of the equations."""
        sent = np.zeros(self._terms.shape[:3])
        sent[..., self._driven] = self.integrate(self.windows.commands(delay, lag))
        return sent

    def efforts(self, coordinates: Doubles) -> Doubles:
        """(n, sines, joints): the commands that would have moved this mechanism so."""
        return np.asarray(self._terms @ self.prior.flat(coordinates) / self.units(coordinates))

    def units(self, coordinates: Doubles) -> Doubles:
        """(joints,): the effort that a unit of each joint's equation stands for."""
        return np.asarray(self._divisors @ self.prior.flat(coordinates))

    def solve(self, sent: Doubles, start: Doubles | None = None, rounds: int = ROUNDS) -> Rough:
        """sent: as `commands` gives them."""
        point, last = np.zeros(self.prior.size) if start is None else start, np.inf
        for _ in range(rounds + 1):
            weights, rough = self._weigh(point, sent)
            if last - rough.surprise < SETTLED:
                break
            last = rough.surprise
            point = descend(
                partial(self._misfit, sent, weights),
                (weights[..., None] * self.slopes(point)).reshape(-1, len(point)),
                point,
                self.prior.bounds,
            )
        # Efforts that a light mechanism misses are larger accelerations than a heavy one's.
        found = self._guess.with_parameters(self.prior.parameters(rough.coordinates))
        poses = self.windows.states[:, 0, : sent.shape[2]]
        inertia = np.linalg.slogdet(found.mass_matrix(poses))[1].mean() / sent.shape[2]
        inertia -= np.log(self.units(rough.coordinates)).mean()
        return rough._replace(surprise=rough.surprise - inertia)

    def likely_delays(self) -> list[float]:
        """Those with which some parameters, physical or not, explain the commands well.

        Commands that repeat are explained a period later too, so no delay is always among them.
        """
        start = np.zeros(self.prior.size)
        slopes, guessed = self.slopes(start), self.efforts(start)
        spread = self.commands(0.0).std(0) + guessed.std(0) + 1e-12
        delays = np.arange(0, MAX_DELAY + DELAY_SPACING, DELAY_SPACING)
        gaps = np.stack([self.commands(delay) - guessed for delay in delays], -1)
        for _ in range(2):  # the first pass finds out how much to trust each joint
            weights = (self.sliding / spread)[..., None]
            x, y = ((weights * part).reshape(-1, part.shape[-1]) for part in (slopes, gaps))
            left = y - x @ np.linalg.solve(x.T @ x + 0.01 * np.eye(x.shape[1]), x.T @ y)
            sizes = np.abs(left).reshape(gaps.shape).mean(0) + 1e-9
            scores = np.log(sizes).mean((0, 1))
            spread = spread * sizes[..., scores.argmin()]
        around = np.pad(scores, 1, constant_values=np.inf)
        dips = np.flatnonzero((scores <= around[:-2]) & (scores <= around[2:]))
        return sorted({0.0, *delays[dips[np.argsort(scores[dips])[:MOST_DELAYS]]].tolist()})

    def _misfit(self, sent: Doubles, weights: Doubles, point: Doubles) -> Doubles:
        return (weights * (self.efforts(point) - sent)).ravel()

    def slopes(self, point: Doubles) -> Doubles:
        """(n, sines, joints, coordinates): the Jacobian of `efforts`."""
        slopes = self.prior.slopes(point)
        linear = (self._terms.reshape(-1, len(slopes)) @ slopes).reshape(*self._terms.shape[:3], -1)
        linear -= self.efforts(point)[..., None] * (self._divisors @ slopes)
        return np.asarray(linear / self.units(point)[:, None])

    def _weigh(self, point: Doubles, sent: Doubles) -> tuple[Doubles, Rough]:
        misses = (self.efforts(point) - sent) * self.sliding
        weights = trust(np.sqrt(np.square(misses).mean(1, keepdims=True)))
        spread = np.sqrt(np.square(weights * misses).mean(0)) + 1e-9 * np.abs(sent).max()
        surprise = np.log(spread).mean() + point @ point / 2 / misses.size
        return self.sliding * weights / spread, Rough(point, spread[0], float(surprise))
