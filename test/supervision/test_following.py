"""A robot follows a trajectory in real time, and never leaps along it."""

import math

import numpy as np
import pytest
from machines import NAMES, POSE, arm
from rig import Mode, Purpose, Rig

from lookahead_planner import LookaheadError

# The waist turns back at 0.5 rad/s for four seconds.
LINE = [0, 4], [POSE, [-1.0, *POSE[1:]]]


def driven(interface="velocity", **keys):
    rig = Rig(arm(interface, **keys), POSE)
    rig.drive()
    return rig


def waist(rig):
    return rig.machine.position[0]


@pytest.mark.parametrize("interface", ["velocity", "position"])
def test_joints_are_matched_by_name_and_the_others_keep_their_goal(interface):
    rig = driven(interface)
    rig.follow([2, 3], [[0.8, math.nan, 0.0], [0.8, 9, -0.5]], ["elbow", "gripper", "waist"])
    rig.run(1.05)
    assert rig.machine.position == pytest.approx([0.5, POSE[1], 0.6], abs=0.03)
    rig.run(3)
    assert rig.machine.position == pytest.approx([-0.5, POSE[1], 0.8], abs=0.005)
    assert rig.supervisor.pilot.goal == pytest.approx([-0.5, POSE[1], 0.8])


@pytest.mark.parametrize(("lead", "after_a_second"), [(0.0, 0.5), (0.6, 0.8), (-0.4, 0.3)])
def test_a_stamp_says_when_a_trajectory_starts(lead, after_a_second):
    rig = driven()
    rig.follow(*LINE, lead=lead)
    rig.run(1)
    assert rig.supervisor.pilot.goal[0] == pytest.approx(after_a_second, abs=0.026)
    rig.run(1)
    assert waist(rig) == pytest.approx(after_a_second - 0.5, abs=0.02)


@pytest.mark.parametrize(
    ("times", "positions", "options", "message"),
    [
        ([2, 1], [POSE, POSE], {}, "times"),
        ([-1, 1], [POSE, POSE], {}, "times"),
        ([1], [[math.nan, 0, 0]], {}, "finite"),
        ([1], [[9, 0, 0]], {}, "limits"),
        ([], np.zeros((0, 3)), {}, "point"),
        ([1], [[0]], {"names": ["gripper"]}, "names none"),
        ([1], [[0, 0]], {"names": ["waist", "waist"]}, "twice"),
        ([0.1], [POSE], {"lead": -0.3}, "ended 0.2 s ago"),
        ([9], [POSE], {"lead": -5}, "before the robot was driven"),
    ],
)
def test_a_bad_trajectory_is_refused_and_the_old_one_goes_on(times, positions, options, message):
    rig = driven()
    rig.follow(*LINE), rig.run(1)
    with pytest.raises(LookaheadError, match=message):
        rig.follow(times, positions, **options)
    rig.run(1)
    assert waist(rig) == pytest.approx(0, abs=0.03)


def test_a_goal_replaces_a_trajectory_whose_other_joints_stay_and_the_reverse():
    rig = driven()
    rig.follow(*LINE), rig.run(1)
    rig.supervisor.send_goal(["elbow"], [POSE[2]])
    rig.run(3)
    assert rig.machine.position == pytest.approx([0.5, *POSE[1:]], abs=0.06)
    rig.aim([2, 2, 2]), rig.follow([1], [POSE]), rig.run(3)
    assert rig.machine.position == pytest.approx(POSE, abs=0.005)


@pytest.mark.parametrize("how", ["disable", "silence"])
def test_a_stop_drops_a_trajectory_and_none_is_kept_for_a_stopped_robot(how):
    rig = driven()
    rig.follow(*LINE), rig.run(1)
    if how == "disable":
        rig.disable()
    rig.spoil = lambda state: None
    rig.run(1)
    rig.spoil = lambda state: state
    with pytest.raises(LookaheadError, match="not enabled"):
        rig.follow(*LINE)
    stopped = waist(rig)
    rig.drive(seconds=2)
    assert waist(rig) == pytest.approx(stopped, abs=0.001)


@pytest.mark.parametrize("lead", [None, 0.0])
def test_one_that_comes_during_the_start_is_followed_from_its_beginning(lead):
    rig = Rig(arm(), POSE, askable=False)
    rig.enable(), rig.follow([0, 4], [[1.0], [-1.0]], ["waist"], lead)
    assert rig.until(lambda: rig.mode == Mode.DRIVING) > 1.5
    rig.run(1)
    assert rig.machine.position == pytest.approx([0.5, *POSE[1:]], abs=0.04)


def test_a_trajectory_that_starts_fast_is_ramped_up():
    rig = driven()
    since = rig.now + 0.001
    rig.follow([0, 1], [POSE, [-1.0, *POSE[1:]]]), rig.run(0.5)
    speeds = -rig.commands(Purpose.PLAN, since)[:, 0]
    assert np.diff(speeds[:8], prepend=0).max() < 0.201 and speeds.max() > 1.5


def test_it_keeps_to_real_time_when_decisions_are_skipped():
    rig = driven()
    rig.follow(*LINE), rig.run(0.1)
    decisions = rig.planner.decisions
    for _ in range(20):
        rig.spoil = lambda state: None
        rig.run(0.09)
        rig.spoil = lambda state: state
        rig.run(0.01)
    assert rig.mode == Mode.DRIVING and rig.planner.decisions - decisions == 20
    assert rig.planner.reference[0] == pytest.approx(-0.04, abs=0.015)
    assert rig.supervisor.pilot.goal == pytest.approx(rig.planner.reference)


@pytest.mark.parametrize("jump", [3600, -50])
def test_it_does_not_leap_with_a_clock_that_is_set(jump):
    rig = driven(names=NAMES)
    rig.follow(*LINE), rig.run(1)
    before = rig.supervisor.pilot.goal[0]
    rig.ahead = jump
    rig.run(0.05)
    assert rig.supervisor.pilot.goal[0] == pytest.approx(before - 0.025)
