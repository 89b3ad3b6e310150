"""What has to hold before a robot moves, and how it sets off."""

import itertools

import numpy as np
import pytest
from builders import two_link_network
from machines import NAMES, POSE, arm
from rig import Mode, Purpose, Rig

from lookahead_planner import LookaheadError, Planner
from lookahead_planner.faults import Kind
from lookahead_planner.supervision.controller import Listener
from lookahead_planner.tasks.file import load_task

FAR = [-1.0, 1.5, 2.0]
both = pytest.mark.parametrize("interface", ["velocity", "position"])


@both
def test_an_arm_with_no_stated_goal_holds_where_it_is(interface):
    rig = Rig(arm(interface), POSE)
    rig.drive(seconds=2)
    assert rig.mode == Mode.DRIVING and rig.machine.strayed < 0.002


@both
@pytest.mark.parametrize("later", [False, True], ids=["at the start", "after holding"])
def test_commands_ramp_up_from_rest(interface, later):
    rig = Rig(arm(interface), POSE)
    rig.drive(seconds=1) if later else None
    since = rig.now
    rig.drive(FAR, 4)
    sent = rig.commands(Purpose.PLAN, since + 1e-6)
    speeds = np.abs(np.diff([POSE, *sent], axis=0) * 20 if interface == "position" else sent).max(1)
    assert (speeds[:9] <= 0.2 * np.arange(1, 10) + 0.01).all() and speeds.max() > 1.3
    assert rig.machine.position == pytest.approx(FAR, abs=0.02)


BOTH_KINDS = pytest.mark.parametrize("two_link", [load_task("two_link"), two_link_network()])


@BOTH_KINDS
def test_efforts_ramp_up_from_those_that_hold_the_arm(two_link):
    pytest.importorskip("pybullet")
    rig = Rig(two_link, [1.5, 0.3])
    rig.drive(seconds=1)
    assert rig.machine.strayed < 0.02
    hanging = Rig(load_task("swingup"), [np.pi])
    hanging.drive()
    efforts = np.abs(hanging.commands(Purpose.PLAN))
    assert efforts[0] < 0.25 and efforts.max() == 2


def test_a_pendulum_with_no_stated_goal_still_swings_up():
    joints = {"hinge": {"continuous": True, "command": [-2, 2]}}
    rig = Rig(load_task({"rate": 20, "joints": joints, "model": load_task("swingup").model}), [3])
    rig.drive(seconds=7)
    assert rig.machine.position == pytest.approx([0], abs=0.02)


@pytest.mark.parametrize("end", ["disable", "fault"])
@pytest.mark.parametrize("stated", [{}, {"goal": 0.5}], ids=["no goal", "a stated goal"])
def test_a_stop_drops_a_goal_that_was_sent(end, stated):
    rig = Rig(arm(**stated), POSE)
    rig.drive(FAR)
    rig.disable() if end == "disable" else rig.supervisor.fail(rig.now, LookaheadError("NaN"))
    rig.run(0.1)
    stopped_at = rig.machine.position
    rig.drive(seconds=3)
    assert rig.machine.position == pytest.approx([0.5] * 3 if stated else stopped_at, abs=0.01)


def test_a_goal_may_name_a_gripper_too_and_a_bad_one_changes_nothing():
    rig = Rig(arm(), POSE)
    rig.drive()
    rig.supervisor.send_goal(["finger", "elbow"], [float("nan"), 1.0])
    for names, positions, words in [
        (["finger"], [0.0], "names none of"),
        (["waist", "elbow"], [0.0, 2.6], "'elbow', 2.6, is outside"),
        (["waist"], [], "1 names, but 0 positions"),
    ]:
        with pytest.raises(LookaheadError, match=words):
            rig.supervisor.send_goal(names, positions)
    rig.run(3)
    assert rig.machine.position == pytest.approx([*POSE[:2], 1.0], abs=0.01)


def test_a_goal_is_taken_though_the_stop_command_is_outside_the_trained_range():
    keys = load_task("swingup").model_dump(exclude_unset=True)
    keys["joints"]["hinge"] |= {"command": [-3, 3], "stop": 2.5}
    planner = Planner.load(keys)
    planner.set_goal([0.2])
    assert planner.task.joints["hinge"].goal == 0.2


