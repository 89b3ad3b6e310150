"""Joint positions that put a link at a position, or a whole pose."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.collision.skeleton import ORIGIN, frames_program, rows, skeleton_of
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import angle_between, matrix_of
from lookahead_planner.kinematics.tree import Tree
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.rollout.lanes import LANES, memory
from lookahead_planner.routes.newton import COLUMN, ERROR, JACOBIAN, Chain, converge

# Metres and radians.
Tolerance = tuple[float, float]
EXACT = (1e-4, 1e-3)
# A joint leaps if it moves this far, and this many times as far as the tool turns and travels.
LEAP, GEARING = 0.5, 10.0


class Unreachable(LookaheadError):
    """A tool path cannot be followed. reached: (k, joints), for its points before that."""

    def __init__(self, why: str, reached: Doubles | None = None) -> None:
        super().__init__(why)
        self.reached = reached


class InverseKinematics:
    """Quaternions are x, y, z, w. Joints that do not move the link stay at their seeds.

    low, high: (joints,). A turning joint with neither goes the short way round from its seed.
    moves: (joints,), whether each moves the link.
    """

    def __init__(self, tree: Tree, link: str, low: ArrayLike, high: ArrayLike) -> None:
        self.tree, self.link = tree, link
        index, joints = tree.index(link), len(tree.joints)
        self.low, self.high = limits = rows([low, high], joints)
        self.moves: Mask = tree.moved_by[index]
        aperiodic = tree.drivers[tree.sliding | (tree.multipliers % 1 != 0)]
        self.wraps: Mask = np.isinf(limits).all(0) & ~np.isin(range(joints), aperiodic)
        self._program = frames_program(tree)
        scratch = memory(JACOBIAN + COLUMN * joints, (LANES,))
        skeleton = skeleton_of(tree, self._program)
        self._chain = Chain(skeleton, index, _size(tree, index), limits, scratch)
        self._converge = bind(converge, self._chain, limits, 0.0, False, limits, limits)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy needs machine code of its own."""
        return InverseKinematics, (self.tree, self.link, self.low, self.high)

    def solve(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        seed: ArrayLike,
        tolerance: Tolerance = EXACT,
    ) -> Doubles | None:
        """The solution that a seed leads to, if it leads to one."""
        return next(iter(self.solutions(position, orientation, seed, tolerance)), None)

    def solutions(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        seeds: ArrayLike,
        tolerance: Tolerance = EXACT,
    ) -> Doubles:
        """(m, joints), from those of (n, joints) seeds that lead to one.

        position, orientation: one for all, or one for each seed.
        """
        seeds = rows(seeds, len(self.low))
        found, reached = self._run(position, orientation, seeds, tolerance, chained=False)
        if self.wraps.any():
            found = seeds + shortest(found - seeds, self.wraps)
        return found[reached]

    def along(
        self,
        positions: ArrayLike,
        orientations: ArrayLike | None,
        start: ArrayLike,
        tolerance: Tolerance = EXACT,
    ) -> Doubles:
        """(n, joints) for (n, 3) and (n, 4), each leading on from the one before, and the first
        from `start`. Where they cannot, it raises `Unreachable`.
        """
        points = rows(positions, 3)
        seeds = rows(start, len(self.low)).repeat(len(points), 0)
        found, reached = self._run(points, orientations, seeds, tolerance, chained=True)
        travel = np.linalg.norm(np.diff(points, axis=0), axis=1) / self._chain.size
        if orientations is not None:
            turns = np.broadcast_to(orientations, (len(points), 4))
            travel += angle_between(turns[1:], turns[:-1])
        steps = abs(np.diff(found, axis=0))
        leaps = np.append(False, steps.max(1) > np.maximum(LEAP, GEARING * travel))
        for i in np.flatnonzero(~reached | leaps)[:1]:
            held = self.moves & (np.minimum(found[i] - self.low, self.high - found[i]) < 1e-5)
            if reached[i]:
                why = f"joint '{self.tree.joints[steps[i - 1].argmax()]}' would have to leap"
            elif held.any():
                why = f"joint '{self.tree.joints[held.argmax()]}' is at its limit"
            else:
                why = "it is out of reach"
            place = ", ".join(f"{x:.3g}" for x in points[i].round(3))
            raise Unreachable(f"the tool cannot follow its path to [{place}]: {why}", found[:i])
        return found

    def _run(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        seeds: Doubles,
        tolerance: Tolerance,
        chained: bool,
    ) -> tuple[Doubles, Mask]:
        targets, errors = np.zeros((len(seeds), ERROR)), np.empty((len(seeds), 2))
        targets[:, ORIGIN:], turning, angle = position, 0.0, math.inf
        if orientation is not None:
            targets[:, :ORIGIN] = matrix_of(orientation).reshape(-1, ORIGIN)
            # Where both cannot be met, they then share the error as their tolerances do.
            angle = tolerance[1]
            turning = min(max(tolerance[0] / angle / self._chain.size, 0.05), 1.0)
        found = seeds.copy()
        self._converge(self._chain, targets, turning, chained, found, errors)
        found = np.where(self.moves, found, seeds).clip(self.low, self.high)
        return found, (errors[:, 0] <= tolerance[0]) & (errors[:, 1] <= angle)


def _size(tree: Tree, link: int) -> float:
    """The length of the chain from the root. One that only slides counts as a metre."""
    size = 0.0
    while link:
        size, link = size + math.hypot(*tree.translations[link]), tree.parents[link]
    return size or 1.0
