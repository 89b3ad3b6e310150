"""A network under training, and the descent that all our networks use."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from lookahead_planner.errors import LookaheadError
from lookahead_planner.networks import Network
from lookahead_planner.rollout.modules import dense_layers


class Normalised(nn.Module):
    """Dense layers that see inputs and outputs scaled as these examples would be to unit size."""

    def __init__(
        self,
        inputs: Tensor,
        hidden: Iterable[int],
        outputs: Tensor,
        activation: Literal["silu", "relu"] = "silu",
    ) -> None:
        super().__init__()
        self.layers = dense_layers([inputs.shape[1], *hidden, outputs.shape[1]], activation)
        self.activation = activation
        self.input_mean, self.input_scale = inputs.mean(0), spread(inputs)
        self.output_mean, self.output_scale = outputs.mean(0), spread(outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = self.layers((inputs - self.input_mean) / self.input_scale)
        return torch.addcmul(self.output_mean, scaled, self.output_scale)

    @torch.no_grad()
    def rescale(self, inputs: Tensor, outputs: Tensor) -> None:
        """Change to the scaling of these examples, and stay the same function."""
        (first, *_, last) = (layer for layer in self.layers if isinstance(layer, nn.Linear))
        mean, scale = inputs.mean(0), spread(inputs)
        first.bias.add_(first.weight @ ((mean - self.input_mean) / self.input_scale))
        first.weight.mul_(scale / self.input_scale)
        self.input_mean, self.input_scale = mean, scale
        mean, scale = outputs.mean(0), spread(outputs)
        last.bias.copy_((last.bias * self.output_scale + self.output_mean - mean) / scale)
        last.weight.mul_((self.output_scale / scale)[:, None])
        self.output_mean, self.output_scale = mean, scale

    def export(self) -> Network:
        """The same function as plain layers, with the scaling folded into the outer two."""
        parameters = [p.detach().double() for p in self.layers.parameters()]
        weights, biases = parameters[::2], parameters[1::2]
        weights[0] = weights[0] / self.input_scale
        biases[0] = biases[0] - weights[0] @ self.input_mean.double()
        weights[-1] = weights[-1] * self.output_scale[:, None]
        biases[-1] = biases[-1] * self.output_scale + self.output_mean
        if not all(array.float().isfinite().all() for array in weights + biases):
            raise LookaheadError("training diverged: a weight is no longer finite")
        return Network(
            tuple(weight.float().numpy() for weight in weights),
            tuple(bias.float().numpy() for bias in biases),
            self.activation,
        )


def spread(examples: Tensor) -> Tensor:
    """Each column's standard deviation, or 1 for a column that does not vary."""
    deviation = examples.std(0)
    return torch.where(deviation > 1e-6 * examples.abs().amax(0), deviation, 1.0)


def cosine(progress: float) -> float:
    """Falls smoothly from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def descent(module: nn.Module, decay: float = 0.0) -> Callable[[Tensor, float], None]:
    """A function `(loss, learning rate)` that takes one Adam step on a module."""
    adam = torch.optim.AdamW(module.parameters(), betas=(0.9, 0.99), weight_decay=decay, fused=True)
    return partial(_step, adam)


def _step(adam: torch.optim.AdamW, loss: Tensor, learning_rate: float) -> None:
    adam.param_groups[0]["lr"] = learning_rate
    adam.zero_grad()
    loss.backward()
    adam.step()
