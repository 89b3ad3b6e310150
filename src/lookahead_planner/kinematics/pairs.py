"""Work out which links, and which of their spheres, to check against each other."""

from functools import partial
from itertools import combinations

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.gaps import sphere_gaps
from lookahead_planner.kinematics.solids import Solid
from lookahead_planner.kinematics.trials import Trials

# The share of the poses in which a pair that always touches does so, as in MoveIt.
ALWAYS = 0.95
# With no more joints between two links, the poses lie close enough to show that they never touch.
FEW_JOINTS = 3
# A sphere is in the way if it is within these metres of another link's in this share of the poses.
NEAR, OFTEN = 0.02, 0.15
# A face grips if its normal is within 45 degrees of the way to the other finger.
FACING = np.cos(np.pi / 4)


def separate_links(drawing: Drawing, links: list[int]) -> list[tuple[int, int]]:
    """The pairs of these that are not rigidly joined, adjacent, or disabled by the SRDF."""
    carriers = drawing.tree.carriers
    return [
        (a, b)
        for a, b in combinations(links, 2)
        if carriers[a] != carriers[b] and a != drawing.holders[b] and (a, b) not in drawing.disabled
    ]


class Pairs:
    """checked: the `separate_links` that can both touch and part.

    close: those with `FEW_JOINTS` between them, each way round.
    """

    def __init__(self, drawing: Drawing, solids: list[Solid]) -> None:
        self._drawing, self._solids = drawing, solids
        self._trials = Trials(drawing.tree, drawing.ranges)
        shaped = [link for link, solid in enumerate(solids) if len(solid.spheres)]
        self.checked = [
            pair for pair in separate_links(drawing, shaped) if self._needs_checking(*pair)
        ]
        close = [pair for pair in self.checked if self._are_close(*pair)]
        self.close = close + [(b, a) for a, b in close]

    def spared(self, a: int, b: int) -> Mask:
        """Which of `a`'s spheres are often in the way of `b`, where `a` cannot touch it."""
        ours, theirs = self._solids[a], self._solids[b]
        gaps = self._sphere_gaps(a, b)
        spared = np.zeros(len(gaps), bool)
        for i in np.flatnonzero((gaps < NEAR).mean(1) >= OFTEN).tolist():
            if i >= len(ours.own):
                patch_gaps = partial(theirs.gaps_from, *ours.patch(i))
                spared[i] = not self._trials.can_touch(a, b, patch_gaps, gaps[i])
        return spared

    def snug(self, link: int) -> Mask:
        """Which of a link's surface `points` its spheres have to fit more closely: those that a
        close link often passes without touching, and those with which a finger grips.
        """
        solid = self._solids[link]
        snug = np.zeros(len(solid.points), bool)
        for other in (b for a, b in self.close if a == link):
            snug |= self._passed(link, other)
        for other in self._other_fingers(link):
            middle = self._solids[other].spheres[:, :3].mean(0, keepdims=True)
            way = self._trials.few(link, other).place(middle).mean((0, 1)) - solid.points.mean(0)
            snug |= solid.normals @ way > FACING * np.linalg.norm(way)
        return snug

    def _passed(self, a: int, b: int) -> Mask:
        ours, theirs, frame = self._solids[a], self._solids[b], self._trials.few(a, b)
        spared = self.spared(a, b)[ours.spheres_at(ours.points)]
        balls = np.column_stack([ours.points, np.zeros(len(ours.points))])
        near = sphere_gaps(balls, theirs.spheres, frame) < NEAR
        return np.asarray(~spared & ((near & (ours.gaps(theirs, frame) > 0)).mean(1) >= OFTEN))

    def _other_fingers(self, link: int) -> list[int]:
        """Links are fingers if they move, are held by the same link, and hold none."""
        holders, moving = self._drawing.holders, self._drawing.tree.moved_by.any(1)
        shaped = np.array([len(solid.spheres) > 0 for solid in self._solids])
        ends = shaped & moving & ~np.isin(np.arange(len(holders)), holders[shaped])
        fingers = np.flatnonzero(ends & (holders == holders[link])).tolist()
        return [other for other in fingers if other != link] if ends[link] else []

    def _needs_checking(self, a: int, b: int) -> bool:
        ours, theirs, frame = self._solids[a], self._solids[b], self._trials.few(a, b)
        overlap = sphere_gaps(ours.spheres, theirs.spheres, frame).min(0) <= 0
        if overlap.mean() >= ALWAYS and (ours.gaps(theirs, frame) <= 0).mean() >= ALWAYS:
            return False
        if not self._are_close(a, b):
            return True
        rough = self._sphere_gaps(a, b).min(0)
        return self._trials.can_touch(a, b, partial(ours.gaps, theirs), rough)

    def _are_close(self, a: int, b: int) -> bool:
        return len(self._drawing.tree.joints_between(a, b)) <= FEW_JOINTS

    def _sphere_gaps(self, a: int, b: int) -> Doubles:
        ours, theirs = self._solids[a], self._solids[b]
        return sphere_gaps(ours.spheres, theirs.spheres, self._trials.every(a, b))
