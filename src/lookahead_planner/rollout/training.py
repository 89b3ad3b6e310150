"""A network that learns while the planner runs: batches along the last axis, and Adam.

Networks this small spend most of a torch step on its bookkeeping. Here the products are NumPy's,
and all else is two compiled loops.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Floats
from lookahead_planner.errors import DivergedError
from lookahead_planner.networks import Network
from lookahead_planner.rollout.compiler import compiled
from lookahead_planner.rollout.functions import inverse_sigmoid
from lookahead_planner.rollout.lanes import LANES, load, numbers_of, skip, store, zeros
from lookahead_planner.rollout.layers import gated

BETAS = (0.9, 0.99)
# Adam's averages are kept above this, clear of slow subnormals.
TINY = 1e-20
# A batch of this many stays in the cache.
BLOCK = 512


class Scaling(NamedTuple):
    """A number is `centre + unit * x`, where x is what the layers see. Each is (numbers, 1)."""

    centre: Floats
    unit: Floats

    @classmethod
    def of(cls, centre: ArrayLike, unit: ArrayLike) -> "Scaling":
        centre, unit = np.broadcast_arrays(centre, unit)
        return cls(*(np.array(part, np.float32).reshape(-1, 1) for part in (centre, unit)))

    def remove(self, numbers: np.ndarray) -> Floats:
        """(numbers, batch), as the layers see them."""
        return np.asarray((numbers - self.centre) / self.unit, np.float32)


class Trainee:
    """widths: from the inputs to the outputs. skip: as in `Network`. decay: of the weights.

    inputs, outputs: the scalings, which `export` folds in. At first they change nothing.
    """

    def __init__(
        self, widths: list[int], rng: np.random.Generator, skip: bool = False, decay: float = 0.0
    ) -> None:
        self.width, self._skip, self._decay, self._steps = max(widths[1:-1]), skip, decay, 0
        self._shapes = [(outputs, inputs + 1) for inputs, outputs in pairwise(widths)]
        self._shapes[-1] = widths[-1], widths[-2] + skip * widths[0] + 1
        drawn = [rng.uniform(-1, 1, shape).ravel() / math.sqrt(shape[1]) for shape in self._shapes]
        drawn[-1] *= 0.1
        self._numbers = np.concatenate(drawn, dtype=np.float32)
        self._gradient, self._mean, self._square = np.zeros((3, len(self._numbers)), np.float32)
        self.inputs, self.outputs = (Scaling.of(np.zeros(n), 1) for n in (widths[0], widths[-1]))
        self._reads: list[Floats] = []
        self._slopes: list[Floats] = []

    def _layers(self, numbers: Floats) -> list[Floats]:
        """Views: each layer's weights, with its biases as a last column."""
        layers, start = [], 0
        for rows, columns in self._shapes:
            layers.append(numbers[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return layers

    def forward(self, x: Floats) -> Floats:
        """(inputs, batch) -> (outputs, batch), both as the layers see them."""
        if not self._reads or self._reads[0].shape[1] != x.shape[1]:
            self._reads = [np.empty((n, x.shape[1]), np.float32) for _, n in self._shapes]
            self._slopes = [np.empty((n, x.shape[1]), np.float32) for n, _ in self._shapes[:-1]]
            for inputs in self._reads:
                inputs[-1] = 1
        reads, layers = self._reads, self._layers(self._numbers)
        reads[0][:-1] = x
        if self._skip:
            reads[-1][: len(x)] = x
        for k, slopes in enumerate(self._slopes):
            units = reads[k + 1][-1 - len(slopes) : -1]
            _activate(np.matmul(layers[k], reads[k], units).ravel(), slopes.ravel())
        return np.asarray(layers[-1] @ reads[-1])

    def basis(self, x: Floats) -> Floats:
        """What the last layer reads of a batch of any size, and then a row of ones."""
        parts = []
        for first in range(0, x.shape[1], BLOCK):
            self.forward(x[:, first : first + BLOCK])
            parts.append(self._reads[-1].copy())
        return np.hstack(parts)

    def descend(self, pull: Floats, rate: float) -> None:
        """One step down a loss, given its gradient by what `forward` last returned."""
        layers, gradients = self._layers(self._numbers), self._layers(self._gradient)
        for k in reversed(range(len(layers))):
            np.matmul(pull, self._reads[k].T, gradients[k])
            if k:
                slopes = self._slopes[k - 1]
                pull = layers[k][:, -1 - len(slopes) : -1].T @ pull
                pull *= slopes
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in BETAS)
        step, kept = rate * math.sqrt(second) / first, 1 - rate * self._decay
        _adam(self._numbers, self._gradient, self._mean, self._square, step, kept)

    def export(self) -> Network:
        """The same function as plain layers."""
        if not np.isfinite(self._numbers).all():
            raise DivergedError("a weight is no longer finite")
        layers = [layer.copy() for layer in self._layers(self._numbers)]
        _fold(layers, self.inputs, self.outputs, self._skip)
        weights, biases = zip(*((layer[:, :-1], layer[:, -1]) for layer in layers), strict=True)
        return Network(weights, biases, skip=self._skip)

    def adopt(self, network: Network | None) -> bool:
        """Become this function, under the present scalings, unless its layers have other sizes."""
        given = zip(network.weights, network.biases, strict=True) if network else ()
        layers = [np.column_stack(pair) for pair in given]
        if [layer.shape for layer in layers] != self._shapes:
            return False
        inverses = (Scaling.of(-s.centre / s.unit, 1 / s.unit) for s in (self.inputs, self.outputs))
        _fold(layers, next(inverses), next(inverses), self._skip)
        self._numbers[:] = np.concatenate(layers, axis=None)
        return True


def falling(rate: float, updates: int) -> list[float]:
    """A learning rate for each update, which falls along a cosine."""
    return list(rate * (1 + np.cos(np.pi * np.arange(updates) / updates)) / 2)


def _fold(layers: list[Floats], inputs: Scaling, outputs: Scaling, skip: bool) -> None:
    """Change layers that see scaled numbers to ones that see the numbers themselves."""
    for layer in [layers[0], layers[-1]] if skip else layers[:1]:
        weights = layer[:, : len(inputs.unit)]
        weights /= inputs.unit.T
        layer[:, -1:] -= weights @ inputs.centre
    layers[-1] *= outputs.unit
    layers[-1][:, -1:] += outputs.centre


@compiled
def _activate(units: Floats, slopes: Floats) -> None:
    for i in range(0, len(units), LANES):
        place, count = skip(numbers_of(units), i), min(LANES, len(units) - i)
        x = load(place, count, zeros())
        unit, slope = gated(x, inverse_sigmoid(x))
        store(place, count, unit)
        store(skip(numbers_of(slopes), i), count, slope)


@compiled
def _adam(
    numbers: Floats, gradient: Floats, mean: Floats, square: Floats, step: float, kept: float
) -> None:
    f = np.float32
    for i in range(len(numbers)):
        g = gradient[i]
        m = mean[i] + f(1 - BETAS[0]) * (g - mean[i]) + f(TINY)
        s = square[i] + f(1 - BETAS[1]) * (g * g - square[i]) + f(TINY)
        mean[i], square[i] = m, s
        numbers[i] = f(kept) * numbers[i] - f(step) * m / np.sqrt(s)
