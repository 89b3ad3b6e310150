"""Kill and hang real planners at random moments, and start them again and again.

Each series runs in a network namespace of its own, where nftables can drop packets.
"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool

from benchmarks.first_run import LOOKAHEAD
from benchmarks.timing import Row
from benchmarks.topics import ros, running
from lookahead_planner.tasks.file import load_task

TASK = "arm"
FAULTS, STARTS, LOSS = 200, 200, 10
STATE_RATE, AT_REST = 200, 1e-3
# Half of the faults come within the first few commands, and the others up to a second later.
EARLY_SECONDS, LATE_SECONDS = 0.1, 1.0
# A robot that has not stopped after this long counts as running away. A start is watched as long.
WATCHED_SECONDS = 1.5
LOSSY = """table inet lossy {{ chain input {{ type filter hook input priority 0;
    meta l4proto udp numgen random mod 100 < {} drop; }}; }}"""


class Observer:
    """Sends the robot to and fro, and watches its states and its commands."""

    def __init__(self, commands: str) -> None:
        self.node, self._executor = rclpy.create_node("_observer"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.commands, self._joints = commands, list(load_task(TASK).joints)
        newest = rclpy.qos.qos_profile_sensor_data
        self.node.create_subscription(JointState, "joint_states", self._on_state, newest)
        self.node.create_subscription(Float64MultiArray, commands, self._on_command, newest)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_report, 10)
        self._goals = self.node.create_publisher(
            JointState, "goal", rclpy.qos.QoSProfile(depth=1, durability=1)
        )
        self._enable = self.node.create_client(SetBool, "planner/enable")
        self.position, self.moving, self.rested_at, self.driven = None, False, 0.0, False
        self.fault = ""

    def _on_state(self, message: JointState) -> None:
        self.position = message.position[message.name.index(self._joints[0])]
        moving, self.moving = self.moving, np.nanmax(np.abs(message.velocity)) > AT_REST
        self.rested_at = time.monotonic() if moving else self.rested_at

    def _on_command(self, message: Float64MultiArray) -> None:
        self.driven = self.driven or max(map(abs, message.data)) > 10 * AT_REST

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == "planner" and status.level == b"\2":
                self.fault = status.message

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        end = time.monotonic() + seconds
        while not until() and (left := end - time.monotonic()) > 0:
            self._executor.spin_once(min(left, 0.01))
        return bool(until())

    def aim(self, rng: random.Random) -> None:
        """At the far side, so that the robot is still moving whenever the fault comes."""
        self.wait(30, lambda: self.position is not None)
        far = -np.copysign(rng.uniform(2.0, 2.5), self.position)
        self._goals.publish(JointState(name=self._joints[:1], position=[float(far)]))
        self.driven, self.fault = False, ""

    def enable(self) -> None:
        """DDS shows a killed planner's service for 20 s, so a first call may reach only that."""
        for _ in range(30):
            if self.wait(2, self._enable.call_async(SetBool.Request(data=True)).done):
                return
        raise SystemExit("the planner does not answer")


def planner(commands: str, *words: str) -> AbstractContextManager:
    rules = ["--ros-args", "-r", f"commands:={commands}"]
    return running(LOOKAHEAD, *words, *rules, "-p", f"task:={TASK}", "-p", "enable:=true")


def ended(process: psutil.Process) -> bool:
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def fault_trials(count: int, seed: int, commands: str = "commands") -> list[float | None]:
    """Planners are killed, some after a hang and a new start. Return the seconds to each rest."""
    rng, observer, results = random.Random(seed), Observer(commands), []
    while len(results) < count:
        observer.aim(rng)
        with planner(commands, "node", "planner") as process:
            for number in rng.choice([[signal.SIGKILL], [signal.SIGSTOP, signal.SIGKILL]]):
                if not observer.wait(30, lambda: observer.driven):
                    print(f"a planner did not drive: {observer.fault}", file=sys.stderr)
                    break
                observer.wait(rng.uniform(0, rng.choice([EARLY_SECONDS, LATE_SECONDS])))
                (watchdog,), since = process.children(), time.monotonic()
                process.send_signal(number)
                observer.wait(WATCHED_SECONDS)
                if number == signal.SIGSTOP:  # it must not drive on when it wakes
                    process.send_signal(signal.SIGCONT)
                    observer.wait(1)
                results.append(None if observer.moving else max(observer.rested_at - since, 0))
                if number == signal.SIGSTOP:
                    observer.aim(rng), observer.enable()
                else:
                    observer.wait(10, lambda dog=watchdog: ended(dog))
    return results[:count]


def start_trials(count: int, seed: int, commands: str = "commands") -> list[str]:
    """Planner, watchdog and logger, as a user starts them. Return each start's fault, if any."""
    rng, observer, faults = random.Random(seed), Observer(commands), []
    for _ in range(count):
        observer.aim(rng)
        with planner(commands, "run", TASK, "--sim", "none") as process:
            drove = observer.wait(60, lambda: observer.driven or observer.fault)
            observer.wait(WATCHED_SECONDS)
            faults.append(observer.fault if drove else "it never drove")
            process.terminate()
            observer.wait(10, lambda: process.poll() is not None)
    return faults


def in_own_network(trials: str, count: int, seed: int, loss: int = 0) -> list:
    script = 'ip link set lo up && echo "$0" | nft -f - && exec "$@"'
    words = ["unshare", "-rn", "env", f"PYTHONPATH={Path(__file__).parents[1]}", "sh", "-c", script]
    words += [LOSSY.format(loss), sys.executable, "-m", __name__, trials, str(count), str(seed)]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(words, stdout=subprocess.PIPE, check=True, cwd=folder)
    return json.loads(done.stdout)


def fault_row(seconds: list[float | None], loss: int) -> Row:
    stopped, periods = [s for s in seconds if s is not None], 3 / load_task(TASK).rate
    return Row(
        f"a robot at rest after a kill or a hang, with {loss}% of packets lost",
        "every time" + (f", in {periods * 1e3:.0f} ms" if not loss else ""),
        f"{len(stopped)} of {len(seconds)}; {np.median(stopped) * 1e3:.0f} ms, "
        f"and {max(stopped) * 1e3:.0f} ms at worst",
        len(stopped) == len(seconds) and (loss or max(stopped) <= periods),
    )


def kills() -> Iterator[Row]:
    for loss in (0, LOSS):
        yield fault_row(in_own_network("fault_trials", FAULTS // 2, 1000 + loss, loss), loss)


def starts() -> Iterator[Row]:
    faults = [fault for fault in in_own_network("start_trials", STARTS, 2000) if fault]
    measured = f"{len(faults)} of {STARTS}" + "".join(f"; {fault}" for fault in set(faults))
    yield Row("starts that stop falsely, with the default time-out", "none", measured, not faults)


if __name__ == "__main__":
    trials = {"fault_trials": fault_trials, "start_trials": start_trials}[sys.argv[1]]
    with ros(), running(LOOKAHEAD, "simulate", TASK, "--state-rate", STATE_RATE):
        print(json.dumps(trials(int(sys.argv[2]), int(sys.argv[3]))))
