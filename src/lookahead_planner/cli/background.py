"""Writing that never holds up control: a terminal can be paused."""

import os
import threading
from queue import SimpleQueue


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
