"""A learned network as plain arrays."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles, Floats, Mask


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with an activation between them, and normalisation folded into the weights.

    Every network reads a state's *features*: the state with each wrapping angle replaced by its
    sine, then those angles' cosines. That of the dynamics reads the action after them.

    weights: (outputs, inputs) for each layer. biases: (outputs,) for each layer.
    skip: the last layer reads the network's inputs, and then the hidden units.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: Literal["silu", "relu"] = "silu"
    skip: bool = False

    def __call__(self, inputs: NDArray[Any]) -> Doubles:
        """(..., inputs) -> (..., outputs)."""
        return np.asarray(self.basis(inputs) @ self.weights[-1].T + self.biases[-1])

    def with_head(self, weight: NDArray[Any], bias: NDArray[Any]) -> "Network":
        """With another last layer."""
        return replace(
            self,
            weights=(*self.weights[:-1], weight.astype(np.float32)),
            biases=(*self.biases[:-1], bias.astype(np.float32)),
        )

    def basis(self, inputs: NDArray[Any]) -> Doubles:
        """What the last layer reads."""
        x = inputs
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = x @ weight.T + bias
            x = x * ((1 + np.tanh(x / 2)) / 2 if self.activation == "silu" else x > 0)
        return np.concatenate([inputs, x], -1) if self.skip else x


def features(state: NDArray[Any], wraps: Mask) -> Doubles:
    """What a network reads of states, (..., state); see `Network`."""
    return np.concatenate([np.where(wraps, np.sin(state), state), np.cos(state[..., wraps])], -1)
