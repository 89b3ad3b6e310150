"""Position servos at 1 kHz, the bags that they leave, and a drive of them along the spline."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from recordings import ARRAY, EPOCH, JOINT_STATE
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from lookahead_planner import Planner
from lookahead_planner.smoothing import along
from lookahead_planner.splines import Spline
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.supervision.states import StateReader
from lookahead_planner.tasks.file import load_task

STATE = "control_msgs/msg/JointTrajectoryControllerState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
PERIOD, NONE = 50, np.zeros(0)  # milliseconds
POINTS = {
    "jazzy": "reference feedback error output",
    "humble": "reference feedback error output desired actual",
    "foxy": "desired actual error",
}


def arm(count=2, **last):
    """As `init` writes it. last: other keys for the last joint."""
    joint = {"command": [-3.1416, 3.1416], "command_rate": 1.6, "velocity": [-2, 2]}
    joint |= {"acceleration": 8, "tolerance": 0.02}
    joint |= {"cost": {"position": 1, "velocity": 0.01, "command": 0.001}}
    joints = {f"j{k}": joint | {"position": [-3.1416, 3.1416]} for k in range(count)}
    joints[f"j{count - 1}"] = joint | last if last else joints["j0"]
    return load_task({"rate": 20, "interface": "position", "joints": joints})


@dataclass(frozen=True)
class Hardware:
    """Times are milliseconds. cycle: between states. refresh: between fresh readings.

    velocity: a factor, or `none`, `zero` or `spiky`. Mock hardware takes commands up at odd times.
    """

    delay: int = 0
    lag: int = 0
    noise: float = 0.0
    offset: float = 0.0
    cycle: int = 5
    refresh: int = 1
    velocity: float | str = 1.0


class Robot:
    def __init__(self, hardware, start):
        self._hardware, self._rng = hardware, np.random.default_rng(1)
        self._sent = [start] * (hardware.delay + 1)
        self._behind = math.exp(-1 / hardware.lag) if hardware.lag else 0
        self.position = self._read = self._taken = start + hardware.offset
        self._tick, self._reading = 0, (self.position, 0 * start)

    def run(self, commands):
        """Follow one command a millisecond. Yield each state: seconds, positions, velocities."""
        rig, rng = self._hardware, self._rng
        for command in commands:
            if rig.velocity != "spiky" or (self._tick % 2 and rng.random() > 0.1):
                self._taken = command
            self._sent = [*self._sent[1:], self._taken + rig.offset]
            before, self._tick = self.position, self._tick + 1
            self.position = self._sent[0] + self._behind * (before - self._sent[0])
            if self._tick % rig.refresh == 0:
                noise = rig.noise * rng.normal(size=(2, len(before))) if rig.noise else (0, 0)
                speed = (self.position - before) * 1000 + 10 * noise[1]
                self._reading = self.position + noise[0], speed
            if self._tick % rig.cycle == 0:
                (position, speed), last, self._read = self._reading, self._read, self._reading[0]
                if rig.velocity == "spiky":
                    speed = (position - last) * 1000 / rig.cycle * (1 + 9 * (rng.random() < 0.01))
                elif rig.velocity != "none":
                    speed = speed * (0 if rig.velocity == "zero" else rig.velocity)
                yield self._tick / 1000, position, NONE if rig.velocity == "none" else speed


def spline(actions):
    """The commands of the last action's period."""
    return along(actions[-3:], np.arange(1, PERIOD + 1)[:, None] / PERIOD)


@cache
def explored(count, seconds):
    """Actions of an explorer, whose robot is ideal."""
    explorer, actions = Planner.explorer(arm(count)), [np.zeros(count)] * 2
    for _ in range(20 * seconds):
        actions.append(explorer.act([*actions[-1], *(actions[-1] - actions[-2]) * 20]))
    return np.array(actions)


@cache
def moves(count, seconds, speed=0.5):
    """Point-to-point trajectories, each (start, times, positions, velocities, accelerations), and
    the command in each millisecond. All joints move together, with a pause between.
    """
    rng, found, now, here = np.random.default_rng(2), [], 0.5, np.zeros(count)
    commands = np.zeros((1000 * seconds, count))
    while now < seconds:
        there = rng.uniform(-1, 1, count)
        lasts, s = 1.9 * np.abs(there - here).max() / speed + 0.5, np.linspace(0, 1, 8)[:, None]
        shape = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
        parts = [shape.deriv(n)(s) * (there - here) / lasts**n for n in range(3)]
        found.append((now, lasts * s[:, 0], here + parts[0], *parts[1:]))
        ticks = np.arange(round(1000 * now), min(round(1000 * (now + lasts + 2)), len(commands)))
        commands[ticks] = Spline(*found[-1][1:]).at((ticks + 1) / 1000 - now)[:, 0]
        now, here = round(now + lasts + rng.uniform(0.3, 1), 3), there
    return found, commands


