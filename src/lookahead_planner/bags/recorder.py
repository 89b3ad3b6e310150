"""Record a bag on threads of its own, so that a slow or failing disk never holds up control."""

import os
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic

from lookahead_planner.bags.kinds import Message
from lookahead_planner.bags.writer import BagWriter
from lookahead_planner.errors import LookaheadError

FLUSH_SECONDS, SYNC_SECONDS = 0.25, 1.0
MAX_BACKLOG, BYTES_PER_MESSAGE = 200 << 20, 250
# The writer gets this long to itself, or it would take the interpreter from the next decision.
TURN_SECONDS = 0.001
# At the end, a disk that takes nothing for this long is given up on.
PATIENCE_SECONDS = 10.0


class Recorder:
    """given: messages so far. fault: why the last that was dropped could not be written."""

    def __init__(self, bag: BagWriter) -> None:
        self.bag, self.given, self.fault = bag, 0, ""
        self._refused = self._failed = self._queued = self._taken = 0
        self._queue: SimpleQueue[tuple[list[Message], int]] = SimpleQueue()
        self._closing, self._idle = Event(), Event()
        self._thread = Thread(target=self._write, daemon=True)
        self._thread.start()
        Thread(target=self._sync, daemon=True).start()

    @property
    def dropped(self) -> int:
        """Messages that the disk had no room or no time for."""
        return self._refused + self._failed

    def add(self, messages: list[Message]) -> None:
        """Returns within `TURN_SECONDS`, whatever the disk does."""
        size = sum(len(message[3]) + BYTES_PER_MESSAGE for message in messages)
        self.given += len(messages)
        if self._queued - self._taken > MAX_BACKLOG:
            self._refused += len(messages)
            self.fault = f"cannot write the bag {self.bag.path}: the disk is too slow"
        elif messages:
            self._queued += size
            was_idle = self._idle.is_set()
            self._idle.clear()
            self._queue.put((messages, size))
            self._idle.wait(TURN_SECONDS * was_idle)

    def close(self) -> None:
        """Wait for the disk, and finish the bag."""
        self._closing.set()
        self._queue.put(([], 0))
        before = -1
        while self._thread.is_alive() and before < self._taken:
            before = self._taken
            self._thread.join(PATIENCE_SECONDS)
        if self._thread.is_alive():
            self.fault = f"cannot write the bag {self.bag.path}: the disk does not answer"
        self._failed = self.given - self._refused - self.bag.count

    def _write(self) -> None:
        handed, due, last = 0, monotonic(), False
        while not last:
            messages, size = list[Message](), 0
            if self._queue.empty():
                self._idle.set()
            with suppress(Empty):  # a flush comes with the next messages, if those are soon
                messages, size = self._queue.get(timeout=max(0, due + 0.1 - monotonic()))
                last = not messages
            handed += len(messages)
            try:
                self.bag.write(messages)
                if last:
                    self.bag.close()
                elif monotonic() >= due:
                    self.bag.flush()
                    due = monotonic() + FLUSH_SECONDS
            except LookaheadError as error:
                self._failed, self.fault = handed - self.bag.count, str(error)
                due = monotonic() + FLUSH_SECONDS
            self._taken += size

    def _sync(self) -> None:
        """Against a power cut. It can take seconds, which writing must not wait for."""
        file = self.bag.latest
        while not self._closing.wait(SYNC_SECONDS):
            previous, file = file, self.bag.latest
            for path in {previous, file, self.bag.path}:
                with suppress(OSError):  # the writer reports a failing disk
                    descriptor = os.open(path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)
