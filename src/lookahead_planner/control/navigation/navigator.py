"""Take the arm to its goal, by a course that stays clear as goals and obstacles change."""

import logging
from collections.abc import Callable

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.navigation.course import Course
from lookahead_planner.control.navigation.evasion import Evasion
from lookahead_planner.control.navigation.forecast import Forecast
from lookahead_planner.control.navigation.glide import Glide
from lookahead_planner.control.navigation.goals import Goal
from lookahead_planner.control.navigation.limits import stray_limits
from lookahead_planner.control.navigation.retreat import DEEP, Retreat
from lookahead_planner.control.navigation.router import Router
from lookahead_planner.control.navigation.strength import Strength
from lookahead_planner.control.reference import Trajectory
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.routes.timing import Limits
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

# Each time that the arm leaves its course, the next route takes as long again, up to this often.
MOST_STRAYS = 3
# From rest, a route is quicker than a glide that takes longer than this.
GLIDE_SECONDS = 0.6
# At the end of its course, the arm is compared with its goal at intervals of this many seconds.
ARRIVAL_SECONDS = 1.0

# Gives the positions, a period apart, through which the arm would brake.
Stopping = Callable[[], Doubles]


class Navigator:
    """goal: None until it is first aimed.

    The course ends at `_heading`, unless the router is still at work on that. With no heading, it
    merely comes to rest.
    """

    def __init__(
        self,
        task: RobotTask,
        forecast: Forecast,
        limits: Limits,
        kinematics: InverseKinematics | None,
        strength: Strength,
        delay: float,
    ) -> None:
        self._task, self._forecast, self._wraps = task, forecast, task.wraps[: len(task.joints)]
        self._course, self._glide = Course(task, delay, limits), Glide(limits, 1 / task.rate)
        self._evasion = Evasion(task, forecast, self._course, limits, self._glide)
        self._retreat = Retreat(forecast.checker, limits)
        self._strength = strength
        self._router = Router(task, forecast, limits, kinematics, self._strength)
        self._strays = stray_limits(task, limits)
        self.goal: Goal | None = None
        self._heading: Goal | None = None
        self._still = forecast.still
        self.restart()

    @property
    def obstruction(self) -> str:
        return self._trouble or self._delay

    def restart(self) -> None:
        """The arm is no longer on the course."""
        self._lost, self._strayed, self._trouble, self._delay = True, 0, "", ""
        self._tried: Goal | None = None  # the last for which a retreat was sought

    def aim(self, goal: Goal) -> None:
        """The same goal again changes nothing."""
        if self.goal and goal.key == self.goal.key:
            return
        if (self._trouble or self._strayed) and not goal.near(self.goal):
            self._strayed, self._trouble = 0, ""
        self.goal = goal

    def hold(self, goal: Goal, position: Doubles) -> None:
        """Take over an arm that is at rest here, at this goal."""
        self._course.restart(position, position[None])
        self._router.cancel()
        self.goal = self._heading = goal
        self._lost = False

    def steer(self, position: Doubles, stopping: Stopping, until: float) -> Trajectory | None:
        """Once a decision. Return the reference from now on, if it has changed."""
        course, forecast = self._course, self._forecast
        still, self._still, self._delay = self._still, forecast.still, ""
        changed = still is not forecast.still and len(course.ahead) > 1
        if self._lost or self._has_strayed(position) or (changed and forecast.blocks(course.ahead)):
            self._stop(position, stopping())
        if threat := self._evasion.threat(course.ahead):
            self._evade(position, stopping)
            self._delay = f"the arm is getting out of the way of '{threat}'"
        if forecast.crowded and self._is_stuck(still is not forecast.still):
            return course.advance()
        if self._heading is not self.goal:
            self._turn(position, stopping)
        self._router.advance(until)
        if self._router.route is not None:
            self._depart(self._router.route)
        elif self._router.failure:
            self._report(self._router.failure)
        elif self._router.slow:
            self._delay = "no route has been found yet"
        elif self._heading is self.goal and not self._router.busy:
            self._check_arrival(position)
        return course.advance()

    def _is_stuck(self, changed: bool) -> bool:
        """If the course ends inside an obstacle, lead it out before any goal, or say why not."""
        goal, end, retreat = self.goal, self._course.end, self._retreat
        if not (goal and (depth := retreat.depth(end))):
            return False
        if goal.miss(end) and (changed or self._tried is not goal):
            self._tried, out = goal, retreat.end(end)
            path = None if out is None else self._glide(self._course.around, out)
            if path is not None and not self._forecast.blocks(path):
                self._take(path, goal)
                self._router.begin(goal, self._course.end, 1 + self._strayed)
                return False
        if depth > DEEP:
            contact, self._heading = retreat.contact(end), None
            self._router.cancel()
            self._report(f"link '{contact.link}' is inside '{contact.other}'")
        return depth > DEEP

    def _has_strayed(self, position: Doubles) -> bool:
        off = np.abs(shortest(position - self._course.present, self._wraps))
        if (off <= self._strays).all():
            return False
        self._strayed = min(self._strayed + 1, MOST_STRAYS)
        if self._strayed == MOST_STRAYS:
            name = list(self._task.joints)[(off / self._strays).argmax()]
            self._report(f"joint '{name}' does not keep to its route; something may be holding it")
        return True

    def _stop(self, position: Doubles, path: Doubles) -> None:
        self._course.restart(position, path)
        self._router.cancel()
        self._heading, self._lost = None, False

    def _evade(self, position: Doubles, stopping: Stopping) -> None:
        if len(self._course.ahead) > 1 and self._evasion.safe(path := stopping()):
            self._stop(position, path)
        elif (escape := self._evasion.escape()) is not None:
            self._take(escape, None)

    def _turn(self, position: Doubles, stopping: Stopping) -> None:
        """Towards a goal that the course does not lead to."""
        goal, course, router = self.goal, self._course, self._router
        assert goal
        moving = len(course.ahead) > 1
        if (path := self._glide_to(goal, moving)) is not None:
            self._take(path, goal)
        elif not ((moving or router.busy) and goal.near(self._heading)):
            if moving and self._heading and not (router.busy or router.failure):
                self._stop(position, stopping())
            self._heading = goal
            router.begin(goal, course.end, 1 + self._strayed)

    def _glide_to(self, goal: Goal, moving: bool) -> Doubles | None:
        target = goal.joints_from(self._course.end)
        path = None if target is None else self._glide(self._course.around, target)
        if path is None or not (moving or len(path) <= GLIDE_SECONDS * self._task.rate):
            return None
        return path if self._strength.stretch(path) == 1 and self._clear(path, len(path)) else None

    def _depart(self, route: Doubles) -> None:
        for path, unchecked in self._course.joins(route):
            if self._clear(path, unchecked):
                self._take(path, self._heading)
                return
        self._delay = self._delay or f"the arm is waiting for '{self._evasion.crossing(path)}'"

    def _clear(self, path: Doubles, unchecked: int) -> bool:
        return self._evasion.safe(path) and not self._forecast.blocks(path[:unchecked], 1.0)

    def _take(self, path: Doubles, heading: Goal | None) -> None:
        self._course.turn_into(path)
        self._router.cancel()
        self._heading = heading
        if heading and self._strayed < MOST_STRAYS:
            self._trouble = ""

    def _check_arrival(self, position: Doubles) -> None:
        assert self.goal
        steps = round(self._course.rested * self._task.rate)
        due = steps > 0 and not steps % max(round(ARRIVAL_SECONDS * self._task.rate), 1)
        if not (due or (steps > 0 and self._trouble)):
            return
        if not (miss := self.goal.miss(position)):
            self._strayed, self._trouble = 0, ""
        elif contact := self._forecast.in_the_way(self._course.end, 1.0):
            self._report(f"{miss}, since link '{contact.link}' has to keep off '{contact.other}'")
        else:
            self._report(f"the arm has stalled, and {miss}")

    def _report(self, trouble: str) -> None:
        if not self._trouble:
            log.warning("%s", trouble)
        self._trouble = trouble
