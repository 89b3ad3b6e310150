"""Where the joints are wanted over time, and that laid out for each step of a plan."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Floats, Indices, Mask, shortest
from lookahead_planner.control.interface import numbers
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.rollout.compiler import bind, compiled, part
from lookahead_planner.rollout.lanes import call, numbers_of
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask

MAX_POINTS = 1_000_000
Trajectory = tuple[Doubles, Doubles]
NOW = np.zeros(1)
SOUND, BEYOND = -1, -2
INTERFACES = ("effort", "velocity", "position")


class Joints(NamedTuple):
    """readings: (2, joints, joints). Joints that keep to a trajectory report the first times their
    mean velocities over a step, less the second times how much those change in a step.

    interface: its place in `INTERFACES`. period: seconds. motion: (9, joints), scratch.
    most: (3, joints), the greatest acceleration, and the lowest and the highest effort.
    """

    wraps: Mask
    driven: Indices
    readings: Doubles
    interface: int
    period: float
    motion: Doubles
    most: Doubles


class Reference:
    """Points joined by straight lines, of which the last is held. A goal is one point.

    beyond: whether the last that passed its check ends outside the `trusted` positions.
    """

    def __init__(
        self,
        task: RobotTask,
        dynamics: Dynamics | None = None,
        trusted: list[tuple[float, float]] | None = None,
    ) -> None:
        self._names, count = list(task.joints), len(task.joints)
        limits = [joint.position or (-MAX_NUMBER, MAX_NUMBER) for joint in task.joints.values()]
        self._limits, self.beyond = np.hstack([limits, trusted or limits], dtype=float), False
        interface, readings = INTERFACES.index(task.interface), _readings(task, dynamics)
        most = np.zeros((3, count))
        most[0] = [joint.acceleration or math.inf for joint in task.joints.values()]
        most[1:, task.driven] = task.command_limits
        self._joints = Joints(
            task.wraps[:count],
            np.array(task.driven),
            readings,
            interface,
            1 / task.rate,
            np.zeros((9, count)),
            most,
        )
        self._swings = task.swings
        self._mechanism: Mechanism | None = None
        self.times, self.positions = (
            NOW,
            np.array([[j.target for j in task.joints.values()]], float),
        )
        self._steps, self._laid_out = 0, False
        self._first_fault = bind(_first_fault, NOW, self.positions, self._limits)
        table = np.zeros((0, 0), "f4")
        self._lay_out = bind(_lay_out, self._joints, 0, NOW, NOW, self.positions, 0.0, table)

    def install(self, mechanism: Mechanism | None) -> None:
        """From now on, the efforts that are wanted are those that give this mechanism the motion.

        A robot that swings cannot make every motion, so it is left with efforts of zero.
        """
        if mechanism and not self._swings:
            self._mechanism, self._laid_out = mechanism, False
            self._inverse()  # so that no decision has to compile it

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

    @property
    def remaining(self) -> Doubles:
        """(n, joints): the points after that time, and always the last. It is not a copy."""
        now = max(self._steps - 1, 0) * self._joints.period
        return self.positions[min(np.searchsorted(self.times, now, "right"), len(self.times) - 1) :]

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
        self.beyond = fault == BEYOND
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
        self.beyond = fault == BEYOND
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
            if self.times is not NOW and self.times[0] > 0:  # it sets off from where the robot is
                if (states[:, : len(self._names)] != states[0, : len(self._names)]).any():
                    raise LookaheadError("a trajectory for many states has to begin at time 0")
                start = states[0, : len(self._names)].clip(*self._limits.T[:2])
                self.times, self.positions = (
                    np.append(0, self.times),
                    np.vstack([start, self.positions]),
                )
            now = self._steps * self._joints.period + delay
            points = self.times, self.positions
            self._laid_out = self._lay_out(self._joints, *self._inverse(), *points, now, table)
        self._steps += 1

    def _inverse(self) -> tuple[int, Doubles]:
        """The address of the inverse dynamics, or 0 if there are none; and their numbers."""
        mechanism = self._mechanism
        return (mechanism.compiled("efforts").address, mechanism.numbers) if mechanism else (0, NOW)

    def _explain(self, what: str, positions: Doubles, joint: int) -> str:
        why = "outside its position limits" if math.isfinite(positions[joint]) else "not finite"
        return f"{what} for joint '{self._names[joint]}', {positions[joint]:g}, is {why}"


def _readings(task: RobotTask, dynamics: Dynamics | None) -> Doubles:
    """See `Joints`. Under an effort, a reading is the velocity at the step's end. A position servo
    has by then slowed down, and a motor that lags has not yet reached its speed: the model knows.
    """
    count = len(task.joints)
    readings, driven = np.multiply.outer([1.0, -0.5], np.eye(count)), np.array(task.driven)
    if dynamics and task.interface != "effort":
        goal = at_goal(task)
        state = np.pad(goal.state, (0, len(dynamics.all_wraps) - 2 * count))
        with np.errstate(all="ignore"):
            slopes = np.nan_to_num(dynamics.linearise(state, goal.action)[1])
        move, speed, unit = slopes[driven], slopes[count + driven], np.eye(len(driven))
        # With the commands eliminated: next velocities = gain @ move + echo @ velocities.
        gain = speed[:, len(state) :] @ np.linalg.pinv(move[:, len(state) :])
        echo = unit + speed[:, count + driven] - gain @ move[:, count + driven]
        settled = np.linalg.pinv(unit - echo)
        steady = settled @ gain / task.rate
        if np.abs(steady - unit).max() < 1:  # or else this is no servo
            readings[:, driven[:, None], driven] = steady, settled @ echo @ steady
    return readings


@compiled
def _first_fault(times: Doubles, positions: Doubles, limits: Doubles) -> int:
    """Its place among the points' numbers, each point's time first; or else `SOUND` or `BEYOND`.

    limits: (joints, 4), those of the positions, and then those that are trusted.
    """
    for k in range(len(times)):
        if not (0 <= times[k] < np.inf and (k == 0 or times[k] > times[k - 1])):
            return k * (len(limits) + 1)
        for i in range(len(limits)):
            if not limits[i, 0] <= positions[k, i] <= limits[i, 1]:
                return k * (len(limits) + 1) + i + 1
    for i in range(len(limits)):
        if not limits[i, 2] <= positions[-1, i] <= limits[i, 3]:
            return BEYOND
    return SOUND


@compiled
def _lay_out(
    joints: Joints,
    inverse: int,
    parameters: Doubles,
    times: Doubles,
    positions: Doubles,
    now: float,
    table: Floats,
) -> bool:
    """Return whether the table will stay as it is. now: the time at which the plan starts."""
    count, actions, period = len(joints.wraps), len(joints.driven), joints.period
    first, last = 0, len(times)
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if times[middle] <= now else (first, middle)
    # Positions at the end of the step and of the next; velocities over the last, this and the next.
    motion = joints.motion
    after, further, bend = motion[0], motion[1], motion[2]
    earlier, speed, later = motion[3], motion[4], motion[5]
    point = _positions(times, positions, joints.wraps, first, now, further)
    for t in range(-1, len(table)):
        for i in range(count):
            after[i], earlier[i], speed[i] = further[i], speed[i], later[i]
        point = _positions(times, positions, joints.wraps, point, now + (t + 2) * period, further)
        for i in range(count):
            later[i] = _apart(further[i], after[i], joints.wraps[i]) / period
            bend[i] = (later[i] - earlier[i]) / 2 if t else later[i] - speed[i]
        if t < 0:
            continue
        if inverse:
            _efforts(joints, inverse, parameters, after, speed, bend)
        for a in range(actions):
            i = joints.driven[a]
            position = _apart(after[i], 0.0, joints.wraps[i])
            table[t, a] = (motion[8, i], speed[i], position)[joints.interface]
        for i in range(count):
            steady = lagging = 0.0
            for j in range(count if len(times) > 1 else 0):
                steady += joints.readings[0, i, j] * speed[j]
                lagging += joints.readings[1, i, j] * bend[j]
            table[t, actions + i] = _apart(after[i], 0.0, joints.wraps[i])
            table[t, actions + count + i] = steady - lagging
    return bool(now >= times[-1])


@part
def _efforts(
    joints: Joints, inverse: int, parameters: Doubles, end: Doubles, speed: Doubles, bend: Doubles
) -> None:
    """Write those of a step, as the scratch's last row. bend: the velocity's change in a step."""
    midway, acceleration, efforts = joints.motion[6], joints.motion[7], joints.motion[8]
    for i in range(len(end)):  # at a trajectory's corner, the velocity leaps
        midway[i], most = end[i] - speed[i] * joints.period / 2, joints.most[0, i]
        acceleration[i] = min(max(bend[i] / joints.period, -most), most)
    motion = numbers_of(midway), numbers_of(speed), numbers_of(acceleration)
    call(inverse, (numbers_of(efforts), numbers_of(parameters), motion[0], motion[1], motion[2]))
    for i in range(len(end)):
        efforts[i] = min(max(efforts[i], joints.most[1, i]), joints.most[2, i])


@part
def _positions(
    times: Doubles, positions: Doubles, wraps: Mask, point: int, time: float, out: Doubles
) -> int:
    """Write those at a time. Return the last point that is not after it, from `point` on."""
    while point + 1 < len(times) and times[point + 1] <= time:
        point += 1
    following = min(point + 1, len(times) - 1)
    share = (time - times[point]) / (times[following] - times[point]) if following > point else 0.0
    for i in range(len(wraps)):
        start = positions[point, i]
        out[i] = start + share * _apart(positions[following, i], start, wraps[i])
    return point


@part
def _apart(a: float, b: float, wraps: bool) -> float:
    return a - b - math.tau * np.rint((a - b) / math.tau) if wraps else a - b
