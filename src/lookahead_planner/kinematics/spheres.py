"""Cover convex hulls with few spheres, none of which stands out by more than a tolerance.

A sphere whose centre is `depth` inside a hull, and whose radius is `depth + tolerance`, stands out
by the tolerance at most. So only centres are searched for: a greedy set cover of points on the
surface gives some, and one after another is taken away for as long as the rest can close the gap.
Radii are then set by the surface's triangles, so that all of it is covered and not only the points.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.hulls import Hull, depths_in
from lookahead_planner.kinematics.surfaces import halved, points_on, spacing_for, thinned

MAX_SPHERES = 256  # of one link
MAX_POINTS = 4000
MAX_CANDIDATES = 600
BLOCK = 2000  # triangles that are measured at once
# These are shares of the tolerance: the distance between points on the surface, what the search
# leaves over for the gaps between them, and what a radius gains beyond a point that makes it grow.
SPACING, RESERVE, GROWTH = 0.8, 0.05, 0.03
# So are the first and the last step with which a centre moves.
FIRST_STEP, LAST_STEP = 0.25, 0.03
# Steps with which the other spheres close a gap, and failures to do so that end the search.
ITERATIONS, PATIENCE = 40, 2


def fit_spheres(hulls: Sequence[Hull], tolerance: float, barred: Doubles) -> Doubles:
    """(n, 4), each a centre and a radius. None holds any of the `barred` points (m, 3).

    If that takes over `MAX_SPHERES`, nothing is barred, and the tolerance grows until it does not.
    """
    triangles = np.concatenate([hull.triangles for hull in hulls])
    tolerance = max(tolerance, spacing_for(triangles, MAX_POINTS) / SPACING)
    while (spheres := _Cover(hulls, triangles, tolerance, barred).spheres()) is None:
        tolerance, barred = tolerance * (1 if len(barred) else 1.4), barred[:0]
    return spheres * tolerance


class _Cover:
    """One link's search. Lengths are in tolerances."""

    def __init__(
        self, hulls: Sequence[Hull], triangles: Doubles, tolerance: float, barred: Doubles
    ) -> None:
        self._triangles = triangles / tolerance
        self._planes = [hull.planes / [1, 1, 1, tolerance] for hull in hulls]
        self._barred = KDTree(barred / tolerance) if len(barred) else None
        corners = np.concatenate([hull.corners for hull in hulls]) / tolerance
        self._points = thinned(np.vstack([corners, points_on(self._triangles, SPACING)]), SPACING)

    def spheres(self) -> Doubles | None:
        """None if it takes too many."""
        centres = self._greedy(np.empty((0, 3)))
        if len(centres) <= MAX_SPHERES:
            centres = self._fewer(centres)
        while len(centres) <= MAX_SPHERES:
            radii, missed = self._radii(centres)
            if not len(missed):
                return np.column_stack([centres, radii])[radii > 0]
            self._points = np.vstack([self._points, thinned(missed, SPACING / 4)])
            centres = self._greedy(self._settled(centres))
        return None

    def _room(self, centres: Doubles, depths: Doubles, ways: Doubles) -> tuple[Doubles, Doubles]:
        """The largest radius for each centre (n, 3), and the direction in which that falls."""
        radii = depths + 1
        if self._barred:
            apart, nearest = self._barred.query(centres)
            towards = (self._barred.data[nearest] - centres) / (apart[:, None] + 1e-12)
            radii, ways = (
                np.minimum(radii, apart),
                np.where((apart < radii)[:, None], towards, ways),
            )
        return radii, ways

    def _largest(self, centres: Doubles) -> Doubles:
        return self._room(centres, *depths_in(self._planes, centres))[0]

    def _excess(self, centres: Doubles, points: Doubles) -> Doubles:
        """(points, centres): how far outside the largest sphere a point is."""
        return np.asarray(cdist(points, centres) - self._largest(centres))

    def _greedy(self, centres: Doubles) -> Doubles:
        """These, and as many more as it takes to hold every point."""
        left = self._points[self._excess(centres, self._points).min(1, initial=1) > -RESERVE / 2]
        while len(left) and len(centres) <= MAX_SPHERES:
            candidates = self._medial(left[:: len(left) // MAX_CANDIDATES + 1])
            holds = self._excess(candidates, left) <= -RESERVE
            counts, free = holds.sum(0), np.ones(len(left), bool)
            while counts.max() > 0:
                best = counts.argmax()
                taken = free & holds[:, best]
                counts, free = counts - holds[taken].sum(0), free & ~taken
                centres = np.vstack([centres, candidates[best]])
            if free.all():  # no sphere has room for these, so the search runs into its limit
                return np.vstack([centres, left])
            left = left[free]
        return centres

    def _medial(self, points: Doubles) -> Doubles:
        """For each point, the deepest place on the way in from which a sphere still holds it."""
        inwards = -depths_in(self._planes, points)[1]
        lengths, step = np.zeros(len(points)), np.ptp(self._points, axis=0).max() / 2
        while step > RESERVE:
            further = points + (lengths + step)[:, None] * inwards
            depths, normals = depths_in(self._planes, further)
            radii = self._room(further, depths, normals)[0]
            lengths[(depths >= 0) & (lengths + step <= radii - 2 * RESERVE)] += step
            step /= 2
        return np.asarray(points + lengths[:, None] * inwards)

    def _fewer(self, centres: Doubles) -> Doubles:
        """Take spheres away, those that are least needed first, while the rest hold every point."""
        failures, batch = 0, len(centres)
        while len(centres) > 1 and failures < PATIENCE:
            batch = min(batch, max(len(centres) // 8, 1))
            excess = self._excess(centres, self._points)
            second = np.partition(excess, 1, axis=1)[:, 1]
            losses = np.bincount(excess.argmin(1), np.maximum(second, 0) ** 2, len(centres))
            spare = np.argsort(losses, kind="stable")[failures : failures + batch]
            fewer = self._settled(np.delete(centres, spare, 0))
            if self._excess(fewer, self._points).min(1).max() <= -RESERVE / 2:
                centres, failures = fewer, 0
            elif batch > 1:
                batch //= 2
            else:
                failures += 1
        return centres

    def _settled(self, centres: Doubles) -> Doubles:
        """The centres moved, by Adam, to where they leave the least outside.

        The best places are on ridges of the depth, where a line search would stall.
        """
        momentum, scale = np.zeros_like(centres), np.zeros((len(centres), 1))
        best, least, inside = centres, np.inf, centres
        for step in np.geomspace(FIRST_STEP, LAST_STEP, ITERATIONS):
            depths, normals = depths_in(self._planes, centres)
            if (outside := depths < -1e-6).any():
                centres = np.where(outside[:, None], inside, centres)
                depths, normals = depths_in(self._planes, centres)
            inside, (worst, gradient) = centres, self._pull(centres, depths, normals)
            if worst < least:
                best, least = centres, worst
            if least <= -RESERVE:
                break
            momentum = 0.7 * momentum + 0.3 * gradient
            scale = 0.9 * scale + 0.1 * (gradient**2).sum(1, keepdims=True)
            move = -step * momentum / (np.sqrt(scale) + 1e-9)
            # A centre that would leave its hull slides along the face.
            beyond = np.maximum((move * normals).sum(1) - depths, 0)
            centres = centres + move - beyond[:, None] * normals
        return best

    def _pull(self, centres: Doubles, depths: Doubles, normals: Doubles) -> tuple[float, Doubles]:
        """The largest `_excess` of any point, and the gradient of the sum of their squares."""
        radii, ways = self._room(centres, depths, normals)
        outside = cdist(self._points, centres) - radii
        nearest = outside.argmin(1)
        excess = outside[np.arange(len(outside)), nearest]
        near = excess > -2 * RESERVE
        away, nearest = centres[nearest[near]] - self._points[near], nearest[near]
        slopes = away / (np.linalg.norm(away, axis=1, keepdims=True) + 1e-12) + ways[nearest]
        gradient = np.zeros_like(centres)
        np.add.at(gradient, nearest, (excess[near, None] + 2 * RESERVE) * slopes)
        return float(excess.max()), gradient

    def _radii(self, centres: Doubles) -> tuple[Doubles, Doubles]:
        """Radii with which every triangle is covered, and points (n, 3) that none can reach.

        A sphere is convex, so it holds a triangle if it holds the corners. Others are halved.
        Each corner is left some way inside a sphere, so halving comes to an end.
        """
        largest, radii = self._largest(centres), np.zeros(len(centres))
        waiting, missed = self._triangles, np.empty((0, 3))
        while len(waiting):
            triangles, waiting = waiting[:BLOCK], waiting[BLOCK:]
            corners = triangles.reshape(-1, 3)
            apart = cdist(corners, centres)
            beyond = (apart > largest - GROWTH / 4).all(1)
            bare = apart[(apart > radii - GROWTH / 4).all(1) & ~beyond]
            nearest = (bare - largest).argmin(1)
            np.maximum.at(radii, nearest, bare[np.arange(len(bare)), nearest] + GROWTH)
            radii = np.minimum(radii, largest)
            held = (apart.reshape(len(triangles), 3, -1) <= radii).all(1).any(1)
            missed = np.vstack([missed, corners[beyond]])
            halves = halved(triangles[~held & ~beyond.reshape(-1, 3).any(1)])
            waiting = np.concatenate([waiting, halves])
        return radii, missed
