"""This process as the rest of a ROS graph."""

import gc
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import pytest
from machines import HERTZ, Machine
from processes import started, wait_until

rclpy = pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rosgraph_msgs.msg import Clock  # noqa: E402
from sensor_msgs.msg import JointState  # noqa: E402
from std_msgs.msg import Float64MultiArray  # noqa: E402
from std_srvs.srv import SetBool, Trigger  # noqa: E402, F401
from trajectory_msgs.msg import JointTrajectory  # noqa: E402, F401

from lookahead_planner.tasks.file import load_task  # noqa: E402

# The first planner of a run compiles its kernels before it shows up.
START_SECONDS = 180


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

    def __init__(self, name="tester", **options):
        self.node, self._executor = rclpy.create_node(name, **options), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.nodes.append(self.node)

    def listen(self, kind, topic):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, 100)
        return heard

    def play_controller(self, topic, take, joints, interface):
        """Listen as a forward command controller does. With no joints, it has no parameters."""
        if joints:
            self.node.declare_parameter("joints", list(joints))
            self.node.declare_parameter("interface_name", interface)
        quality = rclpy.qos.QoSProfile(
            depth=10, reliability=rclpy.qos.ReliabilityPolicy.BEST_EFFORT
        )
        self.node.create_subscription(Float64MultiArray, topic, take, quality)

    def spin(self, seconds=0.02):
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def call(self, kind, name, step=None, **fields):
        client = self.node.create_client(kind, name)
        wait_until(client.service_is_ready, step or self.spin, START_SECONDS)
        answer = client.call_async(kind.Request(**fields))
        wait_until(answer.done, step or self.spin)
        return answer.result()


class Plant(Graph):
    """A `Machine` that runs freely, on ROS topics.

    askable: it has its controller's parameters. loss: the share of commands that do not arrive.
    commands: (when heard, numbers). spoil: changes each message, or returns None to drop it.
    others: plants that move on with it.
    """

    def __init__(
        self, task, start, states="joint_states", commands="commands", askable=True, **controller
    ):
        super().__init__(f"robot_{len(self.nodes)}", start_parameter_services=askable)
        self.task, self.commands, self.spoil = load_task(task), [], lambda message: message
        self.machine = machine = Machine(self.task, start, **controller)
        self.time, self.slowness, self.loss, self._rng = 1, 1, 0, random.Random(0)
        self.reports = self.listen(DiagnosticArray, "/diagnostics")
        self.play_controller(commands, self._take, askable and machine.joints, machine.interface)
        sensed = rclpy.qos.qos_profile_sensor_data
        self._states = self.node.create_publisher(JointState, states, sensed)
        self.goals = self.node.create_publisher(JointState, "goal", 10)
        self.clock, self._next, self.others, self.planner = None, 0, [], "/planner"

    def _take(self, message):
        if self._rng.random() >= self.loss:
            self.commands.append((time.monotonic(), message.data))
            self.machine.take(message.data)

    def add(self, other):
        other._executor.remove_node(other.node)
        self._executor.add_node(other.node)
        self.others.append(other)
        return other

    def publish_clock(self):
        self.clock = self.node.create_publisher(Clock, "/clock", 10)

    @property
    def state(self):
        return self.machine.state

    @property
    def command(self):
        return list(self.commands[-1][1]) if self.commands else None

    def _last_status(self):
        statuses = (report.status[0] for report in reversed(self.reports))
        return next((status for status in statuses if status.name == self.planner), None)

    @property
    def status(self):
        return status.message if (status := self._last_status()) else ""

    @property
    def figures(self):
        return {v.key: v.value for v in status.values} if (status := self._last_status()) else {}

    def step(self):
        self._next = max(self._next + self.slowness / HERTZ, time.monotonic() + 0.001)
        self.spin(self._next - time.monotonic())
        for plant in (self, *self.others):
            plant._move()

    def _move(self):
        self.machine.move()
        self.time += 1 / HERTZ
        position, velocity = self.state.reshape(2, -1).tolist()
        message = JointState(name=list(self.task.joints), position=position, velocity=velocity)
        message.header.stamp = rclpy.time.Time(nanoseconds=round(self.time * 1e9)).to_msg()
        if self.clock:
            self.clock.publish(Clock(clock=message.header.stamp))
        if message := self.spoil(message):
            self._states.publish(message)

    def aim(self, goal):
        self.until(self.goals.get_subscription_count, START_SECONDS)
        self.goals.publish(JointState(name=list(self.task.joints), position=goal))

    def wait_for(self, process):
        """Run on until it and its watchdog have ended. Return their log."""
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(process.communicate, timeout=20)
            self.until(ended.done)
        return ended.result()[1]

    def run(self, seconds):
        for _ in range(round(seconds * HERTZ)):
            self.step()

    def until(self, condition, seconds=30):
        try:
            wait_until(condition, self.step, seconds)
        except AssertionError:
            pytest.fail(f"timed out; the planner says: {self.status}")

    def enable(self, on=True):
        return self.call(SetBool, f"{self.planner}/enable", self.step, data=on)


def planner(task, *parameters, enable=True, remap=(), **options):
    """A planner node's process, as a context manager."""
    words = [w for p in (f"task:={task}", f"enable:={enable}", *parameters) for w in ("-p", p)]
    words += [word for rule in remap for word in ("-r", rule)]
    return started("node", "planner", "--ros-args", *words, **options)
