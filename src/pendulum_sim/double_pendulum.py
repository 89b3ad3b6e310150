"""The double pendulum of RealAIGym, by DFKI's Underactuated Robotics Lab.

The numbers are those of its 2025 simulation leaderboard (design C.1, model 1.1, in the repository
dfki-ric-underactuated-lab/double_pendulum). Both angles are 0 when it hangs, and the elbow's is
relative. The acrobot drives the elbow and the pendubot the shoulder. As published it has no
friction, and is stepped by RK4 at 500 Hz.
"""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.simulators import State
from lookahead_planner.tasks.robot import RobotTask, Simulation
from pendulum_sim.command_path import CommandPath

JOINTS = ("shoulder", "elbow")
# The keys of `simulation` that it takes.
FLAWS = ("delay", "lag", "friction", "damping")
PHYSICS_RATE, GRAVITY, MOST_TORQUE = 500, 9.81, 6.0
# Of the upper and the lower link. Centres of mass and inertias are taken from the link's joint.
MASSES = (0.52346023, 0.62556772)
LENGTHS = (0.2, 0.3)
CENTRES = (0.2, 0.25569305)
INERTIAS = (0.03188720, 0.05086985)
# Dry friction has half its size at this speed, in rad/s.
CREEP = 0.01

# Two angles, then two speeds. Plain floats are several times as fast as arrays of this size.
Motion = Sequence[float]
Pair = Sequence[float]


def holding_torques(motion: Motion) -> tuple[float, float]:
    """Those that cancel gravity."""
    upper = MASSES[0] * CENTRES[0] + MASSES[1] * LENGTHS[0]
    elbow = GRAVITY * MASSES[1] * CENTRES[1] * math.sin(motion[0] + motion[1])
    return GRAVITY * upper * math.sin(motion[0]) + elbow, elbow


def tip_height(motion: Motion) -> float:
    """Metres above the shoulder."""
    return -LENGTHS[0] * math.cos(motion[0]) - LENGTHS[1] * math.cos(motion[0] + motion[1])


class DoublePendulum:
    """A `Simulator`. It reads nothing from the task's URDF."""

    def __init__(self, task: RobotTask, gui: bool = False) -> None:
        if gui:
            raise LookaheadError("this simulator has no window; leave out --gui")
        scene = task.simulation or Simulation()
        for key, by_joint in (("friction", scene.friction), ("damping", scene.damping)):
            for name in by_joint.keys() - set(JOINTS):
                raise LookaheadError(f"'{key}' names no joint: '{name}'; {suggest(name, JOINTS)}")
        self._dry = [scene.friction.get(name, 0.0) * 2 / math.pi for name in JOINTS]
        self._viscous = [scene.damping.get(name, 0.0) for name in JOINTS]
        cycles = math.ceil(PHYSICS_RATE / task.rate - 1e-9)
        self._tick, self._path = 1 / task.rate / cycles, CommandPath(task, scene, cycles)
        self._task, (self._driven,) = task, task.driven
        self._motion: Motion = (0.0,) * 4

    def reset(self, seed: int, state: State | None = None) -> State:
        """Its own start is hanging at rest."""
        self._motion = (0.0,) * 4 if state is None else np.asarray(state, float).tolist()
        self._path.reset(self._task.idle_command(self._motion))
        return self._state()

    def step(self, action: State) -> tuple[State, None]:
        torques = [0.0, 0.0]
        for command in self._path.commands(action):
            torques[self._driven] = float(command[0])
            self._motion = self.advance(self._motion, torques)
        return self._state(), None

    def close(self) -> None:
        """It holds nothing."""

    def advance(self, motion: Motion, torques: Pair) -> Motion:
        """One step of the physics, with both motors on. Angles are not wrapped."""
        tick, torques = self._tick, [min(max(u, -MOST_TORQUE), MOST_TORQUE) for u in torques]
        slopes = [self._rates(motion, torques)]
        for ahead in (tick / 2, tick / 2, tick):
            trial = [x + ahead * rate for x, rate in zip(motion, slopes[-1], strict=True)]
            slopes.append(self._rates(trial, torques))
        stages = zip(motion, *slopes, strict=True)
        return [x + tick / 6 * (a + 2 * b + 2 * c + d) for x, a, b, c, d in stages]

    def _rates(self, motion: Motion, torques: Pair) -> Motion:
        _, bend, first, second = motion
        coupling = MASSES[1] * LENGTHS[0] * CENTRES[1]
        along, across = coupling * math.cos(bend), coupling * math.sin(bend)
        lower, mixed = INERTIAS[1], INERTIAS[1] + along
        whole = INERTIAS[0] + MASSES[1] * LENGTHS[0] ** 2 + mixed + along
        shoulder, elbow = holding_torques(motion)
        shoulder += self._friction(0, first) - across * second * (2 * first + second)
        elbow += self._friction(1, second) + across * first * first
        shoulder, elbow = torques[0] - shoulder, torques[1] - elbow
        determinant = whole * lower - mixed * mixed
        return (
            first,
            second,
            (lower * shoulder - mixed * elbow) / determinant,
            (whole * elbow - mixed * shoulder) / determinant,
        )

    def _friction(self, joint: int, speed: float) -> float:
        return self._viscous[joint] * speed + self._dry[joint] * math.atan(speed / CREEP)

    def _state(self) -> State:
        angles = [math.remainder(angle, math.tau) for angle in self._motion[:2]]
        return np.array([*angles, *self._motion[2:]])
