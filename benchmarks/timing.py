"""Timing, and the rows of the results table."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np


@dataclass(frozen=True)
class Row:
    """One line of the table. `met` is None for a figure that has no target."""

    what: str
    target: str
    measured: str
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[
            self.met if self.met is None else bool(self.met)
        ]
        return f"| {self.what} | {self.target} | {self.measured} | {verdict} |"


class Timed:
    """A function that keeps the duration of each of its calls."""

    def __init__(self, function: Callable) -> None:
        self._function, self.seconds = function, []

    def __call__(self, *arguments):
        started = perf_counter()
        result = self._function(*arguments)
        self.seconds.append(perf_counter() - started)
        return result

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def mean(self) -> float:
        return float(np.mean(self.seconds))

    def times(self, other: "Timed") -> str:
        """How many times as long this takes as the other."""
        return f"{self.median / other.median:.3g} times ({self.mean / other.mean:.3g} by the mean)"

    def __str__(self) -> str:
        slow = np.percentile(self.seconds, 99)
        return f"{duration(self.median)} (mean {duration(self.mean)}, p99 {duration(slow)})"


def race(*functions: Callable[[], object], seconds: float = 2.0) -> list[Timed]:
    """Time functions in alternating bursts, so that a change in the machine's load hits all."""
    timed = [Timed(function) for function in functions]
    for function in functions:
        function()
    for _ in range(5):
        for function in timed:
            until = perf_counter() + seconds / 5 / len(timed)
            function()
            while perf_counter() < until:
                function()
    return timed


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"
