"""`panda_effort` as real processes: stops at full speed, and a minute at 500 Hz.

This process is the robot. It has the physics of `lookahead simulate`, but judges no episode, so
that it leaves the planner about as much of two cores as ros2_control would.
"""

import gc
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from benchmarks.first_run import LOOKAHEAD
from benchmarks.stops import ended
from benchmarks.timing import Row
from benchmarks.topics import ros, running
from lookahead_planner import Planner
from lookahead_planner.control.deceleration import top_speeds
from lookahead_planner.ros import topics
from lookahead_planner.ros.links import JointLink
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.transport import avoid_shared_memory
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task

TASK, HERTZ, PLANNERS = "panda_effort", 500, 4
# While it is driven, the robot answers its services once in so many cycles.
SERVED_EVERY = 10
# Goals have each joint near one of these, on the side away from the shelf.
CORNERS = np.array(
    [[-2.6, -1.0, -0.4, -2.0, -1.0, 1.2, -1.0], [-1.0, 0.3, 0.4, -0.7, 1.0, 2.8, 1.0]]
)
# Routes cruise a little above this share of a velocity limit.
FULL_SPEED = 0.8
# At rest, no joint moves at this speed over these seconds.
AT_REST, REST_SECONDS = 0.02, 0.02
WATCHED_SECONDS, SOAK_SECONDS, GOAL_EVERY = 4.0, 60, 2.0


