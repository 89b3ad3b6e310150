"""Where the planner's own spheres have room, so that an episode asks nothing impossible of it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.body import Body, body_for
from lookahead_planner.kinematics.poses import quaternion_of
from lookahead_planner.model import Model
from lookahead_planner.model_file.file import load_model
from lookahead_planner.simulators import Geometry, Touch
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle

# Metres. Links may keep a gap that hardly depends on the pose, which is no reason to prefer one.
AS_ROOMY = 0.001


class FreeSpace:
    """It is also the `Geometry` of a simulator that has none of its own."""

    def __init__(self, task: RobotTask) -> None:
        self.body, self._scene, self._clearance = _body(task), Scene(task.obstacles), task.clearance

    @cached_property
    def _checker(self) -> Checker:
        """It is not compiled for a robot that has no shapes."""
        return Checker(self.body, self._scene, self._clearance)

    def first_free(self, poses: Doubles, geometry: Geometry, moves: Iterable[Doubles] = ()) -> int:
        """The first of (n, joints) that keeps the clearance or, if none does, has the most room.

        moves: each (joints,). A pose has only as much room as is left after any one of them.
        """
        if self.body.shapeless:
            return 0
        distances, clearance = self._checker.distances(poses), self._clearance
        for move in moves:
            distances = np.minimum(distances, self._checker.distances(poses + move))
        most = distances.max()
        clear = np.flatnonzero(distances >= (clearance if most >= clearance else most - AS_ROOMY))
        free = (i for i in clear if geometry.contact(poses[i]) is None)
        return int(next(free, distances.argmax()))

    def set_obstacles(self, obstacles: Mapping[str, Obstacle]) -> None:
        self._scene.set(obstacles)

    def contact(self, positions: Doubles) -> Touch | None:
        distance, link, other = self._checker.nearest(positions)
        return Touch(link, other) if distance < 0 else None

    def link_pose(self, link: str, positions: Doubles) -> tuple[Doubles, Doubles]:
        tree = self.body.tree
        rotation, translation = tree.frames(positions)[tree.index(link)]
        return translation, quaternion_of(rotation)


def _body(task: RobotTask) -> Body:
    """That of the task's own model if it has one, since a fit takes seconds."""
    with suppress(LookaheadError):  # it may be yet to be trained
        if task.model and isinstance(model := load_model(task.model, task), Model):
            return body_for(task, model.body)
    return body_for(task)
