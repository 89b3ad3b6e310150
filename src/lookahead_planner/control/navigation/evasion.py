"""Whether something that moves will cross the arm's course, and where the arm can go instead."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.control.navigation.course import Course
from lookahead_planner.control.navigation.forecast import Forecast
from lookahead_planner.control.navigation.glide import Glide
from lookahead_planner.routes.timing import Limits
from lookahead_planner.tasks.robot import RobotTask

# A course is given up for what will cross it within the first of these times. One is taken only if
# it is clear for the second, with as much to spare as an obstacle moves in the third.
THREAT_SECONDS, SAFE_SECONDS, SPARE_SECONDS = 1.5, 2.0, 0.03
# A course is compared with what moves at instants this far apart, or at every period.
SAMPLE_SECONDS = 0.02
# Poses that are drawn in a decision, the nearest and the furthest in seconds at top speed, and how
# many of them the way is tried to.
DRAWN, NEAREST, FURTHEST, TRIED = 192, 0.02, 0.5, 8
# If no way is safe, another has to be this many metres better to be worth a change of course.
BETTER = 0.005


class Evasion:
    """A path starts as the course's `ahead` does, and its last position is held."""

    def __init__(
        self, task: RobotTask, forecast: Forecast, course: Course, limits: Limits, glide: Glide
    ) -> None:
        self._forecast, self._course, self._limits, self._glide = forecast, course, limits, glide
        self._rate, stride = task.rate, max(round(SAMPLE_SECONDS * task.rate), 1)
        self._steps = np.arange(0, math.ceil(SAFE_SECONDS * task.rate) + 1, stride)
        self._times = (course.lead + self._steps) / task.rate
        self._soon = self._steps <= THREAT_SECONDS * task.rate
        self._swept = Checker(forecast.movers.body, Scene({}), task.clearance)
        self._rng = np.random.default_rng([task.planner.seed, 3])

    def threat(self, path: Doubles) -> str:
        """The name of what will soon cross this path; empty if nothing will."""
        movers = self._forecast.movers
        near = movers.scene.moving and self._distances(path)[self._soon].min() < movers.clearance
        return self.crossing(path) if near else ""

    def crossing(self, path: Doubles) -> str:
        """The name of what will come closest to it."""
        worst = self._distances(path).argmin()
        position = path[min(self._steps[worst], len(path) - 1)]
        return self._forecast.movers.nearest(
            position, self._forecast.age + self._times[worst]
        ).other

    def safe(self, path: Doubles) -> bool:
        return not self._forecast.movers.scene.moving or self._spare(path) >= 0

    def escape(self) -> Doubles | None:
        """A safe path to a pose near where the arm can stop, or else a safer one than its own."""
        around, best, most = self._course.around, None, self._spare(self._course.ahead) + BETTER
        for refuge in self._refuges(around):
            path = self._glide(around, refuge)
            if path is None or (spare := self._spare(path)) <= min(most, 0.0):
                continue
            if not self._forecast.blocks(path, 1.0):
                best, most = path, spare
                if spare >= 0:
                    break
        return best

    def _refuges(self, around: Doubles) -> Doubles:
        """Poses that nothing will pass through, the nearest first; or those that come closest."""
        limits, forecast = self._limits, self._forecast
        velocity = (around[2] - around[0]) * self._rate / 2
        easing = limits.acceleration / limits.jerk
        stop = around[1] + velocity * (np.abs(velocity) / limits.acceleration + easing).max() / 2
        directions = self._rng.normal(size=(DRAWN, len(stop)))
        directions /= np.abs(directions).max(1, keepdims=True)
        seconds = np.append(0, np.geomspace(NEAREST, FURTHEST, DRAWN - 1))[:, None]
        poses = (stop + seconds * limits.velocity * directions).clip(limits.low, limits.high)
        self._swept.scene.sweep(forecast.movers.scene, forecast.age + self._times[-1])
        short = np.maximum(self._needed - self._swept.distances(poses), 0)
        chosen = np.argsort(short, kind="stable")
        # The way to the nearest may lead through the obstacle, so some further ones are tried too.
        spread = np.geomspace(1, max(int((short == 0).sum()), TRIED), TRIED).astype(int) - 1
        return np.asarray(poses[chosen[np.maximum(spread, np.arange(TRIED))]])

    @property
    def _needed(self) -> float:
        movers = self._forecast.movers
        return movers.clearance + SPARE_SECONDS * movers.scene.speed

    def _spare(self, path: Doubles) -> float:
        return float(self._distances(path).min()) - self._needed

    def _distances(self, path: Doubles) -> Doubles:
        positions = path.take(self._steps, 0, mode="clip")
        return self._forecast.movers.distances(positions, self._forecast.age + self._times)