class Arm(BaseNode):
    """Behind a forward effort controller. Its brakes hold it until the first command.

    path: (time, true state) of each cycle. heard: (time, whether it is a stop) of each command.
    mute: it publishes no state. fault: the planner's last.
    """

    def __init__(self, source: str, seed: int) -> None:
        super().__init__("arm")
        self.task = task = load_task(source).model_copy(update={"rate": HERTZ})
        self.declare_parameter("joints", list(task.joints))
        self.declare_parameter("interface_name", "effort")
        self.path, self.heard, self.mute, self.fault = [], [], False, ""
        self._rng, self._link = np.random.default_rng(seed), JointLink(task, ())
        self._simulator, self._command = make_simulator(task), None
        self._state = self._simulator.reset(seed, np.pad(CORNERS[1], (0, len(task.joints))))
        scene, self._top = task.simulation, top_speeds(task)
        self._noise = np.repeat([scene.position_noise, scene.velocity_noise], len(task.joints))
        self._states = self.publish_on(topics.STATES, topics.REPEATED)
        self._commands = self.queue_for(topics.COMMANDS, topics.subscribed(False, 10))
        self._goals = self.publish_on(topics.GOAL, topics.LATCHED)
        self._enable = self.create_client(SetBool, "planner/enable")
        self.listen_to(topics.DIAGNOSTICS, self._on_report, 10)
        self._server, self._cycles, self._began = SingleThreadedExecutor(), 0, time.monotonic()
        self._server.add_node(self)

    def _cycle(self) -> None:
        """After a pause of this process, its time slips, as a controller's cycle would."""
        self._cycles += 1
        wait = self._began + self._cycles / HERTZ - time.monotonic()
        self._began += max(-wait - 0.5 / HERTZ, 0)
        time.sleep(max(wait, 0))
        for message, info in self.taken(self._commands):
            self._command, label = np.array(message.data), message.layout.dim[0].label
            self.heard.append((info["received_timestamp"] / 1e9, '"stop":true' in label))
        if self._command is not None:
            self._state = self._simulator.step(self._command)[0]
        message = self._link.write_state(self._rng.normal(self._state, self._noise))
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = divmod(self._cycles * 10**9 // HERTZ, 10**9)
        self.path.append((time.time(), self._state))
        if not self.mute:
            self._states.publish(message)
        # To answer a question whose client has gone takes 0.1 s, so none may be left for later.
        driven = self.heard and self.heard[-1][0] > time.time() - 0.1
        if not driven or self._cycles % SERVED_EVERY == 0:
            self._server.spin_once(0)

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == "planner" and status.level == b"\2":
                self.fault = status.message

    @property
    def speed(self) -> float:
        """As the largest share of a limit."""
        return float(np.abs(self._state[len(self._top) :] / self._top).max())

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        end = time.monotonic() + seconds
        while not until() and time.monotonic() < end:
            self._cycle()
        return bool(until())

    def aim(self) -> None:
        """Most joints go to the corner that is further away."""
        further = np.abs(CORNERS - self._state[: len(self._top)]).argmax(0)
        sides = further ^ (self._rng.random(len(further)) < 0.3)
        goal = np.choose(sides, CORNERS) + self._rng.uniform(-0.1, 0.1, len(sides))
        self._goals.publish(JointState(name=list(self.task.joints), position=goal.tolist()))

    def enable(self, on: bool = True):
        return self._enable.call_async(SetBool.Request(data=on))

    def speed_up(self) -> None:
        """DDS shows a killed planner's service for a while, so it may have to be called again."""
        for _ in range(30):
            self.aim(), self.enable()
            if self.wait(2, lambda: self.speed > FULL_SPEED):
                self.wait(self._rng.uniform(0, 0.1))
                return
        raise SystemExit(f"the arm does not get to full speed: {self.fault}")


@contextmanager
def standing_in(task: str, seed: int) -> Iterator[Arm]:
    avoid_shared_memory()
    with ros():
        arm = Arm(task, seed)
        gc.disable()  # a full collection here would look like a silent robot
        try:
            yield arm
        finally:
            gc.enable()
            arm.destroy_node()


def judge(arm: Arm, tool: Callable, since: float) -> tuple[float, float]:
    """Seconds from then to rest, and the most metres that the tool lay off its braking line."""
    times, states = map(np.array, zip(*[row for row in arm.path if row[0] >= since], strict=True))
    positions, velocities = np.split(states, 2, 1)
    span = round(REST_SECONDS * HERTZ)
    moving = np.abs(positions[span:] - positions[:-span]).max(1) > AT_REST * REST_SECONDS
    rest = min(np.flatnonzero(moving).max(initial=0) + span, len(times) - 1)
    first = times.searchsorted(next(t for t, stop in arm.heard if stop and t >= since))
    line = positions[first] + np.linspace(0, 0.5, 1000)[:, None] * velocities[first]
    line, path = tool(line)[0], tool(positions[first:])[0]
    off = np.linalg.norm(path[::5, None] - line, axis=2).min(1).max()
    after = np.linalg.norm(path - path[min(HERTZ // 2, len(path) - 1)], axis=1)[HERTZ // 2 :].max()
    return rest / HERTZ, max(off, after)


def holding(count: int | None = None, task: str = TASK, seed: int = 3000) -> Iterator[Row]:
    """count: planners to start. Each is stopped in every way, and the last kills it."""
    tool, found = Planner.load(task).tool_pose, {}
    words = [LOOKAHEAD, "node", "planner", "--ros-args", "-p", f"task:={task}"]
    with standing_in(task, seed) as arm:
        for _ in range(count or PLANNERS):
            with running(*words) as planner:
                ways = {
                    "disabled": lambda: arm.enable(False),
                    "its watchdog killed": lambda: planner.children()[0].kill(),
                    "no more states": lambda: setattr(arm, "mute", True),
                    "the planner hung": lambda: planner.send_signal(signal.SIGSTOP),
                    "the planner killed": planner.kill,
                }
                for way, cause in ways.items():
                    arm.speed_up()
                    (watchdog,), speed, since = planner.children(), arm.speed, time.time()
                    cause(), arm.wait(WATCHED_SECONDS / 2)
                    if way == "the planner killed":  # it has to stay up with nobody left
                        arm.wait(30, lambda dog=watchdog: ended(dog))
                    arm.wait(WATCHED_SECONDS / 2)
                    found.setdefault(way, []).append((speed, *judge(arm, tool, since)))
                    arm.mute, arm.path = False, []
                    if way == "the planner hung":
                        planner.send_signal(signal.SIGCONT)
    for way, results in found.items():
        speed, (_, seconds, sag) = np.mean(results, 0)[0], np.max(results, 0)
        yield Row(
            f"a Panda under efforts at {speed:.0%} of a velocity limit, {way}",
            "at rest in 0.5 s; sags under 2 cm",
            f"{seconds:.2f} s and {sag * 1e3:.1f} mm at worst, of {len(results)}",
            seconds <= 0.5 and sag < 0.02,
        )


def arm_soak(task: str = TASK, seconds: int = SOAK_SECONDS) -> Iterator[Row]:
    """The planner, its watchdog and the logger, as a user starts them, sent goal after goal."""
    with tempfile.TemporaryDirectory() as folder:
        fast = load_task(task).model_copy(update={"rate": HERTZ})
        Path(task := f"{folder}/fast.yaml").write_text(fast.model_dump_json(exclude_unset=True))
        words = [LOOKAHEAD, "run", task, "--sim", "none", "--enable", "--json"]
        words += ["--steps", seconds * HERTZ, "--bag", Path(folder, "bag")]
        with standing_in(task, 4000) as arm, running(*words, stdout=subprocess.PIPE) as run:
            arm.aim(), arm.wait(60, lambda: arm.heard)
            while not arm.wait(GOAL_EVERY, lambda: arm.fault or not arm.heard or arm.heard[-1][1]):
                arm.aim()
            run.terminate(), arm.wait(30, lambda: run.poll() is not None)
            result = json.loads(run.communicate()[0])
    sent = np.array([t for t, stop in arm.heard if not stop])
    published = np.array([t for t, _ in arm.path])
    states = int(((sent[0] <= published) & (published <= sent[-1])).sum()) + 1
    missed = (result["missed_deadlines"] + max(0, states - result["decisions"])) / states
    late = 1 - len(np.unique(published.searchsorted(sent))) / states
    yield Row(
        f"a Panda under efforts at 500 Hz for {seconds} s, with watchdog and logger",
        "under 0.1% missed",
        f"{missed:.3%} of {states:,} missed; {late:.3%} of the robot's cycles had no new command; "
        f"{result['mean_decision_time'] * 1e6:.0f} µs a decision; "
        f"{result['dropped_messages']} messages dropped" + f"; {arm.fault}" * bool(arm.fault),
        missed < 0.001 and not arm.fault,
    )
