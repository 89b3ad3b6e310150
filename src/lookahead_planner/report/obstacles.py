"""The obstacles that came and went on a bag's topic."""

import math
from contextlib import suppress
from typing import NamedTuple

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.markers import Action, Marker, obstacle_of, read_markers
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle

MOST_CHANGES = 2 * MAX_OBSTACLES
# Seconds. An obstacle's changes within one such stretch count as one.
FINEST, COARSEST = 0.001, 10_000.0


class Stay(NamedTuple):
    """An obstacle in one place, between two times on the recorder's clock."""

    start: float
    end: float
    obstacle: Obstacle


class ObstacleHistory:
    """A `Taker`. The more changes there are, the more coarsely in time they are kept."""

    def __init__(self) -> None:
        self._changes: dict[tuple[str, float], tuple[float, Marker]] = {}
        self._present: set[str] = set()
        self._stretch = FINEST

    def __call__(self, times: Doubles, messages: list[bytes]) -> None:
        for time, data in zip(times.tolist(), messages, strict=True):
            with suppress(LookaheadError):
                for marker in read_markers(data):
                    names = [*self._present] if marker.action == Action.DELETEALL else [marker.name]
                    for name in names:
                        self._change(name, time, marker)

    def _change(self, name: str, time: float, marker: Marker) -> None:
        while len(self._changes) >= MOST_CHANGES and self._stretch < COARSEST:
            self._stretch *= 2
            self._changes = {self._key(n, c[0]): c for (n, _), c in self._changes.items()}
        if len(self._changes) < MOST_CHANGES or self._key(name, time) in self._changes:
            self._changes[self._key(name, time)] = time, marker
            (self._present.add if marker.action == Action.ADD else self._present.discard)(name)

    def _key(self, name: str, time: float) -> tuple[str, float]:
        return name, time // self._stretch

    def stays(self) -> list[Stay]:
        found, ends = [], dict[str, float]()
        for (name, stretch), (_, marker) in sorted(self._changes.items(), reverse=True):
            start = stretch * self._stretch
            with suppress(LookaheadError):  # one that deletes is no obstacle
                found.append(Stay(start, ends.get(name, math.inf), obstacle_of(marker)))
            ends[name] = start
        return sorted(found, key=lambda stay: stay.start)
