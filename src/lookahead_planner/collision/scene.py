"""Obstacles, as arrays that change in place."""

import math
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import matrix_of
from lookahead_planner.rollout.lanes import LANES
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle

# Every shape is a box, widened by a disc about its z and then by a ball. Its row holds its three
# axes, its centre, half of each side, the disc's and the ball's radius, and its velocity.
CENTRE, HALF, DISC, BALL, VELOCITY, SHAPE = 9, 12, 15, 16, 17, 20
# A task's own obstacles, and as many again.
CAPACITY = 2 * MAX_OBSTACLES
STILL: Mapping[str, ArrayLike] = MappingProxyType({})


class Scene:
    """obstacles: all, by name. names: theirs, in the order of `shapes`. version: counts changes.

    bounds: (6, n), the low and then the high corner of a box around each, along the root's axes.
    speed: of the fastest.
    """

    def __init__(self, fixed: Mapping[str, Obstacle]) -> None:
        self._fixed, self._fixed_shapes = dict(fixed), _shapes(fixed)
        self.shapes: Floats = np.zeros((CAPACITY, SHAPE), np.float32)
        self.bounds: Floats = np.zeros((6, CAPACITY + LANES), np.float32)
        self.version = 0
        self.set({})

    @property
    def moving(self) -> bool:
        return self.speed > 0

    def set(
        self, obstacles: Mapping[str, Obstacle], velocities: Mapping[str, ArrayLike] = STILL
    ) -> None:
        """Replace all but the fixed ones. velocities: (3,), for those that move."""
        if len(obstacles) > MAX_OBSTACLES:
            raise LookaheadError(
                f"there may be up to {MAX_OBSTACLES:,} obstacles, not {len(obstacles):,}"
            )
        shapes = _shapes(obstacles)
        if velocities:
            shapes[:, VELOCITY:] = np.array([velocities.get(name, (0, 0, 0)) for name in obstacles])
        self.obstacles = {**self._fixed, **obstacles}
        self._store([*self._fixed, *obstacles], np.concatenate([self._fixed_shapes, shapes]))

    def sweep(self, source: "Scene", seconds: float) -> None:
        """Become a still copy of another scene, in which each shape covers its next seconds."""
        shapes = source.shapes[: len(source.names)].astype(float)
        if source.moving:
            half_way = shapes[:, VELOCITY:] * (seconds / 2)
            balls = ~shapes[:, HALF:BALL].any(1) & half_way.any(1)
            shapes[balls, :CENTRE] = np.linalg.svd(half_way[balls, None])[2].reshape(-1, CENTRE)
            shapes[:, CENTRE:HALF] += half_way
            shapes[:, HALF:DISC] += abs(_axes(shapes) @ half_way[..., None])[..., 0]
            shapes[:, VELOCITY:] = 0
        self.obstacles = source.obstacles
        self._store(source.names, shapes)

    def _store(self, names: list[str], shapes: Doubles) -> None:
        count, centres = len(names), shapes[:, CENTRE:HALF]
        half = shapes[:, HALF:DISC] + shapes[:, DISC, None] * (1, 1, 0)
        extents = (half[:, None] @ abs(_axes(shapes)))[:, 0] + shapes[:, BALL, None]
        self.shapes[:count] = shapes
        self.bounds[:3, :count] = (centres - extents).T
        self.bounds[3:, :count] = (centres + extents).T
        self.speed = math.sqrt((shapes[:, VELOCITY:] ** 2).sum(1).max(initial=0))
        self.names = names
        self.version += 1


def _axes(shapes: Doubles) -> Doubles:
    return shapes[:, :CENTRE].reshape(-1, 3, 3)


def _shapes(obstacles: Mapping[str, Obstacle]) -> Doubles:
    shapes = np.zeros((len(obstacles), SHAPE))
    if obstacles:
        given = np.array([(*o.orientation, *o.position, *_size(o)) for o in obstacles.values()])
        _axes(shapes)[:] = matrix_of(given[:, :4]).swapaxes(1, 2)
        shapes[:, CENTRE:VELOCITY] = given[:, 4:]
    return shapes


def _size(obstacle: Obstacle) -> tuple[float, ...]:
    if box := obstacle.box:
        return box[0] / 2, box[1] / 2, box[2] / 2, 0, 0
    if cylinder := obstacle.cylinder:
        return 0, 0, cylinder.length / 2, cylinder.radius, 0
    return 0, 0, 0, 0, obstacle.sphere or 0
