import math

import numpy as np
import pytest
import torch
from builders import pendulum_planner, play
from hypothesis import given, settings
from hypothesis import strategies as st
from motors import INTERFACES, drive, motor_planner

from lookahead_planner.rollout.torch_backend import TorchRollout

# Mean return of value iteration on the true equations, seeds 0 to 99; see benchmarks/pendulum.py.
BEST_KNOWN = -132.87


def test_with_no_policy_or_value_swingup_is_within_one_percent_of_the_optimum():
    returns = play(pendulum_planner(optimizer="ilqr"), range(100))[2]
    assert returns.mean() / BEST_KNOWN - 1 < 0.01


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), interface=st.sampled_from(INTERFACES))
def test_the_plan_is_a_minimum_inside_the_bounds_by_torchs_gradient(seed, interface):
    rng = np.random.default_rng(seed)
    cost = dict(
        zip(("command", "command_rate"), 10 ** rng.uniform([-3, -6], [-1, -3]), strict=True)
    )
    joint = {"command": [-1, 1], "position": None, "velocity": None, "cost": cost}
    planner = motor_planner(interface, joint, horizon=12, iterations=30, tolerance=0)
    planner.follow([0, 1], rng.uniform(-2, 2, (2, 2)))
    planner.act(rng.uniform(-1, 1, 4))
    optimizer = planner._control._optimizer
    batch, rollout = (
        optimizer.batch,
        TorchRollout(planner.model.dynamics, optimizer.rollout.objective),
    )
    batch.plans[:] = optimizer.best.plans[..., None]
    with torch.enable_grad():
        rollout.evaluate(batch, np.arange(1), True, False)
    plan, slope = optimizer.best.plans[0], batch.gradients[0, ..., 0]
    free = np.abs((plan - slope).clip(-1, 1) - plan)
    assert free.max() < 2e-3 * math.sqrt(1 + planner.plan.cost)


def test_decisions_that_the_deadline_cuts_short_build_on_each_other():
    free, hurried = (motor_planner("effort", deadline=seconds) for seconds in (math.inf, 1e-9))
    wanted, got = (drive(planner, 40, (2, -2, 0, 0))[0] for planner in (free, hurried))
    assert hurried.passes == 1 and np.abs(got - wanted)[-10:, :2].max() < 0.05


def test_a_robot_at_its_goal_costs_one_pass():
    planner = pendulum_planner(optimizer="ilqr")
    play(planner, [3], 120)
    assert planner.passes == 1


def test_restarts_find_the_swing_that_one_plan_misses():
    alone, restarted = (
        play(pendulum_planner(optimizer="ilqr", restarts=n), range(10))[2] for n in (0, 8)
    )
    assert restarted.mean() == pytest.approx(
        play(pendulum_planner(), range(10))[2].mean(), rel=0.01
    )
    assert alone.mean() < 1.05 * restarted.mean()
