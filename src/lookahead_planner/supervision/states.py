"""Make states at the task's rate out of whatever a robot publishes."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lookahead_planner.errors import LookaheadError
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.recording import DERIVING_SHARE
from lookahead_planner.tasks.robot import RobotTask

MAX_HISTORY = 10_000
# Stamps that are this many seconds apart, and come side by side, are from two clocks.
OTHER_CLOCK = 1.0


class Reading(NamedTuple):
    """A whole state. stamp: in seconds, or 0 if it has none.

    reward, terminated, first: of an environment's step to it.
    """

    state: Any
    stamp: float = 0.0
    reward: float | None = None
    terminated: bool = False
    first: bool = False


class StateReader:
    """Builds states from messages that have any joints, in any order.

    derived: joints whose velocity may be worked out from their positions, as in training.
    time: of the last state, which is that of its first joint.
    """

    def __init__(self, task: RobotTask, derived: Collection[str] = ()) -> None:
        self._joints = {name: (i, joint) for i, (name, joint) in enumerate(task.joints.items())}
        self._state = [math.nan] * (2 * len(self._joints))
        self._stamps = [-math.inf] * len(self._joints)
        self._before_setback = [math.inf] * len(self._joints)
        self._window = DERIVING_SHARE / task.rate
        self._histories = {name: deque[tuple[float, float]](maxlen=MAX_HISTORY) for name in derived}
        self.missing, self.time = set(self._joints), 0.0
        self.names: Sequence[str] = ()
        self.repeating = False

    def read(
        self,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
        time: float | None = None,
    ) -> list[float] | None:
        """Take in a message. Return a state once every joint has had news since the last one.

        time: its stamp. A repeated or older one is no news. If None, every message is, and
            no velocity is worked out.
        """
        self.names, count = names, len(names)
        for k, name in enumerate(names):
            if name not in self._joints:
                continue
            i = self._joints[name][0]
            history = None if time is None else self._histories.get(name)
            if len(positions) != count or (len(velocities) != count and history is None):
                raise LookaheadError(
                    f"a state names {count} joints, but has {len(positions)} positions "
                    f"and {len(velocities)} velocities"
                )
            position, velocity = positions[k], velocities[k] if len(velocities) == count else 0.0
            if not (math.isfinite(position) and (math.isfinite(velocity) or history is not None)):
                raise LookaheadError(f"the state of joint '{name}' is not finite")
            if time is not None:
                self._note_stamp(name, i, time)
                if self.repeating:
                    continue
                if history is not None:
                    slope = self._slope(name, history, time, position)
                    velocity = velocity if velocity and math.isfinite(velocity) else slope
            if math.isfinite(velocity):
                self._state[i], self._state[i + len(self._joints)] = position, velocity
                self.missing.discard(name)
        if self.missing:
            return None
        self.missing, self.time = set(self._joints), self._stamps[0]
        return self._state.copy()

    def _note_stamp(self, name: str, i: int, time: float) -> None:
        """An older one is kept, so that a clock that was set back loses one state only."""
        last, self._stamps[i] = self._stamps[i], time
        self.repeating = time <= last
        if time < last - OTHER_CLOCK:
            self._before_setback[i] = last
        elif time > last + OTHER_CLOCK and abs(time - self._before_setback[i]) < OTHER_CLOCK:
            raise Fault(
                Kind.RIVAL,
                f"joint '{name}' gets states from two sources, with stamps {time - last:.3g} s "
                "apart; is a bag being played, or a simulator running?",
            )

    def _slope(
        self, name: str, history: deque[tuple[float, float]], time: float, position: float
    ) -> float:
        """The mean velocity over the last `_window` or a little more; NaN until there is one."""
        if history and history[-1][0] >= time:
            history.clear()
        history.append((time, position))
        while len(history) > 2 and history[1][0] <= time - self._window:
            history.popleft()
        then, before = history[0]
        moved = self._joints[name][1].offset(position, before)
        return moved / (time - then) if time - then >= self._window * 0.999 else math.nan


class Pace:
    """Picks states at the task's rate out of a faster stream.

    since: keep to whole periods from this time. Without it, a late state begins them anew.
    slot: the time for which the last state was picked.
    """

    def __init__(self, rate: float, since: float | None = None) -> None:
        self._period, self._steady = 1 / rate, since is not None
        self._last = self.slot = -math.inf
        self._next = -math.inf if since is None else since

    def due(self, time: float) -> bool:
        """Whether the state from this time is the one nearest to the next decision."""
        gap, self._last = time - self._last, time
        if time + min(gap, self._period) / 2 < self._next:
            return False
        self.slot = self._next
        if time >= self._next + self._period / 2:
            self.slot = time
            if self._steady:
                self.slot -= math.remainder(time - self._next, self._period)
        self._next = self.slot + self._period
        return True
