"""A review as the JSON values that the page draws, thinned so that no spike is lost."""

from typing import Any

import numpy as np

from lookahead_planner.report.animation import frames_of, plans_of
from lookahead_planner.report.review import Review
from lookahead_planner.report.run import Run, Series
from lookahead_planner.report.space import tool_errors
from lookahead_planner.report.thinning import envelope, evenly, rounded, short
from lookahead_planner.report.verdict import OFF

# Numbers for all the bags of a page. With plotly's 5 MB and the animation, it stays under 10 MB.
CURVE_POINTS = 110_000
MOST_POINTS, MOST_MARKS = 4000, 200
# The tool's error is worked out at up to this many states.
TOOL_STATES = 20_000


def chart_data(review: Review, share: float) -> dict[str, Any]:
    """share: of the page's room. Times are as `Run.shown` gives them."""
    run = review.run
    parts = {"position": run.positions, "velocity": run.velocities, "command": run.commands}
    curves = sum(map(len, parts.values())) + len(run.goals) + 6
    points = int(np.clip(CURVE_POINTS * share / curves, 4, MOST_POINTS))

    def curve(series: Series, scale: float = 1, clocked: bool = False) -> dict[str, Any] | None:
        rows = envelope(series.values, points)
        if not np.isfinite(series.values[rows]).any():
            return None
        times = series.times[rows] if clocked else run.clock.at(series.times[rows].clip(-1e9))
        x, y = rounded(run.shown(times.clip(0))), short(scale * series.values[rows])
        return {"x": x, "y": y, "thinned": len(rows) < len(series.times)}

    episodes, (distance, angle) = envelope(review.outcome.episode_costs, points), _tool_errors(run)
    stops = np.array([stop.time for stop in run.stops[:MOST_MARKS]])
    return {
        "end": len(run.steps) if run.stepwise else run.end,
        "stepwise": run.stepwise,
        **{word: {f":{n}": curve(s) for n, s in part.items()} for word, part in parts.items()},
        "goal": {f":{name}": curve(series) for name, series in run.goals.items()},
        "names": list(run.positions),
        "commandNames": list(run.commands),
        "joints": {f":{name}": _joint(run, name) for name in run.positions},
        "worst": review.outcome.ending.worst,
        "cost": curve(Series(run.steps, review.outcome.costs)),
        "decision": curve(Series(run.steps, run.decision_times), 1000),
        "deadline": short([1000 * (run.deadline or np.inf)])[0],
        "drift": review.drift and curve(review.drift, clocked=True),
        "wellOff": OFF,
        "toolDistance": curve(distance, 1000),
        "toolAngle": curve(angle),
        "clearance": curve(run.clearances, 1000),
        "wantedClearance": 1000 * run.robot.clearance if run.robot else None,
        "episodes": {"x": episodes.tolist(), "y": short(review.outcome.episode_costs[episodes])},
        "scores": [
            {
                "label": s.label,
                "y": short(s.errors),
                "motion": s.motion is not None and short(s.motion),
            }
            for s in review.scores
        ],
        "stops": rounded(run.shown(run.clock.at(stops))),
        "stale": rounded(run.shown(run.stale[:MOST_MARKS])),
        "findings": [rounded(run.shown(np.array(f.span))) for f in review.verdict.findings],
        "plans": plans_of(run, share),
        "frames": frames_of(run, share),
    }


def _joint(run: Run, name: str) -> dict[str, Any]:
    """Its limits and its units, as far as they are known."""
    units = {kind: run.unit(name, kind) for kind in ("position", "velocity")}
    if not run.robot:
        return {"units": units if run.velocities else {}}
    limits = run.robot.joints[name].model_dump(include={"command", *units, "continuous"})
    return limits | {"units": units | {"command": run.unit(name, run.robot.interface)}}


def _tool_errors(run: Run) -> list[Series]:
    times = next(iter(run.positions.values()), run.images).times
    times = times[evenly(len(times), TOOL_STATES)]
    return [Series(times, errors) for errors in tool_errors(run, times)]