@both
def test_the_controllers_order_is_adopted(interface):
    rig = Rig(arm(interface), POSE, joints=["elbow", "waist", "shoulder"])
    rig.drive(FAR, 4)
    assert rig.machine.position == pytest.approx(FAR, abs=0.02)


@pytest.mark.parametrize(
    ("controller", "words"),
    [
        (
            {"interface": "velocity"},
            "takes velocity commands, and the task's interface is",
        ),
        ({"joints": NAMES[:2]}, "takes commands for ['waist', 'shoulder']"),
        ({"joints": [*NAMES, "finger"]}, "'finger'"),
    ],
)
def test_a_controller_that_does_not_fit_gets_nothing_and_not_even_a_stop(controller, words):
    rig = Rig(arm("position"), POSE, **controller)
    refusal = rig.enable()
    assert refusal.kind == Kind.CONTROLLER and words in str(refusal)
    rig.run(0.5), rig.disable(), rig.run(0.5)
    assert rig.machine.command is None and rig.machine.active


@pytest.mark.parametrize("said", [(tuple(NAMES), ("velocity",)), ()], ids=["a misfit", "unknown"])
def test_a_controller_that_is_swapped_under_way_gets_no_stop_that_it_may_misread(said):
    rig = Rig(arm("position"), POSE)
    rig.drive()
    rig.listeners = [Listener("/arm", True, *said, endpoint=b"new")]
    rig.step()
    rig.machine.command = None
    rig.run(1)
    assert rig.kind == Kind.CONTROLLER and rig.machine.command is None


@both
@pytest.mark.parametrize(("noise", "delay"), [(0, 0), (0.003, 0.1)])
def test_a_controller_that_cannot_be_asked_is_tried_out_and_then_driven(interface, noise, delay):
    rig = Rig(arm(interface, delay=delay), POSE, askable=False, loss=0.1, delay=delay)
    rig.spoil = lambda state: rig.rng.normal(state, noise)
    rig.drive(seconds=0)
    assert 0.01 < rig.machine.strayed < 0.1
    rig.loss = 0
    rig.aim(FAR), rig.run(4)
    assert rig.machine.position == pytest.approx(FAR, abs=0.02)
    rig.disable(), rig.run(1), rig.enable()
    assert rig.until(lambda: rig.mode == Mode.DRIVING) < 0.2  # with no second trial


OTHER_ORDERS = [{"joints": order} for order in itertools.permutations(NAMES)][1:]
OTHER_COUNTS = [{"joints": [*NAMES, "finger"]}]


@pytest.mark.parametrize(
    ("interface", "controller"),
    [("velocity", c) for c in [*OTHER_ORDERS, *OTHER_COUNTS]]
    + [("velocity", {"interface": other}) for other in ("position", "effort")]
    + [("position", c) for c in [*OTHER_COUNTS, *OTHER_ORDERS]]
    + [("position", {"interface": other}) for other in ("velocity", "effort")],
    ids=str,
)
def test_a_trial_catches_a_misfit_harmlessly(interface, controller):
    rig = Rig(arm(interface, goal=-2), POSE, askable=False, **controller)
    rig.enable()
    rig.until(lambda: rig.mode == Mode.STOPPED)
    coasts = controller == {"interface": "effort"}  # a mass runs on by itself
    rig.run(0.2 if coasts else 5)
    assert rig.kind in (Kind.CONTROLLER, Kind.LIMIT) and not len(rig.commands(Purpose.PLAN))
    assert rig.machine.strayed < (0.3 if coasts else 0.2)
    assert not any(rig.machine.command) if coasts else rig.machine.speed < 1e-6


@pytest.mark.parametrize("how", ["disable", "kill"])
@pytest.mark.parametrize(("noise", "sag"), [(0, 0), (0.005, 0), (0, 0.04), (0, 0.07), (0, -0.07)])
def test_a_trial_that_is_cut_short_never_flings_a_robot_that_fits(how, noise, sag):
    names, pose = list("abcdefg"), np.linspace(1, 4, 7)
    task = arm("position", names, command=[0.5, 4.5], position=[0.5, 4.5])
    planner = Planner.load(task)
    for tenths in range(3, 24, 2):
        rig = Rig(task, pose, planner, askable=False, seed=tenths)
        rig.machine.offset, rig.spoil = sag, lambda state, rig=rig: rig.rng.normal(state, noise)
        rig.enable(), rig.run(tenths / 10)
        rig.disable() if how == "disable" else setattr(rig, "alive", False)
        rig.run(1)
        assert rig.machine.strayed < 0.12 + 2 * abs(sag)


