"""Real planner processes, and robots that are as unkind as ros2_control and seldom alone."""

import fcntl
import os
import re
import select
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from graph import Float64MultiArray, Graph, JointState, Plant, Trigger, planner, rclpy, ros  # noqa: F401
from machines import NAMES, POSE, arm
from processes import assert_one_line_error, lookahead, read_bag, reported, started, wait_until

from lookahead_planner.bags.load import load_recording

# isort: split
from rcl_interfaces.srv import GetParameters

pytestmark = pytest.mark.realtime

FAR = [-2.0, 2.0, 2.3]
LATCHED = rclpy.qos.QoSProfile(depth=1, durability=rclpy.qos.DurabilityPolicy.TRANSIENT_LOCAL)


def under_way(robot, goal=FAR):
    robot.aim(goal)
    robot.until(lambda: robot.machine.speed > 1.2)


def test_a_simulation_reaches_no_robot_even_one_that_starts_later():
    pytest.importorskip("pybullet")
    words = ["--steps", 80, "--bag", "b", "--ros-args", "-r", "commands:=/planned/commands"]
    with started("run", "arm", *words) as process:
        process.stderr.readline()
        robot = Plant("arm", np.zeros(14), commands="/planned/commands")
        late = robot.add(Plant("arm", np.zeros(14)))
        goals, states = (robot.listen(JointState, topic) for topic in ("goal", "joint_states"))
        simulated = robot.listen(Float64MultiArray, "lookahead_sim/commands")
        robot.wait_for(process)
    assert simulated and not (robot.commands or late.commands or goals or robot.reports)
    assert not np.any([state.position for state in states])
    bag = read_bag("b")
    assert len(bag["/joint_states"]) == 81 and len(bag["/planned/commands"]) > 70


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--explore", "--enable"], "add --sim none"),
        (["--ros-args", "-r", "lookahead_sim/commands:=commands"], "may not be remapped"),
    ],
)
def test_a_simulation_that_is_meant_for_a_robot_is_refused(words, message):
    assert_one_line_error(lookahead("run", "swingup", *words), message)


def test_a_planner_that_is_killed_at_its_first_command_is_stopped_for():
    task = arm(path="t.yaml", goal=-2)
    for askable in (True, False):
        robot = Plant(task, POSE, commands=f"c{askable}", askable=askable)
        with planner("t.yaml", remap=[f"commands:=c{askable}"]) as process:
            robot.until(lambda robot=robot: robot.command and any(robot.command))
            process.kill()
            since = time.monotonic()
            robot.until(lambda robot=robot: not any(robot.command), 1)
            assert robot.commands[-1][0] - since < 0.15
            robot.wait_for(process)


@pytest.mark.parametrize("how", ["disable", signal.SIGINT, signal.SIGKILL])
def test_the_stop_is_repeated_until_it_gets_through(how):
    robot = Plant(arm(path="t.yaml", position=None), POSE)
    with planner("t.yaml") as process:
        under_way(robot, [50.0, 0.0, 0.0])
        robot.loss = 1
        robot.enable(False) if how == "disable" else process.send_signal(how)
        robot.run(2)
        assert robot.machine.speed > 1
        robot.loss = 0.1
        robot.until(lambda: robot.machine.speed == 0, 1)
        robot.run(0.7)
        count = len(robot.commands)
        robot.run(0.3)
        assert len(robot.commands) == count


def test_a_planner_that_ends_while_its_link_is_down_leaves_the_stop_to_its_watchdog():
    robot = Plant(arm(path="t.yaml", position=None), POSE)
    with planner("t.yaml") as process:
        under_way(robot, [50.0, 0.0, 0.0])
        robot.loss, robot.spoil = 1, lambda message: None
        process.terminate()
        robot.wait_for(process)
        assert robot.machine.speed > 1
        robot.loss, robot.spoil = 0, lambda message: message
        robot.until(lambda: robot.machine.speed == 0, 0.3)
        robot.until(lambda: not robot.node.count_publishers("commands"), 5)


