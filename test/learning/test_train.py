import math

import numpy as np
import pytest
import torch
from builders import CART, Cart, final_degrees, play

from lookahead_planner import Planner
from lookahead_planner.control.anchor import find_anchor
from lookahead_planner.learning.train import train
from lookahead_planner.model_file.file import load_model
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.tasks.file import load_task
from pendulum_sim.gym_pendulum import GymPendulum

SWINGUP = load_task("swingup")
WORLD = load_model(SWINGUP.model, SWINGUP).world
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
    first, again, other = (train(task, GymPendulum(0.05), s).model.world for s in (1, 1, 2))
    np.testing.assert_array_equal(first.weights[0], again.weights[0])
    assert not np.array_equal(first.weights[0], other.weights[0])


def anchor_for(goal):
    objective = Objective.of(load_task(pendulum(goal=goal)))
    return objective, find_anchor(WORLD, objective, np.array([1.8, 4]))


@pytest.mark.parametrize("goal", [0.0, 0.25, math.pi - 0.2])
def test_the_anchor_is_the_true_cost_to_go_near_the_goal(goal):
    objective, (anchor, cost_of_rest) = anchor_for(goal)
    assert anchor.action[0] == pytest.approx(-5 * math.sin(anchor.state[0]), abs=0.01)
    rollout, error = KernelRollout(WORLD, objective), anchor.radius * np.float32([0.3, -0.1])
    state, total = anchor.state + error, 0.0
    for _ in range(80):
        action = anchor.action - anchor.gain @ (state - anchor.state)
        path, cost = rollout.predict(state, action, action[None])
        state, total = path[1], total + cost - cost_of_rest
    assert total == pytest.approx(error @ (anchor.slope + anchor.curvature @ error), rel=0.03)


def test_a_goal_that_the_motor_cannot_hold_has_no_anchor():
    assert anchor_for(1.5)[1] is None
