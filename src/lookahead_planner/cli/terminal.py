"""Arguments and output that the commands share. Results go to stdout, all else to stderr."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from time import monotonic
from typing import Annotated, TextIO

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A shipped task (swingup, balance) or a task file.")
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Model file, in place of the task's own.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**62 - 1, metavar="S", help="Random seed.")]
EngineOption = Annotated[str, typer.Option(metavar="gym|pybullet", help="Simulator engine.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def claim_stdout() -> TextIO:
    """Keep standard output for the result: simulators and ROS print there from C."""
    sys.stdout.flush()
    result = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return result


class Meter:
    """A progress bar on a terminal, and a line every two seconds in a log."""

    def __init__(self, label: str, total: int | None) -> None:
        self._label, self._total, console = label, total, Console(stderr=True)
        self._live = console.is_terminal
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            MofNCompleteColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            console=console,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not self._live,
        )
        self._row = self._bar.add_task(label, total=total, detail="")
        self._shown = -float("inf")

    def __enter__(self) -> "Meter":
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def show(self, done: int, detail: str = "") -> None:
        """Report progress, unless the last report was a moment ago."""
        if monotonic() - self._shown < (0.08 if self._live else 2.0) and done != self._total:
            return
        self._shown = monotonic()
        if self._live:
            self._bar.update(self._row, completed=done, detail=detail, refresh=True)
        else:
            count = f"{done}/{self._total}" if self._total else done
            print(f"{self._label} {count} {detail}".rstrip(), file=sys.stderr)


def track(steps: range, label: str) -> Iterator[int]:
    """Go through a range with a `Meter`."""
    with Meter(label, len(steps)) as meter:
        for done, step in enumerate(steps, 1):
            yield step
            meter.show(done)


def verdict(summary: dict[str, object]) -> str:
    """An episode's `Score.summary` in words."""
    outcome = "at the goal" if summary["success"] else "not settled at the goal"
    return f"{summary['steps']} steps, return {summary['return']:.2f}, {outcome}"
