"""`lookahead report`: say what happened in some bags, and whose fault it was."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookahead_planner.cli import inputs, terminal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import (
    check_destination,
    expand_home,
    free_name,
    protect_inputs,
    whole_file,
    write_under_free_name,
)
from lookahead_planner.tasks.file import load_task

if TYPE_CHECKING:
    from lookahead_planner.report.review import Review
    from lookahead_planner.report.run import Run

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
    bags = [expand_home(bag.parent if bag.name == "metadata.yaml" else bag) for bag in bags]
    out, csv, model = (path and expand_home(path) for path in (out, csv, model))
    stem = (bags[0].stem if bags[0].is_file() else bags[0].resolve().name) or "report"
    numbered = not (out or overwrite)
    out = out or (free_name(stem, ".html") if numbered else Path(f"{stem}.html"))
    outputs, given = [out, csv] if csv else [out], load_task(task) if task else None
    models = inputs.of_models(model, given.model if given else None)
    protect_inputs(outputs, inputs.of_bags(bags) | inputs.of_task(task, given) | models)
    _check_outputs(outputs, overwrite)
    from lookahead_planner.bags.selection import Topics
    from lookahead_planner.report.page import render_page
    from lookahead_planner.report.review import review
    from lookahead_planner.report.table import write_table

    topics = Topics(tuple(states or ()), commands)
    reviews = [review(bag, topics, given, model) for bag in bags]
    for each in reviews:
        protect_inputs(outputs, _named_by(each.run))
    names = Counter(each.run.name for each in reviews)
    labels = [
        f"{each.run.name} ({k})" if names[each.run.name] > 1 else each.run.name
        for k, each in enumerate(reviews, 1)
    ]
    page = render_page(reviews, labels)
    with ExitStack() as drafts:  # the table gets its name only if the page does
        if csv:
            write_table(table := drafts.enter_context(whole_file(csv, overwrite)), reviews, labels)
            table.flush()
        if numbered:
            out = write_under_free_name(stem, ".html", page)
        else:
            with whole_file(out, overwrite) as file:
                file.write(page)
    if as_json:
        print(json.dumps({"bags": list(map(_facts, reviews)), "page": str(out)}))
        return
    lines = [line for pair in zip(reviews, labels, strict=True) for line in _summary(*pair)]
    for line in [*lines, f"page: {out}", *[f"table: {csv}"] * bool(csv)]:
        print(terminal.printable(line))


def _named_by(run: "Run") -> dict[Path, str]:
    """The files that a bag says its run was made with."""
    from lookahead_planner.report.scoring import own_model

    if not run.about:
        return {}
    task = inputs.of_task(str(run.about.parameters.get("task", "")), run.task)
    return task | inputs.of_models(run.about.model, own_model(run))


def _check_outputs(outputs: list[Path], overwrite: bool) -> None:
    for path in outputs:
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
        "spans": [finding.span for finding in review.verdict.findings],
        "steps": len(run.steps),
        "costs": numbers(review.outcome.episode_costs),
        "success": review.outcome.ending.reached,
        "stops": [
            {"time": float(run.clock.at(when)), "kind": kind, "cause": why}
            for when, kind, why in run.stops
        ],
        "errors": {score.label: numbers(score.errors) for score in review.scores},
        "dropped_messages": run.dropped,
        "notes": run.notes,
    }
