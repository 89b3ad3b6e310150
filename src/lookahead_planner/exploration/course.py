"""The motion that an arm under efforts is to follow: the one that position commands explore."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.deceleration import decelerations
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.exploration.damper import damped
from lookahead_planner.exploration.excitation import speed_range, travels
from lookahead_planner.exploration.explorer import FASTEST_RATE, SWEEP_SECONDS, Explorer
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

# The share of each limit on acceleration, jerk and `command_rate` that it takes. The rest is for
# feedback, and for rotors that the URDF does not state.
SHARE = 0.6
# An acceleration takes this long to build up, which spares the gears.
RISE_SECONDS = 0.04
# It keeps to poses that take up to this share of each effort to hold.
HOLDING_SHARE = 0.8
# At top speed, gravity changes by up to this share of a joint's `command_rate`.
GRAVITY_SHARE = 0.25
NUDGE = 1e-4
# Makes a cubic of four control points of a B-spline, the oldest first.
CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class Course(Explorer):
    """An explorer of positions, whose commands are the control points of a spline.

    top: (joints,), its top speeds.
    arm: as it is now known, for whoever follows the course to keep up to date.
    """

    contacts = 16  # the search for more would not fit in a period at 500 Hz

    def __init__(self, task: RobotTask, seed: int, arm: Mechanism) -> None:
        self._every = math.ceil(task.rate / FASTEST_RATE)
        super().__init__(_by_position(task, task.rate / self._every, arm), seed)
        self._efforts, self.arm, self._calls = task, arm, 0
        self.top = np.abs([speed_range(j, "position") for j in self._joints]).max(1) + 1e-9
        middle, half = task.command_limits.mean(0), np.ptp(task.command_limits, axis=0) / 2
        self._middle, self._held = middle, HOLDING_SHARE * half
        self._nudges = np.vstack([0 * half, NUDGE * np.diag(self.top)])
        powers = np.polynomial.polynomial.polyvander(np.arange(self._every) / self._every, 3)
        slope = np.diag([1, 2, 3], 1) * self.task.rate
        self._blends = np.stack([powers, powers @ slope, powers @ slope @ slope], 1) @ CUBIC

    def reset(self, rows: ArrayLike | None) -> None:
        super().reset(rows)
        self._calls = 0

    def motion(self, state: Doubles) -> Doubles:
        """(3, joints): positions, velocities and accelerations, a period of the arm's task on."""
        if not self._calls:
            self._points = np.tile(state[0], (len(CUBIC), 1))
        phase, self._calls = self._calls % self._every, self._calls + 1
        if not phase:
            self._points = np.vstack([self._points[1:], self.command(state)])
        return np.asarray(self._blends[phase] @ self._points)

    def _begin(self, state: Doubles) -> None:
        super()._begin(state)
        self._excitation.travel = travels(self._efforts, state[0])

    def _clear(
        self, wanted: Doubles, state: Doubles, position: Doubles, velocity: Doubles
    ) -> Doubles:
        """A pose that is too heavy to hold is steered round as a contact is."""
        loads = np.abs(self.arm.holding(position + self._nudges) - self._middle)
        gaps, gradients = self._held - loads[0], (loads[0] - loads[1:]).T / NUDGE
        if (near := gaps < np.linalg.norm(gradients, axis=1)).any():
            bounds = np.sort([*self._excitation.allowed, 0 * wanted], axis=0)[[0, -1]] / self.top
            held = self.top * damped(wanted / self.top, bounds, gaps[near], gradients[near])
            self._excitation.deflect(held, (held - wanted).round(9))
            wanted = held
        return super()._clear(wanted, state, position, velocity)


def _by_position(task: RobotTask, rate: float, arm: Mechanism) -> RobotTask:
    """An effort can only change so fast, which bounds jerk and, through gravity, speed."""
    poses, joints = task.random_poses(), {}
    stated = np.array([joint.command_rate or math.inf for joint in task.joints.values()])
    changes = np.minimum(stated, np.ptp(task.command_limits, axis=0) / SWEEP_SECONDS + 1e-12)
    jerks = changes / np.linalg.norm(arm.mass_matrix(poses), axis=-1).max(0)
    speed = GRAVITY_SHARE * (stated / (np.abs(arm.holding(poses)).max(0) + 1e-12)).min()
    for i, (name, joint) in enumerate(task.joints.items()):
        acceleration = SHARE * decelerations(task)[i]
        jerk = min(joint.jerk or math.inf, jerks[i])
        keys = {
            "command": joint.position or (-MAX_NUMBER, MAX_NUMBER),
            "command_rate": min(speed, MAX_NUMBER),
            "stop": None,
            "acceleration": acceleration,
            "jerk": min(acceleration / RISE_SECONDS, SHARE * jerk),
        }
        joints[name] = joint.model_copy(update=keys)
    return task.model_copy(update={"interface": "position", "rate": rate, "joints": joints})