def test_noise_in_a_trial_never_has_positions_sent_for_velocities():
    task = arm(names=list("abcdefg"))
    planner = Planner.load(task)
    for tenths in range(3, 30):
        rig = Rig(task, np.linspace(0.5, 2, 7), planner, askable=False, seed=tenths)
        rig.spoil = lambda state, rig=rig: rig.rng.normal(state, 0.008)
        rig.enable(), rig.run(tenths / 10), rig.disable(), rig.run(1)
        assert not rig.commands(Purpose.STOP).any()


def test_a_robot_that_is_nudged_in_its_trial_gets_no_positions_for_velocities():
    rig = Rig(arm(), [2.4, -0.6, 0.4], askable=False)
    rig.enable()
    rig.until(lambda: rig.sent)
    rig.machine.place([2.33, -0.6, 0.4]), rig.run(1)
    assert rig.kind == Kind.CONTROLLER and not rig.commands(Purpose.STOP).any()


def test_a_misfit_is_halted_though_its_states_were_lost_for_a_while():
    rig = Rig(arm("position"), POSE, askable=False, interface="velocity")
    rig.enable()
    rig.until(lambda: rig.machine.command)
    rig.spoil = lambda state: None
    rig.run(4)
    rig.spoil = lambda state: state
    assert rig.until(lambda: rig.machine.speed == 0) < 0.1


def test_a_trial_holds_only_for_the_listeners_that_were_there():
    rig = Rig(arm(), POSE, askable=False)
    rig.listeners = [Listener("/arm"), Listener("/plot", True)]
    rig.drive(), rig.disable(), rig.run(1)
    rig.listeners = [Listener("/other"), Listener("/plot", True)]
    rig.step(), rig.enable(), rig.run(0.2)
    assert rig.mode == Mode.PROBING


@pytest.mark.parametrize("said", [(tuple(NAMES), ("velocity",)), ()], ids=["all", "nothing"])
def test_an_answer_that_comes_late_neither_stops_the_robot_nor_costs_it_its_stop(said):
    rig = Rig(arm(), POSE)
    rig.listeners = [Listener("with no name")]
    rig.step(), rig.enable(), rig.aim(FAR), rig.run(0.6)
    rig.listeners = [Listener("/arm", True, *said)]
    rig.until(lambda: rig.machine.speed > 1)
    rig.disable(), rig.run(0.03)
    assert rig.machine.speed == 0 and rig.supervisor.stops == 0


def test_a_controller_that_the_user_vouches_for_needs_no_trial():
    rig = Rig(arm(), POSE, askable=False)
    rig.locks.vouched = True
    rig.enable(), rig.run(0.1)
    assert rig.mode == Mode.DRIVING


def test_exploring_by_efforts_catches_a_position_controller():
    task = load_task({"rate": 50, "joints": {name: {"command": [-5, 5]} for name in NAMES}})
    for interface, mode in (("effort", Mode.DRIVING), ("position", Mode.STOPPED)):
        rig = Rig(task, POSE, Planner.explorer(task), askable=False, interface=interface)
        rig.enable(), rig.run(2)
        assert rig.mode == mode and rig.machine.strayed < 0.2


def test_a_watchdog_halts_a_misfit_too():
    rig = Rig(arm("position"), POSE, askable=False, interface="velocity")
    rig.enable()
    rig.until(lambda: rig.machine.command)
    rig.alive = False
    rig.run(3)
    assert rig.machine.speed == 0 and rig.machine.strayed < 0.2


@pytest.mark.parametrize("interface", ["effort", "velocity", "position"])
@BOTH_KINDS
def test_efforts_for_a_controller_that_cannot_be_asked_are_on_trial(interface, two_link):
    pytest.importorskip("pybullet")
    task = two_link.with_goal([1.2, -1.0])
    rig = Rig(task, [0.3, 0.5], askable=False, interface=interface)
    rig.enable(), rig.run(5)
    if interface == "effort":
        assert rig.machine.position == pytest.approx([1.2, -1.0], abs=0.02)
    else:
        assert rig.mode == Mode.STOPPED and rig.machine.speed < 1e-3 and rig.machine.strayed < 0.3


