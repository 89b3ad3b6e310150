"""A Panda under position commands has to come to rest, whichever seed it was trained with."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.panda import JOINTS, panda
from benchmarks.proportional import Limiter, best_gain
from benchmarks.runs import SEEDS, Result, goal_of, ours, play, trained
from benchmarks.timing import Row
from lookahead_planner.tasks.robot import RobotTask

TRAINING_SEEDS, TUNING_SEEDS = range(5), range(1000, 1010)
AT_REST = 0.001  # rad/s, throughout the last second


def proportional(task: RobotTask, gain: float | None, seeds: Sequence[int]) -> Result:
    """The command moves at `gain` times the error. With no gain, it is the goal itself."""

    def begin(goal):
        goal, limited = goal_of(task, goal), None

        def act(state):
            nonlocal limited
            limited = limited or Limiter(task, state)
            if gain is None:
                return limited(goal)
            return limited(limited.last + gain / task.rate * (goal - state[:JOINTS]))

        return act

    return play(task, seeds, begin)


def _seconds(result: Result) -> float:
    return float(result.each("settling").mean())


def _words(result: Result) -> str:
    return (
        f"{result.outcome}, moving at {result.each('late_speed').max():.1g} rad/s; settles in "
        f"{_seconds(result):.2f} s, at worst {result.each('settling').max():.2f}"
    )


def settling() -> Iterator[Row]:
    task = panda("position")
    cost = next(iter(task.joints.values())).cost
    implied = math.sqrt(cost.position / cost.velocity)
    best = best_gain(lambda gain: _seconds(proportional(task, gain, TUNING_SEEDS)))
    peers = {
        f"P at the gain that the weights imply, {implied:.3g}": implied,
        f"P at its best gain, {best:.3g}": best,
        "the goal as the command, under the same rate limit": None,
    }
    results = [proportional(task, gain, SEEDS) for gain in peers.values()]
    for what, result in zip(peers, results, strict=True):
        yield Row(f"Panda by position: {what}", "", _words(result))
    for seed in TRAINING_SEEDS:
        mine = ours(task, trained(task, seed))
        ratios = _seconds(mine) / np.array([_seconds(results[0]), min(map(_seconds, results))])
        yield Row(
            f"Panda by position, training seed {seed}",
            "50 of 50, at rest, no later than P at the implied gain",
            f"{_words(mine)}: {ratios[0]:.2f} times P's at the implied gain, "
            f"{ratios[1]:.2f} the quickest peer's; {mine.timed}",
            mine.perfect and np.max(mine.each("late_speed")) <= AT_REST and ratios[0] <= 1,
        )
