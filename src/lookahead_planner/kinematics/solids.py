"""Each link's shapes as hulls and spheres, and how closely the spheres have to fit."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.hulls import Hull, hulls_of
from lookahead_planner.kinematics.spheres import fit_spheres

# Spheres stand out by the least of these: metres, and shares of the arm's length and of the link's.
MAX_TOLERANCE, ARM_SHARE, LINK_SHARE = 0.0145, 0.012, 0.08
# A link that is smaller than this share of the arm's length is fitted as if it were that large.
SMALLEST_SHARE = 0.04


class Solid(NamedTuple):
    """A link's shape, in its own frame.

    own: (n, 4), the URDF's spheres. hulls: its other shapes. spheres: `own`, and the hulls' cover.
    """

    own: Doubles
    hulls: list[Hull]
    spheres: Doubles


def solids_of(drawing: Drawing) -> list[Solid]:
    """One for each link."""
    owns, hulls = [], []
    for shapes in drawing.shapes:
        owns.append(
            np.reshape([(*s.translation, *s.size) for s in shapes if s.kind == "sphere"], (-1, 4))
        )
        known = [
            s
            for s in shapes
            if s.kind != "sphere" and (s.kind != "mesh" or s.file in drawing.files)
        ]
        hulls.append([hull for s in known for hull in hulls_of(s, drawing.files.get(s.file))])
    arm = _length(drawing, hulls)
    solids = []
    for own, parts in zip(owns, hulls, strict=True):
        spheres = own
        if parts:
            size = np.linalg.norm(np.ptp(np.concatenate([h.corners for h in parts]), axis=0))
            size = max(size, SMALLEST_SHARE * arm)
            tolerance = min(MAX_TOLERANCE, ARM_SHARE * arm, LINK_SHARE * size)
            spheres = np.concatenate([own, fit_spheres(parts, tolerance)])
        solids.append(Solid(own, parts, spheres))
    return solids


def _length(drawing: Drawing, hulls: list[list[Hull]]) -> float:
    """Of the longest chain, from its first moving link's origin to its furthest corner."""
    tree = drawing.tree
    chains = np.zeros(len(tree.links))
    for link in 1 + np.flatnonzero(tree.moved_by[tree.parents[1:]].any(1)):
        chains[link] = chains[tree.parents[link]] + np.linalg.norm(tree.translations[link])
    ends = [
        max((np.linalg.norm(h.corners, axis=1).max() for h in each), default=0) for each in hulls
    ]
    return float((chains + ends).max())
