"""The obstacles as routes and plans have to take them: what moves is larger than it looks."""

from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker, Contact
from lookahead_planner.collision.scene import Scene
from lookahead_planner.control.guard import LONG_AFTER, SHARE
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Obstacle

# An obstacle is taken to be larger by as far as it goes in this many seconds.
UNSURE_SECONDS = 0.06
# A course that had the whole clearance is given up at this share of it. Poses jitter.
GIVEN_UP = (1 + SHARE) / 2


class Forecast:
    """checker: of everything. movers: of the obstacles that move, and nothing else.

    crowded: the arm has been found inside the clearance of something, and still is.
    still: the obstacles that were set and are at rest; a new dict at each change.
    """

    def __init__(self, task: RobotTask, surroundings: Surroundings) -> None:
        body, self._surroundings = surroundings.body, surroundings
        self.checker = Checker(body, Scene(task.obstacles), task.clearance)
        self.movers = Checker(replace(body, pairs=body.pairs[:0]), Scene({}), task.clearance)
        self.still: dict[str, Obstacle] = {}
        self._version, self.crowded = surroundings.checker.scene.version, False

    @property
    def age(self) -> float:
        """The present, on the clock of both checkers."""
        return self._surroundings.age

    def update(self, position: Doubles, fresh: bool) -> None:
        """Take in the surroundings. An arm that finds itself too close to something may stay so."""
        around, checker = self._surroundings, self.checker
        if self._version != around.checker.scene.version:
            self._version, velocities = around.checker.scene.version, around.velocities
            still = {name: o for name, o in around.placed.items() if name not in velocities}
            moving = {name: _grown(around.placed[name], v) for name, v in velocities.items()}
            checker.scene.set(still | moving, velocities)
            if moving or self.movers.scene.moving:
                self.movers.scene.set(moving, velocities)
            if still != self.still:
                self.still = still
                fresh = fresh or checker.obstruction(position, SHARE, LONG_AFTER) is not None
        if fresh or self.crowded:
            self.crowded = checker.nearest(position).distance < checker.clearance
            if fresh or not self.crowded:
                checker.start_from(position)

    def blocks(self, path: Doubles, share: float = GIVEN_UP) -> bool:
        """Whether anything that is at rest is in the way."""
        return self.checker.first_blocked(path, share, np.full(len(path), LONG_AFTER)) >= 0

    def in_the_way(self, position: Doubles, share: float = GIVEN_UP) -> Contact | None:
        """What would keep the arm from being there now."""
        return self.checker.obstruction(position, share, self.age)

    def fill(self, scene: Scene, movers: bool) -> None:
        """Give a search's scene what is at rest and, if asked, what moves."""
        around = self._surroundings
        velocities = around.velocities if movers else {}
        # A route that hugs these has more to spare than any course needs.
        moving = {name: _grown(around.placed[name], 2 * v) for name, v in velocities.items()}
        scene.set(self.still | moving, velocities)


def _grown(obstacle: Obstacle, velocity: Doubles) -> Obstacle:
    more = UNSURE_SECONDS * float(np.linalg.norm(velocity))
    if obstacle.box:
        return obstacle.model_copy(update={"box": tuple(side + 2 * more for side in obstacle.box)})
    if cylinder := obstacle.cylinder:
        size = {"radius": cylinder.radius + more, "length": cylinder.length + 2 * more}
        return obstacle.model_copy(update={"cylinder": cylinder.model_copy(update=size)})
    return obstacle.model_copy(update={"sphere": (obstacle.sphere or 0.0) + more})
