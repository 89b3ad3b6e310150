"""Arms under position commands, learned from our own smoothed bags and from other people's."""

import numpy as np
import pytest
from arms import Hardware, Recorder, arm, drive, record
from builders import turntable

from lookahead_planner import LookaheadError
from lookahead_planner.bags.description import Description
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.bags.load import load_recording
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.learning.servo import fit_servos
from lookahead_planner.learning.verdict import judge
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.settings import Training

TASK, BOTH = arm(), ("j0", "j1")
SERVO = Hardware(delay=15, lag=40, noise=1e-3, offset=0.01)
SLOW_SENSOR = Hardware(lag=40, cycle=10, refresh=50, velocity="none")
CASES = {
    "mock hardware": (Hardware(), "actions", ()),
    "mock hardware with no velocities": (Hardware(velocity="zero"), "actions", BOTH),
    "spikes at 1 kHz": (Hardware(velocity="spiky", cycle=1), "actions", BOTH),
    "one spike a period": (Hardware(velocity="spiky"), "held", BOTH),
    "a lagging servo": (SERVO, "actions", ()),
    "readings that are sent five times": (SLOW_SENSOR, "actions", BOTH),
    "velocities of the wrong sign": (Hardware(lag=40, velocity=-1), "actions", BOTH),
    "everyday moves of mock hardware": (Hardware(), "trajectory", ()),
    "everyday moves of a lagging servo": (SERVO, "state", ()),
}


def trained_on(bag, task=TASK):
    return train_on_recordings(task, [load_recording(bag.write("b"), task)])


@pytest.mark.parametrize("name", CASES)
def test_a_bag_gives_a_linear_model_that_drives_the_robot_along_the_spline(name):
    hardware, form, derived = CASES[name]
    model = trained_on(record(TASK, hardware, form)).model
    assert model.smoothed and len(model.dynamics.network.weights) == 1
    assert model.derived == derived and model.gentle is None
    reached, misses = drive(TASK, model, hardware, 3)
    assert reached == 3 and misses < 5


def test_everyday_moves_give_a_servos_numbers_and_a_model_that_passes():
    recording = load_recording(record(TASK, SERVO, "state", 60).write("b"), TASK)
    for servo in fit_servos([recording], TASK):
        assert servo[:4] == pytest.approx((0.015, 0.04, 0.01, 0.001), abs=0.011, rel=0)
        assert servo.delay + servo.lag == pytest.approx(0.055, abs=0.002)
        assert (servo.offset, servo.noise) == pytest.approx((0.01, 0.001), rel=0.1)
    trained = train_on_recordings(TASK, [recording])
    assert judge(TASK, trained.model, trained.held_out).passed


@pytest.mark.parametrize("clock", [5, None])
def test_the_delay_counts_from_an_actions_stamp_on_whichever_clock(clock):
    bag = record(TASK, Hardware(delay=30), "actions", bag=Recorder(clock=clock))
    assert trained_on(bag).model.delay == pytest.approx(0.03, abs=0.002)


@pytest.mark.parametrize(
    ("factor", "cause"), [(-1, "have the wrong sign"), (57.3, "as if in degrees a second")]
)
def test_wrong_velocities_are_named(factor, cause):
    notes = trained_on(record(TASK, Hardware(lag=40, velocity=factor), "actions")).notes
    assert any("'j1'" in note and cause in note for note in notes)


def test_readings_that_are_refreshed_too_slowly_are_named():
    hardware = Hardware(lag=40, cycle=10, refresh=100, velocity="none")
    with pytest.raises(LookaheadError, match=r"fresh readings .* only 10 times a second"):
        trained_on(record(TASK, hardware, "actions", 10))


def test_a_joint_that_does_not_follow_its_trajectories_is_named():
    bag = record(TASK, Hardware(), "state")
    bag.found = [message for message in bag.found if message[1] != "/joint_states"]
    for time in np.arange(0, 40, 0.02):
        bag.joints(time, "/joint_states", BOTH, np.sin([time, time]), np.cos([time, time]))
    with pytest.raises(LookaheadError, match="joint 'j0' strays from its commands"):
        trained_on(bag)


def described(bag, task, **parameters):
    facts = {"node": "planner", "settings": {}, "topics": {}, "deadline": 1, "delay": 0}
    about = Description(version="0", task=task, parameters=parameters, **facts)
    bag.text(0, "/planner/description", about.model_dump_json())
    return bag


@pytest.mark.parametrize("controller", ["forward", "trajectory"])
def test_a_simulated_runs_actions_were_smoothed_only_for_a_trajectory_controller(controller):
    bag = described(
        record(TASK, Hardware(), "held", 10), {"controller": controller}, simulated=True
    )
    assert load_recording(bag.write("b"), TASK).smoothed == (controller == "trajectory")


@pytest.mark.parametrize("explore", [False, True])
def test_exploring_is_advised_only_for_a_bag_that_was_not_explored(explore):
    bag = described(record(TASK, Hardware(), "actions", 10), {}, explore=explore)
    with pytest.raises(LookaheadError, match="needs at least 15 s") as caught:
        trained_on(bag)
    assert ("--explore" in str(caught.value)) != explore


@pytest.mark.parametrize("controller", ["forward", "trajectory"])
def test_a_simulator_gives_a_smoothed_model_only_for_a_trajectory_controller(controller):
    pytest.importorskip("pybullet")
    quick = Training(transitions=1000, updates=300, rounds=0)
    task = turntable("position").model_copy(update={"controller": controller, "training": quick})
    model = train_on_recordings(task, [explore_and_load(make_simulator(task), task, 0)]).model
    assert model.smoothed == (controller == "trajectory")
