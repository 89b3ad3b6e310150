"""A robot's body among its obstacles, which may come, move and go."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.control.interface import numbers
from lookahead_planner.control.sightings import Sightings
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.body import Body
from lookahead_planner.kinematics.poses import quaternion_of
from lookahead_planner.tasks.file import validate
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle, Space, Tool

# Of obstacles that move at once, this many of those nearest the root get a velocity, which takes
# 50 us each. The others count where they were last seen.
MOST_MOVING = 64


class Surroundings:
    """Its clock is the count of decisions, which are a period apart.

    placed: the obstacles that were set, as the checker's scene has them.
    velocities: of those that move.
    """

    def __init__(self, task: RobotTask, body: Body) -> None:
        self.body, self._task = body, task
        self._scene = Scene(task.obstacles)
        self.placed: dict[str, Obstacle] = {}
        self.velocities: dict[str, Doubles] = {}
        self._given: dict[str, Obstacle] = {}
        self._sightings: dict[str, Sightings] = {}
        self._now = self._placed_at = 0.0

    @cached_property
    def checker(self) -> Checker:
        """The first use compiles its queries."""
        return Checker(self.body, self._scene, self._task.clearance)

    @property
    def obstacles(self) -> dict[str, Obstacle]:
        """The task's own, and those that were set."""
        return self._task.obstacles | self._given

    @property
    def age(self) -> float:
        """Seconds since the checker's scene was set."""
        return self._now - self._placed_at

    @property
    def tool(self) -> Tool:
        if self._task.tool is None:
            raise LookaheadError("the task has no 'tool'; name its link with 'tool: {link: NAME}'")
        return self._task.tool

    def tool_pose(self, positions: ArrayLike) -> tuple[Doubles, Doubles]:
        """(..., joints) to the tool's positions, (..., 3), and quaternions, (..., 4)."""
        tree, joints = self.body.tree, numbers("list of positions", positions)
        link = tree.index(self.tool.link)
        if joints.shape[-1:] != (len(tree.joints),):
            raise LookaheadError(
                f"give one position for each of {list(tree.joints)}, "
                f"not an array of shape {joints.shape}"
            )
        rotation, translation = tree.frames(joints)[link]
        return np.array(translation), quaternion_of(rotation)

    def set(self, obstacles: Mapping[str, Any]) -> None:
        """Replace those that were set before, or change nothing if one is refused."""
        if not isinstance(obstacles, Mapping):
            raise LookaheadError("obstacles are a mapping from names to shapes with positions")
        given, own = validate(Space, {"obstacles": dict(obstacles)}).obstacles, self._task.obstacles
        for name in given.keys() & own.keys():
            raise LookaheadError(f"the obstacle '{name}' is the task's own; use another name")
        if (count := len(given) + len(own)) > MAX_OBSTACLES:
            raise LookaheadError(
                f"there may be up to {MAX_OBSTACLES:,} obstacles with the task's own, not {count:,}"
            )
        if given == self._given:
            return
        before, old = self._sightings, self._given
        moved = [
            name for name in old if name in given and given[name].position != old[name].position
        ]
        for name in sorted(moved, key=lambda name: math.hypot(*given[name].position))[MOST_MOVING:]:
            del before[name]
        self._given, self._sightings = given, {}
        for name, obstacle in given.items():
            seen = self._sightings[name] = before.get(name) or Sightings(
                self._now, obstacle.position
            )
            seen.add(self._now, obstacle.position)
        self._place()

    def advance(self) -> None:
        """A decision has been made. What is no longer updated comes to rest."""
        self._now += 1 / self._task.rate
        moving = [self._sightings[name] for name in self.velocities]
        if lapsed := [seen for seen in moving if seen.until < self._now]:
            for seen in lapsed:
                seen.stop()
            self._place()

    def restart(self) -> None:
        """The next decision is not a period after the last, so no velocity is known."""
        self._sightings = {
            name: Sightings(self._now, o.position) for name, o in self._given.items()
        }
        if self.velocities:
            self._place()

    def _place(self) -> None:
        self.placed, self.velocities, self._placed_at = dict(self._given), {}, self._now
        for name, seen in self._sightings.items():
            if seen.velocity is not None:
                self.velocities[name] = seen.velocity
                self.placed[name] = self._given[name].model_copy(
                    update={"position": seen.at(self._now)}
                )
        self._scene.set(self.placed, self.velocities)
