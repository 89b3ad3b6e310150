"""Gymnasium's Pendulum-v1 as a `Simulator`."""

import math
from typing import Any, cast

import gymnasium
import numpy as np

from lookahead_planner.errors import require
from lookahead_planner.simulators import State


class GymPendulum:
    """A seed gives the same start as `gymnasium.make("Pendulum-v1").reset(seed=seed)`."""

    def __init__(self, time_step: float, gui: bool = False) -> None:
        if gui:
            require("pygame", "gui")
        mode = "human" if gui else None
        self._env = cast(Any, gymnasium.make("Pendulum-v1", render_mode=mode).unwrapped)
        self._env.dt = time_step
        # The node keeps time; the window must not wait as well.
        self._env.metadata = self._env.metadata | {"render_fps": 0}

    def reset(self, seed: int, state: State | None = None) -> State:
        self._env.reset(seed=seed)
        if state is not None:
            self._env.state = np.array(state)
        return self._state()

    def step(self, action: State) -> tuple[State, float]:
        reward = self._env.step(action)[1]
        return self._state(), float(reward)

    def close(self) -> None:
        self._env.close()

    def _state(self) -> State:
        angle, velocity = self._env.state
        return np.array([math.remainder(angle, math.tau), velocity])
