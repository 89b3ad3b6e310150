"""Commands that name their joints: trajectories, a controller's state, and joint states."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from arms import Hardware, Recorder, arm, moves, record

from lookahead_planner import LookaheadError
from lookahead_planner.arrays import shortest
from lookahead_planner.bags.load import load_recording
from lookahead_planner.bags.selection import Topics
from lookahead_planner.report.review import review

TASK, NAMES, SECONDS = arm(), ["j0", "j1"], 8
TIMES = np.arange(1, 7, 0.013)


def at_rest(**keys):
    bag = Recorder(**keys)
    for time in np.arange(0, SECONDS, 0.01):
        bag.joints(time, "/joint_states", NAMES, [0, 0], [0, 0])
    return bag


def sent(path, times=TIMES, task=TASK, topics=None):
    recording = load_recording(path, task, topics)
    return np.column_stack([recording.curve.at(np.array(times), k) for k in range(2)])


def follow(bag, topic, names, speeds, **keys):
    for time in np.arange(0, SECONDS, 0.02):
        bag.state(time, topic, names, time * np.array(speeds), **keys)


@pytest.mark.parametrize("form", ["trajectory", "state"])
def test_the_commands_are_what_the_controller_followed(form):
    found = sent(record(TASK, Hardware(), form, SECONDS).write("b"), TIMES - 0.005)
    true = moves(2, SECONDS)[1][np.rint(1000 * TIMES).astype(int) - 1]
    np.testing.assert_allclose(found, true, atol=1e-4)


def test_a_later_trajectory_replaces_an_earlier_one_unless_it_is_rejected():
    bag, topic = at_rest(), "/arm/joint_trajectory"
    bag.trajectory(1, topic, ["j1", "finger", "j0"], [4], [[-2, 9, 4]])
    bag.trajectory(1.5, topic, NAMES, [], [])
    bag.trajectory(1.6, topic, NAMES, [2, 1], [[3, 3], [3, 3]])
    bag.trajectory(1.7, topic, NAMES, [0.5], [[3, 3]], stamp=0.1)
    bag.trajectory(3, topic, NAMES, [0, 2], [[1, 1], [2, 2]], stamp=2.5)
    bag.trajectory(5, topic, ["j0"], [0], [[1]], stamp=6)
    expected = [[math.nan] * 2, [1, -0.5], [1.5, 1.5], [2, 2], [0.5, 0], [1, 0]]
    np.testing.assert_allclose(
        sent(bag.write("b"), [0.5, 2, 3.5, 4.9, 5.5, 7]), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("release", "filled", "defined"),
    [
        ("foxy", "desired", True),
        ("humble", "desired", True),
        ("humble", "desired", False),
        ("humble", "reference", False),
        ("foxy", "desired", False),
    ],
)
def test_any_releases_state_is_read_with_or_without_its_definition(release, filled, defined):
    follow(bag := at_rest(release=release), "/arm/state", NAMES, [0.1, 0.2], filled=filled)
    path = bag.write("b", "SQLITE3")
    if not defined:
        with closing(sqlite3.connect("b/b.db3")) as database, database:
            database.execute("DELETE FROM message_definitions")
    np.testing.assert_allclose(sent(path), np.outer(TIMES, [0.1, 0.2]), atol=1e-5)


def test_each_joint_is_taken_from_its_own_controller_and_a_state_wins():
    follow(bag := at_rest(), "/arm/controller_state", ["other", "j1"], [1, 0.2])
    bag.trajectory(0.5, "/arm/joint_trajectory", ["j1"], [1], [[3]])
    bag.trajectory(0.5, "/gripper/joint_trajectory", ["j0"], [0, 10], [[0.05], [1.05]])
    bag.array(1, "/debug", np.zeros(2))
    np.testing.assert_allclose(sent(bag.write("b")), np.outer(TIMES, [0.1, 0.2]), atol=1e-5)


def test_two_controllers_for_one_joint_have_to_be_chosen_between():
    bag = at_rest()
    for topic, speed in (("/a/controller_state", 0.1), ("/b/controller_state", 0.2)):
        follow(bag, topic, NAMES, [speed, speed])
    with pytest.raises(LookaheadError, match=r"'j0' on /a/.* and /b/.*--commands"):
        sent(path := bag.write("b"))
    assert sent(path, [5], topics=Topics(commands="/b/controller_state")) == pytest.approx(1)


def test_a_reference_that_wraps_runs_on():
    bag, task = at_rest(), arm(continuous=True)
    for time in np.arange(0, SECONDS, 0.02):
        bag.state(time, "/arm/controller_state", NAMES, [0, shortest(time, True)])
    np.testing.assert_allclose(sent(bag.write("b"), task=task)[:, 1], TIMES, atol=1e-5)


@pytest.mark.parametrize(("topic", "named"), [("/joint_commands", ""), ("/leader", "/leader")])
def test_joint_states_serve_as_held_commands(topic, named):
    bag = at_rest()
    for k in range(100):
        bag.joints(k / 20, topic, ["j1", "j0"], [-k, k])
    recording = load_recording(bag.write("b"), TASK, Topics(commands=named))
    assert recording.commands[7].tolist() == [7, -7] and not recording.smoothed


@pytest.mark.parametrize(
    ("names", "interface", "message"),
    [
        (["j0"], "position", "no commands for joint 'j1'"),
        (NAMES, "velocity", "only for a task with 'interface: position'"),
        (["finger"], "position", "as MoveIt does, record the controller_state"),
    ],
)
def test_commands_that_are_missing_are_named(names, interface, message):
    follow(bag := at_rest(), "/arm/controller_state", names, [0.1] * len(names))
    with pytest.raises(LookaheadError, match=message):
        load_recording(bag.write("b"), TASK.model_copy(update={"interface": interface}))


@pytest.mark.parametrize("task", [TASK, None])
@pytest.mark.parametrize("form", ["actions", "trajectory", "state", "joints"])
def test_a_report_shows_each_form_of_commands_by_joint(form, task):
    run = review(record(TASK, Hardware(), form, SECONDS).write("b"), Topics(), task, None).run
    assert list(run.commands) == list(run.positions) == NAMES and not run.goals.keys() - set(NAMES)
    np.testing.assert_allclose(
        *(part["j1"].at(TIMES) for part in (run.commands, run.positions)), atol=0.2
    )


def test_a_report_names_spiky_velocities_and_takes_no_spike_for_a_crossed_limit():
    path = record(TASK, Hardware(velocity="spiky", cycle=1), "state", SECONDS).write("b")
    found = review(path, Topics(), TASK, None)
    assert any("joints 'j0', 'j1' come in spikes" in note for note in found.run.notes)
    assert found.outcome.crossing is None
