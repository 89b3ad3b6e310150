import math

import numpy as np
import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.models.file import load_model
from lookahead_planner.ros.safety import Deadman, Guard, ModelCheck
from lookahead_planner.ros.states import Pace, StateReader
from lookahead_planner.task_file import load_task
from pendulum_sim import GymPendulum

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
        StateReader(TASK).read(["a", "b"], positions, velocities, 1.0)
    with pytest.raises(LookaheadError, match=message):  # with no time, nothing can be worked out
        StateReader(TASK, ["a", "b"]).read(["a", "b"], positions, velocities)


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
    guard = Guard(0.1, enabled=False, resume=False)
    assert not guard.admit(0) and not guard.stale(9) and not guard.stop("NaN") and not guard.stop()


def test_after_a_fault_a_robot_stays_stopped_until_enabled():
    guard = Guard(0.1, enabled=True, resume=False)
    assert guard.admit(0) and not guard.stale(0.09) and guard.stale(0.11)
    assert guard.stop("stale")
    assert not guard.admit(0.2) and guard.fault == "stale"
    guard.enabled = True
    assert guard.admit(0.3) and not guard.fault


def test_a_simulator_resumes_and_a_repeated_fault_sends_one_stop():
    guard = Guard(0.1, enabled=True, resume=True)
    assert guard.admit(0) and guard.stop("NaN") and not guard.stop("NaN")
    assert guard.admit(1) and guard.stop()
    assert not guard.admit(2)


def test_a_lasting_fault_does_not_resume():
    guard = Guard(0.1, enabled=True, resume=True)
    assert guard.admit(0) and guard.stop("no way to the target", lasting=True)
    assert not guard.admit(1) and guard.fault


def test_a_repeated_or_older_stamp_is_no_news_and_a_restarted_clock_loses_one_state():
    reader = StateReader(TASK)
    stamps = [5.0, 5.0, 5.1, 5.05, 5.2, 0.0, 0.1]
    states = [reader.read(["a", "b"], [t, 0], [0, 0], t) for t in stamps]
    assert [state[0] for state in states if state] == [5.0, 5.1, 5.2, 0.1]


def test_one_frozen_publisher_of_two_gives_no_state():
    reader = StateReader(TASK)
    for k in range(5):
        states = [reader.read(["a"], [1], [0], k), reader.read(["b"], [2], [0], 100.0)]
        assert any(states) == (k == 0)


@pytest.mark.parametrize("velocities", [[], [math.nan], [0.0]])
def test_a_missing_velocity_is_worked_out_across_the_wrap(velocities):
    task = load_task({"rate": 20, "joints": {"a": {"command": [-1, 1], "continuous": True}}})
    reader = StateReader(task, ["a"])
    times = np.arange(100) / 1000
    angles = [math.remainder(3 + 5 * t, math.tau) for t in times]
    states = [reader.read(["a"], [x], velocities, t) for x, t in zip(angles, times, strict=True)]
    assert [state[1] for state in states[13:]] == pytest.approx([5] * 87)
    assert not any(states[:12])


@pytest.mark.parametrize(
    ("motor", "steps"), [(1.0, None), (0.7, None), (-1.0, 11)], ids=["right", "weak", "reversed"]
)
def test_only_a_model_that_stays_far_off_is_a_fault(motor, steps):
    task, robot = load_task("swingup"), GymPendulum(0.05)
    check, state, faults = (
        ModelCheck(task, load_model(task.model, task)),
        robot.reset(0, [3, 0]),
        [],
    )
    for k in range(100):
        command = np.array([2.0 if k // 7 % 2 else -2.0])
        faults.append(check.observe(None, state, command))
        state = robot.step(motor * command)[0] if k != 50 else robot.reset(0, [2, 1])  # a knock
    first = next((k + 1 for k, fault in enumerate(faults) if "'hinge'" in fault), None)
    assert first == steps


def test_the_watchdog_is_armed_by_a_beat_and_stood_down_by_an_empty_one():
    deadman = Deadman()
    assert deadman.overdue(1e9) < 0
    deadman.beat(10, [0.1, 0.5, -0.5])
    assert deadman.overdue(10.09) < 0 < deadman.overdue(10.11) and deadman.command == [0.5, -0.5]
    for bad in ([0.1], [0.1, math.nan], [math.inf, 0]):
        with pytest.raises(LookaheadError):
            deadman.beat(11, bad)
    assert deadman.command == [0.5, -0.5]
    deadman.beat(12, [])
    assert deadman.overdue(1e9) < 0
