"""A robot's commands over time: those that it has had, and those to come, which end at rest."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.smoothing import along, lead_steps
from lookahead_planner.supervision.envelope import Envelope
from lookahead_planner.tasks.robot import RobotTask

# The plan is followed for this long, or this many steps, in case the next decision is late or
# lost; but only if the robot is at rest this soon after the decision all the same.
PLANNED_SECONDS, PLANNED_STEPS, HALTED_SECONDS = 0.05, 5, 0.35
KEPT_SECONDS = 1.0
# Actions that differ by less are the same.
ROUNDING = 1e-9

Veto = Callable[[Doubles, Doubles], bool]


class Knots(NamedTuple):
    """A position spline, for cubic interpolation. The last velocity is zero.

    times: (n,), a period apart. positions, velocities: (n, actions).
    """

    times: Doubles
    positions: Doubles
    velocities: Doubles


class Spline:
    """Action `k` acts over the period from `start + k / rate`. Times are a `StateClock`'s.

    before: the two actions before the first.
    late: the last decision came after its action had been fixed.
    """

    def __init__(self, task: RobotTask, start: float, before: Sequence[Doubles]) -> None:
        self._start, self._rate, self._degree = start, task.rate, task.smoothing
        self._envelope, self._lead = Envelope(task), lead_steps(task.rate)
        self._turns = Turns(task)
        self._kept = math.ceil((KEPT_SECONDS + task.stale_after) * task.rate) + self._lead + 2
        self._planned = min(math.ceil(PLANNED_SECONDS * task.rate), PLANNED_STEPS)
        self._actions, self._first = list(before), -2
        self._fixed = 0  # the first action that may still change
        self._news: list[tuple[float, Doubles]] = []
        self.late = False
        self.brake()

    def fix(self, time: float) -> None:
        """The robot may have had the commands up to this time, so they stand."""
        count = self._number(time) + 1
        if count - self._fixed > self._kept + len(self._actions):  # it has long been at rest
            self._actions, self._first = self._actions[-1:] * 2, count - self._kept - 2
            self._fixed = count - self._kept
        self._hold_until(count)
        for number in range(self._fixed, count):
            self._news.append((self._time(number), self._actions[number - self._first]))
        self._fixed = max(self._fixed, count)
        if (old := self._fixed - self._first - self._kept) > 0:
            del self._actions[:old]
            self._first += old

    def take_news(self) -> list[tuple[float, Doubles]]:
        """(time, action) of those that have been fixed since the last call."""
        news, self._news = self._news, []
        return news

    def steer(
        self, time: float, wanted: Doubles, plan: Sequence[Doubles] = (), allows: Veto | None = None
    ) -> Doubles:
        """Take the decision for the state of this time. Return the action that the robot gets.

        plan: the actions after it. Without them, it keeps its speed.
        allows: as `Clearance.allows`. With it, braking follows at once, as that is what it checks.
        """
        number = round((time - self._start) * self._rate) + self._lead
        self._hold_until(number + 1)
        self.late = number < self._fixed
        # A continuous joint's reading may have wrapped since the spline began.
        turns = self._turns.near(wanted, self.end) - wanted if self._turns else 0.0
        if number >= self._fixed:
            actions, envelope = self._actions, self._envelope
            del actions[number - self._first :]
            action = envelope.limit(actions, wanted + turns)
            ahead = [action, *envelope.braking([actions[-1], action])]
            if allows:
                before, instead = actions[-self._lead - 2 :], list(envelope.braking(actions))
                ahead = (
                    ahead
                    if allows(np.array(before + ahead), np.array(before + instead))
                    else instead
                )
            else:
                ahead = self._with_plan(ahead, [each + turns for each in plan[: self._planned]])
            actions += ahead
            self._hold_until(number + 1)
        action = self._actions[max(number - self._first, 0)] - turns
        return wanted if np.abs(action - wanted).max() < ROUNDING else action

    def _with_plan(self, ahead: list[Doubles], plan: list[Doubles]) -> list[Doubles]:
        """ahead: the next action and the braking after it. Put some of the plan between them."""
        taken, spare = [self.end, ahead[0]], HALTED_SECONDS * self._rate - self._lead
        for step in range(self._planned):
            coasting = taken[-1] + (taken[-1] - taken[-2]) * (self._degree - 1)
            taken.append(self._envelope.limit(taken, plan[step] if step < len(plan) else coasting))
            longer = [*taken[1:], *self._envelope.braking(taken)]
            if len(longer) > spare:
                break
            ahead = longer
        return ahead

    def approach(self, target: Doubles) -> None:
        """Make the next action one on the way to rest at a target."""
        del self._actions[self._fixed - self._first :]
        self._actions.append(self._envelope.towards(self._actions, target))
        self._actions.extend(self._envelope.braking(self._actions))

    def brake(self) -> None:
        """Drop all that may still change."""
        del self._actions[self._fixed - self._first :]
        self._actions.extend(self._envelope.braking(self._actions))

    @property
    def end(self) -> Doubles:
        """The command at which it comes to rest."""
        return self._actions[-1]

    def at_rest(self, time: float) -> bool:
        """Whether the command stays as it is from this time on."""
        rest = self._actions[max(self._number(time) - self._degree - self._first, 0) :]
        return not rest or bool(np.abs(np.subtract(rest, self.end)).max() < ROUNDING)

    def at(self, time: float) -> Doubles:
        """The command at a time that has been fixed."""
        return along(*self._segment(time))

    def restarted(self, time: float) -> tuple[Doubles, Doubles]:
        """The `before` of a spline that goes on smoothly from this time, with knots of its own."""
        actions, share = self._segment(time)
        command = along(actions, share)
        if self._degree == 1:
            return command, command
        step = along(np.diff(actions, axis=0), share)
        return command - step / 2, command + step / 2

    def knots(self, since: float) -> Knots:
        """From the last one that is not after this time, to one after all that is decided."""
        self._hold_until(self._fixed + self._lead)
        first = min(max(self._number(since), self._first + 2), self._fixed)
        actions = np.array([*self._actions[first - 2 - self._first :], self.end])
        times = self._time(first) + np.arange(len(actions) - 1) / self._rate
        return Knots(times, (actions[:-1] + actions[1:]) / 2, np.diff(actions, axis=0) * self._rate)

    def _segment(self, time: float) -> tuple[list[Doubles], float]:
        """The arguments of `along` for this time."""
        place = max((time - self._start) * self._rate - self._first, self._degree)
        last = min(int(place), len(self._actions) - 1)
        return self._actions[last - self._degree : last + 1], place - last

    def _number(self, time: float) -> int:
        return math.floor((time - self._start) * self._rate)

    def _time(self, number: int) -> float:
        return self._start + number / self._rate

    def _hold_until(self, count: int) -> None:
        self._actions += [self.end] * (count - self._first - len(self._actions))
