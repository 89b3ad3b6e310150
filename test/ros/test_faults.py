"""A real planner process and its watchdog against a free-running robot that this process plays."""

import math
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from builders import turntable
from graph import JointState, JointTrajectory, Plant, planner, ros  # noqa: F401
from processes import reported, started

from lookahead_planner.tasks.file import load_task

pytestmark = pytest.mark.realtime

# A period of 50 ms. The task's own stop command tells a stop from any command that is planned.
THREE_PERIODS, STOP = 0.15, [0.125]
HINGE = {"continuous": True, "command": [-2, 2], "velocity": [-9, 9], "stop": STOP[0]}


@pytest.fixture
def pendulum():
    keys = {"rate": 20, "model": str(load_task("swingup").model), "joints": {"hinge": HINGE}}
    Path("t.yaml").write_text(yaml.dump(keys))
    return Plant("t.yaml", np.array([3.0, 0.0]))


def drive(robot):
    """Start from hanging, and go on until commands are coming."""
    robot.machine.place([3.0, 0.0])
    robot.step()
    robot.enable()
    count = len(robot.commands)
    robot.until(lambda: len(robot.commands) > count + 2 and robot.command != STOP)


def time_to_stop(robot, cause=lambda: None):
    since, count = time.monotonic(), len(robot.commands)
    cause()
    robot.until(lambda: robot.command == STOP, 5)
    return next(t for t, command in robot.commands[count:] if list(command) == STOP) - since


def changed(**fields):
    def spoil(message):
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    return spoil


def test_each_bad_state_stops_the_robot_in_time_and_until_it_is_enabled(pendulum):
    faults = {
        "new stamp for 0.12 s": lambda message: None,
        "with a new stamp": changed(header=frozen()),
        "not finite": changed(position=[math.nan]),
        "0 velocities": changed(velocity=[]),
        r"velocity 9.5, outside its limits [-9, 9]": changed(velocity=[9.5]),
        "no state for ['hinge']": changed(name=["other"]),
    }
    with planner("t.yaml", enable=False):
        for words, spoil in faults.items():
            drive(pendulum)
            pendulum.spoil = spoil
            assert time_to_stop(pendulum) < THREE_PERIODS, words
            pendulum.spoil = lambda message: message
            pendulum.run(0.3)
            assert pendulum.command == STOP and words in pendulum.status


@pytest.mark.parametrize(
    ("fault", "cause"), [("silent", "sensor"), ("stuck", "sensor"), ("reversed", "model")]
)
def test_the_report_tells_why_a_robot_was_stopped(pendulum, fault, cause):
    # All 32 restarts come near the deadline on a slow host, and the report would rightly say so.
    with open("t.yaml", "a") as task:
        task.write("planner: {restarts: 4}\n")
    with started("run", "t.yaml", "--sim", "none", "--bag", "b") as process:
        drive(pendulum)
        pendulum.until(lambda: abs(pendulum.state[1]) > 2)
        stuck = changed(position=pendulum.state[:1].tolist(), velocity=pendulum.state[1:].tolist())
        if fault == "reversed":
            pendulum.machine.motor = -1
        else:
            pendulum.spoil = stuck if fault == "stuck" else lambda message: None
        time_to_stop(pendulum)
        pendulum.run(1.2)  # long enough for the fault to be reported a second time
        process.terminate()
        pendulum.wait_for(process)
    (found,) = reported("b")
    assert found["steps"] == sum(list(command) != STOP for _, command in pendulum.commands)
    assert found["causes"] == [cause] == [stop["kind"] for stop in found["stops"]]
    if fault == "silent":  # for good, which the page shades from the last state on
        assert found["spans"][0][0] < found["spans"][0][1] >= found["stops"][0]["time"]
    assert [stop["cause"] in pendulum.status for stop in found["stops"]] == [True]


def test_the_report_knows_of_a_refused_goal_and_of_a_planner_that_never_acted(pendulum):
    with started("run", "t.yaml", "--sim", "none", "--bag", "b") as process:
        pendulum.until(lambda: pendulum.status and pendulum.goals.get_subscription_count())
        pendulum.goals.publish(JointState(name=["other"], position=[2.0]))
        pendulum.run(0.3)
        process.terminate()
        process.communicate(timeout=30)
    (found,) = reported("b")
    assert (found["verdict"], found["steps"]) == ("The planner never acted.", 0)
    assert "are left out: 1." in found["notes"][-1]


def frozen():
    header = JointState().header
    header.stamp.sec = 1
    return header


def test_a_reversed_motor_stops_the_robot(pendulum):
    with planner("t.yaml"):
        drive(pendulum)
        pendulum.machine.motor = -1
        assert time_to_stop(pendulum) < 2
        pendulum.until(lambda: "far off" in pendulum.status, 2)
    assert "model_error" in [value.key for value in pendulum.reports[-1].status[0].values]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_stop_command_comes_in_time_however_the_planner_ends(pendulum, number):
    with planner("t.yaml") as process:
        drive(pendulum)
        process.send_signal(number)
        assert time_to_stop(pendulum) < THREE_PERIODS
        log = pendulum.wait_for(process)
    pendulum.run(0.1)
    assert pendulum.command == STOP and "Traceback" not in log
    assert ("planner is silent" in log) == (number == signal.SIGKILL)


def test_a_planner_that_hangs_is_stopped_for_and_stays_stopped_when_it_wakes(pendulum):
    with planner("t.yaml") as process:
        drive(pendulum)
        process.send_signal(signal.SIGSTOP)
        try:
            assert time_to_stop(pendulum) < THREE_PERIODS
        finally:
            process.send_signal(signal.SIGCONT)
        pendulum.run(0.5)
        assert pendulum.command == STOP and "enabled" not in pendulum.status
        drive(pendulum)
        assert time_to_stop(pendulum, lambda: pendulum.enable(False)) < THREE_PERIODS


