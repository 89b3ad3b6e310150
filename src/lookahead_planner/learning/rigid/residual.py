"""A small network for the efforts that rigid bodies leave out, such as a cable's pull."""

from dataclasses import replace

import numpy as np
import torch

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.learning.rigid.identify import Identified, final_fit
from lookahead_planner.learning.rigid.inverse import Equations
from lookahead_planner.learning.rigid.windows import Windows
from lookahead_planner.networks import Network, features
from lookahead_planner.tasks.robot import RobotTask

HIDDEN, LEARNING_RATE = (16, 16), 0.03
# The network and the rigid bodies are fitted in turn, so often, with so many updates each time.
ROUNDS, UPDATES = 3, 150
# The weight on the network's own output. It leaves to the rigid bodies all that they can explain.
RELUCTANCE = 0.01
# The network may add this many times the most that it does in its data.
HEADROOM = 1.2


def fit_residual(
    dynamics: RigidBody, before: Identified, windows: Windows, task: RobotTask
) -> tuple[RigidBody, Identified]:
    """The dynamics with a network, and with the parameters that go with it.

    It is fitted as inverse dynamics are, to integrals over windows. It reads the state alone, so a
    step stays linear in the commands, as plans rely on.
    """
    prior, point = before.posterior.prior, before.posterior.mean
    equations, states = Equations(prior, windows), np.concatenate(windows.middles()[:2], -1)
    sent, seen = equations.commands(*before.timing), features(states, task.wraps)
    left = equations.efforts(point) - sent
    inputs, sines = _tensor(seen), _tensor(equations.sines)
    module = Normalised(inputs.flatten(0, 1), HIDDEN, _tensor(left).flatten(0, 1))
    step, helped = descent(module), sent
    for done in range(ROUNDS):
        left = equations.efforts(point) - helped
        weights = equations.sliding / (np.sqrt(np.square(left).mean((0, 1))) + 1e-12)
        slopes = (weights[..., None] * equations.slopes(point)).reshape(-1, prior.size)
        # Misses that other parameters would mend are not the network's to learn.
        root = np.linalg.cholesky(slopes.T @ slopes + np.eye(prior.size))
        mendable, weighted = _tensor(np.linalg.solve(root, slopes.T)), _tensor(weights)
        wanted = _tensor(equations.efforts(point) - sent)
        for update in range(done * UPDATES, (done + 1) * UPDATES):
            given = sines @ module(inputs)
            misses = ((given - wanted) * weighted).flatten()
            misses = misses - (mendable @ misses) @ mendable
            loss = misses.square().mean() + RELUCTANCE * (given * weighted).square().mean()
            step(loss, LEARNING_RATE * cosine(update / (ROUNDS * UPDATES)))
        helped = sent + equations.integrate(module.export()(seen))
        point = equations.solve(helped, point).coordinates

    fitted, units = module.export(), equations.units(point).astype(np.float32)
    added = fitted(seen) * units
    found = final_fit(prior, point, before.timing, windows, added)
    first, *middle, last = fitted.weights
    layers = np.pad(first, ((0, 0), (0, len(task.commanded)))), *middle, units[:, None] * last
    trusted = _box(states.reshape(-1, states.shape[2]), task.wraps)
    return replace(
        dynamics,
        mechanism=found.posterior.mechanism,
        network=Network(layers, (*fitted.biases[:-1], units * fitted.biases[-1])),
        most=(HEADROOM * np.abs(added).max((0, 1))).astype(np.float32),
        trusted=np.hstack([trusted, task.command_limits]),
    ), found


def _tensor(numbers: Doubles) -> torch.Tensor:
    return torch.tensor(numbers, dtype=torch.float32)


def _box(states: Doubles, wraps: Mask) -> Doubles:
    """(2, state): the least and the greatest. An angle's lie round its mean direction."""
    middle = wraps * np.angle(np.exp(1j * states).mean(0))
    offsets = shortest(states - middle, wraps)
    return np.asarray(middle + np.array([offsets.min(0), offsets.max(0)]))
