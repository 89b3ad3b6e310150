"""Writing that never holds up control: a terminal can be paused."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

MOST_BACKLOG = 1 << 20


class BackgroundWriter:
    """A file-like object whose bytes a thread passes to a file descriptor.

    A failure there is raised by the next `write`, or by `finish`.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._given, self._written = descriptor, 0, 0
        self._error: OSError | None = None
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._pass_on, daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        """Bytes still waiting."""
        return self._given - self._written

    def write(self, data: bytes) -> None:
        if self._error:
            raise self._error
        self._given += len(data)
        self._queue.put(bytes(data))

    def flush(self) -> None:
        """Nothing is held back."""

    def finish(self) -> None:
        """Wait until everything is written."""
        self._queue.put(None)
        self._thread.join()
        if self._error:
            raise self._error

    def _pass_on(self) -> None:
        try:
            for data in iter(self._queue.get, None):
                left = memoryview(data)
                while left:
                    left = left[os.write(self._descriptor, left) :]
                self._written += len(data)
        except OSError as error:
            self._error = error


@contextmanager
def never_blocking(descriptor: int) -> Iterator[int]:
    """Put a pipe in a descriptor's place, so that writes from C never wait for its reader either.

    Output is dropped while more than a megabyte of it is waiting. Yields where it goes on to.
    """
    real, (source, sink) = os.dup(descriptor), os.pipe()
    os.set_blocking(sink, False)  # ROS logs with the GIL held, which would keep the pipe full
    os.dup2(sink, descriptor)
    os.close(sink)
    writer = BackgroundWriter(real)

    def pass_on() -> None:
        while data := os.read(source, 1 << 16):
            if writer.backlog < MOST_BACKLOG:
                with suppress(OSError):  # nobody is reading any more
                    writer.write(data)

    thread = threading.Thread(target=pass_on, daemon=True)
    thread.start()
    try:
        yield real
    finally:
        os.dup2(real, descriptor)
        thread.join()
        with suppress(OSError):
            writer.finish()
        os.close(source)
        os.close(real)
