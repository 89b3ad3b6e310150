"""A small network for the efforts that rigid bodies leave out, such as a cable's pull."""

from dataclasses import replace

import numpy as np
import torch

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.learning.rigid.identify import Identified
from lookahead_planner.learning.rigid.inverse import Equations
from lookahead_planner.networks import Network, features
from lookahead_planner.tasks.robot import RobotTask

HIDDEN, UPDATES, BATCH, LEARNING_RATE, DECAY = (16, 16), 500, 24, 0.03, 0.05
# The network may add this many times the most that it does in its data.
HEADROOM = 1.2


def with_residual(dynamics: RigidBody, found: Identified, task: RobotTask) -> RigidBody:
    """It is fitted as inverse dynamics are, to integrals over windows.

    It reads the state alone. A step then stays linear in the commands, as plans rely on.
    """
    windows, mechanism = found.windows, dynamics.mechanism
    equations, motion = Equations(found.posterior.prior, windows), windows.middles()
    left = equations.integrate(mechanism.efforts(*motion)) - equations.commands(*found.timing)
    left *= mechanism.parameters.gain
    states = np.concatenate(motion[:2], -1)
    weights = equations.sliding / (np.sqrt(np.square(left).mean((0, 1))) + 1e-12)
    inputs, sines, wanted, weighted = (
        torch.tensor(part, dtype=torch.float32)
        for part in (features(states, task.wraps), equations.sines, left, weights)
    )
    module = Normalised(inputs.flatten(0, 1), HIDDEN, wanted.flatten(0, 1))
    step = descent(module, DECAY)
    for update in range(UPDATES):
        rows = torch.randint(len(inputs), (BATCH,))
        misses = (sines[rows] @ module(inputs[rows]) - wanted[rows]) * weighted[rows]
        loss = torch.nn.functional.smooth_l1_loss(misses, torch.zeros_like(misses))
        step(loss, LEARNING_RATE * cosine(update / UPDATES))

    fitted = module.export()
    most = HEADROOM * np.abs(fitted(features(states, task.wraps))).max((0, 1))
    first = np.pad(fitted.weights[0], ((0, 0), (0, len(task.commanded))))
    network = Network((first, *fitted.weights[1:]), fitted.biases)
    trusted = np.hstack(
        [_box(states.reshape(-1, states.shape[2]), task.wraps), task.command_limits]
    )
    return replace(dynamics, network=network, most=most.astype(np.float32), trusted=trusted)


def _box(states: Doubles, wraps: Mask) -> Doubles:
    """(2, state): the least and the greatest. An angle's lie round its mean direction."""
    middle = wraps * np.angle(np.exp(1j * states).mean(0))
    offsets = shortest(states - middle, wraps)
    return np.asarray(middle + np.array([offsets.min(0), offsets.max(0)]))
