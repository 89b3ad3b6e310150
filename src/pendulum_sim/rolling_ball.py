"""Thrun's rolling ball: a planar arm has to meet a ball that rolls past it."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

LINK, FASTEST_JOINT, STEP_SECONDS, CATCH = 0.5, 2.0, 0.05, 0.1
JOINT_LIMITS = np.array([[-0.5, -2.5], [3.6, 2.5]])


class RollingBall(gymnasium.Env[NDArray[np.float32], NDArray[np.float32]]):
    """An arm of two 0.5 m links stands at the origin of a table. The details are our own choice.

    Start: the shoulder is at 0.8 to 1.2 rad and the elbow at 1.0 to 1.4. The ball is 1.5 m to the
        left or right and 0.3 to 0.8 m ahead. It rolls across at 0.8 to 1.2 m/s, drifting by up to
        0.1 m/s, with no friction.
    Action: both joints' velocities, from -1 to 1 for up to 2 rad/s. A step is 0.05 s.
    Observation: both angles, the hand's position, the ball's position from the hand, its velocity.
    Reward: minus the distance from hand to ball, in metres.
    End: the hand is within 0.1 m of the ball, and `info["is_success"]` is true; or after 60 steps,
        when the ball has gone by.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        high = np.array([3.6, 2.5, 1, 1, 5, 3, 1.2, 0.1], np.float32)
        self.observation_space = gymnasium.spaces.Box(-high, high)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        draw, side = self.np_random.uniform, self.np_random.choice([-1, 1])
        self._angles = draw([0.8, 1.0], [1.2, 1.4])
        self._ball = np.array([1.5 * side, draw(0.3, 0.8)])
        self._roll = np.array([-side * draw(0.8, 1.2), draw(-0.1, 0.1)])
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        turn = FASTEST_JOINT * STEP_SECONDS * np.clip(action, -1, 1)
        self._angles = (self._angles + turn).clip(*JOINT_LIMITS)
        self._ball = self._ball + STEP_SECONDS * self._roll
        seen = self._observe()
        distance = float(np.hypot(*seen[4:6]))
        return seen, -distance, distance < CATCH, False, {"is_success": distance < CATCH}

    def _observe(self) -> NDArray[np.float32]:
        bearings = self._angles.cumsum()
        hand = LINK * np.array([np.cos(bearings).sum(), np.sin(bearings).sum()])
        return np.concatenate([self._angles, hand, self._ball - hand, self._roll], dtype=np.float32)
