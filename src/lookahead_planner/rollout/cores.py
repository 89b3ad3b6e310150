"""Spread a large job over the cores, on threads that compiled code leaves the GIL free for."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any


class _Thread(threading.local):
    spreading = False


_THREAD = _Thread()


class PerThread(threading.local):
    """Scratch memory, of which each thread has its own. A copy starts with none."""

    held: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PerThread, ()


def available_cores() -> int:
    """Cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(available_cores(), "lookahead")


def spread(job: Callable[[int, int], object], items: int, workers: int) -> None:
    """Call `job(first, last)` on ranges that cover `items`. Inside such a job, stay on one thread.

    Ranges go to whichever worker is free and shrink towards the end, so a busy core delays little.
    """
    if workers < 2 or items < 2 or _THREAD.spreading:
        job(0, items)
        return
    edges = [0]
    while edges[-1] < items:
        share = max((items - edges[-1]) // (2 * workers), items // (16 * workers), 1)
        edges.append(min(items, edges[-1] + share))
    ranges = iter(list(pairwise(edges)))  # the GIL makes taking from a list's iterator safe

    def work() -> None:
        _THREAD.spreading = True
        try:
            for first, last in ranges:
                job(first, last)
        finally:
            _THREAD.spreading = False

    others = [_pool(os.getpid()).submit(work) for _ in range(1, min(workers, items))]
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
