"""Obstacles from markers, which are added, changed and deleted as in RViz. It needs no ROS."""

import math
from collections.abc import Collection

import numpy as np

from lookahead_planner.bags.markers import UNMOVED, Action, Marker, Shape, obstacle_of
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle


class ObstacleTable:
    """own: the names of the task's own obstacles, which count towards the limit.

    obstacles: by `NS/ID`. refused: why a marker is not among them as it was last sent.
    changed: the names that were added, changed or deleted, for the caller to clear.
    """

    def __init__(self, frames: Frames, own: Collection[str]) -> None:
        self._frames, self._own = frames, own
        self.obstacles: dict[str, Obstacle] = {}
        self.refused: dict[str, str] = {}
        self.changed: set[str] = set()
        self._markers: dict[str, Marker] = {}
        self._ends: dict[str, float] = {}
        self._first_end = math.inf

    def take(self, marker: Marker, now: float) -> None:
        """Raise if it is refused. The obstacle that it would have changed then stays as it is."""
        if marker.action == Action.DELETE:
            self._delete([marker.name])
        elif marker.action == Action.DELETEALL:
            names, namespace = [*self.obstacles, *self.refused], marker.namespace
            self._delete([n for n in names if not namespace or n.rpartition("/")[0] == namespace])
        else:
            self._add(marker, now)

    def expire(self, now: float) -> None:
        """Delete those whose lifetime is over."""
        if now > self._first_end:
            self._delete([name for name, end in self._ends.items() if now > end])
            self._first_end = min(self._ends.values(), default=math.inf)

    def _add(self, marker: Marker, now: float) -> None:
        name = marker.name
        self.refused.pop(name, None)
        self._ends[name] = end = now + marker.lifetime if marker.lifetime > 0 else math.inf
        self._first_end = min(self._first_end, end)
        if marker == self._markers.get(name):
            return
        try:
            self._check_room(name)
            self.obstacles[name] = obstacle_of(self._in_root(marker))
        except LookaheadError as error:
            self.refused[name] = words = f"obstacle '{name:.80}' refused: {error}"
            if len(self.refused) > MAX_OBSTACLES:  # or ever new ids would fill the memory
                del self.refused[oldest := next(iter(self.refused))]
                if oldest not in self.obstacles:
                    del self._ends[oldest]
            raise LookaheadError(words) from None
        self._markers[name] = marker
        self.changed.add(name)

    def _in_root(self, marker: Marker) -> Marker:
        """RViz takes an orientation that was left at zero for no rotation."""
        pose = marker.pose if any(marker.pose[3:]) else marker.pose[:3] + UNMOVED[3:]
        placed = self._frames.to_root(marker.frame, np.array(pose))
        return marker._replace(frame=self._frames.root, pose=tuple(placed.tolist()))

    def _check_room(self, name: str) -> None:
        if name in self._own:
            raise LookaheadError("the task has one of that name")
        if name not in self.obstacles and len(self.obstacles) + len(self._own) >= MAX_OBSTACLES:
            raise LookaheadError(f"there may be up to {MAX_OBSTACLES:,} obstacles")

    def _delete(self, names: list[str]) -> None:
        for name in names:
            self.refused.pop(name, None)
            self._ends.pop(name, None)
            if self._markers.pop(name, None):
                del self.obstacles[name]
                self.changed.add(name)


def marker_of(name: str, obstacle: Obstacle | None, frame: str) -> Marker:
    """The one that adds an obstacle called `NS/ID`, or deletes it if there is none."""
    namespace, _, number = name.rpartition("/")
    if obstacle is None:
        return Marker(namespace, int(number), Action.DELETE, frame)
    if obstacle.box:
        shape, scale = Shape.CUBE, obstacle.box
    elif cylinder := obstacle.cylinder:
        shape, scale = Shape.CYLINDER, (2 * cylinder.radius, 2 * cylinder.radius, cylinder.length)
    else:
        shape, scale = Shape.SPHERE, (2 * (obstacle.sphere or 0),) * 3
    pose = obstacle.position + obstacle.orientation
    return Marker(namespace, int(number), Action.ADD, frame, shape, pose, scale)
