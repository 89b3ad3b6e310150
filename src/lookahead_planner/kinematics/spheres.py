"""Cover convex hulls with few spheres, none of which stands out by more than a tolerance.

A sphere whose centre is `depth` inside a hull, and whose radius is `depth + tolerance`, stands out
by the tolerance at most. So only centres are searched for: a greedy set cover of points on the
surface gives some, and one after another is taken away for as long as the rest can close the gap.
Radii are then set by the surface's triangles, so that all of it is covered and not only the points.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.kinematics.hulls import Hull

MAX_SPHERES = 128  # of one link
MAX_POINTS = 6000
MAX_CANDIDATES = 800
# These are shares of the tolerance: the distance between points on the surface, what the search
# leaves over for the gaps between them, and the size of a triangle that is not divided further.
SPACING, RESERVE, FINEST = 0.8, 0.06, 0.04
ITERATIONS = 40
# Spheres that are tried in vain for removal before the search ends.
PATIENCE = 2


def fit_spheres(hulls: Sequence[Hull], tolerance: float) -> Doubles:
    """(n, 4), each a centre and a radius. The tolerance grows until `MAX_SPHERES` suffice."""
    triangles = np.concatenate([hull.triangles for hull in hulls])
    area = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)
    tolerance = max(tolerance, np.sqrt(area.sum() / 2 / MAX_POINTS) / SPACING)
    while (spheres := _Cover(hulls, triangles, tolerance).spheres()) is None:
        tolerance *= 1.5
    return spheres * tolerance


class _Cover:
    """One link's search. Lengths are in tolerances."""

    def __init__(self, hulls: Sequence[Hull], triangles: Doubles, tolerance: float) -> None:
        self._triangles = triangles / tolerance
        self._planes = [hull.planes / [1, 1, 1, tolerance] for hull in hulls]
        self._middles = np.array([hull.corners.mean(0) for hull in hulls]) / tolerance
        corners = np.concatenate([hull.corners for hull in hulls]) / tolerance
        self._points = _thinned(np.concatenate([corners, _points_on(self._triangles)]), SPACING)

    def spheres(self) -> Doubles | None:
        """None if it takes too many."""
        centres = self._greedy(np.empty((0, 3)))
        if len(centres) > MAX_SPHERES:
            return None
        centres = self._fewer(centres)
        while len(centres) <= MAX_SPHERES:
            radii, missed = self._radii(centres)
            if not len(missed):
                return np.column_stack([centres, radii])[radii > 0]
            self._points = np.concatenate([self._points, _thinned(missed, SPACING / 4)])
            centres = self._greedy(self._settled(centres))
        return None

    def _depths(self, centres: Doubles) -> tuple[Doubles, Doubles]:
        """How far each (n, 3) is inside the hull that it is deepest in, and the way out of that."""
        depths, normals = np.full(len(centres), -np.inf), np.zeros_like(centres)
        for planes in self._planes:
            heights = centres @ planes[:, :3].T + planes[:, 3]
            nearest = heights.argmax(1)
            depth = -heights[np.arange(len(centres)), nearest]
            deeper = depth > depths
            depths[deeper], normals[deeper] = depth[deeper], planes[nearest[deeper], :3]
        return depths, normals

    def _needs(self, centres: Doubles, points: Doubles) -> Doubles:
        """(points, centres): how far a sphere there has to stand out to hold a point."""
        return np.asarray(cdist(points, centres) - self._depths(centres)[0])

    def _greedy(self, centres: Doubles) -> Doubles:
        """These, and as many more as it takes to hold every point."""
        points = self._points
        left = points[self._needs(centres, points).min(1, initial=np.inf) > 1 - RESERVE / 2]
        while len(left) and len(centres) <= MAX_SPHERES:
            candidates = self._medial(left[:: len(left) // MAX_CANDIDATES + 1])
            holds = self._needs(candidates, left) <= 1 - RESERVE
            counts, free = holds.sum(0), np.ones(len(left), bool)
            while counts.max() > 0:
                best = counts.argmax()
                taken = free & holds[:, best]
                counts, free = counts - holds[taken].sum(0), free & ~taken
                centres = np.concatenate([centres, candidates[best, None]])
            if free.all():  # these points are too far from the simpler hull, so they are centres
                return np.concatenate([centres, left])
            left = left[free]
        return centres

    def _medial(self, points: Doubles) -> Doubles:
        """For each point, the deepest place on the way in from which a sphere still holds it."""
        inwards = -self._depths(points)[1]
        lengths = np.zeros(len(points))
        step = np.ptp(self._points, axis=0).max() / 2
        while step > RESERVE:
            depths = self._depths(points + (lengths + step)[:, None] * inwards)[0]
            lengths += step * ((lengths + step - depths <= 1 - 2 * RESERVE) & (depths >= 0))
            step /= 2
        return np.asarray(points + lengths[:, None] * inwards)

    def _fewer(self, centres: Doubles) -> Doubles:
        """Take spheres away, those that are least needed first, while the rest hold every point."""
        failures, batch = 0, max(len(centres) // 8, 1)
        while len(centres) > 1 and failures < PATIENCE:
            needs = self._needs(centres, self._points)
            second = np.partition(needs, 1, axis=1)[:, 1]
            losses = np.bincount(needs.argmin(1), np.maximum(second - 1, 0) ** 2, len(centres))
            spare = np.argsort(losses, kind="stable")[failures : failures + batch]
            fewer = self._settled(np.delete(centres, spare, 0))
            if self._needs(fewer, self._points).min(1).max() <= 1 - RESERVE / 2:
                centres, failures, batch = fewer, 0, min(batch, max(len(fewer) // 8, 1))
            elif batch > 1:
                batch //= 2
            else:
                failures += 1
        return centres

    def _settled(self, centres: Doubles) -> Doubles:
        """The centres moved to where they leave the least outside. They stay inside the hulls."""
        found = minimize(
            self._outside,
            centres.ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"maxfun": ITERATIONS},
        ).x.reshape(-1, 3)
        for _ in range(3):
            depths, normals = self._depths(found)
            found += np.minimum(depths, 0)[:, None] * normals
        return np.where(self._depths(found)[0][:, None] > -1e-6, found, centres)

    def _outside(self, flat: Doubles) -> tuple[float, Doubles]:
        """The sum of the points' squared distances from the spheres, and its gradient."""
        centres = flat.reshape(-1, 3)
        depths, normals = self._depths(centres)
        needs = cdist(self._points, centres) - depths
        nearest = needs.argmin(1)
        excess = needs[np.arange(len(needs)), nearest] - (1 - 2 * RESERVE)
        points, nearest, excess = (each[excess > 0] for each in (self._points, nearest, excess))
        away = centres[nearest] - points
        slopes = away / (np.linalg.norm(away, axis=1, keepdims=True) + 1e-12) + normals[nearest]
        gradient = np.zeros_like(centres)
        np.add.at(gradient, nearest, 2 * excess[:, None] * slopes)
        return float(excess @ excess), gradient.ravel()

    def _radii(self, centres: Doubles) -> tuple[Doubles, Doubles]:
        """Radii with which every triangle is covered, and points (n, 3) that none can reach.

        A sphere is convex, so it holds a triangle if it holds the corners. Others are halved.
        """
        depths, needs = self._depths(centres)[0], self._needs(centres, self._points)
        radii = np.zeros(len(centres))
        np.maximum.at(radii, needs.argmin(1), needs.min(1) + depths[needs.argmin(1)])
        radii = np.minimum(radii + FINEST, depths + 1)
        triangles, missed = self._triangles, np.empty((0, 3))
        while len(triangles):
            corners = cdist(triangles.reshape(-1, 3), centres).reshape(len(triangles), 3, -1)
            loose = (corners.max(1) > radii).all(1)
            triangles, corners = triangles[loose], corners[loose]
            # A corner that is outside every sphere makes one of them grow, if it may.
            needs = corners.reshape(-1, len(centres)) - depths
            beyond = needs.min(1) > 1 - FINEST / 4
            outside = (corners > radii - FINEST / 4).all(2).ravel() & ~beyond
            nearest = needs[outside].argmin(1)
            grown = depths[nearest] + np.minimum(needs[outside].min(1) + FINEST, 1)
            np.maximum.at(radii, nearest, grown)
            missed = np.concatenate([missed, triangles.reshape(-1, 3)[beyond]])
            triangles = _halved(triangles[~beyond.reshape(-1, 3).any(1)])
        return radii, missed


def _longest_edges(triangles: Doubles) -> tuple[Indices, Doubles]:
    """For each triangle, the corner at which its longest edge starts, and that edge's length."""
    lengths = np.linalg.norm(triangles - np.roll(triangles, -1, 1), axis=2)
    return lengths.argmax(1), lengths.max(1)


def _halved(triangles: Doubles) -> Doubles:
    """Twice as many, each cut across its longest edge."""
    first = _longest_edges(triangles)[0]
    a, b, c = (triangles[np.arange(len(triangles)), (first + i) % 3] for i in range(3))
    middle = (a + b) / 2
    return np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])


def _points_on(triangles: Doubles) -> Doubles:
    """(n, 3), under `SPACING` apart: along every edge first, and then across every face."""
    starts, ends = triangles.reshape(-1, 3), np.roll(triangles, -1, 1).reshape(-1, 3)
    edges = _along(starts, ends, np.linalg.norm(ends - starts, axis=1))
    first, lengths = _longest_edges(triangles)
    a, b, c = (triangles[np.arange(len(triangles)), (first + i) % 3] for i in range(3))
    left, right = (_along(start, c, lengths) for start in (a, b))
    faces = _along(left, right, np.linalg.norm(right - left, axis=1))
    return np.concatenate([edges, faces])


def _along(starts: Doubles, ends: Doubles, lengths: Doubles) -> Doubles:
    """Points from each start towards its end, as many as a line of that length takes."""
    counts = np.ceil(lengths / SPACING).astype(int)
    lines = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(len(lines)) - (counts.cumsum() - counts)[lines]) / counts[lines]
    return starts[lines] + shares[:, None] * (ends - starts)[lines]


def _thinned(points: Doubles, spacing: float) -> Doubles:
    """The first of the points in each cube of a grid."""
    cells = np.floor((points - points.min(0)) / spacing).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(0) + 1))
    return np.asarray(points[np.sort(np.unique(keys, return_index=True)[1])])
