"""The arm of `bodies` as a task, with servos that lag, and a model of them."""

import math
from collections import deque
from pathlib import Path

import numpy as np
from bodies import FLOOR, arm

from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.model import Model, describe_purpose, describe_robot
from lookahead_planner.networks import Network
from lookahead_planner.tasks.file import load_task

RATE, JOINTS, CLEARANCE = 50, 6, 0.01
SPEED, ACCELERATION, JERK = 2.0, 12.0, 400.0
# The tool points down, half a metre from the base: on one side of `WALL`, and on the other.
LEFT = np.array([0.9, 0.7, 1.2, 0.0, 1.2, 0.0])
RIGHT = LEFT * [-1, 1, 1, 1, 1, 1]
WALL = {"box": [0.4, 0.02, 0.4], "position": [0.55, 0, 0.2]}


def write_urdf() -> str:
    """Into the present folder."""
    body, parts = arm(), []
    tree = body.tree
    for i, link in enumerate(tree.links):
        shapes = "".join(
            f'<collision><origin xyz="{x} {y} {z}"/>'
            f'<geometry><sphere radius="{radius}"/></geometry></collision>'
            for x, y, z, radius in body.spheres[body.owners == i]
        )
        parts.append(f'<link name="{link}">{shapes}</link>')
        if i:
            kind = "continuous" if i <= JOINTS else "fixed"
            parts.append(
                f'<joint name="joint{i}" type="{kind}"><parent link="{tree.links[i - 1]}"/>'
                f'<child link="{link}"/><origin xyz="0 0 {tree.translations[i, 2]}"/>'
                '<axis xyz="{} {} {}"/></joint>'.format(*tree.axes[i])
            )
    Path("arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    skipped = "".join(
        f'<disable_collisions link1="link{a}" link2="link{b}"/>'
        for a in range(1, JOINTS)
        for b in range(a + 1, min(a + 3, JOINTS + 1))
    )
    Path("arm.srdf").write_text(f'<robot name="arm">{skipped}</robot>')
    return "arm.urdf"


def arm_task(interface="position", first=None, **keys):
    """first: keys that replace the first joint's."""
    command = {"position": 2.8, "velocity": SPEED, "effort": 20}[interface]
    joint = {"command": [-command, command], "position": [-2.8, 2.8], "velocity": [-SPEED, SPEED]}
    joint |= {"acceleration": ACCELERATION, "jerk": JERK, "tolerance": 0.01}
    joints = {f"joint{i + 1}": joint for i in range(JOINTS)} | {"joint1": joint | (first or {})}
    floor = FLOOR.model_copy(update={"position": (0, 0, -0.07)}).model_dump()
    space = {"urdf": write_urdf(), "srdf": "arm.srdf", "clearance": CLEARANCE}
    space |= {"tool": {"link": "tool"}, "obstacles": {"floor": floor}}
    return load_task({"rate": RATE, "interface": interface, "joints": joints} | space | keys)


def _slopes(interface, lag):
    """The change of one joint's state in a step, by its position, velocity and command."""
    taken = 1 - math.exp(-1 / RATE / lag)
    speeding = {
        "position": taken * np.array([-1 / (4 * lag), -1, 1 / (4 * lag)]),
        "velocity": taken * np.array([0, -1, 1]),
        "effort": np.array([0, -lag, 1]) / RATE,
    }[interface]
    return np.kron([(speeding / 2 + [0, 1, 0]) / RATE, speeding], np.eye(JOINTS))


def arm_planner(task, **parts):
    """With the model of a `ServoArm` that has the usual lag, and no deadline."""
    slopes, wraps = _slopes(task.interface, ServoArm.LAG).astype("f4"), model_wraps(task)
    assert not wraps.any()
    dynamics = NetworkDynamics(Network((slopes,), (np.zeros(2 * JOINTS, "f4"),)), wraps)
    far = np.repeat([0.002, 0.02], JOINTS).astype("f4")
    model = Model(dynamics, None, describe_robot(task), describe_purpose(task), far)
    planner = Planner(task, model, **parts)
    planner.deadline = math.inf
    return planner


class ServoArm:
    """states, actions: all so far. It reports a continuous joint on one turn."""

    LAG = 0.015

    def __init__(self, task, start, lag=LAG):
        self._slopes, self._wraps = _slopes(task.interface, lag), task.wraps
        self.states, self.actions = [np.append(start, np.zeros(JOINTS))], []
        late = round((task.planner.delay or 0) * RATE)
        self._pending = deque([task.idle_command(self.states[0])] * late)

    @property
    def state(self):
        return shortest(self.states[-1], self._wraps)

    @property
    def positions(self):
        return np.array(self.states)[:, :JOINTS]

    def step(self, action):
        self.actions.append(action)
        self._pending.append(action)
        inputs = np.append(self.states[-1], self._pending.popleft())
        self.states.append(self.states[-1] + self._slopes @ inputs)

    def run(self, planner, seconds):
        for _ in range(round(seconds * RATE)):
            self.step(planner.act(self.state))
        return self

    def least_distance(self, checker):
        """Between the steps too."""
        steps = np.arange(len(self.states))
        fine = [np.interp(np.arange(0, steps[-1], 0.2), steps, joint) for joint in self.positions.T]
        return checker.distances(np.transpose(fine)).min()

    def check_limits(self, interface):
        """Those of position or velocity commands, and of the speed."""
        speeds = np.array(self.actions)
        speeds = np.diff(speeds, axis=0) * RATE if interface == "position" else speeds
        for order, most in enumerate((ACCELERATION, JERK), 1):
            assert np.abs(np.diff(speeds, order, axis=0)).max() * RATE**order <= most * (1 + 1e-6)
        assert np.abs(np.array(self.states)[:, JOINTS:]).max() <= SPEED * (1 + 1e-6)
