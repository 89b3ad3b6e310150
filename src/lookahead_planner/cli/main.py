"""The entry point: turns errors into one line, and Ctrl-C into a quiet exit."""

import logging
import os
import signal
import sys
from typing import Any

import typer

from lookahead_planner.cli import (
    evaluate,
    init,
    node,
    repair,
    report,
    run,
    simulate,
    terminal,
    train,
)
from lookahead_planner.errors import LookaheadError

app = typer.Typer(
    help="Control a robot by planning through a learned world model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("init")(init.init)
app.command("run")(run.run)
app.command("eval")(evaluate.evaluate)
app.command("train")(train.train)
app.command("report")(report.report)
app.command("repair")(repair.repair)
app.command("simulate")(simulate.simulate)
app.command("node", hidden=True)(node.node)


def main() -> None:
    """Run the command line. Everything from `--ros-args` on goes to ROS."""
    signal.signal(signal.SIGINT, _quit)
    logging.basicConfig(format="%(message)s")
    if sys.stderr.isatty():
        logging.getLogger("lookahead_planner").setLevel(logging.INFO)
    words = sys.argv[1:]
    split = words.index("--ros-args") if "--ros-args" in words else len(words)
    try:
        app(words[:split], prog_name="lookahead", obj=words[split:])
    except LookaheadError as error:
        sys.exit(terminal.printable(f"error: {' '.join(str(error).splitlines())}"))


def _quit(number: int, frame: Any) -> None:
    """Until nodes run there is nothing to tidy, and compilers swallow a KeyboardInterrupt."""
    if sys.stderr.isatty():
        os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
    os._exit(128 + number)
