"""Let no effort out after which a rigid-body arm cannot brake clear, and inside its limits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.collision.checker import Checker
from lookahead_planner.control.deceleration import decelerations, seconds_to_brake
from lookahead_planner.control.guard import SHARE, no_worse, slowing_line
from lookahead_planner.control.navigation.limits import INSET
from lookahead_planner.costs.limits import command_changes
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.mechanism import Mechanism, parameter_shapes
from lookahead_planner.dynamics.motion import inverse_dynamics
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tracing.compiled import Compiled

# Braking has to end as far inside the limits as a route keeps. So that a goal on a limit can be
# reached and held, it may always end this share of a joint's range from where the joint is.
JITTER = 0.0003
# The last of the speed is taken away over this many periods, or noise would shake the arm.
EASING = 2
# Only a reading that is absurd calls for braking longer than this.
LONGEST_SECONDS = 10.0
# The rows of the settings, and of the scratch.
LOW, HIGH, PLAY, LOWEST, HIGHEST, SLOWING = range(6)
POSITION, VELOCITY, DISTURBANCE, SECONDS = range(4)


class EffortGuard:
    """It brakes on the line that a stop takes. States are those that plans start from.

    checker: None for an arm with no shape. braking: whether the last action was replaced.
    """

    def __init__(self, task: RobotTask, checker: Checker | None, mechanism: Mechanism) -> None:
        self._checker, self._period, joints = checker, 1 / task.rate, len(task.joints)
        low, high = np.transpose(
            [j.position or (-math.inf, math.inf) for j in task.joints.values()]
        )
        ranges = np.nan_to_num(high - low, posinf=0.0)
        places = low + INSET * ranges, high - INSET * ranges, JITTER * ranges
        self._settings = np.array([*places, *task.command_limits, decelerations(task)])
        self._change, self._scratch = command_changes(task)[:, 0], np.zeros((SECONDS + 1, joints))
        self._paths, self._times = np.zeros((2, 3, joints)), np.zeros((2, 3))
        self.braking = False
        self.install(mechanism)
        state, disturbance = np.zeros(2 * joints), np.zeros(joints, np.float32)
        example = state, state, disturbance, 0.0, 0.0, self._paths[0], self._times[0]
        self._line = bind(_line, *self._job, *example)

    def install(self, mechanism: Mechanism) -> None:
        self._mechanism, self._program = mechanism, _braking_program(mechanism.linkage)
        self._job = self._program.address, mechanism.numbers, self._settings, self._scratch

    def __getstate__(self) -> dict[str, Any]:
        return {key: part for key, part in vars(self).items() if key not in ("_program", "_job")}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        vars(self).update(parts)
        self.install(self._mechanism)

    def limit(
        self, batch: Batch, state: Doubles, after: Doubles, action: Doubles, age: float = 0.0
    ) -> bool:
        """Put braking in place of the action that leads from one state to the other, if it has to.

        Return `braking`. age: of the checker's scene, at the first state.
        """
        disturbance, path, times = batch.disturbances[0], self._paths[0], self._times[0]
        inside = self._line(*self._job, state, after, disturbance, age, self._period, path, times)
        self.braking, blocked = False, self._is_blocked(path, times)
        if inside and not blocked:
            return False
        at_once = self._paths[1]
        self._line(*self._job, state, state, disturbance, age, 0.0, at_once, self._times[1])
        self.braking = not inside and self._overrun(path[-1]) > self._overrun(at_once[-1])
        if self._checker and blocked and not self.braking:
            self.braking = not no_worse(self._checker, path, at_once, times)
        if self.braking:
            action[:] = self.brake(state, disturbance, batch.previous[0])
        return self.braking

    def brake(self, state: Doubles, disturbance: Floats, last: Doubles) -> Doubles:
        """The efforts that do so, inside their limits. last: the command before."""
        (position, velocity), period = state.reshape(2, -1), self._period
        slowing = -velocity / max(self._seconds(state, disturbance), EASING * period)
        midway = position + velocity * period / 2, velocity + slowing * period / 2
        efforts = self._mechanism.efforts(*midway, slowing) - disturbance
        efforts = efforts.clip(last - self._change, last + self._change)
        return np.asarray(efforts.clip(*self._settings[LOWEST:SLOWING]))

    def stopping(self, state: Doubles, disturbance: Floats) -> Doubles:
        """Positions a period apart, through which it would brake."""
        seconds = min(LONGEST_SECONDS, self._seconds(state, disturbance))
        steps, (position, velocity) = math.ceil(seconds / self._period), state.reshape(2, -1)
        return slowing_line(position, velocity, max(steps, EASING), self._period)

    def _is_blocked(self, path: Doubles, times: Doubles) -> bool:
        if not (checker := self._checker):
            return False
        if not checker.excuses and checker.first_blocked(path, SHARE, times) < 0:
            return False  # with no need to look for what is too close already
        checker.start_from(path[0])
        return checker.first_blocked(path, SHARE, times) >= 0

    def _seconds(self, state: Doubles, disturbance: Floats) -> float:
        path, times = self._paths[1], self._times[1]
        self._line(*self._job, state, state, disturbance, 0.0, 0.0, path, times)
        return float(times[-1])

    def _overrun(self, end: Doubles) -> float:
        """How far past their limits the joints would come to rest, in all."""
        return float(np.abs(end - end.clip(*self._settings[:PLAY])).sum())


@lru_cache(maxsize=16)
def _braking_program(linkage: Linkage) -> Compiled:
    """`braking_seconds`, with a disturbance on top of each command."""
    shapes, joints = parameter_shapes(linkage), len(linkage.joints)

    def seconds(numbers: Any, settings: Any, scratch: Any) -> Any:
        parameters, settings = shapes.like(numbers), settings.reshape(-1, joints)
        position, velocity, disturbance = scratch.reshape(-1, joints)

        def efforts(*motions: Any) -> Any:
            rows = [inverse_dynamics(linkage, parameters, m) for m in zip(*motions, strict=True)]
            return np.stack(rows) - disturbance

        limits = settings[LOWEST:SLOWING]
        return [seconds_to_brake(efforts, limits, settings[SLOWING], position, velocity)]

    return Compiled(seconds, len(shapes.flat()), (SLOWING + 1) * joints, SECONDS * joints)


@compiled
def _line(
    program: int,
    numbers: Doubles,
    settings: Doubles,
    scratch: Doubles,
    state: Doubles,
    after: Doubles,
    disturbance: Floats,
    age: float,
    step: float,
    path: Doubles,
    times: Doubles,
) -> bool:
    """Write the positions and times of a state, of one `step` seconds after it, and of the end of
    braking from that. Return whether the end is inside the limits.
    """
    joints, inside = len(disturbance), True
    for i in range(joints):
        scratch[POSITION, i], scratch[VELOCITY, i] = after[i], after[joints + i]
        scratch[DISTURBANCE, i] = disturbance[i]
    given = numbers_of(numbers), numbers_of(settings), numbers_of(scratch)
    call(program, (numbers_of(scratch[SECONDS]), given[0], given[1], given[2]))
    seconds = scratch[SECONDS, 0]
    times[0], times[1], times[2] = age, age + step, age + step + seconds
    for i in range(joints):
        end, play = after[i] + after[joints + i] * seconds / 2, settings[PLAY, i]
        path[0, i], path[1, i], path[2, i] = state[i], after[i], end
        low, high = min(settings[LOW, i], state[i] - play), max(settings[HIGH, i], state[i] + play)
        inside &= low <= end <= high
    return inside
