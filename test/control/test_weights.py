import math

import numpy as np
import pytest
from builders import pendulum_planner, play
from motors import drive, motor_planner

from lookahead_planner import LookaheadError


def test_a_new_weight_acts_as_if_the_task_had_it():
    planner, stated = motor_planner("effort"), motor_planner("effort", {"cost": {"position": 9}})
    planner.set_weights({"a.position": 9, "b.position": np.float32(9)})
    assert planner.weights == stated.weights == planner.task.weights
    np.testing.assert_equal(drive(planner, 30, (1, -2, 0, 0)), drive(stated, 30, (1, -2, 0, 0)))


def test_the_value_network_is_left_out_for_other_weights_and_comes_back():
    planner = pendulum_planner()
    best = play(planner, [0])[2]
    planner.set_weights({"hinge.velocity": 1.0})
    assert planner.settings.optimizer == "ilqr"
    assert np.abs(play(planner, [0])[0][-1]).max() < 0.01
    planner.set_weights({"hinge.velocity": [1, 2]})
    planner.set_weights({"hinge.velocity": 0.1})
    assert planner.settings.optimizer == "gradient" and play(planner, [0])[2] == best


def test_each_step_of_the_plan_may_have_its_own_weight():
    planner = motor_planner("velocity", horizon=10)
    planner.set_weights({"a.position": [0, 0, 0, 0, 0, 0, 100, 0], "a.velocity": 1e-4})
    planner.act([0.3, 0, 0, 0])
    np.testing.assert_allclose(planner.plan.states[[3, 7, 10], 0], [0.2, 0, 0], atol=0.03)


def test_limits_hold_however_large_a_weight_is():
    planner = motor_planner("effort", {"velocity": [-0.5, 0.5]})
    planner.set_weights({"a.position": 1e7})
    assert np.abs(drive(planner, 60, (2, 2, 0, 0))[0][:, 2:]).max() <= 0.5


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"a.positon": 1}, "did you mean 'a.position'"),
        ({"a.position": -1}, "from 0 to"),
        ({"a.position": math.nan}, "from 0 to"),
        ({"a.position": [1, math.inf]}, "from 0 to"),
        ({"a.position": []}, "from 0 to"),
        ({"a.position": "much"}, "not an array of numbers"),
    ],
)
def test_bad_weights_change_nothing(weights, message):
    planner = motor_planner("velocity")
    before = planner.weights
    with pytest.raises(LookaheadError, match=message):
        planner.set_weights({"b.position": 5} | weights)
    assert planner.weights == before


def test_the_last_plan_outlives_a_change():
    planner, twin = pendulum_planner(), pendulum_planner()
    planner.act([2, 0]), twin.act([2, 0])
    planner.set_weights({"hinge.position": 5}), planner.set_goal([1])
    np.testing.assert_equal(vars(planner.plan), vars(twin.plan))
