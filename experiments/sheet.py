"""Where an experiment's results go: tables in `tables.md`, and figures beside it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


class Sheet:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def table(self, title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
        """Rows are printed as they come, since each may take minutes."""
        self._write(f"## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for row in rows:
            self._write(f"| {' | '.join(map(str, row))} |")
        self._write("")

    @contextmanager
    def figure(
        self, name: str, rows: int, columns: int, room: float = 0, **options
    ) -> Iterator[list]:
        """Gives the axes, row by row. room: more inches across, for long labels."""
        figure = Figure((3.9 * columns + room, 3.1 * rows), layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False, **options).flat)
        for axes in figure.axes:
            axes.grid(alpha=0.3)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize="small")
        figure.savefig(self._folder / f"{name}.png", dpi=80)

    def _write(self, text: str) -> None:
        print(text, flush=True)
        with (self._folder / "tables.md").open("a", encoding="utf-8") as file:
            print(text, file=file)


def spread(values, form: str = ".3g") -> str:
    """The median, and the range if there is one."""
    low, middle, high = (format(x, form) for x in np.quantile(values, [0, 0.5, 1]))
    return middle if low == high else f"{middle} ({low} to {high})"
