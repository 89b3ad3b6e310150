"""Make a body's spheres and pairs from a drawing."""

from itertools import combinations

import numpy as np

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.pairs import Pairs
from lookahead_planner.kinematics.solids import solids_of
from lookahead_planner.kinematics.tree import Tree


def fit_body(drawing: Drawing) -> tuple[Tree, Doubles, Indices, Indices]:
    """A `Body`'s tree, spheres, owners and pairs.

    Two links may keep a small gap in one place and yet collide in another. The spheres at that gap
    go to a part of their own, a copy of their link, which is not checked against the other link.
    """
    solids = solids_of(drawing)
    pairs = Pairs(drawing, solids)
    snug = {link: pairs.snug(link) for link, solid in enumerate(solids) if solid.hulls}
    for link in (link for link in snug if snug[link].any()):
        solids[link].fit(snug[link])

    # A part is a link, and the links that its spheres are spared from.
    parts = {(link, frozenset[int]()): list[Doubles]() for link in range(len(solids))}
    for link, solid in enumerate(solids):
        spared = {b: pairs.spared(a, b) for a, b in pairs.close if a == link}
        for i, sphere in enumerate(solid.spheres):
            others = frozenset(other for other in spared if spared[other][i])
            parts.setdefault((link, others), []).append(sphere)
    filled, checked = [(i, *key) for i, key in enumerate(parts) if parts[key]], set(pairs.checked)
    kept = [
        (i, k)
        for (i, a, a_spared), (k, b, b_spared) in combinations(filled, 2)
        if (min(a, b), max(a, b)) in checked and b not in a_spared and a not in b_spared
    ]
    return (
        drawing.tree.with_copies([link for link, _ in parts][len(solids) :]),
        np.reshape([sphere for spheres in parts.values() for sphere in spheres], (-1, 4)),
        np.repeat(np.arange(len(parts)), [len(spheres) for spheres in parts.values()]),
        np.array(kept, np.int64).reshape(-1, 2),
    )
