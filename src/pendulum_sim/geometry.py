"""What a simulated robot touches and where its tool is, by PyBullet, on the URDF's own shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.drawing import Drawing
from lookahead_planner.kinematics.pairs import ALWAYS, separate_links
from lookahead_planner.simulators import Touch
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle
from pendulum_sim.bullet import connect, disconnect
from pendulum_sim.description import Description
from pendulum_sim.scenery import Scenery
from pendulum_sim.urdf_loader import load_shapes

# So many random poses show which links always touch.
POSES = 100
# Metres by which PyBullet thickens every mesh of a URDF. It cannot be told not to.
MESH_MARGIN = 0.001
BASE = -1


class BulletGeometry:
    """A `Geometry`. It poses a copy of the robot that has no physics, so nothing is ever pushed.

    A mesh counts as its convex hull. window: a client in which to show the obstacles.
    """

    def __init__(self, task: RobotTask, window: Any = None) -> None:
        description = Description(task)
        drawing = Drawing(task.model_copy(update={"urdf": description.scene.urdf}))
        self._task, self._description, self._bullet = task, description, connect(gui=False)
        bullet, links = self._bullet, drawing.tree.links
        self._body = body = load_shapes(bullet, description.robot, description.path)
        joints = [bullet.getJointInfo(body, i) for i in range(bullet.getNumJoints(body))]
        index = {joint[1].decode(): joint[0] for joint in joints}
        self._joints = [index[name] for name in description.places]
        self._index = {links[0]: BASE} | {joint[12].decode(): joint[0] for joint in joints}

        shapes = [bullet.getCollisionShapeData(body, self._index[link]) for link in links]
        solid = [i for i, parts in enumerate(shapes) if parts]
        self._margins = {
            links[i]: MESH_MARGIN * all(part[2] == bullet.GEOM_MESH for part in shapes[i])
            for i in solid
        }
        self._links = [links[i] for i in solid]
        self._moving = np.flatnonzero(drawing.tree.moved_by[solid].any(1))
        pairs = [(solid.index(a), solid.index(b)) for a, b in separate_links(drawing, solid)]
        self._pairs = np.array(self._parting(pairs, drawing.ranges), int).reshape(-1, 2)

        self._scenery = Scenery(bullet, visible=False)
        self._shown = Scenery(window, visible=True) if window else None
        self.set_obstacles({})

    def set_obstacles(self, obstacles: Mapping[str, Obstacle]) -> None:
        for scenery in filter(None, (self._scenery, self._shown)):
            scenery.show({**self._task.obstacles, **obstacles})
        self._obstacles = list(self._scenery.bodies.items())
        self._bounds = _boxes([self._bullet.getAABB(body) for _, body in self._obstacles])

    def contact(self, positions: Doubles) -> Touch | None:
        self._pose(positions)
        names, index = self._links, self._index
        bounds = _boxes([self._bullet.getAABB(self._body, index[link]) for link in names])
        for i, k in np.argwhere(_overlap(bounds[self._moving, None], self._bounds)):
            link, (name, body) = names[self._moving[i]], self._obstacles[k]
            if self._depth(link, body, BASE) > 0:
                return Touch(link, name)
        for a, b in self._pairs[_overlap(*bounds[self._pairs.T])]:
            if self._touch(names[a], names[b]):
                return Touch(names[b], names[a])
        return None

    def link_pose(self, link: str, positions: Doubles) -> tuple[Doubles, Doubles]:
        if self._index[link] == BASE:
            return np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0])
        self._pose(positions)
        state = self._bullet.getLinkState(
            self._body, self._index[link], computeForwardKinematics=True
        )
        return np.array(state[4]), np.array(state[5])

    def close(self) -> None:
        disconnect(self._bullet)

    def _pose(self, positions: Doubles) -> None:
        given = dict(zip(self._task.joints, positions.tolist(), strict=True))
        places = self._description.with_mimics(given) | given
        self._bullet.resetJointStatesMultiDof(
            self._body, self._joints, [[place] for place in places.values()]
        )

    def _touch(self, link: str, other: str) -> bool:
        return self._depth(link, self._body, self._index[other]) > self._margins[other]

    def _depth(self, link: str, body: int, other: int) -> float:
        """How far a link is inside a part of a body; not above 0 if they are apart."""
        points = self._bullet.getClosestPoints(self._body, body, 0.0, self._index[link], other)
        return float(max((-point[8] for point in points), default=0.0) - self._margins[link])

    def _parting(self, pairs: list[tuple[int, int]], ranges: Doubles) -> list[tuple[int, int]]:
        """Those pairs that do not always touch."""
        names, apart, enough = self._links, dict.fromkeys(pairs, 0), (1 - ALWAYS) * POSES
        low, high = ranges
        for positions in np.random.default_rng(0).uniform(low, high, (POSES, len(low))):
            self._pose(positions)
            for a, b in (pair for pair in pairs if apart[pair] <= enough):
                apart[a, b] += not self._touch(names[a], names[b])
        return [pair for pair in pairs if apart[pair] > enough]


def _boxes(corners: list[Any]) -> Doubles:
    """(n, 2, 3): the low and the high corner of each."""
    return np.array(corners, float).reshape(-1, 2, 3)


def _overlap(first: Doubles, second: Doubles) -> Any:
    return ((first[..., 0, :] <= second[..., 1, :]) & (second[..., 0, :] <= first[..., 1, :])).all(
        -1
    )
