import numpy as np
import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.trajectory_controller import Point, Trajectory, TrajectoryController

JOINTS, CYCLE, STILL = ["waist", "wrist"], 0.01, [0.0, 0.0]
THERE = Point(1.0, [1.0, 2.0])


def controller():
    return TrajectoryController(JOINTS, np.array([False, True]), CYCLE, np.zeros(2))


def command_for(time, follower, positions=STILL, velocities=STILL):
    return follower.update(time - CYCLE, np.array(positions), np.array(velocities))


def following(points, start=None, joints=JOINTS, **measured):
    """A controller that took these up at 10 s."""
    follower = controller()
    follower.take(Trajectory(joints, points, start), 10)
    command_for(10 + CYCLE, follower, **measured)
    return follower


@pytest.mark.parametrize(
    ("derivatives", "share"),
    [((), 1 / 4), ((STILL,), 5 / 32), ((STILL, STILL), 53 / 512)],
    ids=["linear", "cubic", "quintic"],
)
def test_it_leads_from_the_measured_state_and_holds_the_last_point(derivatives, share):
    follower = following([Point(1, [1.5, 2], *derivatives)], positions=[0.5, 0])
    assert command_for(10.25, follower) == pytest.approx([0.5 + share, 2 * share])
    assert command_for(99, follower) == pytest.approx([1.5, 2])


def test_it_starts_at_the_measured_velocity():
    follower = following([Point(1, STILL, STILL)], velocities=[1, 0])
    assert command_for(10.5, follower) == pytest.approx([1 / 8, 0])


def test_a_stamp_in_the_past_leaves_the_measured_state_out():
    follower = following([Point(0, STILL), THERE], start=9.5, positions=[3, 3])
    assert command_for(10.25, follower) == pytest.approx([0.75, 1.5])


def test_a_stamp_in_the_future_stretches_the_way_to_the_first_point():
    assert command_for(11, following([THERE], start=11)) == pytest.approx([0.5, 1])


def test_each_segment_has_the_degree_that_both_of_its_ends_allow():
    follower = following([Point(1, [1, 1], STILL), Point(2, [2, 2])])
    path = [command_for(time, follower)[0] for time in (10.25, 11.25)]
    assert path == pytest.approx([5 / 32, 1.25])


def test_joints_may_come_in_any_order():
    assert command_for(12, following([THERE], joints=JOINTS[::-1])) == pytest.approx([2, 1])


def test_only_a_continuous_joint_starts_the_short_way_round():
    follower = following([Point(1, [4, 4])], positions=[-3, -3])
    assert command_for(10.5, follower) == pytest.approx([0.5, 0.5 + np.pi])


def test_a_joint_keeps_its_command_in_place_of_one_that_is_not_a_number():
    assert command_for(12, following([Point(1, [np.nan, 2])])) == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("trajectory", "message"),
    [
        (Trajectory(JOINTS, []), "no points"),
        (Trajectory(["waist"], [Point(1, [0])]), "its joints are"),
        (Trajectory(["waist", "elbow"], [THERE]), "its joints are"),
        (Trajectory(JOINTS, [Point(1, STILL, [0, 1e-6])]), "last velocity of 'wrist'"),
        (Trajectory(JOINTS, [THERE], 8.9), "ended 0.100 s in the past"),
        (Trajectory(JOINTS, [THERE, THERE]), "do not rise"),
        (Trajectory(JOINTS, [Point(1, [], STILL)]), "one number for each joint"),
        (Trajectory(JOINTS, [Point(1, STILL, [0])]), "one number for each joint"),
        (Trajectory(JOINTS, [Point(1, STILL, effort=STILL)]), "has efforts"),
    ],
)
def test_a_rejected_trajectory_leaves_the_old_one_running(trajectory, message):
    follower = following([THERE])
    with pytest.raises(LookaheadError, match=message):
        follower.take(trajectory, 10)
    assert command_for(10.5, follower) == pytest.approx([0.5, 1])
