"""pytorch_mppi on one of our world models, set up as its fastest user would."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from pytorch_mppi import MPPI

from lookahead_planner.costs.limits import MARGIN, SEVERITY, free_range
from lookahead_planner.costs.objective import Objective
from lookahead_planner.model import Model
from lookahead_planner.networks import Network
from lookahead_planner.rollout.modules import DynamicsModule, GuidanceModule, StateSpace, to_module
from lookahead_planner.tasks.robot import RobotTask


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


def terminal_value(model: Model, task: RobotTask) -> Callable:
    """Our terminal cost, the value network with its LQR part, as pytorch_mppi takes one."""
    module = GuidanceModule.of(StateSpace(task.wraps), model.guidance, ())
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
    world: Network, task: RobotTask, settings: PeerSettings, terminal: Callable | None = None
) -> Callable:
    """`act` for one episode of any task, with the cost and the limits' penalties that we use."""
    samples, horizon, noise, temperature = settings
    network, space = to_module(world), StateSpace(task.wraps)
    dynamics = DynamicsModule(space, network).forward
    if not task.wraps.any():
        dynamics = lambda state, action: state + network(torch.cat([state, action], 1))  # noqa: E731
    low, high = torch.tensor(list(task.commanded.values())).T
    mppi = MPPI(
        dynamics, _step_cost(task), len(task.wraps),
        torch.diag((noise * (high - low) / 2) ** 2), samples, horizon, terminal_state_cost=terminal,
        lambda_=temperature, u_min=low, u_max=high, U_init=torch.zeros(horizon, len(low)),
    )  # fmt: skip
    return _acting(mppi)


def _step_cost(task: RobotTask) -> Callable:
    """Our tracking, effort and limit terms, in as few torch operations as they can be."""
    objective, joints, space = Objective(task), task.joints.values(), StateSpace(task.wraps)
    ranges = [joint.position for joint in joints] + [joint.velocity for joint in joints]
    margins = np.array([MARGIN * np.ptp(ends) if ends else np.inf for ends in ranges])
    goal, rest, by_state, by_action, low, high, stiffness = (
        torch.tensor(numbers, dtype=torch.float32)
        for numbers in (
            objective.goal.state,
            objective.goal.action,
            [joint.cost.position for joint in joints] + [joint.cost.velocity for joint in joints],
            [joint.cost.command for joint in joints if joint.command],
            *free_range(task),
            SEVERITY * objective.weights[-1] / margins**2,
        )
    )

    wraps = task.wraps.any()

    def cost(state, action):
        error = space.difference(state, goal) if wraps else state - goal
        beyond = state - state.clamp(low, high)
        aim = error.square() @ by_state + (action - rest).square() @ by_action
        return aim + beyond.square() @ stiffness

    return cost


def _acting(mppi: MPPI) -> Callable:
    @torch.inference_mode()
    def act(state):
        return mppi.command(torch.from_numpy(state)).numpy()

    return act
