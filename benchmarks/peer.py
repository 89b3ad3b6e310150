"""pytorch_mppi on one of our world models, set up as its fastest user would."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from pytorch_mppi import MPPI

from lookahead_planner.models.model import Model, Network
from lookahead_planner.models.modules import GuideModule, StateSpace, WorldModule, to_module
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.rollout.torch_backend import TorchRollout
from lookahead_planner.tasks.robot import Task


class PeerSettings(NamedTuple):
    """noise: the standard deviation of a sample, in half command ranges."""

    samples: int
    horizon: int
    noise: float
    temperature: float

    def __str__(self) -> str:
        return (
            f"{self.samples} samples, horizon {self.horizon}, noise {self.noise:g}, "
            f"temperature {self.temperature:g}"
        )


def terminal_value(model: Model, task: Task) -> Callable:
    """Our terminal cost, the value network with its LQR part, as pytorch_mppi takes one."""
    guide = model.guide
    module = GuideModule(StateSpace(task.wraps), to_module(guide.value), None, guide.anchor)
    return lambda states, actions: module.value(states[..., -1, :])


def peer(
    world: Network, settings: PeerSettings, terminal: Callable | None = None, compiled: bool = False
) -> tuple[Callable, Callable]:
    """`act` and `reset` for a robot of continuous joints with the pendulum's cost and limits."""
    samples, horizon, noise, temperature = settings
    network, joints = to_module(world), len(world.biases[-1]) // 2
    weights = torch.tensor([1.0, 0.1, 0.001]).repeat_interleave(joints)

    def dynamics(state, action):
        angle = state[:, :joints]
        return state + network(torch.cat([angle.sin(), state[:, joints:], angle.cos(), action], 1))

    def cost(state, action):
        angle = (state[:, :joints] + math.pi) % math.tau - math.pi
        return torch.cat([angle, state[:, joints:], action], 1).square() @ weights

    limit = torch.full((joints,), 2.0)
    mppi = MPPI(
        dynamics, cost, 2 * joints, torch.diag((noise * limit) ** 2), samples, horizon,
        terminal_state_cost=terminal, lambda_=temperature, u_min=-limit, u_max=limit,
    )  # fmt: skip
    if compiled:
        torch.compiler.reset()
        mppi.compile(dynamic=False)
    return _acting(mppi), mppi.reset


def task_peer(
    world: Network, task: Task, settings: PeerSettings, terminal: Callable | None = None
) -> Callable:
    """`act` for one episode of any task, with the cost and the limits' penalties that we use."""
    samples, horizon, noise, temperature = settings
    objective = Objective.of(task)
    network, space = to_module(world), StateSpace(task.wraps)
    dynamics = WorldModule(space, network).forward
    if not task.wraps.any():
        dynamics = lambda state, action: state + network(torch.cat([state, action], 1))  # noqa: E731
    low, high = torch.tensor(list(task.commanded.values())).T
    mppi = MPPI(
        dynamics, TorchRollout(world, objective).step_cost, len(task.wraps),
        torch.diag((noise * (high - low) / 2) ** 2), samples, horizon, terminal_state_cost=terminal,
        lambda_=temperature, u_min=low, u_max=high, U_init=torch.zeros(horizon, len(low)),
    )  # fmt: skip
    return _acting(mppi)


def _acting(mppi: MPPI) -> Callable:
    @torch.inference_mode()
    def act(state):
        return mppi.command(torch.from_numpy(state)).numpy()

    return act
