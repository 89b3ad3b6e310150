"""Joints under effort whose motors have rotors, or cancel gravity. PyBullet steps neither.

PyBullet gives the mass matrix and the bias forces, and the step is taken here.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import UNLIMITED
from pendulum_sim.description import Description

# Which joints stick is usually found in one round, or two.
MOST_ROUNDS = 50
SAME_SPEED = 1e-11


class GearedJoints:
    """The task's joints and their mimics, in steps of `tick` seconds. The others are held still.

    body: the robot with so many kilograms of payload. PyBullet keeps the masses that it first
    saw in a body for these sums, so each payload needs a body of its own.
    index: PyBullet's number of each joint.
    """

    def __init__(
        self,
        task: RobotTask,
        description: Description,
        bullet: Any,
        body: Callable[[float], int],
        index: dict[str, int],
        tick: float,
    ) -> None:
        self._bullet, self._body_with, self._tick = bullet, cache(body), tick
        scene, mimics = description.scene, description.mimics
        moving = sorted(description.joints, key=index.__getitem__)
        own = [name for name in task.joints if name not in mimics]
        # Every moving joint is at `gears @ positions + rest`.
        self._gears = gears = np.zeros((len(moving), len(own)))
        for row, name in enumerate(moving):
            leader, multiplier, _ = mimics.get(name, (name, 1.0, 0.0))
            if leader in own:
                gears[row, own.index(leader)] = multiplier
        places = description.with_mimics(dict.fromkeys(own, 0.0))
        self._rest = np.array([places[name] for name in moving])
        self._own = [list(task.joints).index(name) for name in own]
        self._reported = [moving.index(name) for name in task.joints]
        self._motors = np.array(
            [[name == motor for motor in task.commanded] for name in own], float
        )
        self._compensated = self._motors.sum(1) if scene.gravity_compensation else None

        self._bare = self._loaded = self._body_with(0.0)
        stated = [bullet.getJointInfo(self._bare, index[name]) for name in moving]
        damping, friction = np.transpose([joint[6:8] for joint in stated])
        friction += [scene.friction.get(name, 0.0) for name in moving]
        rotors = np.array([scene.rotor.get(name, 0.0) for name in moving])
        self._damping, self._grip = damping @ gears**2, tick * friction @ np.abs(gears)
        self._added = np.diag(rotors @ gears**2 + tick / 2 * self._damping)
        self._low, self._high = np.transpose(
            [description.joints[name].limits.get("position", UNLIMITED) for name in own]
        )
        wraps = task.wraps[self._own]
        self._low[wraps], self._high[wraps] = -np.inf, np.inf
        self._still = [0.0] * len(moving)

    def reset(self, state: Doubles) -> None:
        self._positions, self._velocities = np.reshape(state, (2, -1))[:, self._own].astype(float)
        self._change = np.zeros(len(self._own))

    def carry(self, kilograms: float) -> None:
        self._loaded = self._body_with(kilograms)

    @property
    def pose(self) -> Doubles:
        """Of every moving joint, in PyBullet's order."""
        return np.asarray(self._gears @ self._positions + self._rest)

    @property
    def state(self) -> Doubles:
        """(2, joints): the positions and velocities of the task's joints."""
        return np.array([self.pose, self._gears @ self._velocities])[:, self._reported]

    def holding(self) -> Doubles:
        """(actions,): the efforts that keep it where it is."""
        return np.asarray(self._bias(self.pose.tolist(), self._still) @ self._motors)

    def step(self, efforts: Doubles) -> None:
        """By the midpoint rule, with dry friction and the hard stops as impulses."""
        gears, tick, velocities = self._gears, self._tick, self._velocities
        pose = (gears @ (self._positions + tick / 2 * velocities) + self._rest).tolist()
        bias = self._bias(pose, (gears @ (velocities + self._change / 2)).tolist())
        inertia = gears.T @ self._bullet.calculateMassMatrix(self._loaded, pose) @ gears
        inertia += self._added
        push = self._motors @ efforts - bias - self._damping * velocities
        room = (np.array([self._low, self._high]) - self._positions) / tick
        room[0], room[1] = np.minimum(room[0], 0), np.maximum(room[1], 0)
        after = _slide(inertia, inertia @ velocities + tick * push, self._grip, room, velocities)
        moved = (velocities + after) / 2
        self._positions = self._positions + tick * np.minimum(np.maximum(moved, room[0]), room[1])
        self._velocities, self._change = after, after - velocities

    def _bias(self, pose: list[float], speeds: list[float]) -> Doubles:
        """The efforts that it takes not to accelerate, less what the drives add by themselves."""
        efforts, still = self._bullet.calculateInverseDynamics, self._still
        bias = efforts(self._loaded, pose, speeds, still) @ self._gears
        if self._compensated is not None:
            bias -= self._compensated * (efforts(self._bare, pose, still, still) @ self._gears)
        return np.asarray(bias)


def _slide(
    inertia: Doubles, momentum: Doubles, grip: Doubles, room: Doubles, guess: Doubles
) -> Doubles:
    """The velocities that a momentum gives, when friction takes up to `grip` from each joint's.

    room: (2, joints), the least and most velocities. A guess says which joints slide, and which
    way; their velocities are solved for, and a Gauss-Seidel sweep confirms or mends the guess.
    """
    for _ in range(MOST_ROUNDS):
        sliding: Mask = ((guess != 0) | (grip == 0)) & (guess > room[0]) & (guess < room[1])
        pushes = momentum - grip * np.sign(guess)
        if sliding.all():
            solved = np.linalg.solve(inertia, pushes)
        else:
            held = np.where(sliding[:, None], inertia, np.eye(len(guess)))
            solved = np.linalg.solve(held, np.where(sliding, pushes, guess))
        guess, settled = np.asarray(solved, float), True
        rows = zip(inertia, momentum.tolist(), grip.tolist(), *room.tolist(), strict=True)
        for i, (row, total, most, low, high) in enumerate(rows):
            mass, speed = row.item(i), guess.item(i)
            own = total - float(row.dot(guess)) + mass * speed
            guess[i] = mended = min(max((own - min(max(own, -most), most)) / mass, low), high)
            settled &= abs(mended - speed) < SAME_SPEED
        if settled:
            break
    return guess
