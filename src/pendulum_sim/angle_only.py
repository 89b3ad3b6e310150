"""Pendulum-v1 with no velocity sensor: a task that needs memory."""

import math
from collections import deque
from typing import Any

import gymnasium
import numpy as np

UPRIGHT, HELD_STEPS = math.radians(10), 20


class AngleOnly(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The observation is the angle's cosine and sine. All else is as in Pendulum-v1.

    `info["is_success"]` is whether the last 20 steps were within 10 degrees of upright.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(gymnasium.make("Pendulum-v1", render_mode=render_mode).unwrapped)
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        self._upright = deque[bool](maxlen=HELD_STEPS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._upright.clear()
        return self.env.reset(seed=seed, options=options)[0][:2], {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, *_ = self.env.step(action)
        self._upright.append(bool(seen[0] > math.cos(UPRIGHT)))
        return seen[:2], reward, False, False, {"is_success": sum(self._upright) == HELD_STEPS}