def test_the_planner_does_not_drive_without_its_watchdog(pendulum):
    with planner("t.yaml") as process:
        drive(pendulum)
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(child), signal.SIGKILL)
        assert time_to_stop(pendulum) < THREE_PERIODS
        pendulum.until(lambda: "watchdog has ended" in pendulum.status, 2)
        drive(pendulum)
        process.kill()
        assert time_to_stop(pendulum) < THREE_PERIODS
        pendulum.wait_for(process)


def test_a_watchdog_of_its_own_serves_a_planner_that_has_none(pendulum):
    with started("node", "watchdog"), planner("t.yaml", "watchdog:=false") as process:
        pendulum.until(lambda: pendulum.figures.get("watchdogs") == "1")
        drive(pendulum)
        pendulum.run(0.5)
        process.kill()
        assert time_to_stop(pendulum) < THREE_PERIODS


def test_simulated_time_may_be_slow_or_paused_but_has_to_be_there(pendulum):
    with planner("t.yaml", "use_sim_time:=true"):
        pendulum.until(
            lambda: "use_sim_time is set, but nothing publishes /clock" in pendulum.status
        )
        assert not pendulum.commands
        pendulum.publish_clock()
        pendulum.until(lambda: pendulum.commands)
        pendulum.slowness = 20
        pendulum.run(0.1)
        assert STOP not in [list(command) for _, command in pendulum.commands]
        pendulum.slowness = 1
        pendulum.spin(1.3)
        assert pendulum.command == STOP
        pendulum.until(lambda: pendulum.command != STOP, 2)
        pendulum.spoil = lambda message: None
        assert time_to_stop(pendulum) < 2 * THREE_PERIODS


def test_silence_is_reported_with_its_likely_cause():
    robot = Plant("swingup", np.array([3.0, 0.0]), "robot/joint_states", "effort/commands", False)
    with planner("swingup"):
        robot.until(lambda: "did you mean /robot/joint_states?" in robot.status)
        states = robot.node.create_publisher(JointState, "joint_states", 10)
        robot.until(lambda: "its publisher sends nothing" in robot.status)
        robot.spoil = lambda message: states.publish(changed(name=["Hinge"])(message))
        robot.until(lambda: "its last message named ['Hinge']" in robot.status)
        robot.spoil = states.publish
        robot.until(lambda: "add the remapping commands:=/effort/commands" in robot.status)


def test_an_arm_follows_a_stream_of_goals_with_no_pause_and_no_stop():
    pytest.importorskip("pybullet")
    arm = Plant("arm", np.zeros(14))
    plans, rng = arm.listen(JointTrajectory, "plan"), np.random.default_rng(0)
    names = list(arm.task.joints)

    def scramble(message):
        order = rng.permutation(7)
        message.name = [*(names[i] for i in order), "finger"]
        message.position = [*(message.position[i] for i in order), math.nan]
        message.velocity = [*(message.velocity[i] for i in order), math.nan]
        return message

    arm.spoil = scramble
    with planner("arm"):
        arm.until(lambda: arm.commands)
        count, began = len(arm.commands), arm.time
        for goal in np.linspace(0, 0.8, 100):
            arm.goals.publish(
                JointState(name=names[::-1], position=(goal * np.linspace(1, -1, 7)).tolist())
            )
            arm.step()
        arm.run(1.5)
        assert len(arm.commands) - count == pytest.approx(20 * (arm.time - began), abs=3)
    assert arm.state[:7] == pytest.approx(np.linspace(-0.8, 0.8, 7), abs=0.02)
    assert plans[-1].joint_names == names


def test_a_position_to_hold_is_never_one_that_would_make_the_robot_jump():
    pytest.importorskip("pybullet")
    task = turntable("position", {"command": [0.4, 1.2]})
    Path("t.yaml").write_text(task.model_dump_json(exclude_unset=True))
    robot = Plant("t.yaml", np.array([0, 0.25, 0, 0]))
    with planner("t.yaml", "explore:=true"):
        robot.until(lambda: "position 0.25, outside its limits [0.4, 1.2]" in robot.status)
        assert not robot.commands
        robot.machine.place([0, 0.7])
        robot.run(0.3)
        robot.enable()
        robot.until(lambda: len(robot.commands) > 3)
        robot.spoil = changed(position=[5.0, 0.7])  # a glitch of the encoder
        robot.until(lambda: "position 5" in robot.status)
        robot.spoil = lambda message: None
        robot.run(0.2)
        robot.enable()
    robot.run(0.2)
    sent = np.array([command for _, command in robot.commands])
    assert np.abs(sent - [0, 0.7]).max() < 0.05


def test_an_arm_under_efforts_is_braked_and_left_standing_when_its_planner_is_killed():
    pytest.importorskip("pybullet")
    task = load_task("panda_effort").model_copy(update={"timeout": 0.08})
    Path("t.yaml").write_text(task.model_dump_json(exclude_unset=True))
    arm = Plant("t.yaml", [-2.6, -0.6, 0.0, -2.0, 0.0, 1.8, 0.5])
    with planner("t.yaml") as process:
        arm.aim([-1.0, 0.3, 0.3, -1.2, 0.5, 2.4, 0.0])
        arm.until(lambda: arm.machine.speed > 1.3)
        (watchdog,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        loaded = Path(f"/proc/{watchdog}/maps").read_text()
        process.kill()
        arm.run(0.6)
        braked = arm.machine.position
        assert "the planner is silent" in arm.wait_for(process)
    for _ in range(100):
        arm.machine.move()
    assert arm.machine.position == pytest.approx(braked, abs=0.01)
    assert "/numba/" not in loaded and "/torch/" not in loaded
