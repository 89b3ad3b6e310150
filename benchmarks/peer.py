"""pytorch_mppi on one of our world models, set up as its fastest user would."""

import math
from collections.abc import Callable

import torch
from pytorch_mppi import MPPI

from lookahead_planner.models.model import Network
from lookahead_planner.models.modules import to_module


def peer(
    world: Network,
    samples: int,
    horizon: int,
    variance: float,
    temperature: float,
    compiled: bool = False,
) -> tuple[Callable, Callable]:
    """`act` and `reset` for a robot of continuous joints with the pendulum's cost and limits."""
    network, joints = to_module(world), len(world.biases[-1]) // 2
    weights = torch.tensor([1.0, 0.1, 0.001]).repeat_interleave(joints)

    def dynamics(state, action):
        angle = state[:, :joints]
        return state + network(torch.cat([angle.sin(), state[:, joints:], angle.cos(), action], 1))

    def cost(state, action):
        angle = (state[:, :joints] + math.pi) % math.tau - math.pi
        return torch.cat([angle, state[:, joints:], action], 1).square() @ weights

    limit = torch.full((joints,), 2.0)
    noise = variance * torch.eye(joints)
    mppi = MPPI(
        dynamics, cost, 2 * joints, noise, samples, horizon,
        lambda_=temperature, u_min=-limit, u_max=limit,
    )  # fmt: skip
    if compiled:
        torch.compiler.reset()
        mppi.compile(dynamic=False)

    @torch.inference_mode()
    def act(state):
        return mppi.command(torch.from_numpy(state)).numpy()

    return act, mppi.reset
