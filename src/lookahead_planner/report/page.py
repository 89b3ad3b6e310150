"""One HTML file that needs nothing else."""

from importlib.resources import files
from itertools import islice
from typing import Any

from jinja2 import Environment, StrictUndefined

from lookahead_planner.report.charts import MOST_MARKS, chart_data
from lookahead_planner.report.joints import COLUMNS, joint_rows
from lookahead_planner.report.review import Review
from lookahead_planner.report.settings import differences, settings_of

HERE = files(__package__)
# In the order in which they run.
SCRIPTS = ("view", "space", "scene", "timeline", "overall", "player")
MOST_SETTINGS = 500


def render_page(reviews: list[Review], labels: list[str]) -> bytes:
    """Text from a bag is escaped by the template, and reaches the script only as JSON."""
    engine = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    engine.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    bags = [_texts(*pair) for pair in zip(reviews, labels, strict=True)]
    names = dict.fromkeys(name for bag in bags for name in bag["figures"])
    page = engine.from_string(_part("html")).render(
        bags=bags,
        figures={name: [bag["figures"].get(name, "") for bag in bags] for name in names},
        differences=_first(differences([review.run for review in reviews])),
        columns=COLUMNS,
        data=[
            chart_data(review, 1 / len(reviews)) | {"label": label}
            for review, label in zip(reviews, labels, strict=True)
        ],
        style=_part("css"),
        script="\n".join(_part(f"{name}.js") for name in SCRIPTS),
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )
    return page.encode(errors="replace")


def _part(ending: str) -> str:
    return (HERE / f"page.{ending}").read_text("utf-8")


def _first(settings: dict[str, Any]) -> dict[str, Any]:
    return dict(islice(settings.items(), MOST_SETTINGS))


def _texts(review: Review, label: str) -> dict[str, Any]:
    run = review.run
    return {
        "label": label,
        "verdict": review.verdict,
        "moments": [run.when(finding.span[0]) for finding in review.verdict.findings],
        "notes": run.notes,
        "figures": review.figures(),
        "joints": (joints := joint_rows(run)),
        "filled": [k for k, column in enumerate(zip(*joints.values(), strict=True)) if any(column)],
        "stops": [(run.when(float(run.clock.at(t))), why) for t, _, why in run.stops[:MOST_MARKS]],
        "settings": _first(settings_of(run)),
    }
