"""RealAIGym's uptime, by the 2025 protocol of dfki-ric-underactuated-lab/double_pendulum.

Its facts are from `GlobalPolicyTestingControllerV2` there. That PID has gains of 10, 0.1 and 1 and
takes its step for 1 ms, so at 500 Hz they act as the ones below. The controller is not called
during a pull, and is not told of one. Angles are never wrapped.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lookahead_planner.tasks.robot import RobotTask
from pendulum_sim.double_pendulum import (
    MOST_TORQUE,
    PHYSICS_RATE,
    DoublePendulum,
    Motion,
    holding_torques,
    tip_height,
)

SECONDS, HEIGHT = 60, 0.45
PULLS, PULL_SECONDS, JITTER = 15, 0.2, 1.0
GAINS = (10.0, 0.05, 2.0)


class Puller:
    """The PID that takes over both joints. It keeps its memory from one pull to the next."""

    def __init__(self) -> None:
        self._sum, self._last, self._calls = np.zeros(2), np.zeros(2), 0

    def torques(self, motion: Motion, target: np.ndarray) -> list[float]:
        error = target - motion[:2]
        self._sum, self._calls = self._sum + error / PHYSICS_RATE, self._calls + 1
        rate = (error - self._last) * PHYSICS_RATE if self._calls > 2 else np.zeros(2)
        self._last, pull = error, np.dot(GAINS, [error, self._sum, rate])
        return (pull.clip(-MOST_TORQUE, MOST_TORQUE) + holding_torques(motion)).tolist()


def protocol(task: RobotTask, act: Callable, seed: int) -> Iterator[Motion]:
    """The rig's state after each step of its physics."""
    rng, rig, puller = np.random.default_rng(seed), DoublePendulum(task), Puller()
    targets = rng.uniform(-math.pi, math.pi, (PULLS, 2))
    times = SECONDS / (PULLS + 1) * np.arange(1, PULLS + 1) + rng.uniform(-JITTER, JITTER, PULLS)
    starts = dict(zip(np.ceil(times * PHYSICS_RATE).astype(int).tolist(), targets, strict=True))
    motion, released, period = [0.0] * 4, 0, round(PHYSICS_RATE / task.rate)
    for step in range(SECONDS * PHYSICS_RATE):
        if step in starts:
            target, released = starts[step], step + round(PULL_SECONDS * PHYSICS_RATE)
        if step < released:
            torques = puller.torques(motion, target)
        elif (step - released) % period == 0:
            torques = [0.0, 0.0]
            torques[task.driven[0]] = float(act(np.array(motion))[0])
        motion = rig.advance(motion, torques)
        yield motion


def uptime(task: RobotTask, act: Callable, seed: int) -> float:
    """The share of the time for which the tip is over the line."""
    return float(np.mean([tip_height(motion) > HEIGHT for motion in protocol(task, act, seed)]))
