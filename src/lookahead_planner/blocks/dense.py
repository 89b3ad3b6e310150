"""Run a network on many inputs through the kernel's layers, with no torch and no BLAS threads."""

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.models.model import Network
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.lanes import (
    LANES,
    aligned,
    floats,
    load,
    skip,
    store,
    vectors,
    width,
)
from lookahead_planner.rollout.layers import SUMS, Packed, forward


class Dense:
    """(inputs, n) -> (outputs, n)."""

    def __init__(self, network: Network) -> None:
        self._packed, self._outputs = Packed.of(network, 2 * LANES), len(network.biases[-1])
        self._room = int(max(self._packed.units, self._packed.layers[:, :2].max())) + SUMS
        self._memory = aligned(4 * self._room, (2, LANES))
        nothing = np.zeros((0, 0), np.float32)
        self._run = bind(_run, self._packed, nothing, nothing, self._memory, self._room)

    def __call__(self, inputs: Floats) -> Floats:
        outputs = np.empty((self._outputs, inputs.shape[1]), np.float32)
        inputs = np.ascontiguousarray(inputs, np.float32)
        self._run(self._packed, inputs, outputs, self._memory, self._room)
        return outputs


@compiled
def _run(network: Packed, inputs: Floats, outputs: Floats, memory: Floats, room: int) -> None:
    x, total = vectors(memory), inputs.shape[1]
    for first in range(0, total, width(x)):
        count = min(width(x), total - first)
        for i in range(len(inputs)):
            x[i] = load(skip(floats(inputs), i * total + first), count, x[i])
        y = forward(network, x, skip(x, room), skip(x, 2 * room), skip(x, 3 * room))
        for i in range(len(outputs)):
            store(skip(floats(outputs), i * total + first), count, y[i])
