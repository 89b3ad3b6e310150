"""Pendulum-v1's true equations: many episodes at once, and the best known return of each.

The planner never sees these. They are the yardstick: regret is
`mean return / mean optimum - 1` over the same seeds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from pendulum_sim.gym_pendulum import GymPendulum

STEPS = 200
ANGLES, VELOCITIES = 720, 481


class Weights(NamedTuple):
    """Of the squares in a step's cost. The defaults are Pendulum-v1's."""

    position: float = 1.0
    velocity: float = 0.1
    command: float = 0.001


USUAL = Weights()


def step(angle, velocity, torque, weights: Weights = USUAL):
    """The next angle and velocity, and the step's cost. Takes numbers or arrays."""
    cost = _state_cost(angle, velocity, *weights[:2]) + weights.command * torque**2
    velocity = _next_velocity(np.sin(angle), velocity, torque)
    return (angle + 0.05 * velocity + math.pi) % math.tau - math.pi, velocity, cost


@numba.njit
def _state_cost(angle, velocity, by_angle, by_velocity):
    return by_angle * ((angle + math.pi) % math.tau - math.pi) ** 2 + by_velocity * velocity**2


@numba.njit
def _next_velocity(sine, velocity, torque):
    return np.minimum(8.0, np.maximum(-8.0, velocity + 0.05 * (15 * sine + 3 * torque)))


def starts(seeds: Sequence[int]) -> np.ndarray:
    """Gymnasium's first state for each seed."""
    pendulum = GymPendulum(0.05)
    return np.array([pendulum.reset(seed) for seed in seeds])


@dataclass
class Episodes:
    """returns: (episodes,). angles, torques: (steps, episodes)."""

    returns: np.ndarray
    angles: np.ndarray
    torques: np.ndarray

    def regret(self, best: np.ndarray) -> float:
        return float(self.returns.mean() / best.mean() - 1)

    @property
    def final_degrees(self) -> np.ndarray:
        """Each episode's largest angle over its last 20 steps."""
        return np.degrees(np.abs(self.angles[-20:]).max(0))

    @property
    def chatter(self) -> np.ndarray:
        """Each episode's largest change of torque between two of its last 20 steps."""
        return np.abs(np.diff(self.torques[-20:], axis=0)).max(0)


def play(
    act: Callable[[np.ndarray], np.ndarray], states: np.ndarray, weights: Weights = USUAL
) -> Episodes:
    """Run one episode from each state, side by side. act: (n, 2) -> (n, 1)."""
    (angle, velocity), returns, angles, torques = states.T.copy(), 0.0, [], []
    for _ in range(STEPS):
        torque = np.clip(np.asarray(act(np.column_stack([angle, velocity])), float).ravel(), -2, 2)
        angle, velocity, cost = step(angle, velocity, torque, weights)
        returns = returns - cost
        angles.append(angle)
        torques.append(torque)
    return Episodes(returns, np.array(angles), np.array(torques))


def play_each(
    act: Callable, reset: Callable[[], object], states: np.ndarray, weights: Weights = USUAL
) -> Episodes:
    """The same episodes one after another, for a controller of one state. act: (2,) -> (1,)."""
    runs = []
    for state in states:
        reset()
        runs.append(play(lambda batch: act(batch[0]), state[None], weights))
    return Episodes(
        *(np.concatenate(p, -1) for p in zip(*(vars(r).values() for r in runs), strict=True))
    )


def optimum(states: np.ndarray, weights: Weights = USUAL) -> np.ndarray:
    """The best known return from each state: value iteration on a grid, run closed loop."""
    values, torques = _values(weights), np.linspace(-2, 2, 401)

    def act(batch):
        return [_backup(values, *state, torques, *weights)[1] for state in batch]

    return play(act, states, weights).returns


@cache
def _values(weights: Weights) -> np.ndarray:
    values = np.zeros((ANGLES, VELOCITIES))
    for _ in range(STEPS):
        values = _sweep(values, np.linspace(-2, 2, 21), *weights)
    return values


@numba.njit
def _sweep(values, torques, by_angle, by_velocity, by_torque):
    result = np.empty_like(values)
    for i in range(ANGLES):
        for j in range(VELOCITIES):
            angle, velocity = math.tau * i / ANGLES - math.pi, 16 * j / (VELOCITIES - 1) - 8
            best = _backup(values, angle, velocity, torques, by_angle, by_velocity, by_torque)
            result[i, j] = best[0]
    return result


@numba.njit
def _backup(values, angle, velocity, torques, by_angle, by_velocity, by_torque):
    """The least cost to go from a state, and the torque that gives it."""
    least, choice, sine = np.inf, 0.0, math.sin(angle)
    for torque in torques:
        v = _next_velocity(sine, velocity, torque)
        x = (angle + 0.05 * v + 3 * math.pi) * (ANGLES / math.tau)  # a turn on, to be positive
        y = (v + 8) * ((VELOCITIES - 1) / 16)
        i, j = int(x), min(int(y), VELOCITIES - 2)
        x, y, left, right = x - i, y - j, i % ANGLES, (i + 1) % ANGLES
        cost = by_torque * torque**2
        cost += (1 - x) * ((1 - y) * values[left, j] + y * values[left, j + 1])
        cost += x * ((1 - y) * values[right, j] + y * values[right, j + 1])
        if cost < least:
            least, choice = cost, torque
    return least + _state_cost(angle, velocity, by_angle, by_velocity), choice
