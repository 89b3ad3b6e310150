"""`lookahead train`: learn a model from a task's simulator."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import require
from lookahead_planner.simulators import make_simulator
from lookahead_planner.task_file import load_task


def train(
    task: terminal.TaskArgument,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Model file to write. By default, TASK.safetensors."),
    ] = None,
    sim: terminal.EngineOption = "",
    seed: terminal.SeedOption = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model file if it exists.")
    ] = False,
) -> None:
    """Collect transitions, fit the world model and the value network, and save them."""
    from lookahead_planner.models.file import check_destination, save_model

    wanted = load_task(task)
    out = out or Path(f"{Path(task).stem}.safetensors")
    check_destination(out, overwrite)
    output = terminal.claim_stdout()
    # These networks are too small to gain from torch's threads, and one thread is repeatable.
    require("torch", "train").set_num_threads(1)
    from lookahead_planner.learning import train as learning

    with closing(make_simulator(wanted, sim)) as simulator:
        trained = learning.train(wanted, simulator, seed, terminal.track)
    save_model(trained.model, out, overwrite)

    rows = [[trained.measure, *(f"{n} step{'s' * (n > 1)}" for n in learning.STEPS_AHEAD)]]
    rows += [[name, *(f"{e:.3g}" for e in errors)] for name, errors in trained.errors.items()]
    width = max(len(row[0]) for row in rows)
    for first, *figures in rows:
        print(first.ljust(width), *(figure.rjust(10) for figure in figures), file=output)
    print(f"model: {out}", file=output)
