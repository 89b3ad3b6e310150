"""Let no action out from which the arm cannot brake clear."""

import math
from collections.abc import Callable

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.collision.checker import Checker, Contact
from lookahead_planner.control.braking import Brake
from lookahead_planner.control.deceleration import decelerations, jerks
from lookahead_planner.tasks.robot import RobotTask

# Seconds from a command to its joint, for want of a model.
USUAL_LAG = 0.1
# A joint has come to rest this many lags after its command has.
SETTLING = 3
# The share of the clearance that braking has to keep. The rest is for errors in tracking a route.
SHARE = 0.5
# A braking path is checked as this many lines. The first are the shortest, since it bends there.
LINES = 8
# To stop is no way to avoid what moves, unless the arm is then safe for this many seconds.
STANDING_SECONDS = 0.5
# A time by which whatever moves has gone out of reach.
LONG_AFTER = 1e6
# An arm whose joints will move by less than this is at rest.
RESTING = 0.01

# From commands, (steps, actions), to the positions before and after each, (steps + 1, joints).
Motion = Callable[[Doubles], Doubles]


class Guard:
    """For a robot whose joints are all commanded. An `age` is that of the checker's scene.

    lag: seconds from a command to its joint.
    braking: whether the last action was replaced. contact: what was in its way, if that is known.
    commands: (steps, actions), the last action that was let out, and the braking after it.
    """

    def __init__(self, task: RobotTask, checker: Checker, lag: float = USUAL_LAG) -> None:
        self._task, self._checker, self._lag, self._period = task, checker, lag, 1 / task.rate
        self._joints, self._brake = len(task.joints), Brake(task)
        self._wraps = task.wraps[: self._joints]
        self._slowing, self._jerk = decelerations(task), jerks(task)
        steps = 1 + self._brake.steps + math.ceil(SETTLING * lag * task.rate)
        self._checked = np.unique(np.ceil(np.linspace(0, 1, LINES + 1) ** 2 * steps).astype(int))
        self._times = self._checked * self._period
        self.commands = np.zeros((steps, len(task.driven)))
        self._sent = np.zeros((4, len(task.driven)))
        self.braking = False
        self.contact: Contact | None = None

    @property
    def last(self) -> Doubles:
        """The last action that it was given or let out."""
        return np.asarray(self._sent[-1])

    def restart(self, state: Doubles) -> None:
        """The robot has long been under the idle command of this state."""
        self._sent[:], self.braking, self.contact = self._task.idle_command(state), False, None

    def overrule(self, action: Doubles) -> None:
        """This went out in place of what `limit` returned."""
        self._sent[-1] = action

    def limit(
        self, state: Doubles, action: Doubles, age: float = 0.0, motion: Motion | None = None
    ) -> Doubles:
        """The position or velocity command to send: the same array, or else one that brakes.

        motion: a model's. Without one, the joints are taken to go wherever their commands do.
        """
        sent, commands, checker = self._sent, self.commands, self._checker
        sent[:-1] = sent[1:]
        sent[-1] = commands[0] = action
        self._brake.after(sent[1:], commands[1:])
        checker.start_from(state[: self._joints])
        path, times = self._path(state, commands, motion), age + self._times
        line = checker.first_blocked(path, SHARE, times)
        self.braking, self.contact = False, None
        if line < 0:
            return action
        instead = np.empty_like(commands)
        self._brake.after(sent[:-1], instead)
        if no_worse(checker, path, self._path(state, instead, motion), times):
            return action
        ends = (checker.obstruction(path[k], 1.0, times[k]) for k in range(line + 1, len(path)))
        self.braking, self.contact = True, next(filter(None, ends), None)
        commands[:], sent[-1] = instead, instead[0]
        return np.array(instead[0])

    def can_brake(self, position: Doubles, velocity: Doubles, age: float = 0.0) -> bool:
        """Whether the line is clear that joints in this state would brake on."""
        seconds = self._seconds(velocity)
        path = np.array([position, position + velocity * (self._lag + seconds / 2)])
        times = age + np.array([0.0, self._lag + seconds])
        self._checker.start_from(position)
        return self._checker.first_blocked(path, SHARE, times) < 0

    def stopping(self, motion: Motion) -> Doubles:
        """Positions a period apart, if braking followed the last action."""
        commands = np.empty_like(self.commands)
        self._brake.after(self._sent[1:], commands)
        return motion(commands)

    def line(self, position: Doubles, velocity: Doubles) -> Doubles:
        """The same for joints in this state, with no model of how they take commands."""
        steps = math.ceil((self._seconds(velocity) + 2 * self._lag) / self._period)
        return slowing_line(position, velocity, steps, self._period)

    def _seconds(self, velocity: Doubles) -> float:
        """That it takes to brake."""
        speed = np.abs(velocity)
        easing = np.minimum(self._slowing / self._jerk, np.sqrt(speed / self._jerk))
        return float((speed / self._slowing).max() + easing.max())

    def _path(self, state: Doubles, commands: Doubles, motion: Motion | None) -> Doubles:
        """The positions at the ends of the lines."""
        if motion:
            return np.asarray(motion(commands)[self._checked])
        position, velocity = state[: self._joints], state[self._joints :]
        if self._task.interface == "position":
            moves = shortest(commands[0] - position, self._wraps) + commands - commands[0]
        else:
            moves = self._lag * velocity + self._period * commands.cumsum(0)
        return np.asarray(position + np.vstack([0 * position, moves])[self._checked])


def slowing_line(position: Doubles, velocity: Doubles, steps: int, period: float) -> Doubles:
    """(steps + 1, joints): the positions of joints that come to rest at a steady rate."""
    shares = np.arange(steps + 1)[:, None] / steps
    return np.asarray(position + velocity * steps * period * shares * (1 - shares / 2))


def no_worse(checker: Checker, path: Doubles, braking: Doubles, times: Doubles) -> bool:
    """Whether braking at once would gain nothing over a path that is blocked."""
    held = np.append(times, times[-1] + STANDING_SECONDS)
    if checker.first_blocked(np.vstack([braking, braking[-1]]), SHARE, held) < 0:
        return False
    never = np.full(len(path), LONG_AFTER)
    if checker.scene.moving and checker.first_blocked(path, SHARE, never) < 0:
        return True
    # Inside the clearance, the least drift of a model counts as coming closer.
    if np.ptp(braking, axis=0).max() > RESTING:
        return False
    return bool(checker.distances(path, never)[-1] > checker.distances(braking, never)[-1])
