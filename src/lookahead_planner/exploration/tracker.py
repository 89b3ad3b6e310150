"""Explore an arm under efforts: follow a `Course` by computed torque, on a model that adapts."""

import logging
import math

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.costs.limits import command_changes
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.exploration.base import Exploring
from lookahead_planner.exploration.course import Course
from lookahead_planner.exploration.estimator import DELAYS, Estimator
from lookahead_planner.exploration.unknowns import Unknowns, random_poses
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

WARM_UP_SECONDS = 5.0
# The velocity loop's gain, a second, loses this phase to the delays, and is at most that.
PHASE, MOST_GAIN = 0.5, 40.0
FILTER_SECONDS = 0.005
# The position loop has this share of that gain, and adds up to that share of a joint's top speed.
POSITION_SHARE, CATCH_UP = 0.25, 0.15
# A joint is lost if it is this many seconds at top speed from its course.
LOST_SECONDS = 0.6


class Tracker(Exploring):
    def __init__(self, task: RobotTask, seed: int) -> None:
        super().__init__(task)
        self._period, self._wraps = 1 / task.rate, task.wraps[: len(task.joints)]
        self._limits, self._change = task.command_limits, command_changes(task)[:, 0]
        unknowns = Unknowns(task)
        for body, flaw in [pair for pair in unknowns.flaws.items() if "mass" in pair[1]][:1]:
            log.warning(
                "the URDF gives the link '%s' %s, so the first efforts are a guess", body, flaw
            )
        guess = unknowns.mechanism(unknowns.first)
        inertia = guess.mass_matrix(random_poses(task)).diagonal(0, 1, 2).max(0)
        self._course = Course(task, seed, guess, inertia)
        self._estimator = Estimator(task, unknowns, self._course.top)
        self.surroundings = self._course.surroundings
        self._begun = self._known = False
        # These compile, which the first decision has no time for.
        unknowns.regressor(*np.zeros((4, len(inertia))))
        guess.holding(0 * inertia)

    @property
    def mechanism(self) -> Mechanism:
        return self._estimator.mechanism

    def reset(self, rows: ArrayLike | None) -> None:
        """After a stop it starts slowly again, and keeps what it has learned."""
        self._begun = False
        self._course.reset(rows)

    def overrule(self, action: Doubles) -> None:
        self._sent = action

    def command(self, state: Doubles) -> Doubles:
        estimator, course = self._estimator, self._course
        if self._begun:
            estimator.observe(state, self._sent, self._pushed, self._miss)
            course.arm = estimator.mechanism
        else:
            self._begin(state)
        self._past[1:] = self._past[:-1]
        self._past[0] = course.motion(state)
        wanted = self._effort(state)
        within = wanted.clip(*self._limits)
        spent = (within != wanted).any()
        course.boldness = -1.0 if spent else 0.0 if estimator.lagging else 1 / WARM_UP_SECONDS
        self._sent = within.clip(self._sent - self._change, self._sent + self._change)
        return self._sent

    def _begin(self, state: Doubles) -> None:
        holding = self.mechanism.holding(state[0]).clip(*self._limits)
        # An arm that is known to need its weight borne has had it borne until now.
        known = self._known or self.task.gravity_compensation is not None
        self._sent = holding if known else self.task.idle_command(state[0])
        self._estimator.restart(state, holding)
        self._miss, self._begun, self._known = 0 * holding, True, True
        rest = [state[0], self._miss, self._miss]
        self._past = np.tile(rest, (math.ceil(DELAYS[-1] / self._period) + 2, 1, 1))

    def _effort(self, state: Doubles) -> Doubles:
        """For the course's newest motion. The state is compared with the one that is now due."""
        estimator, top, period = self._estimator, self._course.top, self._period
        late = estimator.delay + period / 2
        steps, share = divmod(late / period, 1)
        due = [1 - share, share] @ self._past[int(steps) : int(steps) + 2].swapaxes(0, 1)
        self._error = error = shortest(due[0] - state[0], self._wraps)
        for i in np.flatnonzero(np.abs(error) > LOST_SECONDS * top):
            raise Fault(
                Kind.BLOCKED,
                f"joint '{list(self.task.joints)[i]}' does not follow its commands; "
                "is it blocked, or its motor reversed or too weak?",
            )
        delays = estimator.delay + max(period, FILTER_SECONDS) + FILTER_SECONDS
        gain = min(PHASE / delays, MOST_GAIN)
        catch_up = (POSITION_SHARE * gain * error).clip(-CATCH_UP * top, CATCH_UP * top)
        miss = due[1] + catch_up - state[1]
        self._miss = self._miss + min(1, period / FILTER_SECONDS) * (miss - self._miss)
        velocity, acceleration = self._past[0, 1] + catch_up, self._past[0, 2] + gain * self._miss
        self._pushed = estimator.direction(velocity)
        rows = estimator.unknowns.regressor(
            state[0] + late * state[1], velocity, acceleration, self._pushed
        )
        return np.asarray(rows @ estimator.values)
