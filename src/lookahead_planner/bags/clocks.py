"""Put a bag's stamped states and unstamped commands on one clock."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookahead_planner.arrays import Doubles, Indices

# Stamps that run this much faster or slower than the recorder's clock are simulated time.
SIMULATED = 0.1
WINDOW = 15
BLOCK = 500
# A command's stamp is taken for one of a clock if it is usually within so many seconds of that.
SAME_CLOCK = 30.0


class Clock:
    """The stamps of one stream of states, made to run on through restarts.

    Anything else gets the time of the last such state that had arrived, plus the time since. That
    is how a planner sees a robot, so a delay measured on this clock is the one that it will meet.
    """

    def __init__(self, received: Doubles, stamps: Doubles, period: float) -> None:
        self._received, self._stamps, self._period = received, stamps, period
        steps, waits = np.diff(stamps), np.diff(received)
        jumps = (steps < -2 * period) | (steps > 1000 * (period + waits))  # these become gaps
        self.times = np.append(0, np.where(jumps, 10 * period, steps).cumsum())
        self._latest = np.append(np.maximum.accumulate(self.times), np.inf)
        plain = ~jumps & (steps < 2 * period)
        passed, waited = steps[plain].sum(), waits[plain].sum()
        self._real_time = abs(passed - waited) < SIMULATED * waited

    def at(self, received: Doubles | float) -> Doubles:
        """The times of messages that were recorded at these moments."""
        k = self._last_state(received)
        # A simulator takes a command up with its next step, however long it has to wait for it.
        since = (received - self._received[k]) * self._real_time
        return np.asarray(np.minimum(self._latest[k] + since, self._latest[k + 1]))

    def received(self, times: Doubles) -> Doubles:
        """The inverse of `at`."""
        return np.asarray(np.interp(times, self._latest[:-1], self._received))

    def stamped(self, received: Doubles, stamps: Doubles, origin: float) -> Doubles:
        """The very times that commands' stamps name, which may lie ahead.

        Those are on the states' clock or, if states have no stamps, on the recorder's, which was at
        `origin` at first. A stamp that is zero, or on neither, stands for the command's arrival.
        """
        k, arrived, given = self._last_state(received), self.at(received), stamps != 0
        leads = self.times[k] + stamps - self._stamps[k] - arrived, stamps - origin - received
        if np.abs(self._stamps - self._received).max() < self._period:  # those are arrivals
            leads = leads[::-1]
        for lead in leads:
            if given.any() and np.median(np.abs(lead[given])) < SAME_CLOCK:
                return np.asarray(arrived + lead * (given & (np.abs(lead) < SAME_CLOCK)))
        return arrived

    def _last_state(self, received: Doubles | float) -> Indices:
        return np.asarray((np.searchsorted(self._received, received, "right") - 1).clip(0))

    def of(self, received: Doubles, stamps: Doubles) -> Doubles:
        """The times of another stream's states, whose stamps may be from another host."""
        rough = self.at(received)
        blocks = np.array_split(rough - stamps, max(1, len(stamps) // BLOCK))
        times = stamps + np.concatenate([np.full(len(block), np.median(block)) for block in blocks])
        return np.where(np.abs(times - rough) < 2 * self._period, times, rough)


def stamps_or_arrivals(stamps: Doubles, received: Doubles) -> Doubles:
    """The stamps, if they tick. If they are zeros or the like, the times of arrival.

    Those lose their jitter, wherever the messages came at a steady rate.
    """
    if np.count_nonzero(np.diff(stamps) > 0) >= len(stamps) // 4 and stamps.any():
        return stamps
    if len(received) <= WINDOW:
        return received
    waits, inner = np.diff(received), slice(WINDOW // 2, -(WINDOW // 2))
    broken = sliding_window_view(waits > 1.6 * np.median(waits), WINDOW - 1).any(1)
    times = received.copy()
    times[inner] = np.where(broken, times[inner], sliding_window_view(received, WINDOW).mean(1))
    return times
