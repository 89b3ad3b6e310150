"""A robot as a few boxes, cylinders and spheres, which a bag can carry and a page can draw."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.body import Body
from lookahead_planner.kinematics.poses import quaternion_of
from lookahead_planner.kinematics.shapes import Shape, read_shapes
from lookahead_planner.kinematics.tree import Tree, read_tree, tree_facts, tree_from
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle
from lookahead_planner.urdf import RobotJoints, locate

# A rod's radius, as a share of the distances between all joints.
ROD_SHARE = 0.03


class Sketch(NamedTuple):
    """solids: for each link of the tree, in its own frame."""

    tree: Tree
    solids: list[list[Obstacle]]

    def facts(self) -> dict[str, Any]:
        """As JSON values."""
        solids = [[solid.model_dump(exclude_defaults=True) for solid in own] for own in self.solids]
        return tree_facts(self.tree) | {"solids": solids}

    def slides(self, joint: str) -> bool:
        return bool(self.tree.sliding[self.tree.drivers == self.tree.joints.index(joint)].any())


def read_sketch(facts: dict[str, Any]) -> Sketch | None:
    """The reverse of `Sketch.facts`; None if they are not that."""
    try:
        tree = tree_from(facts)
        rows = zip(facts["solids"], tree.links, strict=True)
        return Sketch(tree, [list(map(Obstacle.model_validate, own)) for own, _ in rows])
    except (LookupError, TypeError, ValueError):
        return None


def sketch_of(task: RobotTask, body: Body | None = None) -> Sketch | None:
    """None if the task has no URDF that can be read; control does not depend on a picture.

    No mesh is opened. A link that has one gets the body's spheres, or else rods to its children.
    """
    if not task.drawing:
        return None
    try:
        urdf = RobotJoints(locate(task.drawing), task.joints)
        tree, shapes = read_tree(urdf, list(task.joints)), read_shapes(urdf.robot)
        solids = []
        for link, name in enumerate(tree.links):
            if any(shape.kind == "mesh" for shape in shapes[name]) or not any(shapes.values()):
                solids.append((body and _spheres(body, name)) or list(_rods(tree, link)))
            else:
                solids.append([_solid(shape) for shape in shapes[name]])
    except (LookaheadError, ValueError):
        return None
    return Sketch(tree, solids)


def _solid(shape: Shape) -> Obstacle:
    place = {"position": shape.translation, "orientation": quaternion_of(shape.rotation)}
    if shape.kind == "box":
        return Obstacle.model_validate(place | {"box": np.maximum(shape.size, 1e-6)})
    if shape.kind == "sphere":
        return Obstacle.model_validate(place | {"sphere": shape.size[0]})
    radius, length = np.maximum(shape.size, 1e-6).tolist()
    length += 2 * radius * (shape.kind == "capsule")
    return Obstacle.model_validate(place | {"cylinder": {"radius": radius, "length": length}})


def _ball(centre: Doubles, radius: float) -> Obstacle:
    return Obstacle.model_validate({"position": centre.round(4), "sphere": float(radius)})


def _spheres(body: Body, link: str) -> list[Obstacle]:
    own = np.array(body.tree.links)[body.owners] == link
    return [_ball(sphere[:3], sphere[3]) for sphere in body.spheres[own]]


def _rods(tree: Tree, link: int) -> Iterator[Obstacle]:
    radius = max(ROD_SHARE * np.linalg.norm(tree.translations, axis=1).sum(), 0.005)
    yield _ball(np.zeros(3), 1.4 * radius)
    for end in tree.translations[tree.parents == link]:
        if (length := float(np.linalg.norm(end))) > radius:
            # Half a turn about the way between z and the rod takes the one to the other.
            between = end / length * np.copysign(1, end[2]) + [0, 0, 1]
            keys = {"position": end / 2, "orientation": [*between, 0.0]}
            yield Obstacle.model_validate(keys | {"cylinder": {"radius": radius, "length": length}})
