"""Acceleration and jerk limits, on the robot and along every plan."""

import numpy as np
import pytest
from motors import INTERFACES, RATE, drive, motor_planner

from lookahead_planner import LookaheadError
from lookahead_planner.optimizers import OPTIMIZERS


def most(series, order):
    return np.abs(np.diff(series, order, axis=0)).max() * RATE**order


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize(
    "limits", [{"acceleration": 2}, {"jerk": 15}, {"acceleration": 3, "jerk": 8}]
)
def test_a_joint_keeps_them_on_its_way_to_a_goal_near_a_limit(interface, limits):
    planner, plans = motor_planner(interface, limits), []

    def each(step):
        planner.set_goal([2.8, -1] if step < 25 else [2.8, 2])
        plans.extend([planner.plan.states[:, 2:]] if step else [])

    states, _ = drive(planner, 200, (-2, 1, 0, 0), each=each)
    for order, key in enumerate(("acceleration", "jerk"), 1):
        # A servo that rings overshoots what it is asked for.
        limit = limits.get(key, np.inf) * (1.05 if interface == "position" else 1.001)
        assert most(np.vstack([np.zeros((2, 2)), states[:, 2:]]), order) <= limit
        assert max(most(plan, order) for plan in plans) <= limit
    assert not any(map(planner.task.crossed, states))
    np.testing.assert_allclose(states[-1], [2.8, 2, 0, 0], atol=0.005)
    assert most(states[:, 2:], 1) > 0.7 * limits.get("acceleration", 0)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("interface", "order"), [("velocity", 1), ("position", 2)])
def test_commands_keep_them_whatever_the_search_finds(optimizer, interface, order):
    planner = motor_planner(
        interface, {"acceleration": 3, "jerk": 20}, optimizer=optimizer, iterations=1
    )
    planner.set_goal([1, -1])
    commands = np.vstack([np.zeros((3, 2)), drive(planner, 20)[1]])
    assert most(commands, order) <= 3 + 1e-9
    assert most(commands, order + 1) <= 20 + 1e-9


def test_noise_and_a_load_do_not_unsettle_a_joint_with_a_jerk_limit():
    planner = motor_planner(
        "effort", {"velocity": [-2, 2], "acceleration": 5, "jerk": 50}, rate=250
    )
    planner.set_goal([2.7, -1])
    states, _ = drive(planner, 1250, push=0.4, noise=[0.001, 0.001, 0.02, 0.02])
    assert not any(map(planner.task.crossed, states))
    np.testing.assert_allclose(states[-1, :2], [2.7, -1], atol=0.02)


@pytest.mark.parametrize(
    ("interface", "limits"), [("velocity", {"acceleration": 1}), ("effort", {"command_rate": 1})]
)
def test_a_plan_is_long_enough_to_brake_in_at_a_high_rate(interface, limits):
    planner = motor_planner(interface, limits, rate=200)
    planner.set_goal([2.9, 0])
    assert drive(planner, 1400, (-2.9, 0, 0, 0))[0][:, 0].max() == pytest.approx(2.9, abs=0.05)


@pytest.mark.parametrize(
    ("interface", "limits", "message"),
    [
        ("position", {"jerk": 50}, "jerk limit of joint 'a' is too fine.*lower the rate to 138"),
        ("velocity", {"acceleration": 0.1}, "joint 'a' needs 7.75 s to brake"),
    ],
)
def test_limits_that_cannot_be_kept_at_a_rate_are_refused(interface, limits, message):
    with pytest.raises(LookaheadError, match=message):
        motor_planner(interface, limits, rate=500)
