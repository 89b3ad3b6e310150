import math

import numpy as np
import pytest

from lookahead_planner import LookaheadError
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.states import Pace, StateReader
from lookahead_planner.tasks.file import load_task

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


def test_states_with_the_stamps_of_two_clocks_are_a_rivals():
    reader = StateReader(TASK)
    with pytest.raises(Fault, match="two sources") as caught:
        for time in (9000.0, 9000.01, 500.0, 9000.02):
            reader.read(["a", "b"], [0, 0], [0, 0], time)
    assert caught.value.kind == Kind.RIVAL
