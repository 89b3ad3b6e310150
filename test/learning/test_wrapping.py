"""Bags in which a joint that is not `continuous` reads whole turns off its angle."""

import json
from pathlib import Path

import numpy as np
import pytest
from processes import assert_one_line_error, lookahead
from recordings import KEYS, Form, write_bag

from lookahead_planner import LookaheadError
from lookahead_planner.bags.commands import Commands
from lookahead_planner.bags.load import make_recording
from lookahead_planner.bags.streams import States
from lookahead_planner.learning.wrapping import check_angles
from lookahead_planner.tasks.file import load_task

TURN = 2 * np.pi
TIMES = np.arange(6000) / 100
SWEEP = 0.6 * np.sin(0.7 * TIMES) + 0.4 * np.sin(1.9 * TIMES)  # from -1 to 1
TRAVEL = 2.5 + 1.9 * SWEEP
LIMITED = {"position": [0.5, 4.5], "goal": 1.5}
each_sensor = pytest.mark.parametrize(
    "sensor", [{}, {"derived": True}, {"noise": 0.003}, {"every": 5, "derived": True}], ids=str
)


def wrapped(angles, lowest=-np.pi, span=TURN):
    return (angles - lowest) % span + lowest


def glitched(angles, size, samples=1):
    return angles + size * ((np.arange(len(angles)) - 3000) // samples == 0)


def with_resets(reach, seed=1):
    """Unannounced, twice a second, to anywhere."""
    starts, speeds, pushes = np.random.default_rng(seed).uniform(-1, 1, (3, 120, 1))
    paths = reach * starts + 2 * speeds * TIMES[:50] + 0.3 * pushes * np.sin(6 * TIMES[:50])
    return paths.clip(-reach, reach).ravel()


def check(readings, joint, interface="velocity", derived=False, noise=0.0, every=1, kept=None):
    joints = {"elbow": {"command": [-3, 3]} | joint}
    task = load_task({"rate": 20, "interface": interface, "joints": joints})
    velocities = np.gradient(np.unwrap(readings), TIMES) * (np.nan if derived else 1)
    readings = readings + np.random.default_rng(0).normal(0, noise, len(TIMES))
    rows = slice(None, None, every) if kept is None else kept
    columns = (part[rows, None].astype("f4") for part in (readings, velocities))
    states = States("/joint_states", ("elbow",), TIMES[rows], TIMES[rows] + 1, *columns)
    sent = Commands(TIMES[::5], SWEEP[::5, None])
    check_angles(make_recording(Path("b"), task, [(states, ["elbow"])], sent, []), task)


WRAPPING = {
    "at pi": (wrapped(TRAVEL), LIMITED),
    "at pi, with no limits": (wrapped(TRAVEL), {}),
    "at zero": (wrapped(2 * SWEEP, 0), {"position": [-2, 2]}),
    "at zero, with no limits": (wrapped(2 * SWEEP, 0), {}),
    "at zero, with limits a turn apart": (wrapped(3 * SWEEP, 0), {"position": [-3.14, 3.14]}),
    "at pi, inside wide limits": (wrapped(5 * SWEEP), {"position": [-6, 6]}),
    "at two pi, by two turns": (wrapped(8 * SWEEP, -TURN, 2 * TURN), {}),
    "only once": (wrapped(1 + TIMES / 20), {}),
    "among resets": (wrapped(with_resets(5)), {}),
    "beside a glitch": (glitched(wrapped(TRAVEL), 1000), {}),
}


@each_sensor
@pytest.mark.parametrize("case", WRAPPING)
def test_a_reading_that_wraps_is_refused(case, sensor):
    readings, joint = WRAPPING[case]
    remedy = "unwrap the angle" if joint else "give it `continuous: true` .* or else unwrap"
    with pytest.raises(LookaheadError, match=f"in b, joint 'elbow' .* wraps from .*; {remedy}"):
        check(readings, joint, **sensor)


@each_sensor
@pytest.mark.parametrize("turns", [-1, 1, 3])
def test_readings_whole_turns_from_the_limits_are_refused(turns, sensor):
    with pytest.raises(LookaheadError, match=r"'elbow' reads .* from its limits \[0.5, 4.5\]"):
        check(TRAVEL + turns * TURN, LIMITED, **sensor)


def test_a_wrap_that_is_hidden_in_gaps_is_refused():
    with pytest.raises(LookaheadError, match="whole turns away"):
        check(wrapped(TRAVEL), LIMITED, kept=np.abs(TRAVEL - np.pi) > 0.2)


def test_the_range_of_position_commands_counts_as_limits():
    with pytest.raises(LookaheadError, match="whole turns away"):
        check(TRAVEL - TURN, {"command": [0.5, 4.5], "goal": 1.5}, "position")


GOOD = {
    "past pi with no wrap": (TRAVEL, LIMITED),
    "continuous": (wrapped(5 * SWEEP), {"continuous": True}),
    "many turns": (20 * SWEEP, {}),
    "far past its limits": (9 * SWEEP, LIMITED),
    "resets over a turn": (with_resets(np.pi), {}),
    "resets between limits a turn apart": (with_resets(3.14), {"position": [-3.14, 3.14]}),
    "resets over many turns": (with_resets(20), {}),
    "resets to rest after each turn": (TURN * (TIMES % 5 / 5) ** 2, {}),
    "resets from stop to stop": ((2 * (TIMES % 5) - 1).clip(0, TURN), {"position": [0, TURN]}),
    "a glitch of a turn": (glitched(TRAVEL, -TURN), LIMITED),
    "a longer glitch of a turn": (glitched(TRAVEL, TURN, 15), LIMITED),
}


@each_sensor
@pytest.mark.parametrize("case", GOOD)
def test_good_readings_are_accepted(case, sensor):
    check(*GOOD[case], **sensor)


def test_resets_that_land_a_turn_away_by_chance_are_accepted():
    for seed in range(50):
        check(with_resets(np.pi, seed), {})


def test_crossing_the_whole_travel_in_a_gap_is_no_wrap():
    check(3.1 * np.sin(TIMES), {}, kept=np.cos(TIMES) > -0.05)


def test_train_refuses_such_a_bag_in_one_line_and_report_opens_it():
    joints = KEYS["joints"] | {"hinge": {"command": [-2, 2]} | LIMITED}
    Path("t.yaml").write_text(json.dumps(KEYS | {"joints": joints}))
    bag = write_bag("b", Form(span=(0, 20)))
    refused = lookahead("train", "t.yaml", bag, "--out", "m")
    assert_one_line_error(refused, "joint 'hinge' has a reading that wraps from")
    assert not Path("m").exists()
    assert lookahead("report", bag, "--task", "t.yaml").returncode == 0
    assert "hinge" in Path("b.html").read_text()
