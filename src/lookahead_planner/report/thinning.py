"""Fewer and shorter numbers, so that a page stays small."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Indices


def envelope(values: Doubles, points: int) -> Indices:
    """The rows to draw: the least and the greatest of each stretch, and both ends."""
    if len(values) <= points:
        return np.arange(len(values))
    size = -(-len(values) // max(1, points // 2 - 1))
    blocks = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    low, high = (np.where(np.isnan(blocks), fill, blocks) for fill in (np.inf, -np.inf))
    rows = size * np.arange(len(blocks)) + [low.argmin(1), high.argmax(1)]
    return np.unique(np.append(rows.clip(0, len(values) - 1), [0, len(values) - 1]))


def evenly(count: int, most: float) -> Indices:
    """Evenly spread rows, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, max(2, int(most)))).round().astype(int))


def rounded(values: Any) -> Any:
    """Times or places of any shape, as lists, to four decimals; None where they are not finite."""
    numbers = np.asarray(values, float)
    return np.where(np.abs(numbers) < 1e30, numbers.round(4), np.array(None)).tolist()


def short(values: Any, digits: int = 5) -> list[float | None]:
    """(n,), to so many significant digits."""
    numbers = np.asarray(values, float).tolist()
    return [float(f"{x:.{digits}g}") if abs(x) < 1e30 else None for x in numbers]
