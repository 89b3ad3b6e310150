"""Pendulum-v1's true equations: many episodes at once, and the best known return of each.

The planner never sees these. They are the yardstick: regret is
`mean return / mean optimum - 1` over the same seeds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numba
import numpy as np

from pendulum_sim.gym_pendulum import GymPendulum

STEPS = 200
ANGLES, VELOCITIES = 720, 481


@numba.njit(cache=True)
def step(angle, velocity, torque):
    """The next angle and velocity, and the step's cost. Takes numbers or arrays."""
    wrapped = (angle + math.pi) % math.tau - math.pi
    cost = wrapped**2 + 0.1 * velocity**2 + 0.001 * torque**2
    velocity = np.minimum(
        8.0, np.maximum(-8.0, velocity + 0.05 * (15 * np.sin(angle) + 3 * torque))
    )
    return (angle + 0.05 * velocity + math.pi) % math.tau - math.pi, velocity, cost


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


def play(act: Callable[[np.ndarray], np.ndarray], states: np.ndarray) -> Episodes:
    """Run one episode from each state, side by side. act: (n, 2) -> (n, 1)."""
    (angle, velocity), returns, angles, torques = states.T.copy(), 0.0, [], []
    for _ in range(STEPS):
        torque = np.clip(np.asarray(act(np.column_stack([angle, velocity])), float).ravel(), -2, 2)
        angle, velocity, cost = step(angle, velocity, torque)
        returns = returns - cost
        angles.append(angle)
        torques.append(torque)
    return Episodes(returns, np.array(angles), np.array(torques))


def play_each(act: Callable, reset: Callable[[], object], states: np.ndarray) -> Episodes:
    """The same episodes one after another, for a controller of one state. act: (2,) -> (1,)."""
    runs = []
    for state in states:
        reset()
        runs.append(play(lambda batch: act(batch[0]), state[None]))
    return Episodes(
        *(np.concatenate(p, -1) for p in zip(*(vars(r).values() for r in runs), strict=True))
    )


def optimum(states: np.ndarray) -> np.ndarray:
    """The best known return from each state: value iteration on a grid, run closed loop."""
    values, torques = _values(), np.linspace(-2, 2, 401)
    return play(lambda batch: [_backup(values, *s, torques)[1] for s in batch], states).returns


@cache
def _values() -> np.ndarray:
    values = np.zeros((ANGLES, VELOCITIES))
    for _ in range(100):
        values = _sweep(values, np.linspace(-2, 2, 21))
    return values


@numba.njit(cache=True, parallel=True)
def _sweep(values, torques):
    result = np.empty_like(values)
    for i in numba.prange(ANGLES):
        for j in range(VELOCITIES):
            angle, velocity = math.tau * i / ANGLES - math.pi, 16 * j / (VELOCITIES - 1) - 8
            result[i, j] = _backup(values, angle, velocity, torques)[0]
    return result


@numba.njit(cache=True)
def _backup(values, angle, velocity, torques):
    """The least cost to go from a state, and the torque that gives it."""
    least, choice = np.inf, 0.0
    for torque in torques:
        a, v, cost = step(angle, velocity, torque)
        x, y = (a + math.pi) / math.tau * ANGLES, (v + 8) / 16 * (VELOCITIES - 1)
        i, j = int(x), min(int(y), VELOCITIES - 2)
        x, y = x - i, y - j
        left, right = values[i % ANGLES], values[(i + 1) % ANGLES]
        cost += (1 - x) * (left[j] + y * (left[j + 1] - left[j]))
        cost += x * (right[j] + y * (right[j + 1] - right[j]))
        if cost < least:
            least, choice = cost, torque
    return least, choice
