"""Obstacles as bodies in PyBullet, which may come, move and go."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from lookahead_planner.tasks.space import Cylinder, Obstacle

COLOUR = (0.80, 0.66, 0.47, 1.0)


class Scenery:
    """visible: its bodies are to be seen, and not to be touched. bodies: by name."""

    def __init__(self, bullet: Any, visible: bool) -> None:
        self._bullet, self._visible = bullet, visible
        # PyBullet keeps a shape when its body goes, so each is made only once.
        self._shape = cache(self._new_shape)
        self._placed: dict[str, Obstacle] = {}
        self.bodies: dict[str, int] = {}

    def show(self, obstacles: Mapping[str, Obstacle]) -> None:
        """These, and no others."""
        bullet, before = self._bullet, self._placed
        for name, old in before.items():
            if name not in obstacles or _size(obstacles[name]) != _size(old):
                bullet.removeBody(self.bodies.pop(name))
        for name, obstacle in obstacles.items():
            pose = obstacle.position, obstacle.orientation
            if name not in self.bodies:
                shape = self._shape(*_size(obstacle))
                shapes = (-1, shape) if self._visible else (shape, -1)
                self.bodies[name] = bullet.createMultiBody(0, *shapes, *pose)
            elif obstacle is not before[name]:
                bullet.resetBasePositionAndOrientation(self.bodies[name], *pose)
        self._placed = dict(obstacles)

    def _new_shape(
        self, box: tuple[float, ...] | None, cylinder: Cylinder | None, sphere: float | None
    ) -> int:
        bullet = self._bullet
        keys: dict[str, Any] = {"shapeType": bullet.GEOM_SPHERE, "radius": sphere}
        if box:
            keys = {"shapeType": bullet.GEOM_BOX, "halfExtents": [side / 2 for side in box]}
        elif cylinder:
            keys = {"shapeType": bullet.GEOM_CYLINDER, "radius": cylinder.radius}
            keys["length" if self._visible else "height"] = cylinder.length
        if self._visible:
            return int(bullet.createVisualShape(**keys, rgbaColor=COLOUR))
        return int(bullet.createCollisionShape(**keys))


def _size(obstacle: Obstacle) -> tuple[Any, ...]:
    return obstacle.box, obstacle.cylinder, obstacle.sphere
