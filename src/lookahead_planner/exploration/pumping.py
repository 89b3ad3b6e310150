"""Swing a rig's passive joints up until they go over the top, let them calm down, and start again.

A driven joint that moves at a velocity `v` gives the passive ones the power `-v @ C @ g`, where `g`
is the effort that would hold those against gravity, and `C` is how their inertias couple. Only the
direction of `C @ g` is used, which the URDF's geometry decides and its masses hardly change. `C` is
that of the lowest pose, where a swing is fastest and a push counts most.
"""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.dynamics.inertias import nearest_possible, sizes_of
from lookahead_planner.dynamics.mechanism import Mechanism, why_no_mechanism
from lookahead_planner.kinematics.masses import GRAVITY
from lookahead_planner.tasks.robot import RobotTask

# Seconds: to rise to full boldness, of the longest spell of pumping, and of calm after one.
RISE_SECONDS, SPELL_SECONDS, CALM_SECONDS = 6.0, 12.0, 1.5
# A spell ends once the rig's energy could bring any joint to this share of its velocity limit, or
# once a passive joint has gone this share of its way to a position limit.
CLOSE = 0.7
# Pumping is at top speed from this share of the largest `C @ g` of the last second or so.
FULL = 0.4
# The share of `Excitation`'s velocities that goes with it, and of top speed for going back after.
WANDERING, HOMING = 0.5, 0.15
# Random poses among which a joint's least inertia is looked for.
POSES = 64


def is_drawn(task: RobotTask) -> bool:
    """Whether it is under efforts, with a URDF that describes it as rigid bodies."""
    return task.interface == "effort" and bool(task.drawing) and not why_no_mechanism(task)


def is_pumped(task: RobotTask) -> bool:
    """Whether it is a rig under efforts, with passive joints and a URDF."""
    passive = len(task.commanded) < len(task.joints)
    return passive and is_drawn(task)


class Pumping:
    """period: seconds between two calls. inertias: the least that each motor meets, in any pose."""

    def __init__(self, task: RobotTask, period: float, rng: np.random.Generator) -> None:
        self._period, self._driven, joints = period, task.driven, task.joints.values()
        self._passive = [i for i in range(len(joints)) if i not in self._driven]
        self._wraps = task.wraps[self._driven]
        stated = Mechanism.of_urdf(task)
        solids, _ = nearest_possible(stated.parameters.inertias, sizes_of(stated))
        self._guess = stated.with_parameters(stated.parameters._replace(inertias=solids.inertias))
        self._places = np.transpose([joint.position or (-math.inf, math.inf) for joint in joints])
        speeds = np.array([min(map(abs, joint.velocity or [math.inf])) for joint in joints])
        low, high = np.transpose([joint.position or (-math.pi, math.pi) for joint in joints])
        poses = rng.uniform(low, high, (POSES, len(joints)))
        least = 1 / np.linalg.inv(self._guess.mass_matrix(poses)).diagonal(0, 1, 2).max(0)
        self.inertias: Doubles = least[self._driven]
        self._most_energy = (least * (CLOSE * speeds) ** 2).min() / 2
        self._lowest = math.inf
        self._guess.holding(poses[0])  # so that no decision has to compile it

    def restart(self, positions: Doubles) -> None:
        """From a rig that rests here."""
        self._room = (positions + CLOSE * (self._places - positions))[:, self._passive]
        self._turned, self._largest = np.zeros(len(self._passive)), np.zeros(len(self._driven))
        self._age, self._home = 0.0, positions[self._driven]

    def velocity(
        self, state: Doubles, wandering: Doubles, top: Doubles, lag: float, free: bool
    ) -> Doubles:
        """What the driven joints are to aim for. state: (2, every joint).

        wandering: what `Excitation` would have them do. lag: seconds until they take it up.
        free: whether the rig may be swung up.
        """
        self._age += self._period
        if self._too_bold(*state) or self._age > SPELL_SECONDS:
            self._age = -CALM_SECONDS
        if self._age < 0:
            away = shortest(self._home - state[0, self._driven], self._wraps)
            return np.asarray((away / CALM_SECONDS).clip(-HOMING * top, HOMING * top))
        direction = -self._coupling @ self._guess.holding(state[0] + lag * state[1])[self._passive]
        self._largest = np.maximum(np.abs(direction), self._largest * math.exp(-self._period))
        pump = top * (direction / (FULL * self._largest + 1e-12)).clip(-1, 1) if free else 0.0
        return np.asarray(min(self._age / RISE_SECONDS, 1) * (pump + WANDERING * wandering))

    def _too_bold(self, positions: Doubles, velocities: Doubles) -> bool:
        """Whether a passive joint goes round and round, or the swing nears a limit."""
        places, speeds = positions[self._passive], velocities[self._passive]
        self._turned = np.where(self._turned * speeds > 0, self._turned, 0) + self._period * speeds
        return bool(
            self._energy(positions, velocities) > self._most_energy
            or (np.abs(self._turned) > math.tau).any()
            or (places != places.clip(*self._room)).any()
        )

    def _energy(self, positions: Doubles, velocities: Doubles) -> float:
        """Kinetic, and potential above the lowest pose so far, whose coupling it notes."""
        guess, passive = self._guess, self._passive
        mass, frames = guess.mass_matrix(positions), guess.linkage.tree.frames(positions)[1:]
        potential = GRAVITY * sum(
            inertia[0] * frame.translation[2] + frame.rotation[2] @ inertia[1:4]
            for frame, inertia in zip(frames, guess.parameters.inertias, strict=True)
        )
        if potential < self._lowest:
            self._lowest, columns = potential, mass[:, passive]
            self._coupling = columns[self._driven] @ np.linalg.inv(columns[passive])
        return float(velocities @ mass @ velocities / 2 + potential - self._lowest)
