"""The stop of an arm under efforts: when its hold's commands go out, and when they end."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.hold import Hold, with_stated
from lookahead_planner.supervision.misfit import Misfit
from lookahead_planner.supervision.spline import Knots
from lookahead_planner.supervision.stop import QUICK_EVERY, QUICK_SECONDS, SLOW_EVERY, Seen, Stop
from lookahead_planner.supervision.trail import Trail
from lookahead_planner.tasks.robot import RobotTask

# A command is known to hold the arm by itself once it has for this long.
PROVEN_SECONDS = 2.0
# A controller on trial takes no efforts if a joint is this share of its top speed off the line.
ASTRAY_SHARE = 0.3
# Or if, for these seconds, the arm stays up on this share of its weight and that of each range.
RESTLESS_SECONDS, WEIGHT_SHARE, IDLE_SHARE = 0.5, 0.25, 0.01
# Whoever has to leave an arm that is not at rest sends its last command so many times.
LAST_REPEATS = 5


class HeldStop(Stop):
    """It answers each state while the arm moves. At rest it falls silent, so that another planner
    may start, and it watches on. It becomes a plain stop if a controller on trial misreads it.

    wait, misfit: as in `Stop`. held: the command under which another has left the arm at rest.
    """

    def __init__(
        self,
        task: RobotTask,
        now: float,
        trail: Trail,
        wait: float = 0.0,
        misfit: Misfit | None = None,
        held: Doubles | None = None,
    ) -> None:
        seen = trail.recent()[-1]
        holding = with_stated(task, trail.mechanism.holding(seen.state[: len(task.joints)]))
        super().__init__(task, now, holding, seen, trail.delay, wait, misfit)
        self._trail, self._hold = trail, Hold(task, trail)
        self.holds = self.braking = self.moving = True
        self._news = self._rested = self._ended = False
        self._restless = now  # since when it has neither braked nor rested
        if held is not None:
            self._hold.keep(now, held)

    def over(self, now: float) -> bool:
        return self._ended if self.holds else super().over(now)

    def safe_to_leave(self, now: float) -> bool:
        if not self.holds:
            return super().safe_to_leave(now)
        return self._ended or self._hold.rested(now) > PROVEN_SECONDS

    def quiet(self, now: float) -> bool:
        return self.holds and self._hold.resting and now > self.began + QUICK_SECONDS

    def leave(self, now: float) -> None:
        if self.holds:
            self._hold.leave()
            self._next = max(self.began, now)

    def due(self, now: float) -> Doubles | Knots | None:
        if not self.holds:
            return super().due(now)
        if self._waits:
            if not (self._seen and self._seen.time >= self.began):
                return None
            self._waits = False
            self._hold.start_anew()
        hold, blind = self._hold, self.blind(now)
        answers = self._news and (self.moving or not hold.resting)
        if not answers and (now < self._next or (self.quiet(now) and not blind)):
            return None
        command = hold.command(now, blind)
        if self.command is None or (command != self.command).any() or not hold.resting:
            self.began = now
        self.command, self._news = command, False
        self.braking, self.moving = hold.braking(now), not hold.resting
        self._rested = self._rested or hold.resting
        self._next = now + (QUICK_EVERY if now < self.began + QUICK_SECONDS else SLOW_EVERY)
        self._trail.note(now, command)
        return command

    def see(self, seen: Seen) -> None:
        if not self.holds:
            return super().see(seen)
        if self._hold.see(seen):
            self._seen, self._news = seen, True
        if self._misfit and (self._hold.error > ASTRAY_SHARE or self._needless(seen)):
            self.holds = self.braking = False
            self.command = None
            self._misfit.suspect(self._scales.split(seen.state)[0])
            self._begin(seen.time)

    def _needless(self, seen: Seen) -> bool:
        """Whether the arm finds no rest, yet stays up under commands that come to next to nothing.

        A velocity controller does that, and zero would not drop any arm that does.
        """
        if self.braking or self._hold.resting:
            self._restless = seen.time
        if seen.time < self._restless + RESTLESS_SECONDS:
            return False
        if (mean := self._trail.acting(seen.time - RESTLESS_SECONDS, seen.time)) is None:
            return False
        holding = self._trail.mechanism.holding(self._scales.split(seen.state)[0])
        little = WEIGHT_SHARE * np.abs(holding) + IDLE_SHARE * np.ptp(self._scales.limits, axis=0)
        return bool((np.abs(mean) < little).all())

    def give_way(self, until: float) -> None:
        """An arm that has been at rest is taken over for good. Any other is held again then."""
        if not self.holds:
            return super().give_way(until)
        self._ended, self._waits, self.braking = self._rested, True, False
        self.began = math.inf if self._ended else until
