"""Work out which pairs of links to check against each other, by trying poses."""

from itertools import combinations, product

import numpy as np

from lookahead_planner.arrays import Doubles, Indices
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.solids import Solid
from lookahead_planner.kinematics.tree import NONE, Frame, Tree

POSES = 1000
# The share of the poses in which a pair that always touches does so, as in MoveIt.
ALWAYS = 0.95
# With no more joints between two links, the poses lie close enough to show that they never touch.
FEW_JOINTS = 3
# The search for a pose in which they touch: its rounds, the poses of each, and the best of those.
ROUNDS, TRIED, KEPT = 5, 96, 12
GILBERT_STEPS = 40


def pairs_to_check(drawing: Drawing, solids: list[Solid]) -> Indices:
    """(p, 2): links that can touch and can part, and are not adjacent or disabled by the SRDF."""
    tree, random = drawing.tree, np.random.default_rng(0)
    low, high = drawing.ranges
    # Links often touch only where a joint is at its limit, so a tenth of the positions are there.
    poses = low + (high - low) * random.uniform(-0.05, 1.05, (POSES, len(low))).clip(0, 1)
    frames, pairs = tree.frames(poses), []
    for a, b in separate_links(drawing, [i for i, one in enumerate(solids) if len(one.spheres)]):
        pair = _Pair(tree, a, b, solids[a], solids[b])
        if pair.always_touches(frames):
            continue
        if pair.joints > FEW_JOINTS or pair.can_touch(poses, frames, drawing.ranges):
            pairs.append((a, b))
    return np.array(pairs, np.int64).reshape(-1, 2)


def separate_links(drawing: Drawing, links: list[int]) -> list[tuple[int, int]]:
    """The pairs of these that are not rigidly joined, adjacent, or disabled by the SRDF."""
    carriers = drawing.tree.carriers
    return [
        (a, b)
        for a, b in combinations(links, 2)
        if carriers[a] != carriers[b]
        and a != _holder(drawing, b)
        and (a, b) not in drawing.disabled
    ]


def _holder(drawing: Drawing, link: int) -> int:
    """The next link towards the root that has a shape."""
    parent = drawing.tree.parents[link]
    while parent != NONE and not drawing.shapes[parent]:
        parent = drawing.tree.parents[parent]
    return int(parent)


class _Pair:
    """Two links. joints: how many move one against the other."""

    def __init__(self, tree: Tree, a: int, b: int, first: Solid, second: Solid) -> None:
        self._tree, self._links, self._solids = tree, (a, b), (first, second)
        between = set()
        while a != b:
            a, b = sorted((a, b))
            between.add(tree.drivers[b])
            b = tree.parents[b]
        self.joints = len(between - {NONE})

    def always_touches(self, frames: list[Frame]) -> bool:
        some = self._relative(frames, slice(TRIED))
        return all((gaps(some) <= 0).mean() >= ALWAYS for gaps in (self._sphere_gaps, self._gaps))

    def can_touch(self, poses: Doubles, frames: list[Frame], ranges: Doubles) -> bool:
        """Search from the poses in which they are nearest, in ever smaller steps."""
        random, step = np.random.default_rng(0), np.ptp(ranges, axis=0) / 10
        poses = poses[np.argsort(self._sphere_gaps(self._relative(frames)), kind="stable")[:TRIED]]
        for _ in range(ROUNDS):
            gaps = self._gaps(self._relative(self._tree.frames(poses)))
            if gaps.min() <= 0:
                return True
            best = poses[np.argsort(gaps, kind="stable")[:KEPT]]
            near = best + step * random.normal(size=(TRIED // KEPT - 1, *best.shape))
            poses, step = np.concatenate([best, *near]).clip(*ranges), step / 2
        return False

    def _relative(self, frames: list[Frame], which: slice = slice(None)) -> Frame:
        """The second link's frame in the first one's."""
        first, second = (Frame(*(part[which] for part in frames[link])) for link in self._links)
        back = first.rotation.swapaxes(1, 2)
        shift = back @ (second.translation - first.translation)[..., None]
        return Frame(back @ second.rotation, shift[..., 0])

    def _sphere_gaps(self, frame: Frame) -> Doubles:
        return _sphere_gaps(*(solid.spheres for solid in self._solids), frame)

    def _gaps(self, frame: Frame) -> Doubles:
        """(poses,): at most the distance between the shapes themselves."""
        first, second = self._solids
        gaps = _sphere_gaps(first.own, second.own, frame)
        pieces = (
            [(hull.corners, 0.0) for hull in solid.hulls] + [(s[None, :3], s[3]) for s in solid.own]
            for solid in self._solids
        )
        for (ours, our_radius), (theirs, their_radius) in product(*pieces):
            if not (our_radius and their_radius):
                gaps = np.minimum(gaps, _hull_gaps(ours, theirs, frame) - our_radius - their_radius)
        return gaps


def _sphere_gaps(ours: Doubles, theirs: Doubles, frame: Frame) -> Doubles:
    """(poses,): the least distance between two sets of spheres, the second in this frame."""
    centres, gaps = frame.place(theirs[:, :3]), np.full(len(frame.translation), np.inf)
    squares = (centres**2).sum(2)
    for *centre, radius in ours:
        apart = np.sqrt(np.abs(squares - 2 * centres @ centre + np.dot(centre, centre)))
        gaps = np.minimum(gaps, (apart - theirs[:, 3]).min(1, initial=np.inf) - radius)
    return gaps


def _hull_gaps(ours: Doubles, theirs: Doubles, frame: Frame) -> Doubles:
    """(poses,): the widest gap between two hulls that Gilbert's algorithm finds a plane for."""
    rotation, translation = frame
    nearest = rotation @ theirs.mean(0) + translation - ours.mean(0)
    gaps = np.full(len(nearest), -np.inf)
    for _ in range(GILBERT_STEPS):
        normal = nearest / (np.linalg.norm(nearest, axis=1, keepdims=True) + 1e-12)
        lowest = theirs[((normal[:, None] @ rotation)[:, 0] @ theirs.T).argmin(1)]
        support = (rotation @ lowest[..., None])[..., 0] + translation
        support -= ours[(normal @ ours.T).argmax(1)]
        gaps = np.maximum(gaps, (support * normal).sum(1))
        way = nearest - support
        share = (nearest * way).sum(1) / ((way * way).sum(1) + 1e-24)
        nearest = nearest - share.clip(0, 1)[:, None] * way
    return gaps
