"""Decides, without ROS, when the robot may be driven and when it must be stopped."""

import math
from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.delay import Underway
from lookahead_planner.control.interface import Plan
from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.ensemble import Ensemble
from lookahead_planner.models.model import DRIFT_STEPS, Model, features, how_far_off
from lookahead_planner.task import Task

# Predictions have to be far off for this long, and for this many steps, to stop the robot.
PATIENCE_SECONDS, PATIENCE_STEPS = 0.5, 5
# A reading is stuck if it stays the same while its own velocity says that it moved this far.
STUCK_DISTANCE = 0.1


class Guard:
    """Whether the planner may drive. With `resume`, a fault stops it only until a good state."""

    def __init__(self, stale_after: float, enabled: bool, resume: bool) -> None:
        self.stale_after, self.enabled, self._resume = stale_after, enabled, resume
        self.driving = False
        self.fault = ""
        self._heard = -math.inf

    def admit(self, now: float) -> bool:
        """Note a good state; return whether to act on it."""
        self._heard = now
        if self.enabled:
            self.driving, self.fault = True, ""
        return self.enabled

    def stale(self, now: float) -> bool:
        """Whether the robot is being driven on a state that is too old."""
        self._heard = min(self._heard, now)  # simulated time can start again
        return self.driving and now - self._heard > self.stale_after

    def stop(self, fault: str = "", lasting: bool = False, passing: bool = False) -> bool:
        """Stop, for a fault or on request. Return whether the stop command has to go out.

        lasting: another state will not mend this fault, so do not resume. passing: do resume.
        """
        needed = self.driving or (self.enabled and not (fault and fault == self.fault))
        if self.enabled:
            self.fault = fault
        self.enabled = self.enabled and (self._resume or passing) and bool(fault) and not lasting
        self.driving = False
        return needed


class ModelCheck:
    """Compares each state with what the model expected of the one before.

    error: the last step's worst miss, where 1 is far off. model: may be replaced at any time.
    """

    def __init__(self, task: Task, model: Model | Ensemble, delay: float = 0.0) -> None:
        self._task, self.model, self._wraps = task, model, task.wraps
        self._underway = Underway(delay * task.rate, 1, len(task.commanded))
        self._patience = max(PATIENCE_STEPS, round(PATIENCE_SECONDS * task.rate))
        self.error = 0.0
        self.restart()

    def restart(self) -> None:
        self._last: tuple[float, Doubles, Doubles] | None = None
        self._misses, self._mean = 0, np.zeros(len(self._wraps))

    @property
    def drift(self) -> float:
        """Like `error`, but of the mean miss over a few steps, in which sensor noise cancels."""
        return float(np.abs(self._mean).max())

    def observe(
        self,
        time: float | None,
        numbers: Sequence[float],
        command: Doubles,
        plan: Plan | None = None,
    ) -> str:
        """Take in a state and the command sent for it. Return a fault, or else nothing.

        time: of the state, or None if it is known to be one period after the last.
        plan: for an `Ensemble`, whose predictions depend on more than this state.
        """
        state, fault = np.array(numbers), ""
        if self._last is None:
            self._underway.restart(slice(None), self._task.idle_command(state))
        else:
            then, before, change = self._last
            expected = change * (1 if time is None else (time - then) * self._task.rate)
            miss = shortest(state - before - expected, self._wraps)
            signed = how_far_off(miss, expected, self.model.far)
            ratios = np.abs(signed)
            self._mean += (signed - self._mean) / DRIFT_STEPS
            self.error = float(ratios.max())
            self._misses = max(0, self._misses + (-1 if self.error <= 1 else 1))
            if self._misses >= self._patience:
                part, joint = divmod(int(ratios.argmax()), len(self._task.joints))
                what, name = ("position", "velocity")[part], list(self._task.joints)[joint]
                fault = (
                    f"the model's predictions stay far off, most for the {what} of joint '{name}'; "
                    "is the robot blocked, or not the one that the model learned?"
                )
        if isinstance(self.model, Model):
            self._underway.add(command)
            inputs = np.append(features(state, self._wraps), self._underway.acting()[0, 0])
            self._last = time or 0.0, state, self.model.world(inputs)
        else:
            self._last = (time or 0.0, state, plan.states[1] - plan.states[0]) if plan else None
        return fault


class Stuck:
    """Notices a driver that has lost its joint, and sends the last reading on with new stamps."""

    def __init__(self, task: Task) -> None:
        self._names = list(task.joints)
        self._since = [(math.nan, math.nan, 0.0)] * len(self._names)

    def fault(self, now: float, state: Sequence[float]) -> str:
        """Take in a state. Return words for a reading that contradicts itself, or else nothing."""
        for i, (position, velocity, since) in enumerate(self._since):
            reading = state[i], state[i + len(self._names)]
            if reading != (position, velocity):
                self._since[i] = (*reading, now)
            elif now - since > PATIENCE_SECONDS and (now - since) * abs(velocity) > STUCK_DISTANCE:
                name = self._names[i]
                return f"the reading of joint '{name}' is stuck at a velocity of {velocity:.3g}"
        return ""


class Deadman:
    """The watchdog's judgement. A beat is the seconds until the next, then the stop command.

    An empty beat says that the planner has stopped the robot itself.
    """

    def __init__(self) -> None:
        self.command: list[float] = []
        self._due = math.inf

    def beat(self, now: float, numbers: Sequence[float]) -> None:
        if len(numbers) == 1 or not all(map(math.isfinite, numbers)):
            raise LookaheadError("a heartbeat is a time and a command, all finite, or else empty")
        self._due, self.command = now + numbers[0] if numbers else math.inf, list(numbers[1:])

    @property
    def armed(self) -> bool:
        return bool(self.command)

    def overdue(self, now: float) -> float:
        """Seconds since the next beat should have come; negative until then."""
        return now - self._due