class Recorder:
    """Collects messages, each with the seconds at which it is recorded."""

    def __init__(self, release="jazzy", clock=EPOCH + 1000):
        self.store, self.found, self._clock = get_typestore(Stores.ROS2_HUMBLE), [], clock
        self._fields = POINTS[release].split()
        points = "".join(f"trajectory_msgs/JointTrajectoryPoint {f}\n" for f in self._fields)
        text = f"std_msgs/Header header\nstring[] joint_names\n{points}float64 scaling"
        self.store.register(get_types_from_msg(text, STATE))
        self._types = self.store.types

    def header(self, time):
        stamp = (
            0 if time is None or self._clock is None else self._clock * 10**9 + round(time * 1e9)
        )
        return self._types["std_msgs/msg/Header"](self._time("Time", stamp), "")

    def joints(self, time, topic, names, positions, velocities=NONE, header=None):
        arrays = (np.array(part, float) for part in (positions, velocities, NONE))
        self._add(time, topic, JOINT_STATE, header or self.header(time), list(names), *arrays)

    def array(self, time, topic, data):
        self._add(time, topic, ARRAY, self._types["std_msgs/msg/MultiArrayLayout"]([], 0), data)

    def text(self, time, topic, data):
        self._add(time, topic, "std_msgs/msg/String", data)

    def trajectory(self, time, topic, names, times, *fields, stamp=None):
        points = [self._point(*point) for point in zip(times, *fields, strict=True)]
        self._add(time, topic, TRAJECTORY, self.header(stamp), list(names), points)

    def state(self, time, topic, names, reference, filled=None):
        filled = filled or self._fields[0]
        points = [self._point(time, reference if f == filled else NONE) for f in self._fields]
        self._add(time, topic, STATE, self.header(time), list(names), *points, time)

    def write(self, path, storage="MCAP"):
        connections = {}
        with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as bag:
            for time, topic, kind, data in sorted(self.found, key=lambda message: message[0]):
                if topic not in connections:
                    connections[topic] = bag.add_connection(topic, kind, typestore=self.store)
                bag.write(connections[topic], EPOCH * 10**9 + round(time * 1e9), data)
        return bag.path

    def _add(self, time, topic, kind, *fields):
        data = self.store.serialize_cdr(self._types[kind](*fields), kind)
        self.found.append((time, topic, kind, bytes(data)))

    def _time(self, kind, nanoseconds):
        return self._types[f"builtin_interfaces/msg/{kind}"](*divmod(nanoseconds, 10**9))

    def _point(self, time, *fields):
        arrays = [np.array(part, float) for part in (*fields, NONE, NONE, NONE)[:4]]
        return self._types[f"{TRAJECTORY}Point"](*arrays, self._time("Duration", round(time * 1e9)))


def record(task, hardware, form, seconds=40, bag=None):
    """form: `actions` or `held` of an explorer; or moves as `state`, `trajectory`, `joints` or
    `array`.
    """
    bag, names = bag or Recorder(), list(task.joints)
    if form in ("actions", "held"):
        actions = explored(len(names), seconds)
        commands = np.repeat(actions[2:], PERIOD, 0)
        for k, action in enumerate(actions[2:]):
            if form == "held":
                bag.array(k / 20 + 1e-4, "/commands", action)
            elif k:
                commands[k * PERIOD : (k + 1) * PERIOD] = spline(actions[: k + 3])
                header = (
                    bag.header(k / 20)
                    if bag.header(0).stamp.sec
                    else Recorder(clock=EPOCH).header(k / 20)
                )
                bag.joints(k / 20 - 0.045, "/planner/actions", names, action, header=header)
    else:
        trajectories, commands = moves(len(names), seconds)
    if form == "trajectory":
        for start, *points in trajectories:
            bag.trajectory(start, "/arm/joint_trajectory", names, *points)
    for tick in range(10, len(commands), 10 if form != "state" else hardware.cycle):
        if form == "state":
            bag.state(tick / 1000, "/arm/controller_state", names, commands[tick - 1])
        elif form == "joints":
            bag.joints(tick / 1000, "/joint_commands", names[::-1], commands[tick - 1, ::-1])
        elif form == "array":
            bag.array(tick / 1000, "/forward/commands", commands[tick - 1])
    for time, *state in Robot(hardware, commands[0]).run(commands):
        bag.joints(time, "/joint_states", names, *state)
    return bag


def drive(task, model, hardware, goals):
    """How many goals are reached in six seconds each, and the model's worst run of misses.

    As in the node, an action's period begins one period after the state that it is for.
    """
    delay = model.delay + (1 if model.smoothed else 2) / task.rate
    planner = Planner(task, type(model)(**vars(model) | {"delay": delay}))
    planner.deadline, count = math.inf, len(task.joints)
    check, reader = ModelCheck(task, model, delay), StateReader(task, ignored=model.derived)
    robot, rng = Robot(hardware, np.zeros(count)), np.random.default_rng(3)
    actions, reached, misses, state = [np.zeros(count)] * 3, 0, 0, None
    for goal in rng.uniform(-2.5, 2.5, (goals, count)):
        planner.set_goal(goal)
        for _ in range(120):
            commands = spline(actions)
            if state:
                actions.append(planner.act(state))
                check.observe(None, state, actions[-1])
                misses = max(misses, check.misses)
            for time, *reading in robot.run(commands):
                state = reader.read(list(task.joints), *reading, time) or state
        reached += np.abs(robot.position - goal).max() < 0.02
    return reached, misses
