"""What reaches the hardware keeps to the task's limits, from enabling to any stop."""

import numpy as np
import pytest
from builders import turntable
from hypothesis import given
from hypothesis import strategies as st
from machines import HERTZ, POSE, arm
from rig import Mode, Rig

from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.bags.exploration import explore_and_load
from lookahead_planner.faults import Kind
from lookahead_planner.learning.from_bags import train_on_recordings
from lookahead_planner.simulators import make_simulator
from lookahead_planner.supervision.controller import Listener
from lookahead_planner.supervision.envelope import with_headroom
from lookahead_planner.supervision.spline import Spline
from lookahead_planner.supervision.states import Pace, Reading
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.settings import Training

FAR = [-2.0, 2.0, 2.3]
SPEED, ACCELERATION = 1.5, 7.5
KINDS = {
    "trajectory": {"interface": "position", "controller": "trajectory"},
    "position": {"interface": "position"},
    "velocity": {"interface": "velocity", "command": [-SPEED, SPEED]},
}


def robot(kind, keys=None, **options):
    return Rig(arm(**KINDS[kind], acceleration=ACCELERATION, **keys or {}), POSE, **options)


def assert_inside_limits(rig, acceleration=ACCELERATION):
    """Cycle by cycle."""
    given = np.array(rig.machine.given)
    if rig.task.interface == "position":
        assert np.abs(given).max() <= 2.5
        given = np.diff(given, axis=0, prepend=[POSE]) * HERTZ
    assert np.abs(given).max() <= SPEED + 1e-6
    assert np.abs(np.diff(given, axis=0, prepend=0)).max() * HERTZ <= acceleration


@pytest.mark.parametrize("kind", KINDS)
def test_goals_are_reached_inside_the_limits(kind):
    rig, rng = robot(kind), np.random.default_rng(0)
    rig.drive()
    for goal in (*rng.uniform(-2.4, 2.4, (3, 3)), [2.5, -2.5, 0]):
        rig.aim(rng.uniform(-2.4, 2.4, 3)), rig.run(0.7)  # and so changes its mind at speed
        rig.aim(goal), rig.run(5)
        assert rig.mode == Mode.DRIVING and rig.machine.position == pytest.approx(goal, abs=0.005)
    assert_inside_limits(rig)


@pytest.mark.parametrize("kind", KINDS)
def test_exploring_keeps_to_them_too(kind):
    task = arm(**KINDS[kind], acceleration=ACCELERATION)
    rig = Rig(task, POSE, Planner.explorer(task))
    rig.drive(seconds=25)
    assert rig.mode == Mode.DRIVING and rig.machine.strayed > 1
    assert_inside_limits(rig)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("hundredths", range(5))
def test_a_stop_brakes_inside_the_limits_and_does_not_turn_back(kind, hundredths):
    rig = robot(kind)
    rig.drive(FAR, 0.7 + hundredths / 100)
    assert rig.machine.speed > 1.3
    rig.disable()
    assert rig.until(lambda: rig.machine.speed < 0.01) < 0.46
    rig.run(1)
    path = np.array(rig.machine.path) * np.sign(np.subtract(FAR, POSE))
    assert (np.maximum.accumulate(path) - path).max() < 1e-3 and not rig.supervisor.outlet.stop
    assert_inside_limits(rig)


@pytest.mark.parametrize("how", ["silence", "kill", "hang", "long hang"])
@pytest.mark.parametrize("kind", ["trajectory", "velocity"])
def test_so_does_one_after_a_pause(kind, how):
    rig = robot(kind)
    rig.drive(FAR, 0.72)
    rig.spoil = lambda state: None if how == "silence" else state
    rig.alive = how == "silence"
    rig.run(1 if how == "long hang" else 0.2)
    rig.alive = how != "kill"
    rig.run(1)
    assert rig.machine.speed < 1e-4 and (how == "kill" or rig.mode == Mode.STOPPED)
    assert_inside_limits(rig, ACCELERATION * (1 if kind == "trajectory" else 2))


