"""`lookahead repair`: make a whole bag out of one that was cut off or damaged."""

from pathlib import Path
from typing import Annotated

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.files import expand_home


def repair(
    bag: Annotated[Path, typer.Argument(metavar="BAG", help="The bag, which is not changed.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="New or empty folder for the copy.")],
) -> None:
    """Copy every readable message of a bag into one that stock tools open."""
    from lookahead_planner.bags.repair import repair_bag

    bag, out = expand_home(bag), expand_home(out)
    messages, damaged, left_out = repair_bag(bag, out)
    print(f"{messages:,} messages")
    if lost := [f"{damaged:,} damaged bytes"] * bool(damaged) + left_out:
        print(terminal.printable(f"left out: {', '.join(lost)}"))
    print(f"bag: {out}")
