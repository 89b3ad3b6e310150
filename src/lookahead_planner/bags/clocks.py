"""Put a bag's stamped states and unstamped commands on one clock."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookahead_planner.recording import Doubles

# Stamps that run this much faster or slower than the recorder's clock are simulated time.
SIMULATED = 0.1
WINDOW = 15


class Clock:
    """The stamps of one stream of states, made to rise throughout.

    Anything else gets the time of the last such state that had arrived, plus the time since. That
    is how a planner sees a robot, so a delay measured on this clock is the one that it will meet.
    """

    def __init__(self, received: Doubles, stamps: Doubles, period: float) -> None:
        self._received, self._period = received, period
        steps, waits = np.diff(stamps), np.diff(received)
        self._stamped = self._running = _ticking(stamps)
        if self._stamped:
            # A restart, or a clock that is set right, would leave nothing but a gap to measure.
            jumps = np.abs(steps) > np.maximum(waits, 0) * 1000 + 1000 * period
            jumps |= steps < -2 * period
            stamps = np.append(0, np.where(jumps, 10 * period, steps).cumsum())
            plain = ~jumps & (steps < 2 * period)
            self._running = (
                abs(steps[plain].sum() - waits[plain].sum()) < SIMULATED * waits[plain].sum()
            )
        else:
            stamps, self._running = _evened(received), True
            self._received = np.maximum.accumulate(stamps)
        self.times = stamps
        self._latest = np.maximum.accumulate(stamps)

    def at(self, received: Doubles) -> Doubles:
        """The times of messages that were recorded at these moments."""
        k = (np.searchsorted(self._received, received, "right") - 1).clip(0)
        if not self._running:  # a simulator takes a command up with its next step
            return np.asarray(self._latest[k])
        since = received - self._received[k]
        return np.asarray(
            np.minimum(self._latest[k] + since, np.append(self._latest, np.inf)[k + 1])
        )

    def of(self, received: Doubles, stamps: Doubles) -> Doubles:
        """The times of another stream's states, whose stamps may be from another host."""
        rough = self.at(received)
        own = stamps if _ticking(stamps) else _evened(received)
        blocks = np.array_split(rough - own, max(1, len(own) // 500))
        times = own + np.concatenate([np.full(len(block), np.median(block)) for block in blocks])
        return np.where(np.abs(times - rough) < 2 * self._period, times, rough)


def _ticking(stamps: Doubles) -> bool:
    """Whether these are stamps at all, and not zeros or a constant."""
    return bool(np.mean(np.diff(stamps) > 0) > 0.25)


def _evened(received: Doubles) -> Doubles:
    """Arrival times without their jitter, wherever the messages came at a steady rate."""
    if len(received) <= WINDOW:
        return received
    waits, inner = np.diff(received), slice(WINDOW // 2, -(WINDOW // 2))
    broken = sliding_window_view(waits > 1.6 * np.median(waits), WINDOW - 1).any(1)
    times = received.copy()
    times[inner] = np.where(broken, times[inner], sliding_window_view(received, WINDOW).mean(1))
    return times
