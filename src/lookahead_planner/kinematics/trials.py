"""Try random poses, to find out how near two links `a` and `b` come to each other."""

from collections.abc import Callable

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.tree import Frame, Tree

POSES, FEW_POSES = 1000, 192
# The search for a pose in which two shapes touch: its rounds, the poses of each, and those kept.
ROUNDS, TRIED, KEPT = 5, 96, 12


class Trials:
    """The same poses for every pair. ranges: (2, joints), the lowest and highest positions."""

    def __init__(self, tree: Tree, ranges: Doubles) -> None:
        self._tree, self._ranges = tree, ranges
        low, high = ranges
        # Links often touch only where a joint is at its limit, so some positions are just there.
        shares = np.random.default_rng(0).uniform(-0.05, 1.05, (POSES, len(low))).clip(0, 1)
        self._poses = low + (high - low) * shares
        self._frames, self._few = tree.frames(self._poses), tree.frames(self._poses[:FEW_POSES])

    def every(self, a: int, b: int) -> Frame:
        """`b`'s frame in `a`'s, at every pose."""
        return _relative(self._frames, a, b)

    def few(self, a: int, b: int) -> Frame:
        """The same at the first few."""
        return _relative(self._few, a, b)

    def can_touch(self, a: int, b: int, gaps: Callable[[Frame], Doubles], rough: Doubles) -> bool:
        """Search for a gap of 0, in ever smaller steps. rough: a guess at it, for `every` pose."""
        random, step = np.random.default_rng(0), np.ptp(self._ranges, axis=0) / 10
        # Where spheres are always near, their bumps say little, so other poses are tried too.
        nearest = np.argsort(rough, kind="stable")[:TRIED]
        poses = np.concatenate([self._poses[nearest], self._poses[:TRIED]])
        for _ in range(ROUNDS):
            found = gaps(_relative(self._tree.frames(poses), a, b))
            if found.min() <= 0:
                return True
            best = poses[np.argsort(found, kind="stable")[:KEPT]]
            near = best + step * random.normal(size=(TRIED // KEPT - 1, *best.shape))
            poses, step = np.concatenate([best, *near]).clip(*self._ranges), step / 2
        return False


def _relative(frames: list[Frame], a: int, b: int) -> Frame:
    back = frames[a].rotation.swapaxes(1, 2)
    shift = back @ (frames[b].translation - frames[a].translation)[..., None]
    return Frame(back @ frames[b].rotation, shift[..., 0])
