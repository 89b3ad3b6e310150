"""Shorten a free path with random shortcuts."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.layout import Layout
from lookahead_planner.collision.lines import is_free, row
from lookahead_planner.rollout.compiler import compiled, part


@part
def _free(layout: Layout, path: Doubles, start: int, end: int) -> bool:
    return bool(is_free(layout, row(path, start), row(path, end)))


@part
def _copy(path: Doubles, source: int, target: int) -> None:
    for j in range(path.shape[1]):
        path[target, j] = path[source, j]


@part
def _seconds(path: Doubles, start: int, end: int, speeds: Doubles) -> float:
    """Near the slowest joint's time, but every joint counts for something."""
    total = 0.0
    for j in range(len(speeds)):
        total += ((path[end, j] - path[start, j]) / speeds[j]) ** 4
    return float(np.sqrt(np.sqrt(total)))


@compiled
def shorten(layout: Layout, path: Doubles, count: int, speeds: Doubles, draws: Doubles) -> int:
    """Try to drop or move one of the first `count` rows for each draw, and return the new count.

    path: with a spare row at its end. draws: (n, joints + 2), uniform from 0 to 1.
    """
    spare = len(path) - 1
    for draw in range(len(draws)):
        if count < 3:
            break
        i = 1 + int(draws[draw, -1] * (count - 2))
        if _free(layout, path, i - 1, i + 1):
            count -= 1
            for k in range(i, count):
                _copy(path, k + 1, k)
            continue
        # Some joints of this corner move towards the line between its neighbours.
        before, after = _seconds(path, i - 1, i, speeds), _seconds(path, i, i + 1, speeds)
        share = (before / max(before + after, 1e-12) + draws[draw, -2]) / 2
        for j in range(len(speeds)):
            on_line = path[i - 1, j] + share * (path[i + 1, j] - path[i - 1, j])
            pull = min(max(3 * draws[draw, j] - 1.5, 0.0), 1.0)
            path[spare, j] = path[i, j] + pull * (on_line - path[i, j])
        seconds = _seconds(path, i - 1, spare, speeds) + _seconds(path, spare, i + 1, speeds)
        if (
            seconds < before + after
            and _free(layout, path, i - 1, spare)
            and _free(layout, path, spare, i + 1)
        ):
            _copy(path, spare, i)
    return count
