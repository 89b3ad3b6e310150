"""A URDF's links as a tree, and forward kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from lookahead_planner.arrays import Doubles, Indices, Mask
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.kinematics.elements import numbers, origin_of
from lookahead_planner.kinematics.poses import cross_matrix, rotation_about
from lookahead_planner.urdf import Mimic, RobotJoints, joined_link, joints_outwards

NONE = -1
# A `Tree`'s row, from `rotations` on, for a link that is fixed at its parent's origin.
FIXED = (np.eye(3), np.zeros(3), NONE, np.zeros(3), False, 0.0)


class Frame(NamedTuple):
    """rotation: (..., 3, 3). translation: (..., 3). Unless stated, in the root link's frame."""

    rotation: Any
    translation: Any

    def place(self, points: Doubles) -> Any:
        """Points (n, 3) in this frame, as (..., n, 3) in the root link's."""
        return points @ self.rotation.swapaxes(-1, -2) + self.translation[..., None, :]


@dataclass(frozen=True, eq=False)
class Tree:
    """Links from the root outwards, so each comes after its parent. Arrays have a row a link.

    joints: the names of the task's joints, in the order of `positions`.
    parents: `NONE` for the root.
    rotations, translations: the link in its parent's frame while its driver is at 0.
    drivers: which of `joints` moves it against its parent; `NONE` if it is fixed or held.
    axes: unit vectors in its own frame. It turns about its axis or, if `sliding`, slides along it,
        by `multipliers` times its driver's position.
    """

    links: tuple[str, ...]
    joints: tuple[str, ...]
    parents: Indices
    rotations: Doubles
    translations: Doubles
    drivers: Indices
    axes: Doubles
    sliding: Mask
    multipliers: Doubles

    @property
    def root(self) -> str:
        return self.links[0]

    def index(self, link: str) -> int:
        """A link's place among `links`."""
        if link not in self.links:
            raise LookaheadError(f"the URDF has no link '{link}'; {suggest(link, self.links)}")
        return self.links.index(link)

    def with_copies(self, links: Sequence[int]) -> "Tree":
        """The tree with a copy of each of these links at its end, fixed to it and of its name."""
        rows = [(link, *FIXED) for link in links]
        arrays = (getattr(self, field.name) for field in fields(self)[2:])
        return Tree(
            (*self.links, *(self.links[link] for link in links)),
            self.joints,
            *(np.array([*array, *(row[i] for row in rows)]) for i, array in enumerate(arrays)),
        )

    @cached_property
    def carriers(self) -> Indices:
        """For each link, the first of those that are rigidly joined to it."""
        carriers = np.arange(len(self.links))
        for link in np.flatnonzero(self.drivers == NONE)[1:]:
            carriers[link] = carriers[self.parents[link]]
        return carriers

    @cached_property
    def moved_by(self) -> Mask:
        """(links, joints): whether a joint moves a link."""
        moved = self.drivers[:, None] == np.arange(len(self.joints))
        for link in range(1, len(self.links)):
            moved[link] |= moved[self.parents[link]]
        return np.asarray(moved)

    def joints_between(self, a: int, b: int) -> set[int]:
        """The joints that move one link against another."""
        drivers = set()
        while a != b:
            a, b = sorted((a, b))
            drivers.add(int(self.drivers[b]))
            b = self.parents[b]
        return drivers - {NONE}

    def frames(self, positions: Any) -> list[Frame]:
        """Each link's frame. positions: (..., joints), numbers or tracing symbols."""
        positions = np.asanyarray(positions)
        batch = positions.shape[:-1]
        frames = [Frame(np.broadcast_to(np.eye(3), (*batch, 3, 3)), np.zeros((*batch, 3)))]
        for link, (local, shift) in enumerate(self.steps(positions)[1:], 1):
            rotation, translation = frames[self.parents[link]]
            moved = translation + (rotation @ shift[..., None])[..., 0]
            frames.append(Frame(rotation @ local, moved))
        return frames

    def steps(self, positions: Any) -> list[Frame]:
        """Each link's frame in that of its parent."""
        steps = []
        for link, driver in enumerate(self.drivers):
            local, shift = self.rotations[link], self.translations[link]
            if driver != NONE:
                amount = self.multipliers[link] * positions[..., driver, None]
                if self.sliding[link]:
                    shift = shift + amount * (local @ self.axes[link])
                else:
                    along, across, around = self._rodrigues[link]
                    angle = amount[..., None]
                    local = along + np.cos(angle) * across + np.sin(angle) * around
            steps.append(Frame(local, shift))
        return steps

    @cached_property
    def _rodrigues(self) -> Doubles:
        """(links, 3, 3, 3): the constant, cosine and sine parts of each link's rotation."""
        along = self.axes[:, :, None] * self.axes[:, None]
        parts = np.stack([along, np.eye(3) - along, cross_matrix(self.axes)], 1)
        return self.rotations[:, None] @ parts


