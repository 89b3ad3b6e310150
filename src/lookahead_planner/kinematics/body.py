"""A robot's body: its links, the spheres that cover them, and the pairs that may collide."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Indices, Mask
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.elements import numbers, origin_of
from lookahead_planner.kinematics.tree import Tree, read_tree
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import RobotJoints, locate, read_urdf


@dataclass(frozen=True, eq=False)
class Body:
    """spheres: (n, 4), each a centre in its link's frame and a radius.

    owners: (n,), the link of each, in rising order.
    pairs: (p, 2), links to check against each other.
    uncovered: links whose meshes are missing.
    """

    tree: Tree
    spheres: Doubles
    owners: Indices
    pairs: Indices
    uncovered: tuple[str, ...] = ()

    @property
    def moving(self) -> Mask:
        """(links,): false for one that never moves, which is not checked against obstacles."""
        return np.asarray(self.tree.moved_by.any(1))

    def centres(self, positions: ArrayLike) -> Doubles:
        """(..., joints) to the spheres' centres, (..., n, 3), in the root link's frame."""
        placed = [
            self.spheres[self.owners == link, :3] @ rotation.swapaxes(-1, -2) + shift[..., None, :]
            for link, (rotation, shift) in enumerate(self.tree.frames(positions))
        ]
        return np.concatenate(placed, -2)


def body_for(task: RobotTask, stored: Body | None = None) -> Body:
    """The body of a spatial task's robot."""
    if task.urdf is None:
        raise LookaheadError("the task has no 'urdf' to give the robot's shape")
    description = RobotJoints(locate(task.urdf), task.joints)
    tree = read_tree(description, list(task.joints))
    if task.tool:
        tree.index(task.tool.link)
    links = {link.get("name"): link for link in description.robot.findall("link")}
    spheres, owners, uncovered = [], [], []
    for i, name in enumerate(tree.links):
        for part in links[name].findall("collision"):
            if (sphere := part.find("geometry/sphere")) is None:
                uncovered.append(name)
                continue
            spheres.append([*origin_of(part, name)[1], *numbers(sphere, "radius", (0,), name)])
            owners.append(i)
    disabled = read_urdf(locate(task.srdf)).findall("disable_collisions") if task.srdf else []
    skipped = {frozenset((pair.get("link1"), pair.get("link2"))) for pair in disabled}
    pairs = [
        (a, b)
        for a, b in combinations(sorted(set(owners)), 2)
        if tree.carriers[a] != tree.carriers[b]
        and tree.carriers[tree.parents[tree.carriers[b]]] != tree.carriers[a]
        and frozenset((tree.links[a], tree.links[b])) not in skipped
    ]
    return Body(
        tree,
        np.reshape(spheres, (-1, 4)),
        np.array(owners, np.int64),
        np.array(pairs, np.int64).reshape(-1, 2),
        tuple(dict.fromkeys(uncovered)),
    )
