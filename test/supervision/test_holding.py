"""An arm under efforts is held up from its first command, through any stop, to its last."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from rig import Mode, Purpose, Rig

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.faults import Kind
from lookahead_planner.supervision.beats import Beat, Contract, Phase
from lookahead_planner.supervision.hold import can_hold
from lookahead_planner.supervision.states import Reading
from lookahead_planner.supervision.supervisor import Plant, Supervisor
from lookahead_planner.tasks.file import load_task

pytest.importorskip("pybullet")

# Both are on the side away from the shelf.
START = np.array([-2.6, -0.6, 0.0, -2.0, 0.0, 1.8, 0.5])
FAR = np.array([-1.0, 0.3, 0.3, -1.2, 0.5, 2.4, 0.0])
SHOULDER, ELBOW = np.eye(7)[[1, 3]]


@cache
def shipped():
    """Its simulated arm differs from the URDF, and its model was trained on a bag of that."""
    task = load_task("panda_effort")
    return task, Planner.load(task)


def panda(start=START, planner=None, task=None, **options):
    planner = planner or shipped()[1]
    planner.reset()
    return Rig(task or shipped()[0], start, planner, **options)


def holding(**options):
    rig = panda(**options)
    rig.drive(START, 0.2)
    return rig


def at_speed(**options):
    rig = holding(**options)
    rig.aim(FAR)
    rig.until(lambda: rig.machine.speed > 1.3, 1)
    return rig


def hand(positions):
    return shipped()[1].tool_pose(positions)[0]


def moved(rig, seconds):
    """The furthest that the hand goes in this time."""
    since = len(rig.machine.path) - 1
    rig.run(seconds)
    path = hand(rig.machine.path[since:])
    return np.linalg.norm(path - path[0], axis=1).max()


def end(rig, how):
    if how == "disable":
        rig.disable()
    elif how == "silence":
        rig.spoil = lambda state: None
    elif how == "freeze":
        readings = []
        rig.spoil = lambda state: (readings.append(state), readings[0])[1]
    else:
        rig.alive, rig.deadman.orphaned = False, how == "kill"
        if how == "hang":
            rig.run(0.1)
            rig.alive = True


@pytest.mark.parametrize("how", ["disable", "silence", "freeze", "kill", "hang"])
def test_an_arm_at_speed_brakes_on_its_line_and_stays_up(how):
    rig = at_speed()
    since, (position, velocity) = len(rig.machine.path), rig.machine.state.reshape(2, -1)
    end(rig, how)
    rig.run({"hang": 0.4, "freeze": 0.6}.get(how, 0.5))
    assert rig.machine.speed < 0.02 and moved(rig, 1) < 0.005
    line = hand(position + np.linspace(0, 0.4, 200)[:, None] * velocity)
    path = np.array(rig.machine.path[since:])
    assert np.linalg.norm(hand(path)[:, None] - line, axis=2).min(1).max() < 0.02
    if how != "freeze":  # until that shows, the planner fights the reading
        limits = [joint.acceleration for joint in rig.task.joints.values()]
        assert (np.abs(np.diff(path[::3], 2, 0)) / 0.03**2 <= limits).all()
    assert rig.kind == {"silence": Kind.SENSOR, "freeze": Kind.SENSOR, "hang": Kind.TIMING}.get(how)


@pytest.mark.parametrize("stopped_first", [False, True])
def test_a_watchdog_leaves_only_once_its_last_command_holds_the_arm_and_its_payload(stopped_first):
    rig = holding()
    rig.machine.simulator.pick_up(2)
    rig.run(0.5)
    if stopped_first:
        rig.disable(), rig.run(1)
    end(rig, "kill")
    assert moved(rig, 1.5) < 0.002 and not rig.deadman.idle
    rig.until(lambda: rig.deadman.idle, 3)
    assert moved(rig, 1) < 1e-4


def test_a_watchdog_whose_own_states_have_failed_goes_by_the_planners():
    rig = holding()
    rig.deadman.see = lambda seen: None
    rig.aim(FAR), rig.run(0.6)
    end(rig, "kill"), rig.run(0.5)
    assert rig.machine.speed < 0.1 and moved(rig, 0.5) < 0.02


def test_a_held_arm_is_quiet_until_its_load_changes_and_starts_again_with_no_jolt():
    rig = holding()
    rig.disable(), rig.run(1)
    count = len(rig.sent)
    assert moved(rig, 0.3) < 1e-4 and len(rig.sent) == count
    rig.machine.simulator.pick_up(2)
    assert moved(rig, 1.5) < 0.02 and rig.machine.speed < 0.005
    rig.enable(), rig.aim(rig.machine.position)
    assert moved(rig, 0.5) < 0.001 and rig.mode == Mode.DRIVING


def test_a_held_arm_gives_way_to_a_hard_push_and_stays_where_it_is_left():
    rig = holding()
    rig.disable(), rig.run(0.3)
    rig.machine.place(START + 0.5 * SHOULDER)
    rig.machine.blocked = True
    rig.run(0.5)
    rig.machine.blocked = False
    assert moved(rig, 0.5) < 0.002


@pytest.mark.parametrize("rested", [False, True])
def test_another_takes_over_a_held_arm_for_good_but_one_that_cuts_in_does_not(rested):
    rig = holding()
    if rested:
        rig.disable(), rig.run(0.3)
    for _ in range(5):
        rig.supervisor.hear_rival(rig.now, stop=False), rig.run(0.02)
    since = rig.now
    rig.run(0.4)
    assert not len(rig.commands(Purpose.STOP, since))
    rig.run(0.3)
    assert bool(len(rig.commands(Purpose.STOP, since))) != rested


@pytest.mark.parametrize("learn", [False, True])
def test_a_payload_that_is_picked_up_at_speed_is_no_fault(learn):
    rig = at_speed(planner=Planner.load("panda_effort", learn=True) if learn else None)
    rig.run(0.2), rig.machine.simulator.pick_up(2), rig.run(1.8)
    assert rig.mode == Mode.DRIVING and rig.machine.position == pytest.approx(FAR, abs=0.005)


@pytest.mark.parametrize("distance", [0.03, 0.5])
def test_a_blocked_arm_is_stopped_and_is_not_pushed_on(distance):
    rig = holding()
    rig.machine.blocked = True
    rig.aim(START + distance * SHOULDER)
    rig.until(lambda: rig.kind == Kind.MODEL, 1)
    rig.run(0.3)
    rig.machine.blocked = False
    assert moved(rig, 0.5) < 0.002


def test_a_collision_is_a_fault():
    rig = holding()
    rig.aim(START + np.eye(7)[0])
    for _ in range(180):
        depth, speed = rig.machine.state[[0, 7]] - [START[0] + 0.3, 0]
        rig.machine.offset = -(600 * depth + 20 * speed) * (depth > 0) * np.eye(7)[0]
        rig.step()
    assert rig.kind == Kind.MODEL and "panda_joint1" in str(rig.supervisor.fault)
    assert rig.machine.speed < 0.05


@pytest.mark.parametrize("joint", [0, 1, 5])
def test_a_reversed_motor_is_a_fault_and_its_joint_is_held_all_the_same(joint):
    rig = at_speed()
    rig.machine.motor = 1 - 2 * np.eye(7)[joint]
    rig.until(lambda: rig.kind, 1)
    rig.run(0.8)
    assert rig.machine.speed < 0.02 and moved(rig, 0.5) < 0.005


def test_feedback_is_softened_for_an_arm_that_is_far_lighter_than_its_model():
    task, planner = shipped()
    heavy = planner.model.mechanism.parameters._replace(rotor=np.full(7, 3.0))
    model = replace(planner.model, dynamics=planner.model.dynamics.with_parameters(heavy))
    rig = panda(planner=Planner(task, model))
    rig.drive(START, 0.03)
    rig.disable()
    assert moved(rig, 1.5) < 0.03 and rig.machine.speed < 0.05


def test_a_drive_that_cancels_gravity_is_not_sent_it_again_while_exploring():
    task = shipped()[0]
    scene = task.simulation.model_copy(update={"gravity_compensation": True})
    task = task.model_copy(update={"simulation": scene})
    rig = panda(planner=Planner.explorer(task), task=task, askable=False)
    rig.drive(seconds=1.6)
    assert rig.mode == Mode.DRIVING and rig.locks.trusted
    end(rig, "kill"), rig.run(0.5)
    assert moved(rig, 0.5) < 0.002 and np.abs(rig.machine.command).max() < 3


def test_a_stated_stop_wins_and_the_other_joints_are_held():
    task = shipped()[0]
    last = task.joints["panda_joint7"].model_copy(update={"stop": 0.125})
    rig = at_speed(task=task.model_copy(update={"joints": task.joints | {"panda_joint7": last}}))
    rig.disable(), rig.run(0.5)
    assert moved(rig, 0.5) < 0.005 and (rig.commands(Purpose.STOP)[:, 6] == 0.125).all()
    limp = {name: joint.model_copy(update={"stop": 0}) for name, joint in task.joints.items()}
    assert not can_hold(task.model_copy(update={"joints": limp}))
    assert not can_hold(load_task("acrobot"))


def test_an_arm_is_held_up_through_a_trial_with_a_payload():
    rig = panda(askable=False)
    rig.machine.simulator.pick_up(2)
    rig.enable(), rig.aim(START)
    assert moved(rig, 1.7) < 0.01 and rig.mode == Mode.DRIVING and rig.locks.trusted


@pytest.mark.parametrize("interface", ["velocity", "position"])
def test_a_controller_that_takes_no_efforts_is_halted_and_not_held(interface):
    rig = panda(askable=False, interface=interface)
    rig.enable(), rig.aim(START), rig.run(1)
    assert rig.mode == Mode.STOPPED and rig.machine.speed < 1e-3 and rig.machine.strayed < 0.2


def test_an_arm_that_is_driven_back_inside_its_limits_is_held_there():
    rig = panda(np.where(ELBOW, -3.1, START))
    assert rig.enable(recover=True) is None
    rig.until(lambda: rig.mode == Mode.DISABLED, 3)
    rig.run(0.3)
    assert moved(rig, 0.5) < 0.001 and not rig.task.crossed(rig.machine.state)
    assert np.delete(rig.machine.position - START, 3) == pytest.approx(0, abs=0.01)


def test_a_simulator_that_waits_is_left_with_the_holding_effort():
    task, planner = shipped()
    supervisor = Supervisor(task, planner, Plant.LOCKSTEP, 0, False)
    supervisor.enable(0), supervisor.observe(0, Reading([*START, *np.zeros(7)]))
    supervisor.next_command(0), supervisor.disable(0)
    stop = supervisor.next_command(0)
    assert stop.action == pytest.approx(planner.model.mechanism.holding(START), abs=0.1)


def test_a_watchdog_refuses_a_mechanism_that_is_malformed_or_another_robots():
    deadman = panda().deadman
    keys, facts = deadman.contract.model_dump(exclude_unset=True), deadman.contract.mechanism
    cycle = facts["tree"] | {"parents": [-1, 7, 1, 2, 3, 4, 5, 6]}
    for spoilt in ({}, facts | {"tree": cycle}, facts | {"driven": [0]}, facts | {"gain": "x"}):
        with pytest.raises(ValidationError):
            Contract.model_validate(keys | {"mechanism": spoilt})
    count = len(deadman.contract.arm.numbers)
    with pytest.raises(LookaheadError, match="a heartbeat is"):
        Beat.of([2, 1, 1, 1, *np.ones(21 + count - 1)], 7, count)
    for number in (0, 1e300):
        with pytest.raises(LookaheadError, match="out of range"):
            deadman.prepare(0, Beat(Phase.DRIVING, 1, 1, True, [0] * 7, [0] * 14, [number] * count))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    how=st.sampled_from(["disable", "kill", "hang"]),
    moment=st.integers(0, 60),
    glitch=st.tuples(st.integers(0, 13), st.integers(1, 40), st.sampled_from([1, 40, 1e200])),
    seed=st.integers(0, 99),
)
def test_an_arm_is_held_at_any_moment_despite_a_glitch_and_lost_messages(how, moment, glitch, seed):
    rig = holding(seed=seed)
    rig.aim(FAR), rig.run(moment / 100)
    rig.loss = 0.1
    end(rig, how)
    number, when, size = glitch
    rig.run(when / 100)
    rig.spoil = lambda state: state + size * np.eye(14)[number]
    rig.step()
    rig.spoil = lambda state: state
    rig.run(0.6)
    assert rig.machine.speed < 0.02 and moved(rig, 0.3) < 0.005
    assert (np.abs(rig.machine.given) <= rig.task.command_limits[1]).all()
