"""Fit the world model, and measure its error some steps ahead."""

import math

import numpy as np
import torch
from torch import Tensor

from lookahead_planner.learning.fitting import Normalised, cosine, descent, spread
from lookahead_planner.learning.transitions import Episodes, Track
from lookahead_planner.models.model import Floats, Network
from lookahead_planner.models.modules import StateSpace, WorldModule, to_module
from lookahead_planner.settings import Training

BATCH = 512
LEARNING_RATE = 0.05
# The last part of the fit feeds the model its own predictions, as planning will.
UNROLLED_SHARE = 0.25
UNROLLED_STEPS = 5
# Above this error, in typical changes of one step, the loss is linear, so outliers count less.
QUADRATIC_UP_TO = 0.2
MAX_ERROR_SAMPLES = 20_000


def fit_world(episodes: Episodes, space: StateSpace, settings: Training, track: Track) -> Network:
    """A network from a state's features and the action to the state's change."""
    states, actions = torch.tensor(episodes.states), torch.tensor(episodes.actions)
    inputs = space.features(states[:, :-1], actions).flatten(0, 1)
    changes = space.difference(states[:, 1:], states[:, :-1]).flatten(0, 1)
    width = 32 * math.ceil(math.sqrt(states.shape[2] / 2))
    network = Normalised(inputs, settings.hidden or (width, width), changes)
    world, step, unit = WorldModule(space, network), descent(network), spread(changes)

    for update in track(range(settings.updates), "Fitting the world model"):
        progress = update / settings.updates
        if progress < 1 - UNROLLED_SHARE:
            picked = torch.randint(len(inputs), (BATCH,))
            errors = network(inputs[picked]) - changes[picked]
        else:
            errors = _errors(world, states, actions, UNROLLED_STEPS, BATCH // 2)
            errors = errors / torch.arange(1, UNROLLED_STEPS + 1)[:, None]
        loss = torch.nn.functional.smooth_l1_loss(
            errors / unit, torch.zeros_like(errors), beta=QUADRATIC_UP_TO
        )
        step(loss, LEARNING_RATE * cosine(progress) ** 2)
    return network.export()


def prediction_errors(
    network: Network, episodes: Episodes, space: StateSpace, ahead: int
) -> Floats:
    """Root mean square error of each state number, 1 to `ahead` steps on: (ahead, state)."""
    states, actions = torch.tensor(episodes.states), torch.tensor(episodes.actions)
    world = WorldModule(space, to_module(network))
    errors = _errors(world, states, actions, ahead, MAX_ERROR_SAMPLES)
    return np.asarray(errors.square().mean(0).sqrt())


def _errors(world: WorldModule, states: Tensor, actions: Tensor, steps: int, count: int) -> Tensor:
    """Errors along `count` random stretches of the episodes: (count, steps, state)."""
    episode = torch.randint(len(states), (count, 1))
    times = torch.randint(actions.shape[1] - steps + 1, (count, 1)) + torch.arange(steps + 1)
    true = states[episode, times]
    path = [true[:, 0]]
    for action in actions[episode, times[:, :-1]].unbind(1):
        path.append(world(path[-1], action))
    return world.space.difference(torch.stack(path[1:], 1), true[:, 1:])
