"""Joints with known linear dynamics, and planners whose models of them are exact."""

import math

import numpy as np
import torch

from lookahead_planner import Planner
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.model import Model
from lookahead_planner.networks import Network
from lookahead_planner.tasks.file import load_task

INTERFACES = ("effort", "velocity", "position")
RATE = 20


def motor(interface, lag=0.04, rate=RATE):
    """`next state = matrix @ (position, velocity, command)`, for one joint."""
    acceleration = {
        "effort": [0, -0.5, 4],
        "velocity": [0, -1 / lag, 1 / lag],
        "position": [-0.5 / lag**2, -1 / lag, 0.5 / lag**2],
    }
    return torch.matrix_exp(
        torch.tensor(np.array([[0, 1, 0], acceleration[interface], [0, 0, 0]]) / rate)
    ).numpy()[:2]


def motor_planner(interface, joint=None, lag=0.04, rate=RATE, **options):
    """Two such joints, with these keys."""
    joint = {"command": [-3, 3], "position": [-3, 3], "velocity": [-3, 3]} | (joint or {})
    terms, settings = options.pop("terms", ()), {"deadline": math.inf} | options
    keys = {"rate": rate, "interface": interface, "joints": {"a": joint, "b": joint}}
    task = load_task(keys | {"planner": settings})
    weight = np.kron(motor(interface, lag, rate) - np.eye(2, 3), np.eye(2)).astype("f4")
    dynamics = NetworkDynamics(Network((weight,), (np.zeros(4, "f4"),)), model_wraps(task))
    return Planner(
        task, Model(dynamics, None, {}, {}, np.float32([0.02, 0.02, 0.2, 0.2])), terms=terms
    )


def drive(planner, steps, state=(0, 0, 0, 0), lag=0.04, push=0.0, each=None, noise=0.0):
    """States from the first on, and commands. push: is added to each command. each: of the step."""
    matrix = np.kron(motor(planner.task.interface, lag, planner.task.rate), np.eye(2))
    states, commands = [np.array(state, float)], []
    under_way = [planner.task.idle_command(states[0])] * round(planner.delay * planner.task.rate)
    rng = np.random.default_rng(0)
    for step in range(steps):
        if each:
            each(step)
        commands.append(planner.act(rng.normal(states[-1], noise)))
        under_way.append(commands[-1])
        states.append(matrix @ np.append(states[-1], under_way.pop(0) + push))
    return np.array(states), np.array(commands)
