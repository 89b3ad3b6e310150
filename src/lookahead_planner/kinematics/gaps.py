"""Distances between two links' shapes at many poses. The second's frame is given in the first's."""

from itertools import product

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.tree import Frame

MAX_STEPS = 30
# A gap is known well enough once it is over this share of a distance between two points.
CONVERGED = 0.8
# Metres. Points that are this near need not be brought any nearer.
TOUCHING = 1e-4
# The corners of each part of a tetrahedron that has the first, which is the newest.
FACES = np.array([(1, *others) for others in product((0, 1), repeat=3)], float)


def sphere_gaps(ours: Doubles, theirs: Doubles, frame: Frame) -> Doubles:
    """(our spheres, poses): the signed distance from each to the nearest of theirs."""
    centres = frame.place(theirs[:, :3])
    squares, gaps = (centres**2).sum(2), np.empty((len(ours), len(centres)))
    for i, (centre, radius) in enumerate(zip(ours[:, :3], ours[:, 3], strict=True)):
        apart = np.sqrt(np.abs(squares - centres @ (2 * centre) + centre @ centre))
        gaps[i] = (apart - theirs[:, 3]).min(1, initial=np.inf) - radius
    return gaps


def hull_gaps(ours: Doubles, theirs: Doubles, frame: Frame) -> Doubles:
    """(poses,): at most the distance between the convex hulls of two sets of points (n, 3).

    It is the widest gap between parallel planes that the GJK algorithm comes by.
    """
    rotation, translation = frame
    nearest = rotation @ theirs.mean(0) + translation - ours.mean(0)
    simplex = np.repeat(nearest[:, None], 3, 1)
    gaps, unsure = np.full(len(nearest), -np.inf), np.arange(len(nearest))
    for _ in range(MAX_STEPS):
        lengths = np.linalg.norm(nearest, axis=1) + 1e-12
        normal, turn = nearest / lengths[:, None], rotation[unsure]
        lowest = theirs[((normal[:, None] @ turn)[:, 0] @ theirs.T).argmin(1)]
        support = (turn @ lowest[..., None])[..., 0] + translation[unsure]
        support -= ours[(normal @ ours.T).argmax(1)]
        gaps[unsure] = np.maximum(gaps[unsure], (support * normal).sum(1))
        going = (gaps[unsure] < CONVERGED * lengths) & (lengths > TOUCHING)
        if not len(unsure := unsure[going]):
            break
        nearest, simplex = _nearest(np.concatenate([support[going, None], simplex[going]], 1))
    return gaps


def _nearest(corners: Doubles) -> tuple[Doubles, Doubles]:
    """Of tetrahedra (n, 4, 3): the point nearest the origin, and three corners that hold it."""
    both = FACES[:, :, None] * FACES[:, None]
    products = corners @ corners.swapaxes(1, 2) + 1
    system = products[:, None] * both + (1 - FACES[:, None] + 1e-13) * np.eye(4)
    weights = np.linalg.solve(system, FACES[None, :, :, None])[..., 0]
    weights /= weights.sum(2, keepdims=True)
    points, rows = weights @ corners, np.arange(len(corners))
    # Fewer corners win a tie, or a corner that is there twice could push out one that is needed.
    squares = (points**2).sum(2) * (1 + 1e-6 * FACES.sum(1))
    best = np.where((weights >= 0).all(2), squares, np.inf).argmin(1)
    needed = np.argsort(-weights[rows, best], axis=1, kind="stable")[:, :3]
    return points[rows, best], corners[rows[:, None], needed]
