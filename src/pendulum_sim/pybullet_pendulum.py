"""The same pendulum as a rigid body in PyBullet."""

import math
from pathlib import Path

import numpy as np

from lookahead_planner.errors import LookaheadError, require
from lookahead_planner.simulators import State

URDF = Path(__file__).with_name("pendulum.urdf")
PHYSICS_RATE = 240
GRAVITY = 10.0
HINGE = 0


class PyBulletPendulum:
    """Integrates at 240 Hz, so it moves a little differently from Gymnasium's one step a period."""

    def __init__(self, time_step: float, gui: bool = False) -> None:
        pybullet = require("pybullet", "pybullet")
        from pybullet_utils.bullet_client import BulletClient

        self._bullet = bullet = BulletClient(pybullet.GUI if gui else pybullet.DIRECT)
        self._substeps = math.ceil(time_step * PHYSICS_RATE - 1e-9)
        bullet.setTimeStep(time_step / self._substeps)
        bullet.setGravity(0, 0, -GRAVITY)
        self._body = bullet.loadURDF(
            str(URDF), useFixedBase=True, flags=pybullet.URDF_USE_INERTIA_FROM_FILE
        )
        self._max_torque, max_speed = bullet.getJointInfo(self._body, HINGE)[10:12]
        # By default PyBullet damps every link, and holds every joint with a velocity motor.
        bullet.changeDynamics(
            self._body, HINGE, linearDamping=0, angularDamping=0, maxJointVelocity=max_speed
        )
        bullet.setJointMotorControl2(self._body, HINGE, pybullet.VELOCITY_CONTROL, force=0)
        bullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, False)
        bullet.resetDebugVisualizerCamera(2.2, 0, -10, [0, 0, 1.2])

    def reset(self, seed: int, state: State | None = None) -> State:
        if state is None:
            state = np.random.default_rng(seed).uniform([-math.pi, -1], [math.pi, 1])
        self._bullet.resetJointState(self._body, HINGE, *state)
        return self._state()

    def step(self, action: State) -> tuple[State, float]:
        if not self._bullet.isConnected():
            raise LookaheadError("the simulator's window was closed")
        torque = min(max(float(action[0]), -self._max_torque), self._max_torque)
        angle, velocity = self._state()
        for _ in range(self._substeps):  # PyBullet clears a torque after each step
            self._bullet.setJointMotorControl2(
                self._body, HINGE, self._bullet.TORQUE_CONTROL, force=torque
            )
            self._bullet.stepSimulation()
        return self._state(), -float(angle**2 + 0.1 * velocity**2 + 0.001 * torque**2)

    def close(self) -> None:
        if self._bullet.isConnected():
            self._bullet.disconnect()

    def _state(self) -> State:
        angle, velocity = self._bullet.getJointState(self._body, HINGE)[:2]
        return np.array([math.remainder(angle, math.tau), velocity])