@pytest.mark.parametrize("seconds", np.arange(0.2, 3, 0.23))
def test_a_trajectory_halts_the_arm_if_planner_and_watchdog_die_together(seconds):
    rig = robot("trajectory")
    rig.drive([-2.5, 2.5, 2.5], seconds)
    rig.alive = rig.guarded = False
    rig.run(0.5)
    assert rig.machine.speed < 0.01
    assert_inside_limits(rig)


def test_trajectories_continue_each_other_though_some_are_lost():
    rig = robot("trajectory")
    rig.drive()
    rig.loss = 0.1
    for goal in (FAR, POSE, FAR):
        rig.aim(goal), rig.run(1.1)
    assert rig.mode == Mode.DRIVING
    assert_inside_limits(rig)


@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_short_pause_of_the_planner_makes_no_leap(kind):
    rig = robot(kind)
    rig.drive(FAR, 0.7)
    for _ in range(3):
        rig.alive = False
        rig.run(0.07)
        rig.alive = True
        rig.run(0.64)
    assert rig.mode == Mode.DRIVING
    if kind == "trajectory":
        assert_inside_limits(rig)
    assert np.abs(np.diff(rig.machine.given, axis=0)).max() < 0.04  # or a UR would ignore it


@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_stated_stop_position_is_approached_inside_the_limits(kind):
    rig = robot(kind, {"stop": 0.5})
    rig.drive(FAR)
    rig.disable(), rig.run(3)
    assert rig.machine.position == pytest.approx([0.5] * 3, abs=1e-4)
    assert_inside_limits(rig)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_start_waits_for_the_braking(kind):
    rig = robot(kind)
    rig.drive(FAR)
    rig.disable(), rig.run(0.03), rig.enable(), rig.run(1)
    assert rig.mode == Mode.DRIVING and rig.machine.speed < 0.01
    assert_inside_limits(rig)


@pytest.mark.parametrize("jump", [3600, -50, -0.3])
def test_a_clock_that_is_set_does_not_jolt_a_forward_controller(jump):
    rig = robot("position")
    rig.drive(FAR)
    rig.ahead = jump
    rig.run(4)
    assert rig.machine.position == pytest.approx(FAR, abs=0.005)
    assert_inside_limits(rig)


def test_a_trajectory_is_not_sent_against_a_rival():
    rig = robot("trajectory")
    rig.drive(FAR)
    rig.supervisor.hear_rival(since := rig.now, stop=False), rig.run(1)
    assert rig.kind == Kind.RIVAL and rig.sent[-1][0] <= since and rig.machine.speed < 1e-4


def test_decisions_that_always_come_too_late_are_a_fault():
    rig = robot("trajectory")
    rig.drive(FAR)
    for _ in range(200):  # the states' time runs at half the speed of the host's
        rig.now += 1 / HERTZ
        rig.ahead -= 1 / HERTZ
        rig.step()
    assert rig.kind == Kind.TIMING and "use_sim_time" in str(rig.supervisor.fault)


@pytest.mark.parametrize(("seconds", "stops"), [(0.01, False), (0.02, False), (0.07, True)])
def test_speed_is_judged_over_a_period(seconds, stops):
    rig = robot("trajectory")
    rig.drive(FAR)
    rig.spoil = lambda state: state * np.repeat([1, 10], 3)
    rig.run(seconds)
    rig.spoil = lambda state: state
    rig.run(0.3)
    assert (rig.kind == Kind.LIMIT) == stops and (rig.mode == Mode.DRIVING) != stops


