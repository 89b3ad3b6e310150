"""Poses from the frames that a URDF fixes to its root link, into that link's."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import cross_matrix, quaternion_of
from lookahead_planner.kinematics.tree import Tree


class Frames:
    """A joint that the task leaves out may still move, so no link beyond one counts as fixed."""

    def __init__(self, tree: Tree) -> None:
        self.root, fixed = tree.root, {0}
        # By name, a matrix and an offset for a pose's seven numbers; None if it needs none.
        self._changes: dict[str, tuple[Doubles, Doubles] | None] = {"": None, tree.root: None}
        for link, (rotation, shift) in enumerate(tree.frames(np.zeros(len(tree.joints)))):
            if tree.parents[link] in fixed and not tree.axes[link].any():
                fixed.add(link)
                same = not shift.any() and (rotation == np.eye(3)).all()
                self._changes[tree.links[link]] = None if same else _change(rotation, shift)

    def to_root(self, frame: str, poses: Doubles) -> Doubles:
        """poses: (..., 7), each a position and a quaternion, whose length stays as it is."""
        if (name := frame.removeprefix("/")) not in self._changes:
            raise LookaheadError(
                f"the frame '{frame:.80}' is neither the URDF's root link, '{self.root}', "
                "nor fixed to it"
            )
        if (change := self._changes[name]) is None or not np.isfinite(poses).all():
            return poses  # a number that is not finite stays in its place, to be named
        return poses @ change[0].T + change[1]


def _change(rotation: Doubles, shift: Doubles) -> tuple[Doubles, Doubles]:
    """A product with a quaternion is linear too."""
    turn, matrix = quaternion_of(rotation), np.zeros((7, 7))
    matrix[:3, :3] = rotation
    matrix[3:6, 3:6] = turn[3] * np.eye(3) + cross_matrix(turn[:3])
    matrix[3:, 6], matrix[6, 3:6] = turn, -turn[:3]
    return matrix, np.pad(shift, (0, 4))
