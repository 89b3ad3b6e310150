import math

import numpy as np
import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.ros.safety import Guard, Pace, StateReader
from lookahead_planner.task_file import load_task

TASK = load_task({"rate": 20, "joints": {"a": {"command": [-1, 1]}, "b": {}}})


def test_joints_are_matched_by_name_and_strangers_ignored():
    state = StateReader(TASK).read(["b", "wheel", "a"], [2, math.nan, 1], [4, math.nan, 3])
    assert state == [1, 2, 3, 4]


def test_a_state_needs_every_joint_afresh():
    reader = StateReader(TASK)
    assert reader.read(["a"], [1], [3]) is None
    assert reader.read(["b"], [2], [4]) == [1, 2, 3, 4]
    assert reader.read(["a"], [5], [6]) is None
    assert reader.read(["a"], [5], [6]) is None


@pytest.mark.parametrize(
    ("positions", "velocities", "message"),
    [([1, 2], [], "0 velocities"), ([1], [3, 4], "1 positions"), ([1, math.nan], [3, 4], "'b'")],
)
def test_a_broken_state_is_named(positions, velocities, message):
    with pytest.raises(LookaheadError, match=message):
        StateReader(TASK).read(["a", "b"], positions, velocities)


@pytest.mark.parametrize(
    ("hertz", "expected"), [(1000, 200), (50, 200), (30, 200), (20, 200), (5, 50)]
)
def test_decisions_come_at_the_task_rate_from_a_jittery_stream(hertz, expected):
    times = (
        np.arange(10 * hertz) + np.random.default_rng(0).uniform(-0.15, 0.15, 10 * hertz)
    ) / hertz
    pace = Pace(20)
    assert sum(pace.due(100 + time) for time in times) == pytest.approx(expected, abs=1)


def test_a_clock_that_is_set_back_does_not_pause_decisions():
    pace = Pace(20)
    assert pace.due(100) and pace.due(1)


def test_a_disabled_planner_neither_drives_nor_sends_a_stop():
    guard = Guard(20, enabled=False, resume=False)
    assert not guard.admit(0) and not guard.stale(9) and not guard.stop("NaN") and not guard.stop()


def test_after_a_fault_a_robot_stays_stopped_until_enabled():
    guard = Guard(20, enabled=True, resume=False)
    assert guard.admit(0) and not guard.stale(0.09) and guard.stale(0.11)
    assert guard.stop("stale")
    assert not guard.admit(0.2) and guard.fault == "stale"
    guard.enabled = True
    assert guard.admit(0.3) and not guard.fault


def test_a_simulator_resumes_and_a_repeated_fault_sends_one_stop():
    guard = Guard(20, enabled=True, resume=True)
    assert guard.admit(0) and guard.stop("NaN") and not guard.stop("NaN")
    assert guard.admit(1) and guard.stop()
    assert not guard.admit(2)


def test_a_lasting_fault_does_not_resume():
    guard = Guard(20, enabled=True, resume=True)
    assert guard.admit(0) and guard.stop("no way to the target", lasting=True)
    assert not guard.admit(1) and guard.fault
