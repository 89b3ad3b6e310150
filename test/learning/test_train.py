import math

import numpy as np
import torch
from builders import CART, Cart, final_degrees, play

from lookahead_planner import Planner
from lookahead_planner.learning.train import train
from lookahead_planner.tasks.file import load_task
from pendulum_sim.gym_pendulum import GymPendulum

torch.set_num_threads(1)


def pendulum(**joint):
    return {"rate": 20, "joints": {"hinge": {"continuous": True, "command": [-2, 2], **joint}}}


def test_a_robot_of_two_joints_learns_to_swing_up_inside_its_rail():
    task = load_task(CART | {"training": {"transitions": 20_000, "updates": 10_000, "rounds": 8}})
    trained = train(task, Cart())
    assert all(one < min(ten, 0.02) for one, ten, _ in trained.errors.values())
    planner = Planner(task, trained.model)
    planner.deadline = math.inf
    states, _, _ = play(planner, range(8), simulator=Cart)
    assert final_degrees(states, joint=1) < 0.5
    assert np.abs(states[-20:, :, 0]).max() < 0.02
    assert np.abs(states[..., 0]).max() < 2.4


def test_training_repeats_for_a_seed():
    task = load_task(pendulum() | {"training": {"transitions": 1000, "updates": 20, "rounds": 0}})
    first, again, other = (
        train(task, GymPendulum(0.05), s).model.dynamics.network for s in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.weights[0], again.weights[0])
    assert not np.array_equal(first.weights[0], other.weights[0])