@given(seed=st.integers(0, 2**32), rate=st.sampled_from([10, 20, 100]))
def test_no_wish_takes_a_spline_past_a_limit(seed, rate):
    rng = np.random.default_rng(seed)
    speed, acceleration = rng.uniform(0.3, 3), rng.uniform(1, 30)
    joint = {"command": [-0.3, 0.5], "command_rate": speed, "acceleration": acceleration}
    task = load_task({"rate": rate, "interface": "position", "joints": {"a": joint}})
    spline, wish, path = Spline(task, 0.0, [np.zeros(1)] * 2), 0, []
    for step in range(60):
        wish = wish if rng.random() < 0.8 else rng.uniform(-2, 2)
        if rng.random() < 0.9:
            spline.steer(step / rate, np.array([wish]), rng.uniform(-2, 2, (3, 1)))
        for time in (step + np.arange(4) / 4) / rate:
            spline.fix(time)
            path.append(spline.at(time)[0])
    assert min(path) >= -0.3 - 1e-9 and max(path) <= 0.5 + 1e-9
    assert np.abs(np.diff(path)).max() * 4 * rate <= speed + 1e-6
    assert np.abs(np.diff(path, 2)).max() * (4 * rate) ** 2 <= acceleration


@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_continuous_joint_runs_on_through_stops_though_its_reading_wraps(kind):
    keys = {"continuous": True, "position": None, "command": [-3.1416, 3.1416]}
    rig = robot(kind, keys)
    rig.spoil = lambda state: shortest(state, rig.task.wraps)
    for goal in 1 + 2.5 * np.arange(1, 5):
        rig.drive([shortest(goal, True), 0, 0], 1.6)
        rig.disable(), rig.run(0.4)
        rig.drive([shortest(goal, True), 0, 0], 2)
        assert rig.machine.position[0] == pytest.approx(goal, abs=0.005)
    assert np.abs(np.diff(rig.machine.given, 2, axis=0)).max() * HERTZ**2 <= ACCELERATION


def test_a_spike_after_a_stall_of_the_controller_stops_nothing():
    rig = robot("trajectory")
    rig.drive(FAR)
    for spoil, seconds in ((lambda s: None, 0.05), (lambda s: s * np.repeat([1, 50], 3), 0.01)):
        rig.spoil = spoil
        rig.run(seconds)
    rig.spoil = lambda state: state
    rig.run(0.3)
    assert rig.mode == Mode.DRIVING


@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_stop_for_a_wild_reading_does_not_go_after_it(kind):
    rig = robot(kind)
    rig.drive(FAR)
    before = rig.machine.position
    rig.spoil = lambda state: np.array([5.0, 0, 0, 0, 0, 0])
    rig.run(2)
    assert rig.kind == Kind.LIMIT and np.abs(rig.machine.position - before).max() < 0.4
    assert_inside_limits(rig)


@pytest.mark.parametrize("kind", ["position", "velocity"])
def test_a_host_that_keeps_pausing_lets_no_command_fall_ever_further_behind(kind):
    rig = robot(kind)
    rig.drive(FAR)
    for _ in range(40):
        rig.alive = False
        rig.run(0.03)
        rig.alive = True
        rig.run(0.07)
    assert rig.kind == (Kind.TIMING if kind == "position" else None)
    assert np.abs(rig.machine.path).max() < 2.35


@pytest.mark.parametrize("controller", ["forward", "trajectory"])
def test_a_model_that_was_learned_under_held_commands_still_drives(controller):
    pytest.importorskip("pybullet")
    task = turntable("position")
    short = task.model_copy(update={"training": Training(transitions=1000)})
    recording = explore_and_load(make_simulator(task), short, 0)
    model = train_on_recordings(task, [recording]).model
    task = task.model_copy(update={"controller": controller})
    rig = Rig(task, [0, 0.7], Planner(with_headroom(task), model, smoothed=True))
    for goal in ([1.8, 0.3], [-1.8, 1.1], [0.5, 0.6]):
        rig.drive(goal, 3.5)
        assert rig.mode == Mode.DRIVING and rig.machine.position == pytest.approx(goal, abs=0.005)


