"""The time by a robot's own stamps, made to run on when its clock is set."""

import math
from collections import deque

from lookahead_planner.supervision.states import OTHER_CLOCK


class StateClock:
    """Each `now` is the host's time, or simulated time. Until it hears a stamp, it shows that.

    last: the time of the last state. origin: the stamp of time 0.
    interval: the usual time between two states.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._heard = timeout, False
        self.last = self.origin = self._came = self._now = self._setbacks = 0.0
        self.interval = math.inf
        self._leads = deque[tuple[float, float]]()  # (when, time - now), each less than the last

    def hear(self, now: float, stamp: float) -> float:
        """Take in a state's stamp, and return its time."""
        time, expected, latest = stamp - self.origin, self.time(now), self.latest(now)
        if not self._heard or not self.last <= time <= latest + max(OTHER_CLOCK, self._timeout):
            time = max(expected, self.last)
            self.origin = stamp - time
        if self._heard:
            gap = time - self.last
            self.interval = gap + 0.9 * (min(self.interval, 4 * gap) - gap)
        now, leads = self._steady(now), self._leads
        self._heard, self.last, self._came = True, time, now
        while leads and leads[-1][1] <= time - now:
            leads.pop()
        leads.append((now, time - now))
        while leads[0][0] < now - self._timeout:
            leads.popleft()
        return time

    def time(self, now: float) -> float:
        """As the last state shows it."""
        return self.last + self._steady(now) - self._came

    def latest(self, now: float) -> float:
        """As the quickest of the recent states showed it: the last may have lain in a queue."""
        return self._steady(now) + (self._leads[0][1] if self._leads else 0.0)

    def _steady(self, now: float) -> float:
        """Simulated time can start again."""
        if now < self._now - self._timeout:
            self._setbacks += self._now - now
        self._now = now
        return now + self._setbacks
