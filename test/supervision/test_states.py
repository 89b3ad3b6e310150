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


LIMITED = load_task({"rate": 20, "joints": {"a": {"command": [-1, 1], "velocity": [-2, 2]}}})


def swinging(hertz=200, seconds=10):
    """Times, positions and velocities of a joint that sets off from rest, and rests again."""
    times = np.arange(seconds * hertz) / hertz
    moving = (times - 1).clip(0, 2 * math.pi)
    positions = 0.3 * (1 - np.cos(3 * moving)) + 0.04 * (1 - np.cos(11 * moving))
    return times, positions, np.gradient(positions, times)


def read_all(reader, times, positions, velocities):
    """The velocities that come out; NaN where no state does."""
    rows = zip(times.tolist(), positions.tolist(), velocities.tolist(), strict=True)
    return np.array([(reader.read(["a"], [x], [v], t) or [0, math.nan])[1] for t, x, v in rows])


def test_a_model_that_learned_worked_out_velocities_never_gets_reported_ones():
    times, positions, velocities = swinging()
    read = read_all(StateReader(LIMITED, ignored=["a"]), times, positions, velocities + 1)
    np.testing.assert_allclose(read[3:], velocities[3:], atol=0.07)


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        (-1, "the wrong sign"),
        (57.3, "degrees a second"),
        (9.55, "turns a minute"),
        (0.16, "0.16 t"),
    ],
)
def test_wrong_velocities_stop_a_model_and_are_replaced_while_exploring(factor, cause, caplog):
    times, positions, velocities = swinging()
    with pytest.raises(Fault, match=f"joint 'a' .*{cause}") as caught:
        read_all(StateReader(LIMITED), times, positions, factor * velocities)
    assert caught.value.kind == Kind.SENSOR
    read = read_all(StateReader(LIMITED, ["a"]), times, positions, factor * velocities)
    np.testing.assert_allclose(read[times > 3], velocities[times > 3], atol=0.07)
    assert cause in caplog.text
    assert np.count_nonzero(np.abs(read) > 2) < 5  # a speed limit is judged over ten


@pytest.mark.parametrize("pattern", [[0], [0, 2, 0, 0, 3], [0] * 6 + [7]])
def test_zero_or_spiky_velocities_are_replaced_and_stop_nothing(pattern, caplog):
    times, positions, velocities = swinging()
    read = read_all(StateReader(LIMITED), times, positions, np.resize(pattern, 2000) * velocities)
    np.testing.assert_allclose(read[times > 3], velocities[times > 3], atol=0.07)
    assert "joint 'a'" in caplog.text


@pytest.mark.parametrize("hertz", [20, 100, 1000])
@pytest.mark.parametrize("flaw", ["noisy", "quantised", "filtered", "stale"])
def test_velocities_that_are_only_imperfect_are_kept(flaw, hertz, caplog):
    times, positions, velocities = swinging(hertz)
    if flaw == "noisy":
        noise = np.random.default_rng(0).normal(size=(2, len(times)))
        positions, velocities = positions + 0.01 * noise[0], velocities + 0.3 * noise[1]
    elif flaw == "quantised":
        positions, velocities = 0.01 * np.rint(positions / 0.01), 0.1 * np.rint(velocities / 0.1)
    elif flaw == "filtered":
        weights = np.exp(-times / 0.15)
        velocities = np.convolve(velocities, weights / weights.sum())[: len(times)]
    else:
        positions = np.repeat(positions[:: hertz // 20], hertz // 20)
    read = read_all(StateReader(LIMITED), times, positions, velocities)
    assert (read == velocities)[np.isfinite(read)].all() and not caplog.text
    assert np.diff(times[np.isfinite(read)]).max() < 0.07


def test_a_reading_that_is_sent_five_times_counts_once():
    times, positions, velocities = swinging(100)
    repeated = np.repeat(positions[::5], 5)
    read = read_all(StateReader(LIMITED, ["a"]), times, repeated, times * math.nan)
    moving = (times > 1.2) & (times < 7)
    assert (np.isfinite(read) == (np.arange(1000) % 5 == 0))[moving].all()
    assert np.nanmax(np.abs(read - velocities)[moving]) < 0.2
    assert (read[times > 7.5] == 0).all()


def test_readings_that_are_taken_only_now_and_then_do_not_discredit_their_velocities():
    """A watchdog reads states when a beat is late, and the robot moves in between."""
    reader = StateReader(TASK.model_copy(update={"rate": 500}), ["a", "b"])
    for k in range(200):
        time, position = 2 * (k // 5) + k % 5 * 0.005, k // 5 + k % 5 * 1e-6
        state = reader.read(["a", "b"], [position] * 2, [0.01] * 2, time)
    assert state[2:] == [0.01, 0.01]
