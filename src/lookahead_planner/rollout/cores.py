"""Spread a large job over the cores, on threads that compiled code leaves the GIL free for."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise


def available_cores() -> int:
    """Cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(available_cores(), "lookahead")


def spread(job: Callable[[int, int, int], object], items: int, workers: int) -> None:
    """Call `job(worker, first, last)` on ranges that cover `items`. The caller is worker 0.

    Ranges go to whichever worker is free and shrink towards the end, so a busy core delays little.
    """
    edges = [0]
    while edges[-1] < items:
        share = max((items - edges[-1]) // (2 * workers), items // (16 * workers), 1)
        edges.append(min(items, edges[-1] + share))
    ranges = iter(list(pairwise(edges)))  # the GIL makes taking from a list's iterator safe

    def work(worker: int) -> None:
        for first, last in ranges:
            job(worker, first, last)

    others = [_pool(os.getpid()).submit(work, worker) for worker in range(1, workers)]
    try:
        work(0)
    finally:
        for other in others:
            if not other.cancel():
                other.result()
