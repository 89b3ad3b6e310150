import numpy as np
import pytest
from motors import INTERFACES, drive, motor_planner

from lookahead_planner.optimizers import OPTIMIZERS

PUSHES = {"effort": [0.6, -0.3], "velocity": [0.2, -0.1], "position": [-0.05, 0.03]}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("delay", [0, 0.15])
def test_a_steady_push_leaves_no_error(interface, delay):
    planner = motor_planner(interface, delay=delay)
    planner.set_goal([1, -1])
    states, _ = drive(planner, 100, push=PUSHES[interface])
    np.testing.assert_allclose(states[-1], [1, -1, 0, 0], atol=2e-4)
    np.testing.assert_allclose(planner.disturbance, PUSHES[interface], atol=1e-3)
    planner.reset()
    assert not planner.disturbance.any()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimiser_cancels_it(optimizer):
    planner = motor_planner("position", optimizer=optimizer, noise=0.05)
    assert np.abs(drive(planner, 100, push=-0.05)[0][-20:, :2]).max() < 0.01


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_long_move_of_a_true_model_winds_nothing_up(interface):
    planner = motor_planner(interface, {"command_rate": 1})
    planner.set_goal([2.5, -2.5])
    drive(planner, 40)
    assert np.abs(planner.disturbance).max() < 1e-4


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_blocked_joint_cannot_push_it_past_its_bound(interface):
    planner = motor_planner(interface)
    planner.set_goal([0.05, 2])
    for _ in range(200):
        planner.act([0, 0, 0, 0])
        assert (np.abs(planner.disturbance) <= planner.most_disturbance * (1 + 1e-6)).all()


def test_it_can_be_turned_off():
    planner = motor_planner("position", disturbance=False)
    assert abs(drive(planner, 60, push=-0.05)[0][-1, 0]) > 0.04
    assert not planner.disturbance.any()


def test_a_knock_is_not_taken_for_a_load():
    planner = motor_planner("effort")
    drive(planner, 5)
    planner.act([0, 0, 2.5, 0])
    assert np.abs(planner.disturbance).max() < 1e-3
