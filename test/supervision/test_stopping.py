"""A robot stops, whatever ends its run and whatever is lost on the way."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from machines import NAMES, POSE, arm
from rig import Mode, Purpose, Rig

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.model_file.file import load_model
from lookahead_planner.supervision.beats import Beat
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.supervision.controller import Listener
from lookahead_planner.supervision.states import Reading
from lookahead_planner.supervision.supervisor import Plant, Supervisor
from lookahead_planner.tasks.file import load_task
from pendulum_sim import GymPendulum

FAR = [-2.0, 2.0, 2.3]


def end(rig, how):
    if how == "disable":
        rig.disable()
    elif how == "silence":
        rig.spoil = lambda state: None
    else:
        rig.alive = False
        if how == "hang":
            rig.run(0.4)
            rig.alive = True


ENDS = ["disable", "silence", "kill", "hang"]


@pytest.mark.parametrize("how", ENDS)
def test_a_robot_stops_at_any_moment_though_a_third_of_all_messages_are_lost(how):
    task = arm()
    planner = Planner.load(task)
    for seed in range(40):
        rig = Rig(task, POSE, planner, loss=0.3, seed=seed)
        rig.aim(FAR), rig.enable()
        rig.until(lambda rig=rig: rig.sent)
        rig.run(seed // 4 / 100)
        end(rig, how)
        rig.run(0.6)
        assert rig.machine.speed == 0 and (how == "kill" or not rig.supervisor.enabled)


@pytest.mark.parametrize("how", ["disable", "kill"])
@pytest.mark.parametrize("blind", [False, True], ids=["commands lost", "states too"])
def test_the_stop_is_repeated_until_the_states_show_it_obeyed(how, blind):
    rig = Rig(arm(position=None), POSE)
    rig.drive([50, 0, 0])
    rig.linked, rig.spoil = False, lambda state: None if blind else state
    end(rig, how)
    rig.run(8)
    assert rig.machine.speed > 1
    rig.linked, rig.spoil = True, lambda state: state
    assert rig.until(lambda: rig.machine.speed == 0) < 0.12
    rig.run(0.6)
    assert not rig.supervisor.outlet.stop and rig.deadman.idle


@pytest.mark.parametrize("how", ENDS)
@pytest.mark.parametrize("delay", [0, 0.1])
@pytest.mark.parametrize("keys", [{}, {"command_rate": None, "velocity": None}], ids=["", "free"])
def test_a_position_robot_stops_where_it_is(how, delay, keys):
    rig = Rig(arm("position", delay=delay, **keys), POSE, delay=delay)
    rig.drive(FAR, 0.62)
    before = len(rig.machine.path)
    assert rig.machine.speed > 1
    end(rig, how)
    rig.run(1)
    path = np.array(rig.machine.path[before:]) * np.sign(np.subtract(FAR, POSE))
    assert (np.maximum.accumulate(path) - path).max() < 0.005 and rig.machine.speed < 1e-4
    if how != "silence" or not keys:  # with no state and no speed limit, the last command holds
        assert np.ptp(path, axis=0).max() < 3 * (delay + (0.05 if how == "disable" else 0.17))


def test_a_blocked_position_robot_is_not_pushed_on():
    rig = Rig(arm("position"), POSE)
    rig.drive(FAR)
    rig.machine.blocked = True
    rig.until(lambda: rig.kind == Kind.MODEL, 1)
    rig.run(1.2)  # it is drawn back no faster than `command_rate`
    assert rig.machine.command == pytest.approx(rig.machine.position, abs=1e-6)


def test_a_position_is_not_sent_on_to_a_robot_that_may_have_been_moved():
    rig = Rig(arm("position"), POSE)
    rig.drive()
    end(rig, "silence"), rig.run(4)
    rig.machine.place(FAR)
    rig.machine.command, rig.spoil = None, lambda state: state
    rig.run(1)
    assert rig.machine.command is None


def test_a_planner_that_wakes_sends_no_position_from_before_its_pause():
    rig = Rig(arm("position"), POSE)
    rig.drive()
    rig.alive = False
    rig.run(5), rig.machine.place(FAR)
    rig.machine.command, rig.alive, rig.spoil = None, True, lambda state: None
    rig.run(0.08)
    rig.spoil = lambda state: state
    rig.run(1)
    assert rig.machine.position == pytest.approx(FAR)


def test_a_second_listener_that_does_not_fit_does_not_cancel_the_stop():
    rig = Rig(arm(), POSE)
    rig.drive(FAR)
    rig.listeners = [*rig.listeners, Listener("/monitor", True, (*NAMES, "finger"))]
    rig.run(0.1)
    assert rig.mode == Mode.DRIVING
    rig.listeners = [*rig.listeners, Listener("/other", True, ("finger",), ("effort",), b"other")]
    rig.run(0.05)
    assert rig.kind == Kind.CONTROLLER and rig.machine.speed == 0


@pytest.mark.parametrize("interface", ["velocity", "position"])
def test_a_blocked_arm_that_learns_from_nothing_is_stopped(interface):
    task = arm(interface, ["waist"], position=None, velocity=None, goal=30)
    task = task.model_copy(update={"model": None})
    rig = Rig(task, [0.0], Planner.load(task, learn=True))
    rig.drive(seconds=1)
    rig.machine.blocked = True
    rig.until(lambda: rig.kind == Kind.BLOCKED, 1.5)


def test_a_rival_stops_the_planner_which_gives_way_and_stops_the_robot_after_it():
    rig = Rig(arm(), POSE)
    rig.drive(FAR)
    since = rig.now
    for _ in range(20):
        rig.machine.take([0.3, 0, 0]), rig.supervisor.hear_rival(rig.now, stop=False)
        rig.run(0.05)
    assert rig.kind == Kind.RIVAL and len(rig.commands(Purpose.STOP, since)) <= 5
    assert rig.until(lambda: rig.machine.speed == 0) < 0.6


@pytest.mark.parametrize("hundredths", range(5))
def test_a_stuck_reading_is_blamed_on_the_sensor_though_the_model_misses_first(hundredths):
    rig = Rig(arm(), POSE)
    rig.drive(FAR, 0.6 + hundredths / 100)
    stuck = rig.machine.state.copy()
    rig.spoil = lambda state: stuck
    rig.until(lambda: rig.kind, 0.6)
    assert rig.kind == Kind.SENSOR


def test_a_planner_that_was_held_up_does_not_blame_the_sensor():
    for pause in (0.09, 0.11, 0.35):
        rig = Rig(arm(), POSE)
        rig.drive()
        rig.spoil = lambda state: None
        rig.run(0.02)
        rig.alive = False
        rig.run(pause)
        rig.alive = True
        rig.run(0.05)
        assert rig.kind == Kind.TIMING and "held up" in str(rig.supervisor.fault)


@pytest.mark.parametrize("fault", ["blocked", "reversed"])
@pytest.mark.parametrize("seconds", [0.1, 0.9, 1.4, 2.1])
def test_learning_never_hides_a_fault_nor_learns_it(fault, seconds):
    task = load_task("swingup")
    planner = Planner.load(task, task.model, learn=True)
    rig, observe, learned = Rig(task, [3.0], planner), planner.observe, []
    planner.observe = lambda *step: (learned.append(step), observe(*step))
    rig.drive(seconds=seconds)
    sound_steps = planner.decisions
    rig.machine.motor, rig.machine.blocked = -1, fault == "blocked"
    assert rig.until(lambda: rig.mode == Mode.STOPPED) < 1.5
    assert rig.kind in (Kind.MODEL, Kind.BLOCKED) and rig.machine.command == [0]
    assert len(learned) < sound_steps


def test_holding_a_goal_at_nearly_full_effort_is_no_fault():
    rig = Rig(load_task("swingup").with_goal([np.pi - 0.395]), [np.pi - 0.395])
    rig.drive(seconds=4)
    assert rig.mode == Mode.DRIVING and np.abs(rig.commands(Purpose.PLAN)[-30:]).min() > 1.8


def test_a_reversed_motor_that_has_been_learned_at_rest_is_still_a_fault():
    task = load_task("swingup")
    rig = Rig(task, [0.0], Planner.load(task, task.model, learn=True))
    rig.drive(seconds=0.2)
    world = rig.planner.model.dynamics.network
    weights = world.weights[0] * np.float32([1, 1, 1, -1]), *world.weights[1:]
    dynamics = NetworkDynamics(replace(world, weights=weights), task.wraps)
    rig.planner.learner.model = replace(rig.planner.model, dynamics=dynamics)
    rig.planner.observe([0, 0], [0], [0, 0])
    rig.machine.motor = -1
    assert rig.until(lambda: rig.mode == Mode.STOPPED) < 1.1 and rig.machine.strayed < 0.02
    assert "learning finds that joint 'hinge'" in str(rig.supervisor.fault)


@pytest.mark.parametrize("fault", ["blocked", "reversed"])
def test_learning_from_nothing_does_not_hide_a_fault_either(fault):
    task = load_task("swingup")
    rig = Rig(task, [3.0], Planner.load(task, learn=True))
    rig.drive(seconds=12)
    assert rig.mode == Mode.DRIVING
    rig.machine.place([2.0])
    rig.machine.motor, rig.machine.blocked = -1, fault == "blocked"
    assert rig.until(lambda: rig.mode == Mode.STOPPED) < 2
    assert rig.kind in (Kind.MODEL, Kind.BLOCKED)


@pytest.mark.parametrize(
    ("motor", "steps"), [(1.0, None), (0.7, None), (-1.0, 11)], ids=["right", "weak", "reversed"]
)
def test_only_a_model_that_stays_far_off_is_a_fault(motor, steps):
    task, robot, faults = load_task("swingup"), GymPendulum(0.05), []
    check, state = ModelCheck(task, load_model(task.model, task)), robot.reset(0, [3, 0])
    for k in range(100):
        command = np.array([2.0 if k // 7 % 2 else -2.0])
        check.observe(None, state, command)
        faults.append(str(check.fault()))
        state = robot.step(motor * command)[0] if k != 50 else robot.reset(0, [2, 1])  # a knock
    first = next((k + 1 for k, fault in enumerate(faults) if "'hinge'" in fault), None)
    assert first == steps


def test_a_simulation_resumes_after_a_bad_state_but_not_after_a_failed_plan():
    task = load_task("swingup")
    supervisor = Supervisor(task, Planner.load(task), Plant.SIMULATION, 0, False)

    def answers():
        return [command.purpose for command in iter(lambda: supervisor.next_command(0), None)]

    supervisor.enable(0), supervisor.observe(0, Reading([3, 0]))
    assert answers() == [Purpose.PLAN]
    supervisor.fail(0, LookaheadError("NaN")), supervisor.fail(0, LookaheadError("NaN"))
    assert answers() == [Purpose.STOP] and supervisor.stops == 1
    supervisor.observe(0, Reading([3, 0]))
    assert answers() == [Purpose.PLAN] and not supervisor.fault
    supervisor.observe(0, Reading([3, 1e30])), supervisor.observe(0, Reading([3, 0]))
    assert answers() == [Purpose.STOP] and supervisor.fault.kind == Kind.PLAN


@pytest.mark.parametrize("numbers", [[], [2, 1, 1, 1], [9, 1, 1, 1, 0], [2, 1, 1, 1, math.nan]])
def test_a_malformed_beat_is_refused(numbers):
    with pytest.raises(LookaheadError, match="a heartbeat is"):
        Beat.of(numbers, 1)


EVENTS = ["enable"] * 4 + ["wait"] * 4 + ["goal"] * 2
EVENTS += ["recover", "disable", "silence", "hang", "glitch", "rival", "misfit", "mute", *Kind]


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    interface=st.sampled_from(["velocity", "position"]),
    askable=st.booleans(),
    events=st.lists(
        st.tuples(st.sampled_from(EVENTS), st.integers(0, 60)), min_size=8, max_size=25
    ),
    seed=st.integers(0, 99),
)
def test_no_order_of_events_moves_a_robot_that_is_disabled_or_has_had_a_fault(
    interface, askable, events, seed
):
    """`allowed` is kept from the events alone, without asking the supervisor."""
    rig = Rig(arm(interface), POSE, askable=askable, loss=0.05, seed=seed)
    supervisor, allowed, fitting = rig.supervisor, False, rig.listeners
    for event, steps in events:
        moving, count = bool(rig.sent) and rig.sent[-1][1].purpose != Purpose.STOP, len(rig.sent)
        if event == "enable":
            rig.enable()
            allowed = True
        elif event == "recover":
            assert rig.enable(recover=True)  # as no joint is past a limit
        elif event == "goal":
            rig.aim(rig.rng.uniform(-2, 2, 3))
        elif event == "disable":
            rig.disable()
            allowed = False
        elif isinstance(event, Kind):
            supervisor.fail(rig.now, Fault(event, "staged"))
            allowed = allowed and event == Kind.CLOCK
        elif event == "glitch":
            supervisor.observe(rig.now, Reading([40.0, 0, 0, 0, 0, 0]), rig.now)
            allowed = False
        elif event == "rival":
            supervisor.hear_rival(rig.now, stop=False), rig.step()
            allowed = False
        elif event == "misfit":
            rig.listeners = [*fitting, Listener("/other", True, tuple(NAMES), ("effort",), b"new")]
            rig.locks.hear_listeners(rig.listeners, False), rig.step()
            rig.listeners, allowed = fitting, False
        elif event != "wait":
            rig.alive, rig.guarded = event != "hang", event != "mute"
            rig.spoil = lambda state, event=event: None if event == "silence" else state
            rig.run(1.2 if event == "mute" else 0.15)
            count = count if event == "hang" else len(rig.sent)
            rig.alive, rig.guarded, rig.spoil = True, True, lambda state: state
            allowed = allowed and not moving
        place = rig.machine.position
        rig.run(steps / 100)
        assert allowed or np.abs(rig.machine.position - place).max() < 0.15, event
        for _, command in rig.sent[count:]:
            assert allowed or command.purpose == Purpose.STOP, event
            low, high = np.transpose(list(rig.task.commanded.values()))
            assert ((low <= command.action) & (command.action <= high)).all()
            assert interface == "position" or command.purpose != Purpose.STOP or not any(command[0])
    rig.disable(), rig.run(1)
    assert rig.machine.speed < 1e-4
