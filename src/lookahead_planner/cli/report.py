"""`lookahead report`: say what happened in some bags, and whose fault it was."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookahead_planner.cli import terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import check_destination, free_name, whole_file
from lookahead_planner.task_file import load_task

if TYPE_CHECKING:
    from lookahead_planner.report.review import Review

MAX_BAGS = 50


def report(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="Bags to report on.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Page to write. By default, BAG.html.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Table to write, a row for each step.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Another model to score on the bags.")
    ] = None,
    task: Annotated[
        str, typer.Option("--task", metavar="TASK", help="Task for bags that do not name theirs.")
    ] = "",
    states: terminal.StatesOption = None,
    commands: terminal.CommandsOption = "",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the page and the table if they exist.")
    ] = False,
    as_json: terminal.JsonOption = False,
) -> None:
    """Print a verdict on each bag, and write one HTML page that shows and compares them."""
    if len(bags) > MAX_BAGS:
        raise LookaheadError(f"a report takes up to {MAX_BAGS} bags, not {len(bags)}")
    bags = [bag.parent if bag.name == "metadata.yaml" else bag for bag in bags]
    stem = (bags[0].stem if bags[0].is_file() else bags[0].resolve().name) or "report"
    out = out or (Path(f"{stem}.html") if overwrite else free_name(stem, ".html"))
    _check_outputs([out, *[csv] * bool(csv)], [*bags, *[model] * bool(model)], overwrite)
    from lookahead_planner.bags.selection import Topics
    from lookahead_planner.report.page import render_page
    from lookahead_planner.report.review import review
    from lookahead_planner.report.table import write_table

    topics, given = Topics(tuple(states or ()), commands), load_task(task) if task else None
    reviews = [review(bag, topics, given, model) for bag in bags]
    names = Counter(each.run.name for each in reviews)
    labels = [
        f"{each.run.name} ({k})" if names[each.run.name] > 1 else each.run.name
        for k, each in enumerate(reviews, 1)
    ]
    with ExitStack() as outputs:
        outputs.enter_context(whole_file(out, overwrite)).write(render_page(reviews, labels))
        if csv:
            write_table(outputs.enter_context(whole_file(csv, overwrite)), reviews, labels)
    if as_json:
        print(json.dumps({"bags": list(map(_facts, reviews)), "page": str(out)}))
        return
    lines = [line for pair in zip(reviews, labels, strict=True) for line in _summary(*pair)]
    for line in [*lines, f"page: {out}", *[f"table: {csv}"] * bool(csv)]:
        print(terminal.printable(line))


def _check_outputs(outputs: list[Any], inputs: list[Any], overwrite: bool) -> None:
    for path in outputs:
        if any(path.resolve().is_relative_to(other.resolve()) for other in inputs):
            raise LookaheadError(f"{path} would change a bag or model; name a file elsewhere")
        if path.name == "metadata.yaml" or path.suffix in (".mcap", ".db3", ".bag", ".zstd"):
            raise LookaheadError(f"{path} would change a bag; name a .html or .csv file")
        check_destination(path, overwrite)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise LookaheadError("--out and --csv name the same file")


def _summary(review: "Review", label: str) -> list[str]:
    verdict, figures = review.verdict, review.figures()
    texts = [f"{finding.cause.capitalize()}: {finding.words}" for finding in verdict.findings]
    texts += [" ".join(verdict.remarks + review.run.notes)]
    words = [line for text in texts for line in fill(text, 96).splitlines()]
    width = max(map(len, figures))
    rows = [f"{name:{width}}  {value}" for name, value in figures.items()]
    return [
        f"{label}: {verdict.headline}",
        *(f"  {line}".rstrip() for line in [*words, "", *rows, ""]),
    ]


def _facts(review: "Review") -> dict[str, Any]:
    run = review.run

    def numbers(values: Any) -> list[float | None]:
        return [x if abs(x) < float("inf") else None for x in values.tolist()]

    return {
        "bag": str(run.path),
        "verdict": review.verdict.headline,
        "causes": [finding.cause for finding in review.verdict.findings],
        "steps": len(run.steps),
        "costs": numbers(review.outcome.episode_costs),
        "success": review.outcome.reached,
        "stops": [{"time": float(run.clock.at(when)), "cause": why} for when, why in run.stops],
        "errors": {score.label: numbers(score.errors) for score in review.scores},
        "dropped_messages": run.dropped,
        "notes": run.notes,
    }
