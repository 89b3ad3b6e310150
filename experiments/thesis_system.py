"""The thesis's data, model and planner, and Gymnasium's pendulum to try any planner on."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from experiments.variants import Controller, Descent, Scaled, Weighted, unjointed
from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.learning.fitting import Normalised, descent
from lookahead_planner.learning.transitions import FIRST_SEED
from lookahead_planner.networks import Network
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.file import load_task
from pendulum_sim import GymPendulum

TASK = load_task("swingup")
ROLLOUTS, ROLLOUT_STEPS, HIDDEN = 4000, 15, 30
# The thesis does not give its rate for Adam, so this is TensorFlow's default.
LEARNING_RATE = 0.001
SLOPES = {"first": lambda n: 1 - np.arange(1, n + 1) / n, "last": lambda n: np.arange(1, n + 1) / n}
# The thesis can be read as weighting each action's gradient, or each step's reward.
READINGS = {"by action": Scaled, "by reward": Weighted}
WEIGHTINGS = ["none", *(f"{slope}, {reading}" for reading in READINGS for slope in SLOPES)]


class Played(NamedTuple):
    """states: (steps + 1, n, 2), angle and velocity. torques, rewards: (steps, n)."""

    states: np.ndarray
    torques: np.ndarray
    rewards: np.ndarray

    @property
    def returns(self):
        return self.rewards.sum(0)

    def stays_within(self, degrees, steps=20):
        """For each episode, over its last steps."""
        return (np.abs(self.states[-steps:, :, 0]) < math.radians(degrees)).all(0)


def play(act, starts, steps):
    """Episodes side by side. A start is a seed or a state. Torques are as asked for, unclipped."""
    robots = [GymPendulum(1 / TASK.rate) for _ in starts]
    pairs = zip(robots, starts, strict=True)
    states = [np.array([r.reset(s) if np.isscalar(s) else r.reset(0, s) for r, s in pairs])]
    torques, rewards = [], []
    for _ in range(steps):
        torques.append(np.asarray(act(states[-1]), float))
        pairs = zip(robots, torques[-1], strict=True)
        after, earned = zip(*(robot.step(torque) for robot, torque in pairs), strict=True)
        states.append(np.array(after)), rewards.append(earned)
    return Played(np.array(states), np.array(torques)[..., 0], np.array(rewards))


def at_random(seed):
    rng = np.random.default_rng(seed)
    return lambda states: rng.uniform(-2, 2, (len(states), 1))


def product():
    return Planner.load("swingup", deadline=math.inf).act


def observe(states):
    """What Gymnasium shows: the cosine, the sine and the velocity."""
    return np.stack([np.cos(states[..., 0]), np.sin(states[..., 0]), states[..., 1]], -1)


def collect(seed, rollouts=ROLLOUTS, steps=ROLLOUT_STEPS):
    first = FIRST_SEED + seed * ROLLOUTS
    return play(at_random(seed), range(first, first + rollouts), steps)


def fit(data, seed, change=False, angle=False, normalised=False, activation="relu"):
    """One Adam step on each rollout's RMSE. Returns a world model, and the errors on the way.

    change: predict the observation's change, not the next one.
    angle: predict the change of angle and velocity instead, as the product does.
    """
    torch.manual_seed(seed)
    seen, changes = observe(data.states), shortest(np.diff(data.states, axis=0), TASK.wraps)
    inputs = np.dstack([seen[:-1, :, [1, 2, 0]] if angle else seen[:-1], data.torques])
    outputs = changes if angle else np.diff(seen, axis=0) if change else seen[1:]
    x, y = (torch.tensor(part, dtype=torch.float32) for part in (inputs, outputs))
    # Examples with a mean of 0 and a deviation of 1 leave a network's numbers as they are.
    scales = [
        a.flatten(0, 1) if normalised else torch.tensor([[-1.0], [0], [1]]).expand(3, a.shape[2])
        for a in (x, y)
    ]
    network = Normalised(scales[0], [HIDDEN], scales[1], activation)
    step, errors = descent(network), []
    for given, wanted in zip(x.unbind(1), y.unbind(1), strict=True):
        error = ((network(given) - wanted) / network.output_scale).square().mean().sqrt()
        step(error, LEARNING_RATE)
        errors.append(error.item())
    return (network.export() if angle or change else _as_change(network.export())), errors


def _as_change(network: Network) -> Network:
    """A rollout adds a model's output to the state, so six more ReLUs take the state off again."""
    both = np.vstack([np.eye(3, 4), -np.eye(3, 4)]).astype("f4")
    (first, last), (bias, offset) = network.weights, network.biases
    weights = np.vstack([first, both]), np.hstack([last, -both[:, :3].T])
    return replace(network, weights=weights, biases=(np.pad(bias, (0, 6)), offset))


def rollout_of(world, weighting="none", limited=False, sine=0):
    """With the thesis's cost, `(cos - 1)**2 + 0.1 * velocity**2 + 0.001 * torque**2`.

    sine: a weight on `sin**2`. With 1, the cost is about the angle's square near the top.
    """

    def cost(step):
        return (step.state - (1, 0, 0)) * np.sqrt([1, sine, 0.1]), 0.001**0.5 * step.action

    dynamics, objective = unjointed(world, TASK, 3, cost)
    if not limited:
        objective.bounds["low"], objective.bounds["high"] = -np.inf, np.inf
    if weighting == "none":
        return KernelRollout(dynamics, objective, threads=1)
    slope, reading = weighting.split(", ")
    return READINGS[reading](dynamics, objective, None, SLOPES[slope])


def planner(rollout, rows, kind=Descent, **settings):
    """(rows, 2) -> torques."""
    controller = Controller(rollout, rows, kind, **settings)
    return lambda states: controller(observe(states))