def test_each_watchdog_serves_its_own_planner_in_a_shared_namespace():
    def rules(side):
        return [f"__node:={side}", f"joint_states:={side}_states", f"commands:={side}_commands"]

    others = ["a", "b", "c"]
    tasks = arm(path="l.yaml", position=None), arm(path="r.yaml", names=others, position=None)
    left = Plant(tasks[0], POSE, "left_states", "left_commands")
    right = left.add(Plant(tasks[1], POSE, "right_states", "right_commands"))
    with planner("l.yaml", remap=rules("left")) as first, planner("r.yaml", remap=rules("right")):
        left.until(lambda: left.commands and right.commands)
        left.goals.publish(JointState(name=NAMES + others, position=[50.0] * 6))
        left.until(lambda: min(left.machine.speed, right.machine.speed) > 1.9)
        first.kill()
        count = len(right.commands)
        left.until(lambda: left.machine.speed == 0, 0.2)
        left.wait_for(first)
        assert min(command[0] for _, command in right.commands[count:]) > 1.9


def test_the_controllers_order_is_adopted_by_planner_watchdog_and_bag():
    task = arm("position", path="t.yaml")
    robot = Plant(task, POSE, joints=["elbow", "waist", "shoulder"])
    with started("run", "t.yaml", "--sim", "none", "--enable", "--bag", "b") as process:
        robot.until(lambda: len(robot.commands) > 20)
        assert robot.machine.strayed < 0.002  # with no goal, it holds
        under_way(robot)
        robot.run(0.6)
        before = len(robot.machine.path)
        process.kill()
        robot.wait_for(process)
    path = np.array(robot.machine.path[before:]) * np.sign(np.subtract(FAR, POSE))
    assert (np.maximum.accumulate(path) - path).max() < 0.005 and np.ptp(path, axis=0).max() < 0.2
    assert load_recording(Path("b"), task).commands[0] == pytest.approx(POSE, abs=0.002)


@pytest.mark.parametrize(
    ("controller", "words"),
    [({"interface": "velocity"}, "takes velocity commands"), ({"joints": NAMES[:2]}, "for ['wai")],
)
def test_a_controller_that_does_not_fit_is_refused(controller, words):
    robot = Plant(arm("position", path="t.yaml"), POSE, **controller)
    with planner("t.yaml", enable=False) as process:
        answer = robot.enable()
        assert not answer.success and words in answer.message
        process.terminate()
        robot.wait_for(process)
    assert not robot.commands


def test_a_controller_that_cannot_be_asked_is_tried_out():
    task = arm(path="t.yaml", goal=0)
    good = Plant(task, POSE, askable=False)
    bad = good.add(Plant(task, POSE, "s", "c", askable=False, joints=NAMES[::-1]))
    bad.planner = "/second"
    rules = ["__node:=second", "joint_states:=s", "commands:=c"]
    with planner("t.yaml"), planner("t.yaml", remap=rules):
        good.until(lambda: "small trial" in bad.status and abs(good.machine.position).max() < 0.02)
    assert bad.machine.strayed < 0.1 and bad.figures["fault"] == "controller"


def test_a_latched_goal_is_followed_until_a_stop_drops_it():
    robot = Plant(arm(path="t.yaml"), POSE)
    latched = robot.node.create_publisher(JointState, "goal", LATCHED)
    latched.publish(JointState(name=[*NAMES, "finger"], position=[*FAR, 0.04]))
    with started("run", "t.yaml", "--sim", "none", "--bag", "b") as process:
        robot.until(lambda: robot.status and latched.get_subscription_count() == 2)
        # `ros2 topic pub --once` sends as soon as anything listens, so only the planner may.
        listeners = robot.node.get_subscriptions_info_by_topic("/goal")
        assert {info.node_name for info in listeners} == {"planner"}
        robot.run(0.1), robot.enable()
        robot.until(lambda: robot.machine.speed > 1.2)
        assert max(np.abs(robot.commands[0][1])) <= 0.21
        robot.enable(False), robot.run(0.1)
        stopped_at, count = robot.machine.position, len(robot.commands)
        robot.enable(), robot.run(1.5)
        assert len(robot.commands) > count + 20 and robot.figures["mode"] == "driving"
        assert robot.machine.position == pytest.approx(stopped_at, abs=0.002)
        process.terminate()
        robot.wait_for(process)
    goals = [list(message.position) for message in read_bag("b")["/goal"]]
    assert goals == [FAR, pytest.approx(stopped_at)] and reported("b")[0]["causes"] == []


