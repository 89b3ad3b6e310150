"""Small robots made of spheres, and obstacles, for tests of collisions and routes."""

import numpy as np

from lookahead_planner.kinematics.body import Body
from lookahead_planner.kinematics.poses import rotation_about
from lookahead_planner.kinematics.tree import NONE, Tree
from lookahead_planner.tasks.space import Obstacle

X, Y, Z = np.eye(3)
FLOOR = Obstacle(box=(4, 4, 0.1), position=(0, 0, -0.05))


def arm(axes=(Z, Y, Y, Z, Y, Z), lengths=(0.15, 0.35, 0.2, 0.15, 0.08, 0.08)) -> Body:
    """It stands upright at 0. Its links are `link1` and so on, and its last is `tool`."""
    count = len(axes)
    tree = Tree(
        links=("base", *(f"link{i + 1}" for i in range(count)), "tool"),
        joints=tuple(f"joint{i + 1}" for i in range(count)),
        parents=np.arange(-1, count + 1),
        rotations=np.tile(np.eye(3), (count + 2, 1, 1)),
        translations=np.outer([0, 0, *lengths], Z),
        drivers=np.array([NONE, *range(count), NONE]),
        axes=np.array([0 * Z, *axes, 0 * Z]),
        sliding=np.zeros(count + 2, bool),
        multipliers=np.array([0, *[1.0] * count, 0]),
    )
    placed = [
        (i + 1, (0.01, 0, height, 0.03))
        for i, length in enumerate(lengths)
        for height in np.arange(0.035, length, 0.04)
    ]
    owners, spheres = map(np.array, zip(*placed, strict=True))
    pairs = [(a, b) for a in range(1, count + 1) for b in range(a + 3, count + 1)]
    return Body(tree, spheres, owners, np.array(pairs, int).reshape(-1, 2))


def random_body(random: np.random.Generator, links: int = 9, joints: int = 5) -> Body:
    """A tree with branches, and fixed, sliding and mimic joints about any axis."""
    axes = random.normal(size=(links, 3))
    drivers = [*range(joints), *random.integers(NONE, joints, links - joints - 1)]
    tree = Tree(
        links=tuple(f"link{i}" for i in range(links)),
        joints=tuple(f"joint{i}" for i in range(joints)),
        parents=np.array([NONE, *(random.integers(max(i - 2, 0), i) for i in range(1, links))]),
        rotations=rotation_about(random.normal(size=(links, 3))),
        translations=random.uniform(-0.25, 0.25, (links, 3)),
        drivers=np.array([NONE, *random.permutation(drivers)]),
        axes=axes / np.linalg.norm(axes, axis=1, keepdims=True),
        sliding=random.random(links) < 0.25,
        multipliers=random.choice([1.0, -0.5, 1.5], links),
    )
    owners = np.sort(random.integers(0, links, 3 * links))
    centres = random.uniform(-0.1, 0.1, (len(owners), 3))
    spheres = np.column_stack([centres, random.uniform(0.005, 0.04, len(owners))])
    return Body(tree, spheres, owners, np.array([(a, a + 4) for a in range(links - 4)]))


def random_obstacles(random: np.random.Generator, count: int, size: float = 0.3) -> dict:
    """Thin boxes, cylinders and spheres, turned any way."""

    def shape(kind: int) -> dict:
        a, b = random.uniform(0.1, 1, 2) * size
        cylinder = {"radius": a / 3, "length": b}
        return [{"box": (a, b, 0.002)}, {"cylinder": cylinder}, {"sphere": a / 3}][kind % 3]

    return {
        f"thing{i}": Obstacle(
            **shape(i), position=random.uniform(-0.8, 0.8, 3), orientation=random.normal(size=4)
        )
        for i in range(count)
    }
