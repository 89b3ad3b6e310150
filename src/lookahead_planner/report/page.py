"""One HTML file that needs nothing else."""

import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from lookahead_planner.report.charts import MOST_MARKS, chart_data
from lookahead_planner.report.review import Review

HERE = files(__package__)


def render_page(reviews: list[Review], labels: list[str]) -> bytes:
    """Text from a bag is escaped by the template, and reaches the script only as JSON."""
    engine = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    engine.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    figures = [review.figures() for review in reviews]
    parts = {name: (HERE / f"page.{name}").read_text("utf-8") for name in ("html", "css", "js")}
    page = engine.from_string(parts["html"]).render(
        bags=[_texts(*pair) for pair in zip(reviews, labels, strict=True)],
        figures={name: [own.get(name, "") for own in figures] for each in figures for name in each},
        data=[
            chart_data(review, 1 / len(reviews)) | {"label": label}
            for review, label in zip(reviews, labels, strict=True)
        ],
        style=parts["css"],
        script=parts["js"],
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )
    return page.encode(errors="replace")


def _texts(review: Review, label: str) -> dict[str, Any]:
    run, about = review.run, None
    if run.about:  # a page gets passed around, so it names none of this host's folders
        task = {key: value for key, value in run.about.task.items() if key != "model"}
        if isinstance(scene := task.get("simulation"), dict):
            task["simulation"] = {key: value for key, value in scene.items() if key != "urdf"}
        shown = {"version": run.about.version, "task": task, "settings": run.about.settings}
        about = json.dumps(shown | {"delay": run.about.delay}, indent=2, ensure_ascii=False)
    stops = [(run.clock.at(when), why) for when, _, why in run.stops[:MOST_MARKS]]
    return {
        "label": label,
        "verdict": review.verdict,
        "notes": run.notes,
        "stops": stops,
        "about": about,
    }
