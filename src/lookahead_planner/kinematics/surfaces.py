"""Surfaces as triangles (n, 3, 3), and points (n, 3) on them."""

import numpy as np

from lookahead_planner.arrays import Doubles


def spacing_for(triangles: Doubles, count: int) -> float:
    """The distance between about so many points on a surface, however thin its shape is."""
    sides = triangles[:, 1:] - triangles[:, :1]
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2
    return float(max(np.sqrt(area / count), 20 * np.ptp(triangles, axis=(0, 1)).max() / count))


def halved(triangles: Doubles) -> Doubles:
    """Twice as many, each cut across its longest edge."""
    a, b, c = _longest_edge_first(triangles)
    middle = (a + b) / 2
    return np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])


def points_on(triangles: Doubles, spacing: float) -> Doubles:
    """At most `spacing` apart: along every edge first, and then across every face."""

    def counts(starts: Doubles, ends: Doubles) -> Doubles:
        return np.asarray(np.ceil(np.linalg.norm(ends - starts, axis=1) / spacing))

    starts, ends = triangles.reshape(-1, 3), np.roll(triangles, -1, 1).reshape(-1, 3)
    a, b, c = _longest_edge_first(triangles)
    # Rows lie along the longest edge, so a sliver has but one.
    bases = np.linalg.norm(b - a, axis=1).clip(1e-12)
    heights = np.linalg.norm(np.cross(b - a, c - a), axis=1) / bases
    left, right = (_along(start, c, np.ceil(heights / spacing)) for start in (a, b))
    lines = (starts, ends), (left, right)
    return np.concatenate([_along(*line, counts(*line)) for line in lines])


def thinned(points: Doubles, spacing: float) -> Doubles:
    """The first of the points in each cube of a grid."""
    cells = np.floor((points - points.min(0)) / spacing).astype(np.int64)
    order = np.lexsort(cells.T)
    first = np.diff(cells[order], axis=0, prepend=-1).any(1)
    return np.asarray(points[np.sort(order[first])])


def _longest_edge_first(triangles: Doubles) -> list[Doubles]:
    """Their three corners, of which the first two are the furthest apart."""
    first = np.linalg.norm(triangles - np.roll(triangles, -1, 1), axis=2).argmax(1)
    return [triangles[np.arange(len(triangles)), (first + i) % 3] for i in range(3)]


def _along(starts: Doubles, ends: Doubles, counts: Doubles) -> Doubles:
    """So many points from each start towards its end, which is not one of them."""
    lines = np.repeat(np.arange(len(counts)), counts.astype(int))
    shares = (np.arange(len(lines)) - (counts.cumsum() - counts)[lines]) / counts[lines]
    return np.asarray(starts[lines] + shares[:, None] * (ends - starts)[lines])
