"""The nodes as real processes: round trip, a minute at 500 Hz, and start-up."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.time import Time
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from benchmarks import pendulum
from benchmarks.first_run import LOOKAHEAD
from benchmarks.timing import Row, Timed

ECHO = """
import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
rclpy.init()
node = rclpy.create_node("echo", namespace="echo")
out = node.create_publisher(Float64MultiArray, "commands", 10)
reply = lambda state: out.publish(Float64MultiArray(data=[0.0]))
node.create_subscription(JointState, "joint_states", reply, rclpy.qos.qos_profile_sensor_data)
executor = rclpy.executors.SingleThreadedExecutor()
executor.add_node(node)
executor.spin()
"""
FAST_TASK = """
rate: 500
steps: 30000
joints: {hinge: {continuous: true, command: [-2, 2]}}
"""


@contextmanager
def running(*command, **options) -> Iterator[psutil.Popen]:
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with psutil.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)


class Robot:
    """A pendulum that publishes its state in a namespace and waits for the answer."""

    def __init__(self, namespace: str) -> None:
        self.node = rclpy.create_node("robot", namespace=namespace)
        self._states = self.node.create_publisher(JointState, "joint_states", 10)
        self.node.create_subscription(Float64MultiArray, "commands", self._on_command, 10)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._steps, self.torque = 0, None

    def _on_command(self, message) -> None:
        self.torque = message.data[0]

    def message(self, angle: float, velocity: float) -> JointState:
        self._steps += 1
        message = JointState(name=["hinge"], position=[float(angle)], velocity=[float(velocity)])
        message.header.stamp = Time(nanoseconds=self._steps * 50_000_000).to_msg()
        return message

    def ask(self, message: JointState, timeout: float | None = None) -> float | None:
        self.torque = None
        self._states.publish(message)
        self._executor.spin_once(timeout)
        return self.torque

    def connect(self) -> None:
        while self.ask(self.message(0, 0), 0.02) is None:
            pass

    def settle(self, seconds: float = 0.02) -> None:
        """Take in commands until none has come for this long."""
        self.torque = 0.0
        while self.torque is not None:
            self.torque = None
            self._executor.spin_once(seconds)


@contextmanager
def ros() -> Iterator[None]:
    rclpy.init()
    try:
        yield
    finally:
        rclpy.shutdown()


def latency() -> Iterator[Row]:
    """Both nodes get the same swing-ups' states, in turn, 2 ms apart."""
    planner = [LOOKAHEAD, "node", "planner", "--ros-args", "-r", "__ns:=/planner"]
    planner += ["-p", "task:=swingup", "-p", "enable:=true", "-p", "lockstep:=true"]
    with ros(), running(*planner), running(sys.executable, "-c", ECHO):
        robots = [Robot("planner"), Robot("echo")]
        for robot in robots:
            robot.connect()
            robot.settle()
        mine, echo = Timed(robots[0].ask), Timed(robots[1].ask)
        for state in pendulum.starts(range(15)):
            for _ in range(pendulum.STEPS):
                robots[1].settle(0)
                time.sleep(0.002)
                echo(robots[1].message(*state))
                robots[0].settle(0)  # a stop command after a pause is no answer
                time.sleep(0.002)
                state = pendulum.step(*state, mine(robots[0].message(*state)))[:2]
    ratio = mine.median / echo.median
    yield Row(
        "state published to command received, against an echo node",
        "1.3 times or less",
        f"{ratio:.2f} times: {mine} against {echo}",
        ratio <= 1.3,
    )


def soak() -> Iterator[Row]:
    """Train a 500 Hz pendulum, then run simulator, planner and logger in real time."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fast.yaml").write_text(FAST_TASK)
        with running(LOOKAHEAD, "train", "fast.yaml", cwd=folder) as training:
            training.wait()
        command = [LOOKAHEAD, "run", "fast.yaml", "--model", "fast.safetensors", "--json"]
        with running(*command, cwd=folder, stdout=subprocess.PIPE) as run:
            started, memory = time.monotonic(), []
            for pause in (10, 48):
                time.sleep(pause)
                memory.append(run.memory_info().rss / 1e6)
            result = json.loads(run.communicate()[0])
            seconds = time.monotonic() - started
    unanswered = max(0, result["steps"] - result["decisions"])
    missed = (result["missed_deadlines"] + unanswered) / result["steps"]
    yield Row(
        "simulator, planner and logger at 500 Hz for 60 s",
        "under 0.1% missed; memory flat",
        f"{missed:.3%} of {result['steps']:,} missed, in {seconds:.1f} s with start-up; "
        f"{memory[0]:.0f} MB at 10 s, {memory[1]:.0f} MB at 58 s",
        missed < 0.001 and memory[1] < memory[0] + 5 and result["success"],
    )


def startup() -> Iterator[Row]:
    """The bag dates the first command. A listener would add its own discovery time."""
    delays = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(5):
            bag, started = Path(folder, str(number)), time.time()
            with running(LOOKAHEAD, "run", "swingup", "--steps", 60, "--bag", bag) as run:
                time.sleep(3)
                memory = run.memory_info().rss / 1e6
                run.wait()
            with AnyReader([bag]) as reader:
                sent = next(t for c, t, _ in reader.messages() if c.topic == "/commands")
            delays.append(sent / 1e9 - started)
    yield Row(
        "`lookahead run swingup`, kernel cached, five starts",
        "first command in 2 s; 300 MB",
        f"{min(delays):.2f} to {max(delays):.2f} s; {memory:.0f} MB",
        max(delays) < 2 and memory < 300,
    )
