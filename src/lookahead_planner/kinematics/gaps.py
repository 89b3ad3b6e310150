"""Distances between two links' shapes at many poses. The second's frame is given in the first's."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.tree import Frame

GILBERT_STEPS = 40
# A gap is known well enough once it is over this share of a distance between two points.
CONVERGED = 0.8
# Metres. Points that are this near need not be brought any nearer.
TOUCHING = 1e-4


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

    It is the widest gap between parallel planes that Gilbert's algorithm comes by.
    """
    rotation, translation = frame
    nearest = rotation @ theirs.mean(0) + translation - ours.mean(0)
    gaps, unsure = np.full(len(nearest), -np.inf), np.arange(len(nearest))
    for _ in range(GILBERT_STEPS):
        lengths = np.linalg.norm(nearest, axis=1) + 1e-12
        normal, turn = nearest / lengths[:, None], rotation[unsure]
        lowest = theirs[((normal[:, None] @ turn)[:, 0] @ theirs.T).argmin(1)]
        support = (turn @ lowest[..., None])[..., 0] + translation[unsure]
        support -= ours[(normal @ ours.T).argmax(1)]
        gaps[unsure] = np.maximum(gaps[unsure], (support * normal).sum(1))
        way = nearest - support
        share = (nearest * way).sum(1) / ((way * way).sum(1) + 1e-24)
        going = (gaps[unsure] < CONVERGED * lengths) & (lengths > TOUCHING)
        nearest, unsure = (nearest - share.clip(0, 1)[:, None] * way)[going], unsure[going]
        if not len(unsure):
            break
    return gaps
