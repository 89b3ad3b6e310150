"""Where the joints are wanted over time, and that laid out for each step of a plan."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask, shortest
from lookahead_planner.control.interface import numbers
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.errors import LookaheadError
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

MAX_POINTS = 1_000_000
Trajectory = tuple[Doubles, Doubles]
NOW = np.zeros(1)
INTERFACES = ("effort", "velocity", "position")


class Joints(NamedTuple):
    """readings: (2, joints). A joint that keeps to a trajectory reports the first times its mean
    velocity over a step, as that was the second's number of steps ago.

    interface: its place in `INTERFACES`. period: seconds.
    """

    wraps: Mask
    driven: Indices
    readings: Doubles
    interface: int
    period: float


class Reference:
    """Points joined by straight lines, of which the last is held. A goal is one point."""

    def __init__(self, task: RobotTask, dynamics: Dynamics | None = None) -> None:
        self._names, count = list(task.joints), len(task.joints)
        self._limits = np.array(
            [j.position or (-MAX_NUMBER, MAX_NUMBER) for j in task.joints.values()], float
        )
        interface, readings = INTERFACES.index(task.interface), _readings(task, dynamics)
        self._joints = Joints(
            task.wraps[:count], np.array(task.driven), readings, interface, 1 / task.rate
        )
        self.times, self.positions = (
            NOW,
            np.array([[j.target for j in task.joints.values()]], float),
        )
        self._steps, self._laid_out = 0, False
        self._first_fault = bind(_first_fault, NOW, self.positions, self._limits)
        self._lay_out = bind(
            _lay_out, self._joints, NOW, self.positions, 0.0, np.zeros((0, 0), "f4")
        )

    @property
    def present(self) -> Doubles:
        """(joints,), at the time of the last decision."""
        now, times = max(self._steps - 1, 0) * self._joints.period, self.times
        after = min(int(np.searchsorted(times, now)), len(times) - 1)
        if not (after and now < times[after]):
            return np.array(self.positions[after])
        change = shortest(self.positions[after] - self.positions[after - 1], self._joints.wraps)
        share = (times[after] - now) / (times[after] - times[after - 1])
        return np.asarray(self.positions[after] - share * change)

    def checked_goal(self, goal: ArrayLike) -> Trajectory:
        """As a trajectory."""
        positions = numbers("goal", goal)
        if positions.size != len(self._names) or positions.ndim > 1:
            raise LookaheadError(
                f"a goal is one position for each of {self._names}, "
                f"not an array of shape {positions.shape}"
            )
        positions = positions.reshape(1, -1)
        if (fault := self._first_fault(NOW, positions, self._limits)) >= 0:
            raise LookaheadError(self._explain("the goal", positions[0], fault - 1))
        return NOW, positions

    def checked(self, times: ArrayLike, positions: ArrayLike) -> Trajectory:
        seconds, points = numbers("list of times", times), numbers("trajectory", positions)
        if seconds.ndim != 1 or points.shape != (len(seconds), len(self._names)):
            raise LookaheadError(
                f"a trajectory is (n,) times and (n, {len(self._names)}) positions, "
                f"for {self._names}; not {seconds.shape} and {points.shape}"
            )
        if not 0 < len(seconds) <= MAX_POINTS:
            raise LookaheadError(
                f"a trajectory has 1 to {MAX_POINTS:,} points, not {len(seconds):,}"
            )
        if (fault := self._first_fault(seconds, points, self._limits)) >= 0:
            point, column = divmod(fault, len(self._names) + 1)
            if column:
                raise LookaheadError(self._explain(f"point {point}", points[point], column - 1))
            raise LookaheadError(
                f"times must rise from 0 or more, but point {point} has {seconds[point]:g}"
            )
        return seconds, points

    def follow(self, times: Doubles, positions: Doubles) -> None:
        """From the next decision on. They have been checked."""
        self.times, self.positions, self._steps, self._laid_out = times, positions, 0, False

    def forget_layout(self) -> None:
        """The next decision has another table."""
        self._laid_out = False

    def advance(self, table: Floats, states: Doubles, delay: float) -> None:
        """Write a decision's `Batch.reference`, and move on a period.

        delay: seconds from the decision to the state that its plan starts from.
        """
        if not self._laid_out:
            if self.times[0] > 0:  # it sets off from where the robot is
                if (states[:, : len(self._names)] != states[0, : len(self._names)]).any():
                    raise LookaheadError("a trajectory for many states has to begin at time 0")
                start = states[0, : len(self._names)].clip(*self._limits.T)
                self.times, self.positions = (
                    np.append(0, self.times),
                    np.vstack([start, self.positions]),
                )
            now = self._steps * self._joints.period + delay
            self._laid_out = self._lay_out(self._joints, self.times, self.positions, now, table)
        self._steps += 1

    def _explain(self, what: str, positions: Doubles, joint: int) -> str:
        why = "outside its position limits" if math.isfinite(positions[joint]) else "not finite"
        return f"{what} for joint '{self._names[joint]}', {positions[joint]:g}, is {why}"


def _readings(task: RobotTask, dynamics: Dynamics | None) -> Doubles:
    """See `Joints`. Under an effort, a reading is the velocity at the step's end. A position servo
    has by then slowed down, and a motor that lags has not yet reached its speed: the model knows.
    """
    count = len(task.joints)
    readings = np.outer([1.0, -0.5], np.ones(count))
    if dynamics and task.interface != "effort":
        goal = at_goal(task)
        state = np.pad(goal.state, (0, len(dynamics.all_wraps) - 2 * count))
        with np.errstate(all="ignore"):
            slopes = dynamics.linearise(state, goal.action)[1]
            for a, i in enumerate(task.driven):
                # With the command eliminated: next velocity = gain * move + echo * velocity.
                gain = slopes[count + i, len(state) + a] / slopes[i, len(state) + a]
                echo = 1 + slopes[count + i, count + i] - gain * slopes[i, count + i]
                if gain > 0 and echo < 0.5:
                    readings[:, i] = min(gain / task.rate / (1 - echo), 2), echo / (1 - echo)
    return readings


@compiled
def _first_fault(times: Doubles, positions: Doubles, limits: Doubles) -> int:
    """Its place among the points' numbers, each point's time first; or -1."""
    for k in range(len(times)):
        if not (0 <= times[k] < np.inf and (k == 0 or times[k] > times[k - 1])):
            return k * (len(limits) + 1)
        for i in range(len(limits)):
            if not limits[i, 0] <= positions[k, i] <= limits[i, 1]:
                return k * (len(limits) + 1) + i + 1
    return -1


@compiled
def _lay_out(joints: Joints, times: Doubles, positions: Doubles, now: float, table: Floats) -> bool:
    """Return whether the table will stay as it is. now: the time at which the plan starts."""
    count, actions, period = len(joints.wraps), len(joints.driven), joints.period
    first, last = 0, len(times)
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if times[middle] <= now else (first, middle)
    a = 0
    for i in range(count):
        driven = a < actions and joints.driven[a] == i
        point, before = _position(times, positions, i, joints.wraps[i], first, now)
        point, after = _position(times, positions, i, joints.wraps[i], point, now + period)
        speed = earlier = _apart(after, before, joints.wraps[i]) / period
        for t in range(len(table)):
            point, further = _position(
                times, positions, i, joints.wraps[i], point, now + (t + 2) * period
            )
            later = _apart(further, after, joints.wraps[i]) / period
            bend = (later - earlier) / 2 if t else later - speed
            table[t, actions + i] = _apart(after, 0.0, joints.wraps[i])
            table[t, actions + count + i] = joints.readings[0, i] * (
                speed - joints.readings[1, i] * bend
            )
            if driven:
                table[t, a] = (0.0, speed, after)[joints.interface]
            after, earlier, speed = further, speed, later
        a += driven
    return bool(now >= times[-1])


@part
def _position(
    times: Doubles, positions: Doubles, joint: int, wraps: bool, point: int, time: float
) -> tuple[int, float]:
    """The last point that is not after a time, searched from `point` on, and the position then."""
    while point + 1 < len(times) and times[point + 1] <= time:
        point += 1
    position = positions[point, joint]
    if point + 1 < len(times):
        share = (time - times[point]) / (times[point + 1] - times[point])
        position += share * _apart(positions[point + 1, joint], position, wraps)
    return point, position


@part
def _apart(a: float, b: float, wraps: bool) -> float:
    return a - b - math.tau * np.rint((a - b) / math.tau) if wraps else a - b
