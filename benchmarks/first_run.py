"""How long a new install takes to finish its first episode, with nothing compiled yet."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.timing import Row

LOOKAHEAD = Path(sys.executable).with_name("lookahead")
TASKS, MOST_SECONDS = ("swingup", "two_link"), 30


def _seconds(task: str, cache: str) -> float:
    command, started = [LOOKAHEAD, "eval", task, "--seeds", "0:1"], perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return perf_counter() - started


def first_run() -> Iterator[Row]:
    for task in TASKS:
        with TemporaryDirectory() as cache:
            first, second = _seconds(task, cache), _seconds(task, cache)
        yield Row(
            f"`lookahead eval {task}`, one episode, nothing compiled yet",
            f"under {MOST_SECONDS} s",
            f"{first:.1f} s, and {second:.1f} s the next time",
            first < MOST_SECONDS,
        )
