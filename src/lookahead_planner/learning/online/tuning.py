"""A few gradient steps on every layer of a trained world model."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss

from lookahead_planner.arrays import Doubles
from lookahead_planner.learning.fitting import cosine, descent
from lookahead_planner.networks import Network
from lookahead_planner.rollout.modules import to_module

UPDATES, BATCH, LEARNING_RATE = 400, 128, 0.003
USUAL_WEIGHT = 0.3


def tuned(
    world: Network,
    inputs: Doubles,
    changes: Doubles,
    weights: Doubles,
    unit: Doubles,
    rng: np.random.Generator,
) -> Network:
    """weights: how much each example counts. unit: the usual size of each number of a change."""
    # The examples may all come from a robot at rest, so the first layer has to tell the scales.
    scale = np.sqrt(np.square(world.weights[0]).mean(0)) / USUAL_WEIGHT + 1e-9
    module = to_module(_rescaled(world, 1 / scale, 1 / unit)).requires_grad_()
    x, y = (torch.tensor(part, dtype=torch.float32) for part in (inputs * scale, changes / unit))
    step, picks = descent(module), rng.choice(len(x), (UPDATES, BATCH), p=weights / weights.sum())
    for update, picked in enumerate(torch.tensor(picks)):
        loss = smooth_l1_loss(module(x[picked]), y[picked], beta=0.05)
        step(loss, LEARNING_RATE * cosine(update / UPDATES))
    arrays = tuple(parameter.detach().numpy() for parameter in module.parameters())
    return _rescaled(replace(world, weights=arrays[::2], biases=arrays[1::2]), scale, unit)


def _rescaled(network: Network, inputs: Doubles, outputs: Doubles) -> Network:
    """The network that multiplies its inputs and its outputs by these."""
    weights, biases = list(network.weights), list(network.biases)
    weights[0] = (weights[0] * inputs).astype(np.float32)
    weights[-1] = (weights[-1] * outputs[:, None]).astype(np.float32)
    biases[-1] = (biases[-1] * outputs).astype(np.float32)
    return replace(network, weights=tuple(weights), biases=tuple(biases))
