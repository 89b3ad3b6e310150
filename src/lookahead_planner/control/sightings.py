"""An obstacle's velocity, from where it has been seen."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles

Point = tuple[float, float, float]

# A velocity is fitted to the sightings of this many seconds, and to three at least.
WINDOW = 0.3
# A sighting has nothing to do with the last if it is this many seconds later, or implies a speed
# of this many metres a second.
LONGEST_GAP, FASTEST = 1.5, 10.0
# The line has to explain this many times the scatter about it (an F test), which neither noise
# nor a jump does.
SIGNIFICANT = 100.0
# After a turn, the newest sightings alone will do if they are this many metres apart.
CLEAR_TRAVEL = 0.015
# It is at rest once it is this many of its usual intervals overdue, and this many seconds.
OVERDUE_INTERVALS, OVERDUE_SECONDS = 1.5, 0.05


class Sightings:
    """velocity: (3,), or None at rest. until: the time at which it lapses, with no more news."""

    def __init__(self, now: float, position: Point) -> None:
        self._times, self._positions = [now], [position]
        self.velocity: Doubles | None = None
        self.until = math.inf

    def add(self, now: float, position: Point) -> None:
        """The same position again is no news: it may have come along with another obstacle's."""
        times, positions = self._times, self._positions
        if position == positions[-1]:
            return
        if now == times[-1]:
            del times[-1], positions[-1]
        if times:
            gap = now - times[-1]
            if gap > LONGEST_GAP or math.dist(position, positions[-1]) > FASTEST * gap:
                del times[:], positions[:]
        times.append(now)
        positions.append(position)
        while len(times) > 3 and times[0] < now - WINDOW:
            del times[0], positions[0]
        self.stop()
        if len(times) > 2 and (velocity := _fitted(times, positions)) is not None:
            interval = (now - times[-3]) / 2
            self.velocity = velocity
            self.until = now + interval + max(OVERDUE_INTERVALS * interval, OVERDUE_SECONDS)

    def stop(self) -> None:
        self.velocity, self.until = None, math.inf

    def at(self, now: float) -> Point:
        """Where it is expected to be."""
        if self.velocity is None:
            return self._positions[-1]
        x, y, z = (self._positions[-1] + (now - self._times[-1]) * self.velocity).tolist()
        return x, y, z


def _fitted(times: list[float], positions: list[Point]) -> Doubles | None:
    """The slope of the longest run of the newest sightings that lies on a line, if any does."""
    table = np.column_stack([times, positions])
    for first in range(len(times) - 2):
        if first and math.dist(positions[first], positions[-1]) < CLEAR_TRAVEL:
            break
        count = len(times) - first
        centred = table[first:] - table[first:].sum(0) / count
        moments = centred.T @ centred
        slope = moments[0, 1:] / moments[0, 0]
        explained = slope @ moments[0, 1:]
        scatter = moments[1:, 1:].trace() - explained
        # A long run passes the test with a jump in it, so it counts as no more than 10 sightings.
        if explained * min(count - 2, 10) > SIGNIFICANT * scatter:
            return np.asarray(slope)
    return None
