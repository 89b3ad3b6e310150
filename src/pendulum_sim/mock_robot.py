"""Any URDF as ros2_control's mock hardware moves it, with `calculate_dynamics` on."""

from importlib.util import find_spec

import numpy as np

from lookahead_planner.errors import LookaheadError
from lookahead_planner.simulators import State
from lookahead_planner.tasks.robot import RobotTask
from pendulum_sim.command_path import CommandPath
from pendulum_sim.description import Description


class MockRobot:
    """A `Simulator` with no physics and no limits. One step is one cycle of the hardware.

    It reaches a position at once, and reports the cycle's difference as its velocity. It takes up a
    velocity at once. Angles do not wrap, and a passive joint moves only if it is a mimic.
    """

    def __init__(self, task: RobotTask, gui: bool = False) -> None:
        if gui:
            raise LookaheadError("the engine 'mock' has nothing to show; use 'pybullet' with --gui")
        if task.interface == "effort":
            raise LookaheadError("the engine 'mock' has no masses for efforts to move")
        description, names = Description(task), list(task.joints)
        self._task, self._driven = task, task.driven
        self._path = CommandPath(task, description.scene, 1)
        places = description.with_mimics(description.initial_positions())
        self._geared = []
        for name, (leader, multiplier, offset) in description.mimics.items():
            if name in names and leader in names:
                self._geared.append((names.index(name), names.index(leader), multiplier, offset))
        self._start = np.array([places[name] for name in names] + [0.0] * len(names))
        self.geometry = None
        if task.spatial and find_spec("pybullet"):
            from pendulum_sim.geometry import BulletGeometry

            self.geometry = BulletGeometry(task)

    def reset(self, seed: int, state: State | None = None) -> State:
        """Its own start is at the URDF's `initial_value`s."""
        self._positions, velocities = np.array(
            self._start if state is None else state, float
        ).reshape(2, -1)
        self._path.reset(self._task.idle_command(self._positions))
        return self._state(velocities)

    def step(self, action: State) -> tuple[State, float | None]:
        (command,) = self._path.commands(action)
        velocities, driven = np.zeros(len(self._positions)), self._driven
        if self._task.interface == "position":
            velocities[driven] = (command - self._positions[driven]) * self._task.rate
            self._positions[driven] = command
        else:
            velocities[driven] = command
            self._positions[driven] += command / self._task.rate
        return self._state(velocities), None

    def close(self) -> None:
        if self.geometry:
            self.geometry.close()

    def _state(self, velocities: State) -> State:
        for joint, leader, multiplier, offset in self._geared:
            self._positions[joint] = multiplier * self._positions[leader] + offset
            velocities[joint] = multiplier * velocities[leader]
        return np.concatenate([self._positions, velocities])
