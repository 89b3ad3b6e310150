"""A network in the kernel: its weights packed for streaming, and its two passes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.networks import Network
from lookahead_planner.rollout.compiler import part, routine
from lookahead_planner.rollout.functions import Lanes, Pointer, inverse_sigmoid
from lookahead_planner.rollout.lanes import (
    LANES,
    above,
    keep_as_written,
    numbers_of,
    skip,
    width,
)

# A dense layer keeps this many registers of sums: 8 outputs of narrow lanes, or 4 of wide ones.
SUMS = 8


class Packed(NamedTuple):
    """A network as the kernel reads it.

    layers: for each, its inputs, its outputs, and where its matrix and its transpose start in
    `weights`. units: hidden units in all. With `skip`, the last layer reads the inputs last.
    """

    weights: Floats
    layers: Indices
    units: int
    relu: bool
    skip: bool

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, network: Network | None, lanes: int) -> "Packed":
        """Pack a network for vectors this wide. `None` gives one with no layers."""
        chunks, layers, size = [np.zeros(0, np.float32)], [], 0
        for weight, bias in zip(network.weights, network.biases, strict=True) if network else ():
            if network and network.skip and weight is network.weights[-1]:
                weight = np.roll(weight, -network.weights[0].shape[1], 1)
            ahead, back = _blocks(weight, bias, lanes), _blocks(weight.T, 0 * weight[0], lanes)
            layers.append((weight.shape[1], weight.shape[0], size, size + ahead.size))
            chunks += [ahead, back]
            size += ahead.size + back.size
        table = np.array(layers, np.int64).reshape(-1, 4)
        relu = network is not None and network.activation == "relu"
        units, skips = int(table[:-1, 1].sum()), network is not None and network.skip
        return cls(np.concatenate(chunks), table, units, relu, skips)

    @property
    def room(self) -> int:
        """Vectors that hold any layer's inputs or outputs."""
        return int(self.layers[:, :2].max(initial=0)) + SUMS


def _blocks(weight: Floats, bias: Floats, lanes: int) -> Floats:
    """For each block of outputs: their biases, then their weights for each input in turn."""
    block = SUMS * LANES // lanes
    rows = np.zeros((len(bias) + -len(bias) % block, 1 + weight.shape[1]), np.float32)
    rows[: len(bias), 0], rows[: len(bias), 1:] = bias, weight
    return rows.reshape(-1, block, rows.shape[1]).transpose(0, 2, 1).ravel()


@routine
def dense(w: Pointer, x: Pointer, inputs: int, y: Pointer, outputs: int) -> None:
    """`y = w @ x + bias`. Writes whole blocks, so `y` needs room for the last one's padding.

    Every width of lanes adds in the same order, so that each rounds alike.
    """
    keep_as_written()
    block = SUMS * LANES // width(x)
    if block == 8 and outputs <= 4:
        # Four sums would each wait for its last product, so odd and even inputs are kept apart.
        a, b, c, d, e, f, g, h = w[0], w[1], w[2], w[3], 0.0, 0.0, 0.0, 0.0
        for i in range(inputs):
            v, w = x[i], skip(w, block)
            a, e, b, f = e + w[0] * v, a, f + w[1] * v, b
            c, g, d, h = g + w[2] * v, c, h + w[3] * v, d
        y[0], y[1], y[2], y[3] = a + e, b + f, c + g, d + h
        return
    if outputs <= 4:
        # Wide lanes have too few registers for both sets of sums at once.
        a, b, c, d = _every_other(w, x, 1, inputs, (w[0], w[1], w[2], w[3]))
        e, f, g, h = _every_other(w, x, 0, inputs, (0.0, 0.0, 0.0, 0.0))
        y[0], y[1], y[2], y[3] = a + e, b + f, c + g, d + h
        return
    for j in range(0, outputs, block):
        a, b, c, d = w[0], w[1], w[2], w[3]
        e, f, g, h = w[4], w[5], w[6], w[7]
        w = skip(w, block)
        for i in range(inputs):
            v = x[i]
            a, b, c, d = a + w[0] * v, b + w[1] * v, c + w[2] * v, d + w[3] * v
            if block == 8:
                e, f, g, h = e + w[4] * v, f + w[5] * v, g + w[6] * v, h + w[7] * v
            w = skip(w, block)
        y[j], y[j + 1], y[j + 2], y[j + 3] = a, b, c, d
        if block == 8:
            y[j + 4], y[j + 5], y[j + 6], y[j + 7] = e, f, g, h


@part
def _every_other(
    w: Pointer, x: Pointer, first: int, inputs: int, sums: tuple[float, ...]
) -> tuple[Lanes, ...]:
    """Four sums, with the products of every other input added. w: a block of four outputs."""
    a, b, c, d = sums
    w = skip(w, 4 * (first + 1))
    for i in range(first, inputs, 2):
        v = x[i]
        a, b, c, d = a + w[0] * v, b + w[1] * v, c + w[2] * v, d + w[3] * v
        w = skip(w, 8)
    return a, b, c, d


@part
def activate(x: Pointer, slopes: Pointer, count: int, relu: bool) -> None:
    if relu:
        for i in range(count):
            slope = above(x[i], 0.0)
            x[i], slopes[i] = x[i] * slope, slope
    else:
        for i in range(count):
            slopes[i] = inverse_sigmoid(x[i])
        for i in range(count):
            x[i], slopes[i] = gated(x[i], slopes[i])


@part
def gated(x: Lanes, inverse: Lanes) -> tuple[Lanes, Lanes]:
    """SiLU and its slope. inverse: the `inverse_sigmoid` of x."""
    gate = 1 / inverse
    y = x * gate
    return y, gate + y - y * gate


@part
def forward(
    network: Packed, inputs: Pointer, outputs: Pointer, slopes: Pointer, y: Pointer, spare: Pointer
) -> None:
    """Run the network, in `y` and `spare`. There has to be room for `SUMS` more outputs.

    `slopes` receives each hidden unit's derivative, for `backward`.
    """
    layers, weights, x = network.layers, numbers_of(network.weights), inputs
    last = len(layers) - 1
    for k in range(last):
        dense(skip(weights, layers[k, 2]), x, layers[k, 0], y, layers[k, 1])
        activate(y, slopes, layers[k, 1], network.relu)
        slopes = skip(slopes, layers[k, 1])
        x, y, spare = y, spare, y
    if network.skip:
        for i in range(layers[0, 0]):
            x[layers[last - 1, 1] + i] = inputs[i]
    dense(skip(weights, layers[last, 2]), x, layers[last, 0], outputs, layers[last, 1])


@part
def backward(network: Packed, pull: Pointer, slopes: Pointer, y: Pointer, spare: Pointer) -> None:
    """Replace the outputs' gradient `pull` by the inputs', in `y` and `spare` as `forward` does."""
    layers, weights, x = network.layers, numbers_of(network.weights), pull
    slopes, last = skip(slopes, network.units), len(layers) - 1
    for k in range(last, -1, -1):
        dense(skip(weights, layers[k, 3]), x, layers[k, 1], y, layers[k, 0])
        if k > 0:
            units = layers[k - 1, 1]
            slopes = skip(slopes, -units)
            for i in range(units):
                y[i] *= slopes[i]
            for i in range(layers[k, 0] - units):
                pull[i] = y[units + i]
        x, y, spare = y, spare, y
    for i in range(layers[0, 0]):
        pull[i] = pull[i] + x[i] if network.skip else x[i]
