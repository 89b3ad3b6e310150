"""Experience to learn from, and collecting it from a simulator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Floats, Mask
from lookahead_planner.costs.limits import LONGEST_TURN
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import LookaheadError
from lookahead_planner.progress import Track
from lookahead_planner.simulators import Simulator
from lookahead_planner.tasks.robot import RobotTask

TRANSITIONS = 60_000
EPISODE_SECONDS = 2.5
MIN_EPISODE_STEPS = 30
MIN_EPISODES = 20
# Training episodes keep clear of the small seeds that people evaluate on.
FIRST_SEED = 1 << 40


@dataclass(frozen=True)
class Episodes:
    """states: (episodes, steps + 1, state). actions: (episodes, steps, actions).

    lengths: how many of each episode's steps are real; the rest is padding.
    """

    states: Floats
    actions: Floats
    lengths: NDArray[np.int64]

    @property
    def real(self) -> Mask:
        """Which steps are not padding: (episodes, steps)."""
        return np.asarray(np.arange(self.actions.shape[1]) < self.lengths[:, None])

    @property
    def visited(self) -> Floats:
        """Every state, (n, state)."""
        return self.states[np.arange(self.states.shape[1]) <= self.lengths[:, None]]

    def split(self, share: float) -> tuple["Episodes", "Episodes"]:
        """Whole episodes to fit on, and this share of them held out."""
        cut = max(1, round(share * len(self.states)))
        kept, held_out = (
            Episodes(self.states[part], self.actions[part], self.lengths[part])
            for part in (slice(cut, None), slice(cut))
        )
        return kept, held_out


def collect(
    simulator: Simulator, task: RobotTask, rng: np.random.Generator, track: Track
) -> Episodes:
    """Run episodes of random commands from the simulator's own starts."""
    wanted = task.training.transitions or TRANSITIONS
    steps = max(MIN_EPISODE_STEPS, min(round(EPISODE_SECONDS * task.rate), wanted // MIN_EPISODES))
    count = -(-wanted // steps)
    states = np.empty((count, steps + 1, 2 * len(task.joints)), np.float32)
    actions = np.empty((count, steps, len(task.commanded)), np.float32)
    low, high = np.transpose(list(task.commanded.values()))
    turns = Turns(task)
    for episode in track(range(count), "Collecting"):
        levels = _held_commands(rng, steps, len(low), task.rate)
        actions[episode] = low + (high - low) * levels
        states[episode, 0] = simulator.reset(FIRST_SEED + int(rng.integers(FIRST_SEED)))
        if turns:
            start = states[episode, 0, turns.joints]
            actions[episode][:, turns.actions] = start + _round_the_turn(
                levels[:, turns.actions], rng
            )
        for step, action in enumerate(actions[episode].astype(float)):
            states[episode, step + 1] = simulator.step(action)[0]
    if not np.isfinite(states).all():
        raise LookaheadError("the simulator gave a state that is not finite")
    return Episodes(states, actions, np.full(count, steps))


def _round_the_turn(levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Commands for endless joints, from their start: these levels, about a point that moves on."""
    way = np.linspace(0, rng.uniform(-np.pi, np.pi, levels.shape[1]), len(levels))
    return np.asarray(way + LONGEST_TURN * (levels - 0.5))


def _held_commands(rng: np.random.Generator, steps: int, actions: int, rate: float) -> np.ndarray:
    """(steps, actions) from 0 to 1: random levels, often at a limit, each held for a while.

    Commands that change at every step cancel out, and never show the robot at speed.
    """
    levels = rng.uniform(-0.25, 1.25, (steps, actions)).clip(0, 1)
    mean_hold = max(rate, 2) ** rng.random()  # from one step to one second
    changes = rng.random((steps, actions)) < 1 / mean_hold
    latest = np.maximum.accumulate(changes * np.arange(steps)[:, None])
    return np.take_along_axis(levels, latest, 0)
