"""Whether an arm stands still, by its positions: their noise is less than that of velocities."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.scales import Scales

# It is at rest if it stays within this share of a harmless move, for so many seconds and states.
STILL_SHARE, SECONDS, STATES = 1 / 60, 0.15, 6
# Readings of one place spread over this many standard deviations, which are at most that share of
# a harmless move.
SPREAD, MOST_NOISE = 6, 0.1


class Rest:
    """place: where it has come to rest, until it moves again. since: when."""

    def __init__(self, scales: Scales) -> None:
        self._scales, self._room = scales, STILL_SHARE * scales.harmless
        self._opened = 0.0
        self.restart()

    def restart(self) -> None:
        self.place: Doubles | None = None
        self.since, self._window = math.inf, list[Doubles]()

    def assume(self, place: Doubles) -> None:
        """With no state to show it."""
        self.restart()
        self.place = place

    def see(self, time: float, position: Doubles) -> Doubles | None:
        """Take in a state. If that ends a rest, return the way that each joint has slipped."""
        if self.place is None:
            self._wait(time, position)
            return None
        moved = self._scales.moved(position, self.place)
        if (np.abs(moved) <= 2 * self._room).all():
            self.since = min(self.since, time)
            return None
        self.restart()
        return np.asarray(np.sign(moved) * (np.abs(moved) > self._room))

    def _wait(self, time: float, position: Doubles) -> None:
        scales = self._scales
        if not self._window:
            self._opened = time
        self._window.append(position)
        if time - self._opened < SECONDS or len(self._window) < STATES:
            return
        moves, self._window = scales.moved(np.array(self._window), position), []
        # Second differences leave out a steady motion.
        noise = np.minimum(np.diff(moves, 2, 0).std(0) / math.sqrt(6), MOST_NOISE * scales.harmless)
        self._room = STILL_SHARE * scales.harmless + SPREAD / 2 * noise
        if (np.ptp(moves, axis=0) <= self._room + SPREAD / 2 * noise).all():
            self.place, self.since = position + moves.mean(0), time
