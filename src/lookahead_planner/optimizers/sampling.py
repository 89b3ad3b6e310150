"""What the sampling optimisers share: a bank of noise, and drawing plans from it."""

from typing import ClassVar, NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices, Mask
from lookahead_planner.optimizers.base import Optimizer
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import LANES, load, numbers_of, skip, store, zeros

SPARE_NOISE = 1024


class Spread(NamedTuple):
    """The distribution that plans are drawn from. Each is (rows, horizon, actions)."""

    mean: Floats
    deviation: Floats


class Sampler(Optimizer):
    """Noise is made once, as in Nav2's controller, and each pass reads another window of it.

    `colour` is the exponent of the noise's 1/f spectrum: 0 is white, and more is smoother.
    """

    most_starts = 8
    colour: ClassVar[float]

    def prepare(self) -> None:
        self.spread = Spread(np.zeros_like(self.best.plans), np.zeros_like(self.best.plans))
        self._noise = coloured_noise(
            np.random.default_rng(self.settings.seed),
            (self.horizon, len(self.half_range), self.samples + SPARE_NOISE),
            self.colour,
        )
        # Some samples are timid, so that a plan that is nearly right can still be refined.
        self._scales = np.ones(self.samples, np.float32)
        timid = self._scales[self.samples * 3 // 4 :]
        timid[:] = np.geomspace(1, 0.001, len(timid))
        self._decisions = np.zeros(len(self._rows), np.int64)
        self._job = (self.batch, self.spread, self._noise, self._scales, self._decisions)
        self._draw = bind(_draw, *self._job, self._rows, 0, 0)

    def reset(self, rows: Mask) -> None:
        super().reset(rows)
        self._decisions[rows] = 0

    def begin(self, rows: Indices, first: int) -> None:
        super().begin(rows, first)
        mine = span(rows)
        self._decisions[mine] += 1
        self.spread.mean[mine] = self.best.plans[mine]
        self.spread.deviation[mine] = self.settings.noise * self.half_range
        self.draw(rows, self.most_starts, 0)

    def draw(self, rows: Indices, first: int, iteration: int) -> None:
        """Fill a pass's plans from number `first` on with samples of `spread`."""
        self._draw(*self._job, rows, first, iteration)


def span(rows: Indices) -> slice:
    """Samplers keep every row to the last pass, so their rows are a slice."""
    return slice(rows[0], rows[-1] + 1)


def coloured_noise(rng: np.random.Generator, shape: tuple[int, ...], colour: float) -> Floats:
    """Gaussian noise of unit variance whose power along the first axis falls as 1/f**colour."""
    noise, steps = rng.standard_normal(shape, np.float32), shape[0]
    gains = np.maximum(np.abs(np.fft.fftfreq(steps)), 1 / steps) ** (-colour / 2)
    gains = (gains / np.sqrt(np.mean(gains**2)))[: steps // 2 + 1, None].astype(np.float32)
    for action in range(shape[1]):
        noise[:, action] = np.fft.irfft(np.fft.rfft(noise[:, action], axis=0) * gains, steps, 0)
    return noise


@compiled
def _draw(
    batch: Batch,
    spread: Spread,
    noise: Floats,
    scales: Floats,
    decisions: Indices,
    rows: Indices,
    first: int,
    iteration: int,
) -> None:
    _, horizon, actions, samples = batch.plans.shape
    for row in rows:
        window = (633 * decisions[row] + 277 * iteration) % SPARE_NOISE  # odd, so all come up
        for t in range(horizon):
            for a in range(actions):
                mean, deviation = spread.mean[row, t, a], spread.deviation[row, t, a]
                plans, bank = (
                    numbers_of(batch.plans[row, t, a]),
                    skip(numbers_of(noise[t, a]), window),
                )
                for k in range(first, samples, LANES):
                    count = samples - k
                    scale = deviation * load(skip(numbers_of(scales), k), count, zeros())
                    store(skip(plans, k), count, mean + scale * load(skip(bank, k), count, zeros()))
