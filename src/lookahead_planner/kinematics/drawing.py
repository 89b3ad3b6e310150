"""What a task's URDF, SRDF and meshes say of its robot's shape."""

import hashlib
import json
from itertools import combinations
from pathlib import Path

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.kinematics.shapes import read_shapes, shape_elements
from lookahead_planner.kinematics.tree import NONE, read_tree
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import RobotJoints, locate, locate_from, read_urdf

MAX_MESH_BYTES = 256 << 20
# The parts of a URDF's joint that bear on where its link can be.
PLACING = ("parent", "child", "origin", "axis")


class Drawing:
    """All that a `Body` is made from. No mesh is parsed yet.

    shapes: for each link of the `tree`. ranges: (2, joints), the positions that they can take.
    holders: for each link, the next towards the root that has a shape, or `NONE`.
    disabled: pairs of links, by their places, that the SRDF says not to check.
    files, meshes: the path and the SHA-256 of each mesh that is there, by its name in the URDF.
    missing: the names of the others. uncovered: the links that have one.
    digest: of all but the meshes. Masses, colours and comments do not count.
    """

    def __init__(self, task: RobotTask) -> None:
        if task.urdf is None:
            raise LookaheadError("the task has no 'urdf' to give the robot's shape")
        urdf = RobotJoints(locate(task.urdf), task.joints)
        try:
            self.tree = tree = read_tree(urdf, list(task.joints))
            shapes = read_shapes(urdf.robot)
        except LookaheadError as error:
            raise LookaheadError(f"{urdf.path}: {error}") from None
        if task.tool and (link := task.tool.link) not in tree.links:
            raise LookaheadError(
                f"tool.link: {urdf.path} has no link '{link}'; {suggest(link, tree.links)}"
            )
        self.shapes = [shapes[link] for link in tree.links]
        self.holders = tree.parents.copy()
        for child, parent in enumerate(tree.parents):
            if parent != NONE and not self.shapes[parent]:
                self.holders[child] = self.holders[parent]
        self.ranges = _ranges(task, urdf)
        self.disabled = _disabled(task.srdf, urdf.path, tree.links) if task.srdf else set()

        named = {link: [s.file for s in shapes[link] if s.kind == "mesh"] for link in tree.links}
        found = {name: locate_from(urdf.path, name) for names in named.values() for name in names}
        self.files = {name: path for name, path in found.items() if path}
        self.meshes = {name: _mesh_digest(path) for name, path in self.files.items()}
        self.missing = [name for name in found if name not in self.files]
        self.uncovered = tuple(link for link in named if set(named[link]) - self.files.keys())

        parts = [part for link in urdf.robot.findall("link") for part in shape_elements(link)]
        parts = [each for part in parts for each in part.findall("origin") + part.findall("*/*")]
        parts += [part for tag in PLACING for part in urdf.robot.findall(f"joint/{tag}")]
        facts = [
            [(part.tag, part.attrib) for part in parts if part.tag not in ("color", "texture")],
            [tree.links, tree.joints, tree.drivers.tolist(), tree.sliding.tolist()],
            [urdf.mimics, urdf.places, self.ranges.tolist(), sorted(self.disabled)],
            [len(each) for each in self.shapes],
        ]
        self.digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _ranges(task: RobotTask, urdf: RobotJoints) -> Doubles:
    """The URDF's, unless the task's are wider: so narrowing those outdates no stored body."""
    ranges = []
    for name, joint in task.joints.items():
        stated = urdf.joints[name]
        unlimited = (-1.0, 1.0) if stated.sliding else (-np.pi, np.pi)
        ends = [*stated.limits.get("position", unlimited), *(joint.position or ())]
        ranges.append((min(ends), max(ends)))
    return np.transpose(ranges)


def _disabled(srdf: str, urdf: Path, links: tuple[str, ...]) -> set[tuple[int, int]]:
    """Links that the URDF lacks are passed over, as MoveIt does: one SRDF may serve several."""
    path = (locate_from(urdf, srdf) if "://" in srdf else None) or locate(srdf)
    robot = read_urdf(path, "an SRDF")
    if robot.find("link") is not None:
        raise LookaheadError(f"srdf: {path} is a URDF, not an SRDF")
    alone = {part.get("link") for part in robot.findall("disable_default_collisions")}
    disabled, enabled = (
        {frozenset((part.get("link1"), part.get("link2"))) for part in robot.findall(tag)}
        for tag in ("disable_collisions", "enable_collisions")
    )
    return {
        (a, b)
        for a, b in combinations(range(len(links)), 2)
        if (pair := frozenset((links[a], links[b]))) in disabled
        or (pair & alone and pair not in enabled)
    }


def _mesh_digest(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_MESH_BYTES:
            raise LookaheadError(f"{path} is too large for a mesh (over 256 MiB)")
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise LookaheadError(f"cannot read {path}: {error.strerror}") from None
