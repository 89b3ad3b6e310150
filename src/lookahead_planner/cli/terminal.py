"""Arguments and output that the commands share. Results go to stdout, all else to stderr."""

import codecs
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, TextIO, cast

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from lookahead_planner.background import BackgroundWriter

if TYPE_CHECKING:
    from lookahead_planner.episodes import Episode

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A shipped task, a task file or a Gymnasium id.")
]
ModelOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Model file, in place of the task's own.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**62 - 1, metavar="S", help="Random seed.")]
EngineOption = Annotated[str, typer.Option(metavar="gym|pybullet|mock", help="Simulator engine.")]
GuiOption = Annotated[bool, typer.Option("--gui", help="Show the simulator's window.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
StatesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="TOPIC", help="Topic of the bags' joint states. May be repeated."),
]
CommandsOption = Annotated[str, typer.Option(metavar="TOPIC", help="Topic of the bags' commands.")]


def printable(line: str) -> str:
    """Names in a bag or a file must not reach the terminal as its control codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def claim_stdout() -> TextIO:
    """Keep standard output for the result: simulators and ROS print there from C."""
    sys.stdout.flush()
    result = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return result


class Meter:
    """A progress bar on a terminal, and a line every two seconds in a log."""

    def __init__(self, label: str, total: int | None) -> None:
        self._label, self._total, self._shown = label, total, -float("inf")
        self._descriptor = os.dup(sys.stderr.fileno())  # running nodes put a pipe in its place
        self._animated, self._writer = sys.stderr.isatty(), BackgroundWriter(self._descriptor)
        self._text = cast(TextIO, codecs.getwriter("utf-8")(cast(Any, self._writer), "replace"))
        console = Console(file=self._text, force_terminal=self._animated)
        self._live = Live(
            console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )

    def __enter__(self) -> "Meter":
        if self._animated:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()
            self._writer.finish()
        os.close(self._descriptor)

    def show(self, done: int, detail: str = "", last: bool = False) -> None:
        """Report progress, unless the last report is recent or unread. `detail` may have lines."""
        recent = monotonic() - self._shown < (0.08 if self._animated else 2.0)
        if last or not (recent or self._writer.backlog):
            self._shown = monotonic()
            with suppress(OSError):  # nobody is reading any more
                self._draw(done, detail)

    def _draw(self, done: int, detail: str) -> None:
        text = f"{done}/{self._total} {detail}" if self._total else f"{done} {detail}"
        if not self._animated:
            self._text.write(f"{self._label} {text}".rstrip() + "\n")
            return
        first, *picture = map(Text, text.splitlines())
        line = Table.grid(padding=(0, 1))
        line.add_row(Text(self._label), ProgressBar(self._total, done, width=20), first)
        self._live.update(Group(line, *picture), refresh=True)


def track(steps: range, label: str) -> Iterator[int]:
    """Go through a range with a `Meter`."""
    with Meter(label, len(steps)) as meter:
        for done, step in enumerate(steps, 1):
            yield step
            meter.show(done, last=done == len(steps))


def verdict(episode: "Episode") -> str:
    """Its `summary` in words."""
    summary = episode.summary()
    words = f"{summary['steps']} steps, return {summary['return']:.2f}"
    if contact := summary.get("contact"):
        return printable(f"{words}, failed by a contact: {contact}")
    if crossed := summary.get("crossed"):
        return printable(f"{words}, failed by crossing a limit: {crossed}")
    if not episode.has_goal or summary["success"] is None:
        return words + ", a success" * bool(summary["success"])
    return f"{words}, {'at the goal' if summary['success'] else 'not at the goal'}"
