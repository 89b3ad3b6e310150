"""The `obstacles` topic, taken in a slice at a time, so that control goes on in between."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from lookahead_planner.bags.markers import (
    Action,
    Marker,
    read_markers,
    write_array,
    write_marker,
)
from lookahead_planner.errors import LookaheadError
from lookahead_planner.planner import Planner
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.space import topics
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.ros.space.inbox import DEPTH, Inbox
from lookahead_planner.ros.space.obstacle_table import ObstacleTable, marker_of

# Seconds: between two looks for messages, of one slice of work, and from one slice to the next.
LOOK_EVERY, SLICE, SLICE_EVERY = 0.01, 0.001, 0.0015
# It warns if messages took this many seconds to take in.
LATE_SECONDS = 0.5
COLOUR = (0.9, 0.5, 0.1, 0.8)


class ObstacleFeed:
    """Publishes changes to the obstacles, and all of them whenever there is a new listener."""

    def __init__(self, publisher: Any, frame: str) -> None:
        self.publisher, self._frame, self._listeners = publisher, frame, 0
        self._told: dict[str, bytes] = {}

    def tell(self, drawn: dict[str, bytes], more: list[bytes]) -> None:
        """drawn: each obstacle's marker, in a new mapping at each change. more: other markers."""
        before, self._listeners = self._listeners, self.publisher.get_subscription_count()
        if not self._listeners:
            return
        told, self._told, frame = self._told, drawn, self._frame
        if self._listeners > before:
            clear = write_marker(Marker("", action=Action.DELETEALL, frame=frame))
            more = [clear, *drawn.values(), *more]
        elif drawn is not told:
            gone = [write_marker(marker_of(name, None, frame)) for name in told.keys() - drawn]
            more = gone + [data for name, data in drawn.items() if data != told.get(name)] + more
        if more:
            self.publisher.publish(write_array(more))


class ObstacleListener:
    """The planner gets whole messages, so it never sees a DELETEALL without what follows it.

    clock: gives the time that lifetimes go by. refuse: is told why a marker is refused.
    drawn: the marker of each obstacle that the planner has been given.
    """

    def __init__(
        self,
        node: BaseNode,
        planner: Planner,
        frames: Frames,
        clock: Callable[[], float],
        refuse: Callable[[str], None],
    ) -> None:
        self._planner, self._frame, self._clock, self._refuse = planner, frames.root, clock, refuse
        self._inbox = Inbox(node, topics.OBSTACLES)
        self._table = ObstacleTable(frames, set(planner.task.obstacles))
        self.echo = ObstacleFeed(node.publish_on(topics.OBSTACLES_TAKEN, DEPTH), frames.root)
        self.drawn: dict[str, bytes] = {}
        self._work, self._took = self._rounds(), 0.0
        node.every(LOOK_EVERY, self.work_a_slice)
        self._hurry = node.every(SLICE_EVERY, self.work_a_slice)

    @property
    def trouble(self) -> str:
        """Why the planner may not know of every obstacle; empty if it does."""
        if refused := self._table.refused:
            others = f", and {len(refused) - 1:,} more" * (len(refused) > 1)
            return next(iter(refused.values())) + others
        if self._took > LATE_SECONDS:
            return "obstacles come faster than they can be taken in; send fewer, or less often"
        return ""

    def work_a_slice(self) -> None:
        """Its timers call this."""
        until = perf_counter() + SLICE
        while next(self._work):
            if perf_counter() > until:
                self._hurry.reset()
                return
        self._hurry.cancel()

    def _rounds(self) -> Iterator[bool]:
        """Yields True wherever it may pause, and False once it has done all that was waiting."""
        table = self._table
        while True:
            began, now = perf_counter(), self._clock()
            for data in self._inbox.take():
                yield from self._read(data, now)
            table.expire(now)
            if table.changed:
                yield from self._hand_over()
            self.echo.tell(self.drawn, [])
            self._took = perf_counter() - began
            yield False

    def _read(self, data: bytes, now: float) -> Iterator[bool]:
        markers = []
        try:
            for marker in read_markers(data):
                markers.append(marker)
                yield True
        except LookaheadError as error:
            self._refuse(f"obstacles refused: {error}")
            return
        for marker in markers:
            try:
                self._table.take(marker, now)
            except LookaheadError as error:
                self._refuse(str(error))
            yield True

    def _hand_over(self) -> Iterator[bool]:
        table, drawn = self._table, dict(self.drawn)
        self._planner.set_obstacles(table.obstacles)
        while table.changed:
            yield True
            if obstacle := table.obstacles.get(name := table.changed.pop()):
                drawn[name] = write_marker(marker_of(name, obstacle, self._frame), COLOUR)
            else:
                drawn.pop(name, None)
        self.drawn = drawn
