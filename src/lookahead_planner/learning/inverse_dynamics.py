"""Fit the inverse dynamics: from a state and wanted velocities to an action."""

import math

import torch

from lookahead_planner.arrays import Floats
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.learning.fitting import Normalised, cosine, descent, spread
from lookahead_planner.learning.linear_inverse import linear_inverse
from lookahead_planner.networks import Network
from lookahead_planner.progress import Track
from lookahead_planner.rollout.modules import StateSpace, to_module
from lookahead_planner.tasks.robot import RobotTask

UPDATES = 4000
BATCH = 512
LEARNING_RATE = 0.02
# Velocities are to follow with about this lag. Less would turn the network's errors into chatter.
LAG_SECONDS = 0.04


def fit_inverse_dynamics(world: Network, visited: Floats, task: RobotTask, track: Track) -> Network:
    """For a robot with no passive joint. visited: states to be good at, (n, state)."""
    joints = len(task.joints)
    if len(world.weights) == 1:
        return linear_inverse(world, joints)
    space, dynamics, states = StateSpace(model_wraps(task)), to_module(world), torch.tensor(visited)
    limits = torch.tensor(task.plan_limits, dtype=torch.float32)
    slowest, fastest = states[:, joints:].aminmax(dim=0)
    inputs = space.features(states, states[:, joints:])
    network = Normalised(inputs, [32 * math.ceil(math.sqrt(joints))] * 2, limits)
    step, unit = descent(network), spread(states[:, joints:])
    share = 1 - math.exp(-1 / task.rate / LAG_SECONDS)
    for update in track(range(UPDATES), "Fitting the inverse dynamics"):
        batch = states[torch.randint(len(states), (BATCH,))]
        anywhere = torch.lerp(slowest, fastest, torch.rand(BATCH, joints))
        wanted = torch.lerp(batch[:, joints:], anywhere, torch.rand(BATCH, 1) ** 2)
        proposed = network(space.features(batch, wanted))
        actions = proposed.clamp(*limits)
        change = dynamics(space.features(batch, actions))[:, joints:]
        miss = (change - share * (wanted - batch[:, joints:])) / unit
        beyond = (proposed - actions) / network.output_scale
        loss = (miss.square().sum(1) + 1e-4).sqrt().mean() + 0.01 * beyond.square().mean()
        step(loss, LEARNING_RATE * cosine(update / UPDATES))
    return network.export()
