"""The same pendulum as a rigid body in PyBullet."""

import math

import numpy as np

from lookahead_planner.simulators import State
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.robot import RobotTask
from pendulum_sim.bullet import check_open
from pendulum_sim.urdf_robot import UrdfRobot

GRAVITY = 10.0
MAX_TORQUE, MAX_SPEED = 2.0, 8.0


class PyBulletPendulum(UrdfRobot):
    """Integrates at 240 Hz, so it moves a little differently from Gymnasium's one step a period."""

    def __init__(self, time_step: float, gui: bool = False) -> None:
        keys = {
            "rate": 1 / time_step,
            "joints": {"hinge": {"continuous": True, "command": [-MAX_TORQUE, MAX_TORQUE]}},
            "simulation": {"urdf": "package://pendulum_sim/pendulum.urdf"},
        }
        super().__init__(validate(RobotTask, keys), gui, GRAVITY)
        self._bullet.changeDynamics(self._body, 0, maxJointVelocity=MAX_SPEED)

    def reset(self, seed: int, state: State | None = None) -> State:
        if state is None:
            state = np.random.default_rng(seed).uniform([-math.pi, -1], [math.pi, 1])
        return super().reset(seed, state)

    def step(self, action: State) -> tuple[State, float]:
        check_open(self._bullet)
        (angle, velocity), torque = self._state(), min(abs(float(action[0])), MAX_TORQUE)
        return super().step(action)[0], -float(angle**2 + 0.1 * velocity**2 + 0.001 * torque**2)
