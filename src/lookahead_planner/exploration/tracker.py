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
from lookahead_planner.exploration.odometer import Odometer
from lookahead_planner.exploration.unknowns import Unknowns
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

WARM_UP_SECONDS = 5.0
# The velocity loop's gain, a second, loses this phase to the delays, and is at most that.
PHASE, MOST_GAIN = 0.5, 40.0
FILTER_SECONDS = 0.005
# The position loop has this share of that gain, and adds up to that share of a joint's top speed.
POSITION_SHARE, CATCH_UP = 0.25, 0.15
# A joint with dry friction has gears, and so inertia that may not have shown yet. A velocity that
# is off by its top speed is opposed by this share of that friction.
GEARED = 0.7
# A joint that chatters is lighter than it is taken for. Its gain falls e-fold in so long, to no
# less than this share, and comes back in that time.
CALMING_SECONDS, LEAST_TRUST, TRUSTING_SECONDS = 0.02, 1e-3, 0.3
# The course backs off if `command_rate` holds an effort back for so long. That counts as delay
# for this long.
SLEW_SECONDS, SLEW_MEMORY = 0.03, 1.0
# A joint is lost if it is this many seconds at top speed from its course, or if it moves at so
# many times its velocity limit, or so many times that top speed.
LOST_SECONDS, LOST_LIMITS, LOST_TOPS = 0.6, 1.5, 10.0


class Tracker(Exploring):
    """For a robot with a URDF, whose joints are all driven."""

    def __init__(self, task: RobotTask, seed: int) -> None:
        super().__init__(task)
        self._period, self._wraps = 1 / task.rate, task.wraps[: len(task.joints)]
        self._limits, self._change = task.command_limits, command_changes(task)[:, 0]
        unknowns = Unknowns(task)
        if unknowns.massless:
            words = "the URDF gives the link '%s' no usable mass, so the first efforts are a guess"
            log.warning(words, unknowns.massless[0])
        self._course = Course(task, seed, unknowns.mechanism(unknowns.first))
        self._estimator = Estimator(task, unknowns, self._course.top)
        self.surroundings = self._course.surroundings
        stated = np.abs([j.velocity or (0, math.inf) for j in task.joints.values()]).max(1)
        self._runaway = np.minimum(LOST_LIMITS * stated, LOST_TOPS * self._course.top)
        self._trust, self._slew, self._begun = np.ones(len(task.joints)), 0.0, False
        self._known = task.gravity_compensation is not None
        unknowns.regressor(*np.zeros((4, len(task.joints))))  # a decision has no time to compile

    @property
    def mechanism(self) -> Mechanism:
        return self._estimator.proven

    def reset(self, rows: ArrayLike | None) -> None:
        """After a stop it starts slowly again, and keeps what it has learned."""
        self._begun = False
        self._course.reset(rows)

    def overrule(self, action: Doubles) -> None:
        self._sent = action

    def command(self, state: Doubles) -> Doubles:
        estimator, course = self._estimator, self._course
        if self._begun:
            self._check(state)
            self._odometer.check(state)
            estimator.observe(state, self._sent, self._pushed, self._lack)
        else:
            self._begin(state)
            self._check(state)
        course.arm = estimator.mechanism
        self._past[1:] = self._past[:-1]
        self._past[0] = course.motion(state)
        wanted = self._effort(state)
        within = wanted.clip(*self._limits)
        slew = self._period * ((np.abs(within - self._sent) / self._change).max() - 1)
        self._slew = max(slew, self._slew * math.exp(-self._period / SLEW_MEMORY))
        if slew > SLEW_SECONDS or (within != wanted).any():
            course.boldness = -1.0
        else:
            course.boldness = 0.0 if estimator.lagging else 1 / WARM_UP_SECONDS
        self._sent = within.clip(self._sent - self._change, self._sent + self._change)
        return self._sent

    def _begin(self, state: Doubles) -> None:
        holding = self.mechanism.holding(state[0]).clip(*self._limits)
        # Whatever held the arm until now sent that, unless it may have been the drive.
        self._sent = holding if self._known else self.task.idle_command(state[0])
        self._estimator.restart(state, holding)
        self._lack, self._pushed = np.zeros((2, len(holding)))
        self._begun = self._known = True
        self._odometer = Odometer(self.task, self._course.top, state)
        rest = [state[0], self._lack, self._lack]
        self._past = np.tile(rest, (math.ceil(DELAYS[-1] / self._period) + 2, 1, 1))

    def _check(self, state: Doubles) -> None:
        """Raise for a joint that is lost, before that state can spoil what holds the arm."""
        off = np.abs(shortest(self._past[0, 0] - state[0], self._wraps))
        lost = (off > LOST_SECONDS * self._course.top) | (np.abs(state[1]) > self._runaway)
        for i in np.flatnonzero(lost):
            words = (
                "does not follow its commands; is it blocked, or its motor reversed or too weak?"
            )
            if self._estimator.starting:
                stated = "stated" if self.task.gravity_compensation is None else "right"
                words = (
                    f"set off at {abs(state[1, i]):.3g}, too fast for its 'velocity' limit; is the "
                    f"task's 'gravity_compensation' {stated}, and is any axis or motor reversed?"
                )
            raise Fault(Kind.BLOCKED, f"joint '{list(self.task.joints)[i]}' {words}")

    def _effort(self, state: Doubles) -> Doubles:
        """For the course's newest motion. The state is compared with the one that is now due."""
        estimator, top, period = self._estimator, self._course.top, self._period
        late = estimator.delay + period / 2
        steps, share = divmod(late / period, 1)
        due = [1 - share, share] @ self._past[int(steps) : int(steps) + 2].swapaxes(0, 1)
        error = shortest(due[0] - state[0], self._wraps)
        delays = estimator.delay + self._slew + max(period, FILTER_SECONDS) + FILTER_SECONDS
        gain = min(PHASE / delays, MOST_GAIN)
        growth = np.where(estimator.jitter.chatter, -1 / CALMING_SECONDS, 1 / TRUSTING_SECONDS)
        self._trust = (self._trust * np.exp(period * growth)).clip(LEAST_TRUST, 1)

        catch_up = (POSITION_SHARE * gain * error).clip(-CATCH_UP * top, CATCH_UP * top)
        self._lack += min(1, period / FILTER_SECONDS) * (due[1] + catch_up - state[1] - self._lack)
        velocity = self._past[0, 1] + catch_up
        acceleration = self._past[0, 2] + gain * self._trust * self._lack
        self._pushed = estimator.direction(velocity)
        motion = state[0] + late * state[1], velocity, acceleration, self._pushed
        damping = GEARED * estimator.mechanism.parameters.dry / top * self._trust * self._lack
        return np.asarray(estimator.unknowns.regressor(*motion) @ estimator.values + damping)
