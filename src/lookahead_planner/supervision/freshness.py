"""Whether states, the planner itself and simulated time keep coming in time."""

import math

from lookahead_planner.faults import Fault, Kind

# Simulated time that stands still for this long is paused, or was never there.
STANDSTILL_SECONDS = 1.0


class Freshness:
    """`now` is always this host's time. States grow stale by simulated time, once that is given."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._heard, self._watched, self._pause = timeout, -math.inf, -math.inf, 0.0
        self._simulated: tuple[float, float] | None = None  # the time, and when it last moved

    def simulate(self, now: float, time: float) -> None:
        """Take in the simulated time, which is 0 until there is any."""
        before, moved = self._simulated or (0.0, -math.inf)
        self._simulated = time, now if time != before else moved

    def time(self, now: float) -> float:
        return self._simulated[0] if self._simulated else now

    def standstill(self, now: float) -> bool:
        return self._simulated is not None and now - self._simulated[1] > STANDSTILL_SECONDS

    def hear(self, now: float) -> None:
        """A whole state has come."""
        self._heard, self._pause = self.time(now), 0.0

    def watch(self, now: float) -> None:
        """The planner is running."""
        self._pause, self._watched = max(self._pause, now - self._watched), now

    def held_up(self, now: float) -> Fault | None:
        return _held_up(now - self._watched) if now - self._watched > self._timeout else None

    def stale(self, now: float) -> bool:
        self._heard = min(self._heard, self.time(now))  # simulated time can start again
        return self.time(now) - self._heard > self._timeout

    def silence(self, awaited: str) -> Fault:
        """The fault for stale states. A planner that was hardly running could not have had any."""
        if self._pause > self._timeout / 2 and not self._simulated:
            return _held_up(self._pause)
        return Fault(Kind.SENSOR, f"no {awaited} with a new stamp for {self._timeout:g} s")


def _held_up(seconds: float) -> Fault:
    return Fault(Kind.TIMING, f"the planner was held up for {seconds:.3f} s")
