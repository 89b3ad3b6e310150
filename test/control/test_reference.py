import math

import numpy as np
import pytest
from builders import pendulum_planner, play
from motors import INTERFACES, RATE, drive, motor_planner

from lookahead_planner import LookaheadError, Planner

TIMES = np.arange(161) / RATE
WAVE = np.column_stack([1 - np.cos(TIMES * math.pi / 2), np.sin(TIMES) ** 2]) / 2


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize(("lag", "delay"), [(0.01, 0), (0.1, 0), (0.04, 0.1)])
def test_a_trajectory_is_tracked_on_time(interface, lag, delay):
    planner = motor_planner(interface, lag=lag, delay=delay)
    planner.follow(TIMES, WAVE)
    states, _ = drive(planner, 140, lag=lag)
    assert np.abs(states[30:, :2] - WAVE[30:141]).max() < 0.002
    np.testing.assert_allclose(planner.reference, WAVE[139], atol=1e-9)


def test_a_trajectory_that_is_sent_again_at_every_step_is_tracked_as_well():
    planner = motor_planner("velocity")
    states, _ = drive(planner, 140, each=lambda k: planner.follow(TIMES[:20], WAVE[k : k + 20]))
    assert np.abs(states[30:, :2] - WAVE[30:141]).max() < 0.002


def test_a_late_first_point_is_approached_from_the_robot_and_then_held():
    planner = motor_planner("velocity")
    planner.follow([4.0], [[2, -1]])
    states, commands = drive(planner, 120, (1, 1, 0, 0))
    np.testing.assert_allclose(states[40, :2], [1.5, 0], atol=0.002)
    np.testing.assert_allclose(states[-1], [2, -1, 0, 0], atol=0.001)
    assert np.abs(commands).max() < 0.8
    assert [joint.goal for joint in planner.task.joints.values()] == [2, -1]


def test_a_slow_move_to_the_trained_goal_is_not_rushed_by_the_value_network():
    planner = pendulum_planner()
    planner.follow([4.0], [[0.0]])
    assert play(planner, [(0.2, 0)], 40)[0][-1, 0, 0] == pytest.approx(0.1, abs=0.01)


def test_a_goal_and_a_trajectory_replace_each_other():
    planner = motor_planner("velocity")
    planner.follow(TIMES, WAVE)
    planner.set_goal([-1, 1])
    np.testing.assert_allclose(drive(planner, 60)[0][-1], [-1, 1, 0, 0], atol=0.001)
    planner.follow([0, 1], [[0, 0], [0.5, 0]])
    np.testing.assert_allclose(drive(planner, 60)[0][-1], [0.5, 0, 0, 0], atol=0.001)


def test_an_angle_is_followed_through_its_wrap():
    planner, angles = pendulum_planner(), math.pi + 0.3 * np.sin(TIMES)
    planner.follow(TIMES, (angles[:, None] + math.pi) % math.tau - math.pi)
    states = play(planner, [(math.pi, 0.3)], 120)[0][:, 0, 0]
    assert np.abs(np.sin((states - angles[1:121]) / 2)).max() < 0.01


@pytest.mark.parametrize(
    ("times", "positions", "message"),
    [
        ([0, 2, 1], np.zeros((3, 2)), "times must rise.*point 2 has 1"),
        ([0, 1, 1], np.zeros((3, 2)), "times must rise"),
        ([-1, 1], np.zeros((2, 2)), "times must rise"),
        ([0, math.nan], np.zeros((2, 2)), "point 1 has nan"),
        ([0, math.inf], np.zeros((2, 2)), "point 1 has inf"),
        ([0, 1], [[0, 0], [0, math.nan]], "point 1 for joint 'b', nan, is not finite"),
        ([0, 1], [[0, 0], [3.1, 0]], "point 1 for joint 'a', 3.1, is outside its position"),
        ([0, 1], [0, 1], r"\(n, 2\) positions"),
        ([], np.zeros((0, 2)), "1 to 1,000,000 points"),
        ("soon", [[0, 0]], "not an array of numbers"),
    ],
)
def test_a_bad_trajectory_is_refused_and_the_old_one_goes_on(times, positions, message):
    planner, twin = motor_planner("velocity"), motor_planner("velocity")

    def disturb(step):
        with pytest.raises(LookaheadError, match=message):
            planner.follow(times, positions)

    planner.follow(TIMES, WAVE), twin.follow(TIMES, WAVE)
    np.testing.assert_equal(drive(planner, 10, each=disturb), drive(twin, 10))


def test_many_states_cannot_share_one_robots_start():
    planner = motor_planner("velocity")
    planner.follow([2.0], [[1, 1]])
    with pytest.raises(LookaheadError, match="has to begin at time 0"):
        planner.act([[-2, 0, 0, 0], [2, 0, 0, 0]])


def test_the_callers_arrays_are_copied():
    planner, positions = motor_planner("velocity"), np.ones((1, 2))
    planner.follow([0], positions)
    positions[:] = 99
    np.testing.assert_allclose(drive(planner, 60)[0][-1, :2], 1, atol=0.001)


def test_what_has_no_joints_or_no_model_follows_nothing():
    for planner in (Planner.load("blockworld"), Planner.explorer("arm")):
        with pytest.raises(LookaheadError, match="follows a trajectory"):
            planner.follow([0], [[0]])
