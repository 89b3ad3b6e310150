"""The time by a robot's own stamps, made to run on when its clock is set."""

import math
from collections import deque


class StateClock:
    """Each `now` is the host's time, or simulated time. Until it hears a stamp, it shows that.

    last: the time of the last state. origin: the stamp of time 0.
    interval: the usual time between two states.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._heard = timeout, False
        self.last = self.origin = self._came = 0.0
        self.interval = math.inf
        self._leads = deque[tuple[float, float]]()  # (when, time - now), each less than the last

    def hear(self, now: float, stamp: float) -> float:
        """Take in a state's stamp, and return its time."""
        time, expected = stamp - self.origin, self.time(now)
        if not self._heard or time < self.last or time > self.latest(now) + self._timeout:
            time, self.origin = expected, stamp - expected
        if self._heard:
            gap = time - self.last
            self.interval = gap + 0.9 * (min(self.interval, 4 * gap) - gap)
        self._heard, self.last, self._came, leads = True, time, now, self._leads
        while leads and leads[-1][1] <= time - now:
            leads.pop()
        leads.append((now, time - now))
        while leads[0][0] < now - self._timeout:
            leads.popleft()
        return time

    def time(self, now: float) -> float:
        """As the last state shows it."""
        return self.last + now - self._came

    def latest(self, now: float) -> float:
        """As the quickest of the recent states showed it: the last may have lain in a queue."""
        return now + self._leads[0][1] if self._leads else now
