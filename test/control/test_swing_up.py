"""The shipped double pendulums, beyond what their episodes ask of them."""

import math

import numpy as np
import pytest

from benchmarks.uptime import uptime
from lookahead_planner import Planner
from lookahead_planner.collision.checker import Checker
from lookahead_planner.costs.objective import Objective
from lookahead_planner.tasks.file import load_task


@pytest.mark.parametrize(("name", "least"), [("acrobot", 0.78), ("pendubot", 0.81)])
def test_it_is_soon_up_again_after_each_pull(name, least):
    planner = Planner.load(name, deadline=math.inf)
    assert uptime(planner.task, planner.act, seed=50) > least


@pytest.mark.parametrize("error", [0.001, 1.0, 3.0, 30.0])
def test_a_saturating_cost_levels_off_but_for_a_hundredth(error):
    joint = {"command": [-1, 1], "cost": {"position": 2, "velocity": 0.5, "command": 3}}
    objective = Objective(load_task({"rate": 20, "saturating_cost": 4, "joints": {"j": joint}}))
    inputs = {"state": error, "action": 1.0}
    residuals = objective.residuals.run(lambda key: inputs.get(key[0], 0.0))
    plain, cost = 2.5 * error**2, objective.weights[objective.columns] @ np.square(residuals)
    assert cost == pytest.approx(3 + 0.99 * plain / (1 + plain / 4) + 0.01 * plain)


def test_a_rig_with_no_shapes_makes_no_collision_checker(monkeypatch):
    monkeypatch.setattr(Checker, "__init__", lambda *_: pytest.fail("a checker was made"))
    planner = Planner.load("acrobot")
    planner.follow([1], [[math.pi, 0]])
    assert abs(planner.act([0.1, 0, 0, 0])) <= 6


def test_a_rig_that_falls_quickly_gets_a_short_plan():
    keys = load_task("furuta").model_dump(exclude_unset=True, exclude={"planner"})
    assert 90 < Planner.load(keys).settings.horizon < 130
