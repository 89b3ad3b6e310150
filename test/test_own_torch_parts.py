"""A user's own module as the model, and own callable as the cost."""

import math

import numpy as np
import pytest
import torch
from builders import final_degrees, pendulum_planner, play

from lookahead_planner import LookaheadError, Planner, PlanningError
from lookahead_planner.optimizers import OPTIMIZERS

WITHOUT_RESIDUALS = [name for name in OPTIMIZERS if name != "ilqr"]
NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_CUDA)]


class Slider(torch.nn.Module):
    """Three numbers, moved by two commands: not positions and velocities."""

    def __init__(self):
        super().__init__()
        self.effect = torch.nn.Parameter(torch.tensor([[0.1, 0, 0.1], [0, 0.1, 0]]))

    def forward(self, state, action):
        return state + action @ self.effect


def towards_one(state, action):
    return (state - 1).square().sum(1)


def slide(planner, steps=40):
    state = np.zeros(3)
    for _ in range(steps):
        state = state + planner.act(state) @ [[0.1, 0, 0.1], [0, 0.1, 0]]
    return state


def slider(model=None, cost=towards_one, **options):
    options = {"state_size": 3, "command": [[-1, 1], [-2, 2]], "horizon": 5} | options
    return Planner.from_torch(model or Slider(), cost, **options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("optimizer", WITHOUT_RESIDUALS)
def test_any_module_and_cost_reach_their_minimum(optimizer, dtype, device):
    module = Slider().to(device, dtype)
    planner = slider(module, optimizer=optimizer)
    np.testing.assert_allclose(slide(planner), 1, atol=0.02)
    assert planner.plan.states.shape == (6, 3)
    assert module.effect.grad is None


def test_a_terminal_cost_alone_steers():
    planner = slider(cost=lambda s, a: 0 * a[:, :1], terminal_cost=lambda s: towards_one(s, None))
    np.testing.assert_allclose(slide(planner, 60), 1, atol=0.1)


@pytest.mark.parametrize("optimizer", WITHOUT_RESIDUALS)
def test_plans_that_go_nan_are_never_chosen(optimizer):
    def cliff(state, action):
        return torch.where(action[:, :1] > 0.5, math.nan, Slider()(state, action))

    planner = slider(cliff, lambda s, a: towards_one(s.nan_to_num(1), a), optimizer=optimizer)
    for _ in range(5):
        assert planner.act([0, 0, 0])[0] <= 0.5
        assert math.isfinite(planner.plan.cost)


@pytest.mark.parametrize("optimizer", WITHOUT_RESIDUALS)
def test_a_model_that_is_all_nan_gives_no_command(optimizer):
    with pytest.raises(PlanningError):
        slider(lambda s, a: s * math.nan + a.sum(), optimizer=optimizer).act([0, 0, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "ilqr"}, "'ilqr' needs a cost of residuals"),
        ({"model": lambda s, a: s[:, :2]}, r"model must return a tensor of shape \(\d+, 3\)"),
        ({"cost": lambda s, a: s}, "cost must return"),
        ({"cost": lambda s, a: s.detach()[:, 0], "optimizer": "gradient"}, "no gradient"),
        ({"command": [1, 2, 3]}, r"\[low, high\]"),
        ({"cost": None}, "must be functions"),
        ({"rate": 0}, "rate"),
        ({"command": [[1, -1]]}, "reversed"),
        ({"device": "toaster"}, "device 'toaster'"),
    ],
)
def test_a_part_that_does_not_fit_is_named(options, message):
    with pytest.raises(LookaheadError, match=message):
        slider(**options).act(torch.zeros(3))


@pytest.mark.parametrize("device", DEVICES)
def test_own_cost_on_the_shipped_model(device):
    def lean(state, action):
        return (state[:, 0] + 0.2) ** 2 + 0.1 * state[:, 1] ** 2

    planner = pendulum_planner(cost=lean, device=device, horizon=8, iterations=4)
    assert play(planner, [(0, 0)], 50)[0][-1, 0, 0] == pytest.approx(-0.2, abs=0.02)


def test_own_module_with_a_task_file():
    def model(state, torque):
        velocity = state[:, 1:] + 0.75 * state[:, :1].sin() + 0.15 * torque
        return torch.cat([state[:, :1] + 0.05 * velocity, velocity], 1)

    states, _, _ = play(pendulum_planner(model=model, optimizer="mppi"), [0], 120)
    assert final_degrees(states) < 2


def test_a_model_that_works_in_place_still_gives_its_path():
    def model(state, action):
        state[:, :2] += 0.1 * action
        return state

    planner = slider(model)
    planner.act([0, 0, 0])
    moves = np.diff(planner.plan.states, axis=0)[:, :2]
    np.testing.assert_allclose(moves, 0.1 * planner.plan.actions, atol=1e-6)
    assert moves.any()


def test_planning_leaves_a_module_in_training_as_it_was():
    class Normed(Slider):
        def forward(self, state, action):
            return self.norm(super().forward(state, action))

    module = Normed()
    module.norm = torch.nn.BatchNorm1d(3)
    np.testing.assert_allclose(slide(slider(module)), 1, atol=0.02)
    assert module.norm.training and not module.norm.running_mean.any()
