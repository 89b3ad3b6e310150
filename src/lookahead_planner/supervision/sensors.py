"""Make the best of untidy sensors while running, as training does with a bag of them."""

import logging
import math
from collections import deque
from statistics import median

import numpy as np

from lookahead_planner.faults import Fault, Kind
from lookahead_planner.recording import OVERDUE, SLOWEST_STATES, refresh_interval
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.velocities import Mismatch, compare, overstated

log = logging.getLogger(__name__)

MAX_HISTORY = 10_000
# Velocities are compared on so many readings, at least this far apart, and this often.
COMPARED, APART_SECONDS, COMPARE_SECONDS = 400, 0.004, 0.25
# They start anew after a gap of so many windows and seconds, as a watchdog's readings have.
GAP_WINDOWS, GAP_SECONDS = 10, 0.05
# So many readings in a row past a velocity limit are looked into at once.
BEYOND_READINGS = 3
# A sensor's refresh interval is worked out from so many changes. A longer wait for one was a rest.
CHANGES, REST_SECONDS = 20, 0.25


class Repeats:
    """Tells which messages of one publisher only repeat a reading that is refreshed more slowly.

    refresh: seconds between two fresh readings, if there are such repeats; or else 0.
    """

    def __init__(self, period: float) -> None:
        self._longest, self.refresh = SLOWEST_STATES * period, 0.0
        self._reading: list[float] = []
        self._changed = self._last = -math.inf
        self._gaps, self._count = deque[float](maxlen=CHANGES), 0
        self._waits = deque[float](maxlen=CHANGES)

    def repeated(self, time: float, reading: list[float]) -> bool:
        """One that is overdue is news after all: the robot is at rest."""
        self._waits.append(time - self._last)
        self._last, age = time, time - self._changed
        if reading == self._reading:
            return 0 < age < min(OVERDUE * self.refresh, self._longest)
        self._reading, self._changed = reading, time
        if 0 < age < REST_SECONDS:
            self._gaps.append(age)
            self._count += 1
            if self._count < CHANGES or self._count % CHANGES == 0:
                self.refresh = refresh_interval(np.array(self._gaps), median(self._waits))
        return False


class Velocity:
    """One joint's: as reported while that agrees with its positions, or else worked out from them.

    optional: a velocity that is missing or wrong is no fault. trusted: reported ones are used.
    phase: from 0 to 1, so that joints take turns to be compared.
    """

    def __init__(
        self, name: str, joint: Joint, optional: bool, trusted: bool, phase: float
    ) -> None:
        self._name, self._joint, self._phase = name, joint, phase
        self.optional, self._trusted = optional, trusted
        self._history = deque[tuple[float, float]](maxlen=MAX_HISTORY)
        self._readings = np.zeros((2 * COMPARED, 3))
        self._count = self._beyond = 0
        self._kept = self._turn = -math.inf

    def read(self, time: float, position: float, reported: float, window: float) -> float:
        """NaN while there is none yet. window: the least seconds to work one out over."""
        slope = self._slope(time, position, window)
        if time > self._kept + max(GAP_WINDOWS * window, GAP_SECONDS):
            self._count = 0
        if self._trusted and math.isfinite(reported):
            if mismatch := self._watch(time, position, reported):
                self._distrust(mismatch)
            elif reported or not self.optional:  # a driver with no such sensor may send zeros
                return reported
        return slope

    def _slope(self, time: float, position: float, window: float) -> float:
        history = self._history
        if history and history[-1][0] >= time:
            history.clear()
            self._count, self._kept = 0, -math.inf
        history.append((time, position))
        while len(history) > 2 and history[1][0] <= time - window:
            history.popleft()
        then, before = history[0]
        moved = self._joint.offset(position, before)
        return moved / (time - then) if time - then >= window * 0.999 else math.nan

    def _watch(self, time: float, position: float, reported: float) -> Mismatch | None:
        if time < self._kept + APART_SECONDS:
            return None
        if self._count == len(self._readings):
            self._readings[:COMPARED], self._count = self._readings[COMPARED:], COMPARED
        self._readings[self._count] = time, position, reported
        self._count, self._kept = self._count + 1, time
        low, high = self._joint.velocity or (-math.inf, math.inf)
        self._beyond = 0 if low <= reported <= high else self._beyond + 1
        turn, self._turn = self._turn, (time / COMPARE_SECONDS + self._phase) // 1
        beyond = self._beyond >= BEYOND_READINGS
        if turn == self._turn and not beyond:
            return None
        times, positions, velocities = self._readings[: self._count][-COMPARED:].T
        if self._joint.continuous:
            positions = np.unwrap(positions)
        found = overstated(times, positions, velocities) if beyond else None
        if found or turn == self._turn:
            return found
        return compare(times, positions, velocities, self._joint.velocity)

    def _distrust(self, mismatch: Mismatch) -> None:
        words, self._count = mismatch.of(self._name), 0
        if mismatch.scaled and not self.optional:
            remedy = "correct its driver, or train on a bag of the robot as it is now"
            raise Fault(Kind.SENSOR, f"{words}; {remedy}")
        log.warning("%s, so they are worked out from its positions", words)
        self.optional, self._trusted = True, False
