"""Bring joints that are past their position limits slowly back inside."""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.supervision.inverse import efforts_for
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.robot import RobotTask

# Shares of a joint's travel: to aim inside its limit, and the most that it may be outside.
DEPTH, FURTHEST = 0.03, 0.5
# It moves at this share of its top speed or of its travel a second, and slows over this time.
SPEED_SHARE, TRAVEL_SHARE, APPROACH_SECONDS = 0.1, 0.05, 0.3
# It has to come nearer within this time.
PATIENCE_SECONDS = 1.5
# Efforts correct a velocity over this many seconds, periods or delays, whichever is longest.
FEEDBACK_SECONDS, FEEDBACK_PERIODS, FEEDBACK_DELAYS = 0.06, 3, 3


def beyond_recovery(task: RobotTask, state: Sequence[float], modelled: bool) -> str:
    """Why the robot cannot be driven back from this state; empty if it can.

    modelled: there is a model, without which no effort is known to be slow.
    """
    crossing = task.crossed(state, starting=True)
    if not crossing:
        return ""
    (low, high), value = crossing.limits, crossing.value
    if crossing.quantity == "velocity":
        return "wait until it has slowed down"
    if low <= low + (value - low) % math.tau <= high:
        return "a whole turn from there is inside them, so its reading may wrap"
    steerable = crossing.joint in task.commanded and (modelled or task.interface != "effort")
    if crossing.severity > FURTHEST or not steerable:
        return "move it back by other means, or widen the limits"
    return ""


class Recovery:
    """The other joints are held where they are. model, delay: for efforts.

    first: the command before its first.
    """

    def __init__(
        self,
        task: RobotTask,
        now: float,
        state: Sequence[float],
        model: Mechanism | ModelCheck | None,
        delay: float,
        first: Doubles,
    ) -> None:
        self._task, self._model, self._scales = task, model, (scales := Scales(task))
        position, (low, high) = scales.split(state)[0], scales.places
        self._near = DEPTH * scales.travel / 2
        inside = position.clip(low + 2 * self._near, high - 2 * self._near)
        self._target = np.where((position < low) | (position > high), inside, position)
        self._speed = np.minimum(SPEED_SHARE * scales.speeds, TRAVEL_SHARE * scales.travel)
        self._nearest, self._since = np.abs(self._target - position), now
        self._command: Doubles = first
        self._lag = max(FEEDBACK_SECONDS, FEEDBACK_PERIODS / task.rate, FEEDBACK_DELAYS * delay)
        self._steps, self._behind = 0, 0 * position
        self.watch(now, state)

    def watch(self, now: float, state: Sequence[float]) -> None:
        """Take in a state. Raise if a joint goes the wrong way, or does not go."""
        self._state = np.array(state)
        self._gap = self._scales.moved(self._target, self._scales.split(state)[0])
        distance, names = np.abs(self._gap), list(self._task.commanded)
        if (astray := distance > self._nearest + 2 * self._scales.harmless).any():
            name = names[int(astray.argmax())]
            raise Fault(Kind.LIMIT, f"joint '{name}' went the wrong way as it was driven back")
        if (distance < self._nearest - self._scales.harmless / 5).any():
            self._nearest, self._since = np.minimum(self._nearest, distance), now
        if now - self._since > PATIENCE_SECONDS:
            name = names[int((distance - self._near).argmax())]
            raise Fault(Kind.BLOCKED, f"joint '{name}' does not move as it is driven back")
        self.done = bool((distance <= self._near).all())

    def command(self) -> Doubles:
        """The next period's. A position starts where the joint is, so outside the limits too."""
        period, self._steps = 1 / self._task.rate, self._steps + 1
        speed = self._speed * min(1, self._steps * period / APPROACH_SECONDS)
        wanted: Doubles = (self._gap / APPROACH_SECONDS).clip(-speed, speed)
        if self._task.interface == "position":
            self._command = self._command + wanted * period
            return self._command
        if self._model and self._task.interface == "effort":
            # What it has fallen behind makes up for the model's error, out where it has no data.
            short = wanted - self._scales.split(self._state)[1]
            self._behind = self._behind + short * period
            accelerations = (short + self._behind / (2 * self._lag)) / self._lag
            if isinstance(self._model, Mechanism):
                position = self._scales.split(self._state)[0]
                wanted = self._model.efforts(position, wanted, accelerations)
            else:
                wanted = efforts_for(self._task, self._model, self._state, accelerations)
        self._command = self._scales.within_limits(wanted, self._command, period)
        return self._command
