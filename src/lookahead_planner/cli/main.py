"""The entry point: turns errors into one line, and a signal to stop into a quiet, tidy exit."""

import atexit
import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import typer

from lookahead_planner.cli import (
    check,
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
from lookahead_planner.files import discard_drafts

app = typer.Typer(
    help="Control a robot by planning through a learned world model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("init")(init.init)
app.command("check")(check.check)
app.command("run")(run.run)
app.command("eval")(evaluate.evaluate)
app.command("train")(train.train)
app.command("report")(report.report)
app.command("repair")(repair.repair)
app.command("simulate")(simulate.simulate)
app.command("node", hidden=True)(node.node)


def main() -> None:
    """Run the command line. Everything from `--ros-args` on goes to ROS."""
    # Searching numba's and torch's objects for cycles is a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, _quit)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _quit)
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
    """Exit without unwinding, as compilers swallow a KeyboardInterrupt. Nodes catch their own."""
    discard_drafts()
    if sys.stderr.isatty():
        with suppress(OSError):  # the terminal may have closed
            os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
    os._exit(128 + number)
