"""Run a network on many inputs through the kernel's layers, with no torch and no BLAS threads."""

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.networks import Network
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.lanes import (
    LANES,
    load,
    memory,
    numbers_of,
    skip,
    store,
    vectors,
    width,
)
from lookahead_planner.rollout.layers import Packed, forward


class Dense:
    """(inputs, n) -> (outputs, n)."""

    def __init__(self, network: Network) -> None:
        self._packed, self._outputs = Packed.of(network, 2 * LANES), len(network.biases[-1])
        self._room = max(self._packed.units, self._packed.room)
        self._memory = memory(5 * self._room, (2, LANES))
        nothing = np.zeros((0, 0), np.float32)
        self._run = bind(_run, self._packed, nothing, nothing, self._memory, self._room)

    def __call__(self, inputs: Floats) -> Floats:
        outputs = np.empty((self._outputs, inputs.shape[1]), np.float32)
        inputs = np.ascontiguousarray(inputs, np.float32)
        self._run(self._packed, inputs, outputs, self._memory, self._room)
        return outputs


@compiled
def _run(network: Packed, inputs: Floats, outputs: Floats, scratch: Floats, room: int) -> None:
    x, total = vectors(scratch), inputs.shape[1]
    for first in range(0, total, width(x)):
        count = min(width(x), total - first)
        for i in range(len(inputs)):
            x[i] = load(skip(numbers_of(inputs), i * total + first), count, x[i])
        y = skip(x, room)
        forward(network, x, y, skip(x, 2 * room), skip(x, 3 * room), skip(x, 4 * room))
        for i in range(len(outputs)):
            store(skip(numbers_of(outputs), i * total + first), count, y[i])
