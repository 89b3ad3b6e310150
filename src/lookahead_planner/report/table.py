"""One row a control step, as CSV."""

from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.report.review import Review
from lookahead_planner.report.run import Series

BLOCK = 20_000
Column = Callable[[slice], NDArray[Any]]


def columns_of(review: Review) -> dict[str, Column]:
    """A name from the bag comes after a word of ours, so that no header starts a formula."""
    run = review.run

    def at_steps(series: Series, rows: slice) -> Doubles:
        return series.at(run.steps[rows])

    def numbers(rows: slice) -> Doubles:
        return np.arange(*rows.indices(len(run.steps)), dtype=float)

    columns: dict[str, Column] = {
        "step": numbers,
        "time": lambda rows: run.clock.at(run.steps[rows]),
        "episode": lambda rows: np.searchsorted(run.episodes, numbers(rows), "right") - 1.0,
    }
    state = "position" if run.velocities or not run.task or run.robot else "observation"
    parts = {state: run.positions, "velocity": run.velocities}
    for word, part in (parts | {"goal": run.goals, "command": run.commands}).items():
        columns |= {f"{word}.{name}": partial(at_steps, series) for name, series in part.items()}
    figures = {"reward": run.rewards, "cost": review.outcome.costs}
    figures |= {"decision_time": run.decision_times, "missed": run.missed}
    figures |= {"model_drift": run.drifts}
    return columns | {name: values.__getitem__ for name, values in figures.items()}


def write_table(file: BinaryIO, reviews: list[Review], labels: list[str]) -> None:
    """The columns of all the bags together. What a bag does not have is left empty."""
    each = [columns_of(review) for review in reviews]
    names = list(dict.fromkeys(name for columns in each for name in columns))
    file.write(_line(",".join(map(_text, ["bag", *names, "stop"]))))
    for review, label, columns in zip(reviews, labels, each, strict=True):
        steps = review.run.steps
        stops = {
            max(0, np.searchsorted(steps, t) - 1): _text(why) for t, _, why in review.run.stops
        }
        formats = {"step": "%d", "time": "%.6f", "episode": "%d"}
        form = ",".join(formats.get(name, "%.7g") if name in columns else "" for name in names)
        start = _text(label)
        for first in range(0, len(steps), BLOCK):
            rows = slice(first, first + BLOCK)
            table = np.column_stack([columns[name](rows) for name in names if name in columns])
            lines = (
                f"{start},{(form % tuple(row)).replace('nan', '')},{stops.get(k, '')}"
                for k, row in enumerate(table.tolist(), first)
            )
            file.write(_line("\n".join(lines)))


def _text(words: str) -> str:
    """A cell that a spreadsheet shows as it is, and does not compute."""
    guard = "'" * words.lstrip().startswith(("=", "+", "-", "@"))
    return '"' + guard + words.replace('"', '""') + '"'


def _line(text: str) -> bytes:
    return f"{text}\n".encode(errors="replace")
