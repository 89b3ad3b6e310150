"""Decides, without ROS, when there is a state to act on and when the robot must be stopped."""

import math
from collections.abc import Sequence

from lookahead_planner.errors import LookaheadError
from lookahead_planner.task import Task

STALE_PERIODS = 2.0
# A desktop kernel pauses a process for less than this too often to call it a fault.
MIN_STALE_SECONDS = 0.1


class StateReader:
    """Builds states from messages that have any joints, in any order."""

    def __init__(self, task: Task) -> None:
        self._index = {name: i for i, name in enumerate(task.joints)}
        self._state = [math.nan] * (2 * len(self._index))
        self.missing = set(self._index)

    @property
    def positions(self) -> list[float]:
        """Each joint's latest finite position; NaN before its first."""
        return self._state[: len(self._index)]

    def read(
        self, names: Sequence[str], positions: Sequence[float], velocities: Sequence[float]
    ) -> list[float] | None:
        """Take in a message. Return a state once every joint has been heard since the last one."""
        for k, name in enumerate(names):
            i = self._index.get(name)
            if i is None:
                continue
            if len(positions) != len(names) or len(velocities) != len(names):
                raise LookaheadError(
                    f"a state names {len(names)} joints, but has {len(positions)} positions "
                    f"and {len(velocities)} velocities"
                )
            if not (math.isfinite(positions[k]) and math.isfinite(velocities[k])):
                raise LookaheadError(f"the state of joint '{name}' is not finite")
            self._state[i], self._state[i + len(self._index)] = positions[k], velocities[k]
            self.missing.discard(name)
        if self.missing:
            return None
        self.missing = set(self._index)
        return self._state.copy()


class Pace:
    """Picks states at the task's rate out of a faster stream."""

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._last = self._next = -math.inf

    def repeats(self, time: float) -> bool:
        """Whether a state has the stamp of the one before: its sensor has nothing new."""
        return time == self._last

    def due(self, time: float) -> bool:
        """Whether the state from this time is the one nearest to the next decision."""
        gap, self._last = time - self._last, time
        if gap < 0:  # the clock was set back
            self._next = -math.inf
        if time + min(max(gap, 0), self._period) / 2 < self._next:
            return False
        on_time = time < self._next + self._period / 2
        self._next = (self._next if on_time else time) + self._period
        return True


class Guard:
    """Whether the planner may drive. With `resume`, a fault stops it only until a good state."""

    def __init__(self, rate: float, enabled: bool, resume: bool) -> None:
        self.stale_after = max(STALE_PERIODS / rate, MIN_STALE_SECONDS)
        self.enabled, self._resume = enabled, resume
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
        return self.driving and now - self._heard > self.stale_after

    def stop(self, fault: str = "", lasting: bool = False) -> bool:
        """Stop, for a fault or on request. Return whether the stop command has to go out.

        lasting: another state will not mend this fault, so do not resume.
        """
        needed = self.driving or (self.enabled and not (fault and fault == self.fault))
        if self.enabled:
            self.fault = fault
        self.enabled = self.enabled and self._resume and bool(fault) and not lasting
        self.driving = False
        return needed