@pytest.mark.parametrize("kind", ["position", "velocity"])
def test_simulated_time_that_starts_again_does_not_pause_control(kind):
    rig = robot(kind)
    rig.drive(FAR)
    for step in range(450):
        rig.ahead = back = -50 * (step > 20)
        rig.supervisor.freshness.simulate(rig.now, rig.now + 1 / HERTZ + back)
        rig.step()
    assert rig.machine.position == pytest.approx(FAR, abs=0.005)


def test_the_watchdog_brakes_for_as_long_as_it_takes():
    rig = Rig(arm(acceleration=0.4, position=None), POSE)
    rig.drive([90, 0, 0], 6)
    rig.alive = False
    assert rig.until(lambda: rig.machine.speed == 0) > 4


@pytest.mark.parametrize("pause", [0.15, 0.3, 0.5])
def test_a_planner_that_wakes_leaves_a_stated_stop_to_its_watchdog(pause):
    rig = robot("position", {"stop": 2.0})
    rig.drive()
    rig.alive = False
    rig.run(pause)
    rig.alive, since = True, rig.now
    rig.run(3)
    assert rig.sent[-1][0] < since and rig.machine.position == pytest.approx([2] * 3, abs=1e-3)


def test_a_state_that_comes_late_is_not_taken_for_a_clock_that_was_set():
    rig = robot("trajectory")
    rig.drive(FAR)
    late, stamp = Reading(rig.machine.state.tolist()), rig.now + 0.005
    rig.spoil = lambda state: None
    rig.run(0.13)
    rig.supervisor.observe(rig.now, late, stamp)
    rig.spoil = lambda state: state
    rig.run(1)
    assert_inside_limits(rig)


def test_braking_ends_when_the_controller_is_replaced():
    rig = robot("velocity")
    rig.drive(FAR)
    rig.disable(), rig.run(0.03)
    rig.listeners = [Listener("/other", True, endpoint=b"other")]
    rig.run(0.1)
    assert not rig.supervisor.outlet.braking(rig.now)


@pytest.mark.parametrize("kind", ["trajectory", "position"])
def test_a_start_long_after_a_stop_goes_on_from_its_command_unless_the_arm_was_moved(kind):
    rig = robot(kind)
    rig.drive(seconds=0.1)
    rig.machine.offset = -0.02  # it sags
    rig.run(2), rig.disable(), rig.run(2)
    rig.drive(seconds=0.2), rig.disable(), rig.run(2)
    assert_inside_limits(rig)
    rig.machine.offset, rig.machine.blocked = 0, True
    rig.machine.place(moved := rig.machine.position + 0.045), rig.drive(seconds=0.05)
    assert rig.machine.command == pytest.approx(moved, abs=0.001)


def test_a_start_after_a_rival_waits_for_the_last_trajectory():
    rig = Rig(arm("position", controller="trajectory", acceleration=1), POSE)
    rig.drive(FAR, 1.7)
    rig.supervisor.hear_rival(rig.now, stop=False), rig.run(0.6)
    rig.drive()
    assert_inside_limits(rig, 1)


def test_decisions_that_take_their_time_do_not_put_the_steps_ever_further_behind():
    rig = robot("position")
    rig.drive(FAR)
    for _ in range(80):
        count = rig.planner.decisions
        rig.until(lambda count=count: rig.planner.decisions > count)
        rig.alive = False
        rig.step()
        rig.alive = True
    assert rig.mode == Mode.DRIVING


@pytest.mark.parametrize("hertz", [19.9, 20.1, 30])
def test_states_that_drift_against_the_spline_are_never_picked_late(hertz):
    pace, lateness = Pace(20, 0.0), []
    for time in np.arange(2000) / hertz:
        if pace.due(time):
            lateness.append(time - pace.slot)
    assert max(lateness) < 0.011 and len(lateness) > 0.99 * 20 * 2000 / max(hertz, 20)
