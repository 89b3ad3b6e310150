"""Come by a route to one goal, over as many decisions and searches as that takes."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.control.navigation.forecast import Forecast
from lookahead_planner.control.navigation.goals import Goal
from lookahead_planner.control.navigation.strength import Strength
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.routes.search import RouteSearch
from lookahead_planner.routes.timing import Limits, Route, Slices
from lookahead_planner.splines import Spline
from lookahead_planner.tasks.robot import RobotTask

# A route goes round what is at rest, and waits for what moves. After so many seconds of waiting,
# one is sought round the paths of those too.
PATIENCE = 1.0
# A search is left alone for this long, so that an obstacle that flickers cannot starve it.
RESTART_SECONDS = 0.2
# Points of a slowed route that are worked out in one slice of a search.
CHUNK = 200


class Router:
    """route: positions a period apart, once found. failure: why there is none, if it gave up."""

    def __init__(
        self,
        task: RobotTask,
        forecast: Forecast,
        limits: Limits,
        kinematics: InverseKinematics | None,
        strength: Strength,
    ) -> None:
        self._forecast, self._period, self._scene = forecast, 1 / task.rate, Scene(task.obstacles)
        checker = Checker(forecast.checker.body, self._scene, task.clearance)
        self._search = RouteSearch(
            checker, limits, self._period, kinematics, task.planner.seed, self._slowed
        )
        self._strength, self._still = strength, forecast.still
        self.cancel()

    @property
    def busy(self) -> bool:
        """Whether it has a route, or is looking for one."""
        return self._searching or self.route is not None

    @property
    def slow(self) -> bool:
        """Whether it has been looking for its first route for a long time."""
        return self._searching and self.route is None and self._seconds > PATIENCE

    def cancel(self) -> None:
        self._wanted: tuple[Goal, Doubles] | None = None
        self.route: Doubles | None = None
        self._searching, self.failure, self._seconds = False, "", 0.0

    def begin(self, goal: Goal, start: Doubles, stretch: float) -> None:
        """stretch: the route is to take this many times as long as it could."""
        self.cancel()
        self._wanted, self._stretch = (goal, start), stretch
        self._start(False)

    def advance(self, until: float) -> None:
        """Once a decision. It searches until this time, or to the end if that is infinite."""
        if not self._wanted:
            return
        self._seconds += self._period
        if not self._searching and self._still is not self._forecast.still:
            self._still = self._forecast.still
            if self.route is None or self._forecast.blocks(self.route):
                self.route = None
                self._start(False)
        elif (
            self._searching
            and self._seconds > RESTART_SECONDS
            and self._still.keys() - self._forecast.still.keys()
        ):
            self._start(False)  # what it is working round has gone
        elif not self._searching and self.route is not None and self._seconds > PATIENCE:
            self._start(True)
        if not self._searching:
            return
        found = self._search.advance(until if until < math.inf else None)
        self._searching = found is None and self._search.searching
        current = self._still is self._forecast.still
        if found and (current or not self._forecast.blocks(found.positions)):
            self.route, self.failure = found.positions, ""
        elif not self._searching and self.route is None:
            self.failure = self._search.failure

    def _start(self, detour: bool) -> None:
        assert self._wanted
        self._still, self._searching, self._seconds = self._forecast.still, True, 0.0
        self._forecast.fill(self._scene, detour)
        self._wanted[0].search(self._search, self._wanted[1])

    def _slowed(self, route: Route) -> Slices[Route]:
        """To what was asked for, and to what the motors can do."""
        yield
        stretch, count = (
            self._stretch * self._strength.stretch(route.positions),
            len(route.positions),
        )
        if stretch == 1 or count == 1:
            return route
        knots = np.linspace(0, route.duration, count)
        times, parts = np.linspace(0, route.duration, math.ceil((count - 1) * stretch) + 1), []
        for first in range(0, len(times), CHUNK):
            yield
            chunk = times[first : first + CHUNK]
            low, high = knots.searchsorted(chunk[[0, -1]], "right")
            near = slice(low - 1, high + 1)
            parts.append(
                Spline(knots[near], route.positions[near], route.velocities[near]).at(chunk)
            )
        motion = np.concatenate(parts)
        return Route(motion[:, 0], motion[:, 1] * times[1] / self._period, self._period)
