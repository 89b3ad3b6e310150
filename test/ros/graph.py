"""This process as the rest of a ROS graph."""

import gc
import time
from typing import ClassVar

import pytest
from processes import wait_until

rclpy = pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rosgraph_msgs.msg import Clock  # noqa: E402
from sensor_msgs.msg import JointState  # noqa: E402
from std_msgs.msg import Float64MultiArray  # noqa: E402
from std_srvs.srv import SetBool  # noqa: E402
from trajectory_msgs.msg import JointTrajectory  # noqa: E402, F401

from lookahead_planner.simulators import make_simulator  # noqa: E402
from lookahead_planner.task_file import load_task  # noqa: E402


@pytest.fixture(autouse=True)
def ros():
    rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    gc.disable()  # a full collection here would look like a silent robot
    yield
    gc.enable()
    while Graph.nodes:  # or their topics would stay in sight of the next test
        Graph.nodes.pop().destroy_node()
    rclpy.shutdown()


class Graph:
    nodes: ClassVar[list] = []

    def __init__(self):
        self.node, self._executor = rclpy.create_node("tester"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.nodes.append(self.node)

    def listen(self, kind, topic):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, 100)
        return heard

    def spin(self, seconds=0.02):
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def call(self, kind, name, step=None, **fields):
        client = self.node.create_client(kind, name)
        wait_until(client.service_is_ready, step or self.spin)
        answer = client.call_async(kind.Request(**fields))
        wait_until(answer.done, step or self.spin)
        return answer.result()


class Plant(Graph):
    """A task's simulator as a free-running robot that holds its last command.

    commands: (when heard, numbers). spoil: changes each message, or returns None to drop it.
    """

    HERTZ = 100

    def __init__(self, task, start, states="joint_states", commands="commands"):
        super().__init__()
        self.task, self.commands, self.spoil = load_task(task), [], lambda message: message
        self.simulator = make_simulator(self.task.model_copy(update={"rate": self.HERTZ}))
        self.state, self.time, self.slowness, self.motor = self.simulator.reset(0, start), 1, 1, 1
        self.reports = self.listen(DiagnosticArray, "/diagnostics")
        self.node.create_subscription(
            Float64MultiArray,
            commands,
            lambda m: self.commands.append((time.monotonic(), m.data)),
            10,
        )
        sensed = rclpy.qos.qos_profile_sensor_data
        self._states = self.node.create_publisher(JointState, states, sensed)
        self.goals = self.node.create_publisher(JointState, "goal", 10)
        self.clock, self._next = None, 0

    def publish_clock(self):
        self.clock = self.node.create_publisher(Clock, "/clock", 10)

    @property
    def command(self):
        return list(self.commands[-1][1]) if self.commands else None

    @property
    def status(self):
        return self.reports[-1].status[0].message if self.reports else ""

    def step(self):
        """Until its first command, its brakes hold it."""
        self._next = max(self._next + self.slowness / self.HERTZ, time.monotonic() + 0.001)
        self.spin(self._next - time.monotonic())
        if self.commands:
            self.state = self.simulator.step([self.motor * u for u in self.command])[0]
        self.time += 1 / self.HERTZ
        position, velocity = self.state.reshape(2, -1).tolist()
        message = JointState(name=list(self.task.joints), position=position, velocity=velocity)
        message.header.stamp = rclpy.time.Time(nanoseconds=round(self.time * 1e9)).to_msg()
        if self.clock:
            self.clock.publish(Clock(clock=message.header.stamp))
        if message := self.spoil(message):
            self._states.publish(message)

    def run(self, seconds):
        for _ in range(round(seconds * self.HERTZ)):
            self.step()

    def until(self, condition, seconds=30):
        try:
            wait_until(condition, self.step, seconds)
        except AssertionError:
            pytest.fail(f"timed out; the planner says: {self.status}")

    def enable(self, on=True):
        return self.call(SetBool, "planner/enable", self.step, data=on)
