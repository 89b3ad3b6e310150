"""A robot behind ros2_control's forward command or trajectory controller, with no ROS."""

import math
from collections import deque
from pathlib import Path

import numpy as np

from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.model import Model, describe_purpose, describe_robot
from lookahead_planner.model_file.file import save_model
from lookahead_planner.networks import Network
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.trajectory_controller import TrajectoryController

HERTZ = 100
LAG, TOP_SPEED = 0.04, 3.0
NAMES = ["waist", "shoulder", "elbow"]
POSE = [1.0, -0.6, 0.4]


class Servos:
    """Joints that follow velocities at once, positions with a lag, and efforts as masses do."""

    def __init__(self, interface):
        self._interface = interface

    def reset(self, seed, state):
        self._state = np.array(state, float).reshape(2, -1)
        return self._state.flatten()

    def step(self, command):
        position, velocity = self._state
        if self._interface == "position":
            command = (command - position) * (1 - math.exp(-1 / HERTZ / LAG)) * HERTZ
        elif self._interface == "effort":
            command = velocity + (2 * command - velocity) / HERTZ
        velocity = np.clip(command, -TOP_SPEED, TOP_SPEED)
        self._state = np.array([position + velocity / HERTZ, velocity])
        return self._state.flatten(), None


def arm(interface="velocity", names=NAMES, path=None, delay=0.0, controller="forward", **keys):
    """A task for `Servos`, as `init` would write it, and a model for it. keys: for each joint."""
    command = {"velocity": [-2, 2], "position": [-2.5, 2.5]}[interface]
    joint = {"command": command, "position": [-2.5, 2.5], "velocity": [-2.8, 2.8]}
    joint |= {"tolerance": 0.02}
    joint |= {"command_rate": 1.5} if interface == "position" else {}
    model = Path(f"{path or interface}.safetensors").resolve()
    joints = dict.fromkeys(names, joint | keys)
    top = {"rate": 20, "interface": interface, "controller": controller, "model": model}
    task = load_task(top | {"joints": joints})
    left, count = math.exp(-0.05 / LAG), len(names)
    speed = left * (math.exp(1 / HERTZ / LAG) - 1) * HERTZ
    rows = [[0, 0, 0.05], [0, -1, 1]]
    rows = [[left - 1, 0, 1 - left], [-speed, -1, speed]] if interface == "position" else rows
    world = Network((np.kron(rows, np.eye(count)).astype("f4"),), (np.zeros(2 * count, "f4"),))
    far, seen = np.float32([0.02, 0.3]).repeat(count), np.float32([[-3], [3]]).repeat(2 * count, 1)
    about = describe_robot(task), describe_purpose(task)
    learned = Model(NetworkDynamics(world, model_wraps(task)), None, *about, far, delay, seen=seen)
    save_model(learned, model, overwrite=True)
    if path:
        Path(path).write_text(task.model_dump_json(exclude_unset=True))
    return task


class Machine:
    """It holds its last command, and its brakes hold it until the first.

    joints, interface: its controller's, if not the task's. motor, offset: change each command.
    blocked: it cannot move. active: a command of the wrong length ends that.
    hertz: its cycles a second, which only a simulated URDF may change.
    given: the command that reached the hardware in each cycle.
    """

    def __init__(self, task, start, joints=None, interface=None, delay=0.0, hertz=HERTZ):
        self.task, self.interface, self.hertz = task, interface or task.interface, hertz
        self.joints = list(joints or task.commanded)
        physical = task.drawing and (
            not task.spatial or self.interface == task.interface == "effort"
        )
        if physical or list(task.joints) == ["hinge"]:
            keys = {"rate": hertz, "interface": self.interface, "controller": "forward"}
            if task.simulation and self.interface != "effort":  # a servo hides its rotor
                keys["simulation"] = task.simulation.model_copy(update={"rotor": {}})
            self.simulator = make_simulator(task.model_copy(update=keys))
        else:
            self.simulator = Servos(self.interface)
        self.place(start)
        self.motor, self.blocked, self.active, self.command = 1, False, True, None
        self.offset = 0.0
        self._delayed = deque([None] * round(delay * hertz))
        self.path, self.given, self._follower = [self.position], [], None

    @property
    def position(self):
        return self.state[: len(self.task.joints)].copy()

    @property
    def speed(self):
        return np.abs(self.state[len(self.task.joints) :]).max()

    @property
    def strayed(self):
        """The furthest that any joint has been from its start."""
        return np.abs(np.array(self.path) - self.path[0]).max()

    def place(self, start):
        start = np.pad(np.array(start, float), (0, 2 * len(self.task.joints) - len(start)))
        self.state = self.simulator.reset(0, start)

    def take(self, numbers):
        self.active = self.active and len(numbers) in (0, len(self.joints))
        if self.active and len(numbers):
            by_name = dict(zip(self.joints, numbers, strict=True))
            self.command = [by_name[name] for name in self.task.commanded]

    def follow(self, trajectory, now):
        """A trajectory that the controller rejects is an error."""
        wraps, driven = self.task.wraps[self.task.driven], self.position[self.task.driven]
        joints = list(self.task.commanded)
        self._follower = self._follower or TrajectoryController(joints, wraps, 1 / HERTZ, driven)
        self._follower.take(trajectory, now)

    def move(self, now=0.0):
        """now: when this cycle ends."""
        if self._follower:
            measured = self.state.reshape(2, -1)[:, self.task.driven]
            self.command = self._follower.update(now - 1 / HERTZ, *measured)
        self.given += [self.command] * (self.command is not None)
        self._delayed.append(self.command)
        command = self._delayed.popleft()
        if self.blocked:
            self.place(self.position)
        elif command is not None:
            self.state = self.simulator.step(self.motor * np.array(command) + self.offset)[0]
        self.path.append(self.position)
