"""The walk-through and its stops, against the stand-in for ros2_control's mock hardware."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from builders import urdf
from graph import DiagnosticArray, Graph, JointState, JointTrajectory, planner, rclpy, ros  # noqa: F401
from machines import NAMES, POSE, arm
from processes import lookahead, read_bag, reported, started, wait_until
from rosbags.highlevel import AnyReader

from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.ros import logger_node, topics
from lookahead_planner.ros.options import LoggerOptions
from lookahead_planner.tasks.file import load_task

# isort: split
from action_msgs.msg import GoalStatus, GoalStatusArray
from std_msgs.msg import Float64MultiArray

pytestmark = pytest.mark.realtime

TOPIC = {"trajectory": "/arm/joint_trajectory", "forward": "/arm/commands"}
SENSED = rclpy.qos.QoSProfile(depth=500, reliability=rclpy.qos.ReliabilityPolicy.BEST_EFFORT)


def stand_in(task):
    """On a controller's own topic, which the planner has to find."""
    rule = f"commands:={TOPIC[load_task(task).controller]}"
    return started("simulate", task, "--sim", "mock", "--ros-args", "-r", rule)


class Bystander(Graph):
    def __init__(self):
        super().__init__()
        self.states, self.reports = [], self.listen(DiagnosticArray, "/diagnostics")
        self.node.create_subscription(JointState, "joint_states", self.states.append, SENSED)
        self.goals = self.node.create_publisher(JointState, "goal", 10)

    @property
    def figures(self):
        said = (s for report in self.reports[::-1] for s in report.status if s.name == "/planner")
        return next(({v.key: v.value for v in s.values} | {"": s.message} for s in said), {})

    def until(self, condition, seconds=30):
        try:
            wait_until(condition, self.spin, seconds)
        except AssertionError:
            pytest.fail(f"timed out; the planner says: {self.figures}")

    def reach(self, goal):
        self.goals.publish(JointState(name=["yaw", "lift"], position=goal))
        self.until(
            lambda: (
                np.abs(shortest(np.subtract(self.states[-1].position, goal), True)).max() < 0.005
            ),
            8,
        )

    def path(self):
        times = [s.header.stamp.sec % 10**6 + s.header.stamp.nanosec / 1e9 for s in self.states]
        return np.array(times), np.array([state.position for state in self.states])

    def drive_and_end(self, process, end):
        """Across the wrap of its first joint. Return the stamp of the last state before the end."""
        self.reports.clear()
        self.until(lambda: self.figures.get("mode") == "driving" and self.states)
        self.until(self.goals.get_subscription_count)
        self.reach([2.9, 0.4]), self.reach([-2.9, 1.0])
        self.goals.publish(JointState(name=["yaw"], position=[-0.5]))
        self.until(lambda: self.states[-1].velocity[0] > 1.3)
        self.spin(0.3)
        assert self.figures["stops"] == "0"
        end(process)
        ended = self.path()[0][-1]
        self.spin(1)
        return ended


