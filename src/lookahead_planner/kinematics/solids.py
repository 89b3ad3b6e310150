"""Each link's shapes as hulls and spheres, and how closely the spheres have to fit."""

import numpy as np
from scipy.spatial.distance import cdist

from lookahead_planner.arrays import Doubles, Indices, Mask
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.gaps import hull_gaps, sphere_gaps
from lookahead_planner.kinematics.hulls import Hull, depths_in, hulls_of, outermost
from lookahead_planner.kinematics.spheres import fit_spheres
from lookahead_planner.kinematics.surfaces import points_on, spacing_for, thinned
from lookahead_planner.kinematics.tree import Frame, Tree

# Spheres stand out by the least of these: metres, and shares of the arm's length and of the link's.
MAX_TOLERANCE, ARM_SHARE, LINK_SHARE = 0.0148, 0.014, 0.08
# An arm goes nearest to things with its tip, so the first two fall to this share towards there.
TIP_SHARE = 0.5
# A link that is smaller than this share of the arm's length is fitted as if it were that large.
SMALLEST_SHARE = 0.04
SHORTEST_ARM = 0.4  # likewise, in metres
# Where they have to fit snugly, they stand out by this share of that.
SNUG_SHARE = 0.3
# About so many points stand for a surface, and for its patches.
POINTS, PATCH_POINTS = 1500, 20_000


class Solid:
    """A link's shape, in its own frame. length: of the arm from there on.

    own: (n, 4), the URDF's spheres. hulls: its other shapes. spheres: `own`, and the hulls' cover.
    points, normals: (m, 3), spread over the surface, if it has hulls.
    """

    def __init__(self, own: Doubles, hulls: list[Hull], length: float, arm_length: float) -> None:
        self.own, self.hulls, self.spheres = own, hulls, own
        if not hulls:
            return
        corners = np.concatenate([hull.corners for hull in hulls])
        size = max(float(np.linalg.norm(np.ptp(corners, axis=0))), SMALLEST_SHARE * arm_length)
        share = np.interp(length, [0, arm_length], [TIP_SHARE, 1])
        loosest = share * min(MAX_TOLERANCE, ARM_SHARE * arm_length)
        self._tolerance = float(min(loosest, LINK_SHARE * size))
        self._planes = [hull.planes for hull in hulls]
        triangles = np.concatenate([hull.triangles for hull in hulls])
        self._spacing = spacing_for(triangles, PATCH_POINTS)
        self._dense = points_on(triangles, self._spacing)
        self.points = thinned(self._dense, self._spacing * np.sqrt(PATCH_POINTS / POINTS))
        self.normals = depths_in(self._planes, self.points)[1]
        self.fit(np.zeros(len(self.points), bool))

    def fit(self, snug: Mask) -> None:
        """Cover the hulls anew, and more closely at these of the `points`."""
        lift = SNUG_SHARE * self._tolerance
        barred = self.points[snug] + lift * self.normals[snug]
        # One that another hull is near would leave no room to cover that.
        barred = barred[depths_in(self._planes, barred)[0] < -0.9 * lift]
        self.spheres = np.vstack([self.own, fit_spheres(self.hulls, self._tolerance, barred)])
        self._least: Doubles | None = None

    def spheres_at(self, points: Doubles) -> Indices:
        """For each point (n, 3), the sphere that it lies deepest in."""
        return np.asarray(_outside(points, self.spheres).argmin(1))

    def gaps(self, other: "Solid", frame: Frame) -> Doubles:
        """(poses,): at most the distance to another, whose frame is given in this one's."""
        gaps = [*sphere_gaps(self.own, other.own, frame)]
        gaps += [other.gaps_from(hull.corners, 0.0, frame) for hull in self.hulls]
        gaps += [
            hull_gaps(sphere[None, :3], hull.corners, frame) - sphere[3]
            for sphere in self.own
            for hull in other.hulls
        ]
        return np.asarray(np.min(gaps, 0))

    def gaps_from(self, points: Doubles, margin: float, frame: Frame) -> Doubles:
        """The same from the hull of points (n, 3) with a margin. Here the frame is this one's."""
        gaps = [hull_gaps(points, hull.corners, frame) for hull in self.hulls]
        gaps += [hull_gaps(points, sphere[None, :3], frame) - sphere[3] for sphere in self.own]
        return np.asarray(np.min(gaps, 0) - margin)

    def patch(self, sphere: int) -> tuple[Doubles, float]:
        """Points, and a margin round their hull, that hold all of the surface that lies deeper in
        this sphere than in any other.
        """
        if self._least is None:
            blocks = np.array_split(self._dense, len(self.spheres))
            self._least = np.concatenate([_outside(each, self.spheres).min(1) for each in blocks])
        outside = _outside(self._dense, self.spheres[sphere, None])[:, 0]
        limit = np.minimum(self._least + 2 * self._spacing, self._spacing).clip(outside.min())
        return outermost(self._dense[outside <= limit]), self._spacing


def _outside(points: Doubles, spheres: Doubles) -> Doubles:
    """(points, spheres): signed distances."""
    return np.asarray(cdist(points, spheres[:, :3]) - spheres[:, 3])


def solids_of(drawing: Drawing) -> list[Solid]:
    """One for each link. A mesh that is missing is left out."""
    owns, hulls = [], []
    for shapes in drawing.shapes:
        balls = [(*shape.translation, *shape.size) for shape in shapes if shape.kind == "sphere"]
        others = [s for s in shapes if s.kind != "sphere" and s.file not in drawing.missing]
        owns.append(np.reshape(balls, (-1, 4)))
        hulls.append([hull for s in others for hull in hulls_of(s, drawing.files.get(s.file))])
    lengths = _lengths(drawing.tree, hulls)
    arm = max(float(lengths.max()), SHORTEST_ARM)
    return [Solid(*link, arm) for link in zip(owns, hulls, lengths.tolist(), strict=True)]


def _lengths(tree: Tree, hulls: list[list[Hull]]) -> Doubles:
    """For each link, the longest chain from its origin to an end; the arm's if it is still."""
    corners = [[np.linalg.norm(hull.corners, axis=1).max() for hull in parts] for parts in hulls]
    lengths, moving = np.array([max(each, default=0.0) for each in corners]), tree.moved_by.any(1)
    for link in range(len(lengths) - 1, 0, -1):
        parent, through = (
            tree.parents[link],
            np.linalg.norm(tree.translations[link]) + lengths[link],
        )
        lengths[parent] = max(lengths[parent], through)
    return np.where(moving, lengths, lengths[moving].max())