def test_nothing_is_sent_until_the_watchdog_has_armed():
    rig = Rig(arm(goal=0), POSE)
    rig.guarded = False
    rig.enable(), rig.run(0.5)
    assert rig.mode == Mode.ARMING and not rig.sent
    rig.run(1)
    assert rig.kind == Kind.WATCHDOG and not rig.sent


def test_a_rival_refuses_a_start_and_anothers_stop_only_delays_it():
    rig = Rig(arm(), POSE)
    rig.supervisor.hear_rival(rig.now, stop=False)
    assert rig.enable().kind == Kind.RIVAL
    rig.run(1)
    rig.supervisor.hear_rival(rig.now, stop=True)
    assert not rig.sent and rig.enable() is None
    assert 0.5 <= rig.until(lambda: rig.sent) < 0.6


@both
def test_a_joint_past_its_limit_is_refused_and_recovers_slowly_when_asked(interface):
    rig = Rig(arm(interface, goal=0), [2.8, -0.6, -2.6])
    refusal = rig.enable()
    assert refusal.kind == Kind.LIMIT and "'waist' has position 2.8" in str(refusal)
    assert "by 0.3" in str(refusal) and "'recover'" in str(refusal)
    rig.run(0.5)
    assert not rig.sent and rig.enable(recover=True) is None
    rig.until(lambda: rig.mode == Mode.DISABLED)
    rig.run(1)
    assert rig.machine.position == pytest.approx([2.4, -0.6, -2.36], abs=0.04)
    assert np.abs(np.diff(rig.machine.path[::5], axis=0)).max() * 20 < 0.3
    rig.drive(seconds=4)
    assert rig.machine.position == pytest.approx([0, 0, 0], abs=0.02)


def test_an_arm_under_efforts_recovers_and_is_then_held():
    pytest.importorskip("pybullet")
    keys = two_link_network().model_dump(exclude_unset=True)
    keys["joints"]["shoulder"] |= {"position": [0.3, 2.5], "goal": 2.0, "start": None}
    rig = Rig(load_task(keys), [0, 0])
    assert rig.enable().kind == Kind.LIMIT and rig.enable(recover=True) is None
    rig.until(lambda: rig.mode == Mode.DRIVING, 30)
    rig.run(2)
    assert rig.mode == Mode.DRIVING and 0.3 < rig.machine.position[0] < 0.45
    assert np.abs(np.diff(rig.machine.path, axis=0)).max() * 100 < 0.5


@pytest.mark.parametrize("fault", ["reversed", "blocked"])
def test_a_recovery_that_goes_wrong_is_stopped(fault):
    rig = Rig(arm(), [2.8, 0, 0])
    rig.machine.motor, rig.machine.blocked = -1, fault == "blocked"
    rig.enable(recover=True)
    rig.until(lambda: rig.mode == Mode.STOPPED, 2)
    rig.run(0.1)
    assert rig.machine.strayed < 0.15 and not any(rig.machine.command)


def test_a_reading_that_may_wrap_is_named_and_not_recovered():
    rig = Rig(arm(position=[0.5, 4.5]), [-3.0, 1, 1])
    assert "its reading may wrap" in str(rig.enable(recover=True))


@pytest.mark.parametrize("interface", ["velocity", "position", "effort"])
@pytest.mark.parametrize("inside", [0, 0.03])
def test_an_arm_holds_where_it_is_at_a_limit_too(interface, inside):
    if interface == "effort":
        pytest.importorskip("pybullet")
        keys = load_task("two_link").model_dump(exclude_unset=True)
        keys["joints"]["shoulder"] |= {"position": [0.8, 2.5], "start": None}
        rig = Rig(load_task(keys), [0.8 + inside, 0.5])
    else:
        rig = Rig(arm(interface), [2.5 - inside, -2.5 + inside, 0])
    rig.drive(seconds=3)
    assert rig.mode == Mode.DRIVING and rig.machine.strayed < 0.015


def test_ramping_efforts_up_keeps_their_balance_so_no_joint_is_flung():
    pytest.importorskip("pybullet")
    task = load_task("two_link")
    planner = Planner.load(task)
    for start, goal in [([-0.2, 1.19], [-1.08, -1.79]), ([0.05, -1.9], [-1.35, 1.53])]:
        rig = Rig(task, start, planner)
        rig.drive(goal, 1)
        assert rig.mode == Mode.DRIVING
