"""The search for a timed route to joint positions or a tool's pose, a slice at a time."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.collision.skeleton import rows
from lookahead_planner.rollout.compiler import bind
from lookahead_planner.routes.goals import Goals, JointGoals, PoseGoals
from lookahead_planner.routes.inverse_kinematics import InverseKinematics, Tolerance
from lookahead_planner.routes.shortcuts import shorten
from lookahead_planner.routes.smoothing import Smoother
from lookahead_planner.routes.timing import Limits, Route, Slices, straight_route
from lookahead_planner.routes.trees import Trees

# An obstacle that moves counts as all that it sweeps in these seconds.
SWEEP = 1.0
# Samples, or shortcuts, in one slice; and how many slices of samples pass before it gives up.
SLICE, PATIENCE = 16, 10_000
# Slices of samples between two looks for another goal, and shortcuts to try besides one a corner.
GOAL_EVERY, SHORTCUTS = 8, 24
MAX_PERIODS = 100_000


class RouteSearch:
    """It works in a copy of the checker's scene, made when a search is set up.

    finish: further work on a route that has been found, which shares the search's deadlines.
    failure: why the last search gave up, or empty. goal: (joints,), where its route ends.
    """

    def __init__(
        self,
        checker: Checker,
        limits: Limits,
        period: float,
        kinematics: InverseKinematics | None = None,
        seed: int = 0,
        finish: Callable[[Route], Slices[Route]] | None = None,
    ) -> None:
        limits = Limits(*rows(limits, len(checker.body.tree.joints)))
        # No sample could show a greater jerk than this.
        self._limits = limits._replace(jerk=limits.jerk.clip(0, 2 * limits.acceleration / period))
        self._scene, self._period = checker.scene, period
        self._kinematics, self._seed, self._finish = kinematics, seed, finish
        self._checker = Checker(checker.body, Scene({}), checker.clearance)
        layout, speeds = self._checker.layout, limits.velocity
        self._trees = Trees(layout, len(speeds))
        self._shorten = bind(shorten, layout, speeds[None], 0, speeds, speeds[None])
        self._smoother = Smoother(self._checker, self._limits, period)
        self._goals: Goals | None = None
        self._slices: Slices[Route | None] | None = None
        self.failure = ""
        self.goal: Doubles | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy begins an unfinished search again, and comes to the same route."""
        return vars(self) | {"_slices": None}

    @property
    def searching(self) -> bool:
        return self._goals is not None

    def to_joints(self, start: ArrayLike, goal: ArrayLike) -> None:
        """Set up a search from rest to (joints,), or to any of (m, joints)."""
        joints = len(self._limits.low)
        self._begin(JointGoals(rows(start, joints)[0].copy(), rows(goal, joints).copy()))

    def to_pose(
        self,
        start: ArrayLike,
        position: ArrayLike,
        orientation: ArrayLike | None,
        tolerance: Tolerance,
    ) -> None:
        """Set up a search from rest to any joint positions that put the tool there."""
        assert self._kinematics, "a search for a pose needs inverse kinematics"
        start = rows(start, len(self._limits.low))[0].copy()
        turned = None if orientation is None else np.array(orientation, float)
        self._begin(
            PoseGoals(start, self._kinematics, np.array(position, float), turned, tolerance)
        )

    def advance(self, deadline: float | None = None) -> Route | None:
        """Search until a time on `perf_counter`, for one slice at least, or else to the end.

        The route is returned once. It does not depend on where the deadlines fell.
        """
        if self._goals is None:
            return None
        self._slices = self._slices or self._search(self._goals)
        longest, now = 0.0, perf_counter()
        try:
            while True:
                next(self._slices)
                before, now = now, perf_counter()
                longest = max(longest, now - before)
                if deadline is not None and now + longest > deadline:
                    return None
        except StopIteration as end:
            route: Route | None = end.value
        self._goals = self._slices = None
        self.goal = route.positions[-1] if route else None
        return route

    def _begin(self, goals: Goals) -> None:
        self._checker.scene.sweep(self._scene, SWEEP)
        self._checker.start_from(goals.start)
        self._goals, self._slices, self.failure, self.goal = goals, None, "", None

    def _search(self, goals: Goals) -> Slices[Route | None]:
        random = np.random.default_rng(self._seed)
        if (path := (yield from self._find_path(goals, random))) is None:
            return None
        path = yield from self._shortened(path, random)
        seconds = (abs(path[1:] - path[:-1]) / self._limits.velocity).max(1).sum()
        if seconds > MAX_PERIODS * self._period:
            self.failure = f"the route would take over {MAX_PERIODS * self._period:g} s"
            return None
        route = yield from self._smoother.smooth(path, *self._box(path))
        route = route or straight_route(path, self._limits, self._period)
        return (yield from self._finish(route)) if self._finish else route

    def _box(self, positions: Doubles) -> tuple[Doubles, Doubles]:
        """The joints' ranges, widened to hold these. Half a turn is added where there is none."""
        least, most, (low, high) = positions.min(0), positions.max(0), self._limits[:2]
        low = np.where(np.isinf(low), least - math.pi, np.minimum(low, least))
        return low, np.where(np.isinf(high), most + math.pi, np.maximum(high, most))

    def _find_path(self, goals: Goals, random: np.random.Generator) -> Slices[Doubles | None]:
        """Straight if it can be. The longer the trees take, the more goals they are given."""
        checker, trees, start = self._checker, self._trees, goals.start
        source, given = goals.free(checker, self._limits, random), []
        try:
            while (goal := next(source)) is None:
                yield
        except StopIteration as end:
            self.failure = end.value
            return None
        for count in range(1, PATIENCE):
            if goal is not None:
                if checker.first_blocked(line := np.array([start, goal])) < 0:
                    return line
                given.append(goal)
            if count == 1 or trees.full:
                box = self._box(np.array([start, *given]))
                trees.plant(start, *box, given)
            elif goal is not None:
                trees.add_goal(goal)
            yield
            if (path := trees.grow(checker.layout, random, SLICE)) is not None:
                path[1:-1] = path[1:-1].clip(*box)  # for rounding
                return path
            yield
            goal = None if count % GOAL_EVERY else next(source, None)
        self.failure = "no route to the goal was found"
        return None

    def _shortened(self, path: Doubles, random: np.random.Generator) -> Slices[Doubles]:
        count, path = len(path), np.vstack([path, path[-1]])
        layout, speeds = self._checker.layout, self._limits.velocity
        for _ in range(math.ceil((SHORTCUTS + count) / SLICE) if count > 2 else 0):
            yield
            draws = random.random((SLICE, len(speeds) + 2))
            count = self._shorten(layout, path, count, speeds, draws)
        return path[:count]