def kill_with_watchdog(process):
    (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    process.kill(), os.kill(int(child), signal.SIGKILL)


def test_the_walk_through_with_each_kind_of_controller():
    Path("robot.urdf").write_text(
        urdf().replace('"yaw" type="revolute"', '"yaw" type="continuous"')
    )
    Path("t.yaml").write_text(lookahead("init", "robot.urdf").stdout + "ranges_free: true\n")
    Path("f.yaml").write_text(Path("t.yaml").read_text().replace("r: trajectory", "r: forward"))
    assert load_task("t.yaml").controller == "trajectory"
    drive = ["--sim", "none", "--enable", "--model", "m"]

    graph = Bystander()
    with stand_in("t.yaml") as robot:
        words = ["--sim", "none", "--enable", "--explore", "--steps", 340, "--bag", "explored"]
        with started("run", "t.yaml", *words) as exploring:
            graph.until(lambda: exploring.poll() is not None, 120)
            assert "/simulator is active and fits" in exploring.stderr.read()
        with started("train", "t.yaml", "explored", "--out", "m") as training:
            graph.until(lambda: training.poll() is not None, 120)
            assert training.returncode == 0, training.stderr.read()
        Planner.load("t.yaml", "m")  # compiles, if no other test has
        with started("run", "t.yaml", *drive, "--bag", "driven") as process:
            ended = graph.drive_and_end(process, kill_with_watchdog)
        robot.terminate()
        assert "rejected" not in robot.communicate(timeout=20)[1]
    times, positions = graph.path()
    speeds = np.diff(positions, axis=0) / np.diff(times)[:, None]
    between = (times[2:] - times[:-2])[:, None] / 2
    assert (
        np.abs(speeds).max() <= 1.6 * 1.001 and np.abs(np.diff(speeds, axis=0) / between).max() <= 8
    )
    assert not speeds[times[1:] > ended + 0.5].any() and times[-1] > ended + 0.8
    assert {TOPIC["trajectory"], "/planner/actions"} <= read_bag("explored").keys()
    assert reported("explored")[0]["stops"] == []

    graph.states.clear()
    with stand_in("f.yaml"), started("run", "f.yaml", *drive, "--bag", "stepped") as process:
        ended = graph.drive_and_end(process, lambda process: process.terminate())
        process.communicate(timeout=20)
    times, positions = (part[graph.path()[0] > times[-1] + 0.5] for part in graph.path())
    assert np.abs(np.diff(positions, axis=0)).max() < 0.04
    braking = np.abs(np.diff(positions[times > ended, 0])) > 0
    assert 0.15 < braking.sum() / 200 < 0.5


def test_a_controllers_other_joints_are_held_and_an_action_goal_is_a_rival():
    arm("position", path="t.yaml", controller="trajectory", acceleration=8)
    graph, sent = Bystander(), []
    graph.node.declare_parameter("joints", ["finger", *NAMES])
    graph.node.declare_parameter("command_interfaces", ["effort"])
    graph.node.create_subscription(JointTrajectory, "arm/joint_trajectory", sent.append, SENSED)
    name = "arm/follow_joint_trajectory/_action/status"
    status = graph.node.create_publisher(GoalStatusArray, name, topics.LATCHED)
    states = graph.node.create_publisher(JointState, "joint_states", 10)
    state = JointState(name=[*NAMES, "finger"], position=[*POSE, 0.03], velocity=[0.0] * 4)
    graph.node.create_timer(0.01, lambda: states.publish(state))  # with stamps of zero
    with planner("t.yaml", remap=["commands:=arm/joint_trajectory"]):
        graph.until(lambda: len(sent) > 10)
        start = rclpy.time.Time.from_msg(sent[-1].header.stamp).nanoseconds / 1e9
        assert 0 < time.time() - start < 0.3
        status.publish(GoalStatusArray(status_list=[GoalStatus(status=2)]))
        graph.until(lambda: graph.figures.get("fault") == "rival")
        count = len(sent)
        graph.spin(0.3)
    assert len(sent) == count and sent[0].joint_names == [*NAMES, "finger"]
    for point in (point for message in sent for point in message.points):
        assert list(point.positions) == pytest.approx([*POSE, 0.03], abs=1e-3)
    assert not np.any([message.points[-1].velocities for message in sent])


def test_the_logger_takes_the_time_itself_where_the_middleware_does_not(monkeypatch):
    monkeypatch.setattr(logger_node, "is_fast_dds", lambda: False)
    graph, logger = Graph(), logger_node.LoggerNode(LoggerOptions(bag="b"))
    graph._executor.add_node(logger), Graph.nodes.append(logger)
    commands = graph.node.create_publisher(Float64MultiArray, "commands", 10)
    wait_until(commands.get_subscription_count, graph.spin)
    graph.spin(0.1)
    for count in range(50):
        commands.publish(Float64MultiArray(data=[time.time()]))
        if count % 10 == 0:  # the timer gets to this one before the callback does
            time.sleep(0.003)
            logger._drain()
        graph.spin(0.003)
    logger.close()
    assert logger.dropped == 0
    with AnyReader([Path("b")]) as reader:
        messages = [(t, reader.deserialize(data, c.msgtype)) for c, t, data in reader.messages()]
    late = [t / 1e9 - message.data[0] for t, message in messages]
    assert len(late) == 50 and np.median(late) < 0.002