def test_a_second_planner_is_refused_and_a_played_bag_stops_the_first():
    robot = Plant(arm(path="t.yaml"), POSE)
    with started("run", "t.yaml", "--sim", "none", "--enable", "--bag", "b") as process:
        robot.until(lambda: robot.commands)
        with planner("t.yaml", remap=["__node:=second"]) as second:
            robot.planner = "/second"
            robot.until(lambda: "something else publishes commands" in robot.status)
            assert not robot.enable().success
            second.terminate()
            robot.wait_for(second)
        robot.planner = "/planner"
        assert robot.figures["stops"] == "0" and robot.machine.strayed < 0.002
        player = Graph("player").node.create_publisher(Float64MultiArray, "commands", 10)
        for _ in range(25):
            player.publish(Float64MultiArray(data=[1.0, 0.0, 0.0]))
            robot.run(0.04)
        assert robot.figures["fault"] == "rival"
        robot.until(lambda: robot.machine.speed == 0, 1)
        process.terminate()
        robot.wait_for(process)
    (found,) = reported("b")
    assert found["causes"] == ["rival"]
    assert re.fullmatch(
        r"Something else used the robot's topics at \d+\.\d\d s\.", found["verdict"]
    )


def test_enabling_past_a_limit_is_refused_and_recover_drives_back():
    robot = Plant(arm(path="t.yaml"), [2.6, 0, 0])
    with planner("t.yaml", enable=False):
        answer = robot.enable()
        assert not answer.success and "'waist' has position 2.6, outside" in answer.message
        assert robot.call(Trigger, "planner/recover", robot.step).success
        robot.until(lambda: robot.status == "disabled")
        assert 2.3 < robot.state[0] < 2.45 and np.abs([c for _, c in robot.commands]).max() <= 0.2
        assert not robot.call(Trigger, "planner/recover", robot.step).success
        assert robot.enable().success


@pytest.mark.parametrize("kind", ["paused terminal", "full pipe"])
def test_a_log_line_that_nobody_reads_does_not_hold_up_control(kind):
    robot = Plant(arm(path="t.yaml"), POSE)
    other_end, log = os.openpty() if kind == "paused terminal" else os.pipe()
    with planner("t.yaml", stderr=log):
        robot.until(lambda: robot.commands)
        if kind == "paused terminal":
            os.write(other_end, b"\x13")  # Ctrl-S
        else:
            while select.select([other_end], [], [], 0)[0]:  # or filling it would block
                os.read(other_end, 1 << 20)
            os.write(log, bytes(fcntl.fcntl(log, fcntl.F_GETPIPE_SZ)))
        try:
            robot.run(0.1), robot.aim([9.0, 0.0, 0.0]), robot.run(0.3)
            under_way(robot)
        finally:
            os.write(other_end, b"\x11") if kind == "paused terminal" else None
            heard = b""
            while b"goal refused" not in heard:
                heard += os.read(other_end, 1 << 20)


@pytest.mark.parametrize("reach", ["LOCALHOST", "SUBNET"])
def test_no_node_uses_shared_memory_whose_first_message_can_block(reach):
    """With a network of its own, so that a wider range still stays on this host."""
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if os.system("unshare -rn ip link set lo up 2>/dev/null"):
        pytest.skip("a network namespace cannot be made here")
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": reach}
    with started("node", "logger", before=alone, env=environment) as process:
        while "recording to" not in process.stderr.readline():
            assert process.poll() is None
        assert "/dev/shm/fastrtps" not in Path(f"/proc/{process.pid}/maps").read_text()


def test_the_stand_in_for_a_robot_is_as_unkind_as_ros2_control():
    pytest.importorskip("pybullet")
    graph = Graph()
    states = graph.listen(JointState, "joint_states")
    commands = graph.node.create_publisher(Float64MultiArray, "commands", 10)
    with started("simulate", "arm"):
        wait_until(lambda: states and commands.get_subscription_count(), graph.spin)
        (listener,) = graph.node.get_subscriptions_info_by_topic("/commands")
        assert listener.qos_profile.reliability == rclpy.qos.ReliabilityPolicy.BEST_EFFORT
        reply = graph.call(
            GetParameters, "simulator/get_parameters", names=["joints", "interface_name"]
        )
        assert len(reply.values[0].string_array_value) == 7
        assert reply.values[1].string_value == "velocity"
        for data in ([0.2] + [0.0] * 6, [], [0.3] + [0.0] * 6, [0.0], [0.0] * 7):
            commands.publish(Float64MultiArray(data=data))
            graph.spin(0.15)
    assert states[-1].velocity[0] == pytest.approx(0.3, abs=1e-3)