def tree_facts(tree: Tree) -> dict[str, Any]:
    """A tree as JSON values."""
    return {field.name: np.array(getattr(tree, field.name)).tolist() for field in fields(tree)}


def tree_from(facts: dict[str, Any]) -> Tree:
    """The reverse of `tree_facts`. Sizes and indices are checked: compiled code does not."""
    links, joints = (tuple(map(str, facts[key])) for key in ("links", "joints"))
    count, array = len(links), partial(checked_array, facts)
    tree = Tree(
        links,
        joints,
        parents=array("parents", np.int64, count, low=NONE, high=np.arange(count)),
        rotations=array("rotations", float, count, 3, 3),
        translations=array("translations", float, count, 3),
        drivers=array("drivers", np.int64, count, low=NONE, high=len(joints)),
        axes=array("axes", float, count, 3),
        sliding=array("sliding", bool, count),
        multipliers=array("multipliers", float, count),
    )
    if NONE in tree.parents[1:] or (tree.drivers[:1] != NONE).any():
        raise ValueError("its body's links are out of order")
    return tree


def checked_array(
    facts: dict[str, Any], key: str, kind: type, *shape: int, low: Any = -np.inf, high: Any = np.inf
) -> Any:
    """One of some JSON values, as an array whose numbers are from `low` to below `high`."""
    found = np.array(facts[key], float).reshape(shape)
    if not (np.isfinite(found) & (low <= found) & (found < high)).all():
        raise ValueError(f"its body's {key} are out of range")
    return found.astype(kind)


def read_tree(description: RobotJoints, joints: Sequence[str]) -> Tree:
    """The tree that these joints move. Any other is held at its place, or follows its leader."""
    links = [_root(description.robot)]
    rows: list[tuple[Any, ...]] = [(NONE, *FIXED)]
    for joint, _ in joints_outwards(description.robot):
        rows.append((links.index(joined_link(joint, "parent")), *_row(joint, description, joints)))
        links.append(joined_link(joint, "child"))
    return Tree(tuple(links), tuple(joints), *map(np.array, zip(*rows, strict=True)))


def _row(joint: Element, description: RobotJoints, joints: Sequence[str]) -> tuple[Any, ...]:
    """A `Tree`'s row for the joint's child, from `rotations` on."""
    name = joint.get("name", "")
    rotation, translation = origin_of(joint, f"joint '{name}'")
    if name not in description.joints:
        return rotation, translation, *FIXED[2:]
    axis = numbers(joint.find("axis"), "xyz", (1, 0, 0), f"joint '{name}'")
    if (length := np.linalg.norm(axis)) == 0:
        raise LookaheadError(f"joint '{name}' moves, but its axis is zero")
    axis, sliding = axis / length, description.joints[name].sliding
    mimic = description.mimics.get(name)
    if not mimic or (name in joints and mimic.leader not in joints):
        mimic = Mimic(name, 1.0, 0.0)
    driver = joints.index(mimic.leader) if mimic.leader in joints else NONE
    offset = description.places[name] if driver == NONE else mimic.offset
    if sliding:
        translation = translation + offset * rotation @ axis
    else:
        rotation = rotation @ rotation_about(offset * axis)
    return rotation, translation, driver, axis, sliding, mimic.multiplier


def _root(robot: Element) -> str:
    """The link that no joint carries. It is refused unless all others hang from it, once each."""
    links = {link.get("name", ""): None for link in robot.findall("link")}
    parents: dict[str, str] = {}
    for joint in robot.findall("joint"):
        parent, child = joined_link(joint, "parent"), joined_link(joint, "child")
        for link in (end for end in (parent, child) if end not in links):
            raise LookaheadError(
                f"joint '{joint.get('name')}' joins '{link}', which is no link of the URDF"
            )
        if child in parents:
            raise LookaheadError(f"link '{child}' is the child of two joints; a URDF is a tree")
        parents[child] = parent
    roots = [link for link in links if link not in parents]
    if len(roots) > 1:
        raise LookaheadError(f"no joint joins the links '{roots[0]}' and '{roots[1]}' of the URDF")
    reached = set(roots)
    for joint, _ in joints_outwards(robot):
        if (parent := joined_link(joint, "parent")) not in reached:
            raise LookaheadError(f"link '{parent}' is in a loop of joints; a URDF is a tree")
        reached.add(joined_link(joint, "child"))
    return roots[0]
