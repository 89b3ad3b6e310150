"""Make states at the task's rate out of whatever a robot publishes."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lookahead_planner.errors import LookaheadError
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.recording import DERIVING_SHARE
from lookahead_planner.supervision.sensors import Repeats, Velocity
from lookahead_planner.tasks.robot import RobotTask

# Stamps that are this many seconds apart, and come side by side, are from two clocks.
OTHER_CLOCK = 1.0
# A spline cannot wait for a late state, so one that is early by this share of their gap will do.
EARLY_SHARE = 0.8
# A velocity is worked out over this share of a refresh interval or more, so from the last reading.
REFRESH_SHARE = 0.75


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

    derived: joints whose velocity is worked out from their positions, as in training, if the one
        that is reported is missing or proves wrong. For any other joint that is an error.
    ignored: those for which it always is, as a model has learned them so.
    time: of the last state, which is that of its first joint.
    """

    def __init__(
        self, task: RobotTask, derived: Collection[str] = (), ignored: Collection[str] = ()
    ) -> None:
        self._joints = {name: (i, joint) for i, (name, joint) in enumerate(task.joints.items())}
        self._state = [math.nan] * (2 * len(self._joints))
        self._stamps = [-math.inf] * len(self._joints)
        self._before_setback = [math.inf] * len(self._joints)
        self._window = DERIVING_SHARE / task.rate
        self._velocities = [
            Velocity(
                name, joint, name in (*derived, *ignored), name not in ignored, i / len(task.joints)
            )
            for name, (i, joint) in self._joints.items()
        ]
        self._repeats = [Repeats(1 / task.rate) for _ in self._joints]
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

        time: its stamp. A repeated or older one is no news, and nor is a reading that its driver
            has yet to refresh. If None, every message is, and velocities are taken as they come.
        """
        self.names, news = names, self._news(names, positions, velocities, time)
        window = self._window
        if news and time is not None:
            numbers = [x for _, _, *pair in news for x in pair if math.isfinite(x)]
            repeats = self._repeats[min(i for _, i, _, _ in news)]
            if repeats.repeated(time, numbers):
                return None
            window = max(window, REFRESH_SHARE * repeats.refresh)
        for name, i, position, velocity in news:
            if time is not None:
                velocity = self._velocities[i].read(time, position, velocity, window)
            if math.isfinite(velocity):
                self._state[i], self._state[i + len(self._joints)] = position, velocity
                self.missing.discard(name)
        if self.missing:
            return None
        self.missing, self.time = set(self._joints), self._stamps[0]
        return self._state.copy()

    def _news(
        self,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
        time: float | None,
    ) -> list[tuple[str, int, float, float]]:
        """The name, place, position and velocity of each of the task's joints with a new stamp."""
        count, news = len(names), []
        for k, name in enumerate(names):
            if name not in self._joints:
                continue
            i = self._joints[name][0]
            optional = time is not None and self._velocities[i].optional
            if len(positions) != count or (len(velocities) != count and not optional):
                raise LookaheadError(
                    f"a state names {count} joints, but has {len(positions)} positions "
                    f"and {len(velocities)} velocities"
                )
            velocity = velocities[k] if len(velocities) == count else math.nan
            if not (math.isfinite(positions[k]) and (math.isfinite(velocity) or optional)):
                raise LookaheadError(f"the state of joint '{name}' is not finite")
            if time is not None:
                self._note_stamp(name, i, time)
            if time is None or not self.repeating:
                news.append((name, i, positions[k], velocity))
        return news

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
        if time + min(gap, self._period) * (EARLY_SHARE if self._steady else 0.5) < self._next:
            return False
        self.slot = self._next
        late = (time - self._next) / self._period
        if self._steady:
            self.slot += max(math.ceil(late + EARLY_SHARE - 1), 0) * self._period
        elif late >= 0.5:
            self.slot = time
        self._next = self.slot + self._period
        return True
