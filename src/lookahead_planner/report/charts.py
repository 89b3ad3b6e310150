"""A review as the JSON values that the page draws, thinned so that no spike is lost."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.report.outcome import blocks_of
from lookahead_planner.report.review import Review
from lookahead_planner.report.run import Run, Series
from lookahead_planner.report.verdict import OFF
from lookahead_planner.tasks.grid import Grid

# Numbers for all the bags of a page. With plotly's 5 MB, they keep it under 10 MB.
CURVE_POINTS, FRAME_NUMBERS, PLAN_NUMBERS, GRID_CELLS = 110_000, 60_000, 110_000, 700_000
MOST_POINTS, MOST_MARKS = 4000, 200


def envelope(values: Doubles, points: int) -> Any:
    """The rows to draw: the least and the greatest of each stretch, and both ends."""
    if len(values) <= points:
        return np.arange(len(values))
    size = -(-len(values) // max(1, points // 2 - 1))
    blocks = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    low, high = (np.where(np.isnan(blocks), fill, blocks) for fill in (np.inf, -np.inf))
    rows = size * np.arange(len(blocks)) + [low.argmin(1), high.argmax(1)]
    return np.unique(np.append(rows.clip(0, len(values) - 1), [0, len(values) - 1]))


def chart_data(review: Review, share: float) -> dict[str, Any]:
    """share: of the page's room."""
    run = review.run
    parts = {"position": run.positions, "velocity": run.velocities, "command": run.commands}
    curves = sum(map(len, parts.values())) + len(run.goals) + 3
    points = int(np.clip(CURVE_POINTS * share / curves, 4, MOST_POINTS))

    def curve(series: Series, clocked: bool = False) -> Any:
        rows = envelope(series.values, points)
        times = series.times[rows] if clocked else run.clock.at(series.times[rows].clip(-1e9))
        known = np.isfinite(series.values[rows]).any()
        return {"x": _seconds(times.clip(0)), "y": _short(series.values[rows])} if known else None

    joints = run.robot.joints if run.robot else {}
    episodes = envelope(review.outcome.episode_costs, points)
    return {
        "end": run.end,
        **{word: {f":{n}": curve(s) for n, s in part.items()} for word, part in parts.items()},
        "goal": {f":{name}": curve(series) for name, series in run.goals.items()},
        "names": list(run.positions),
        "commandNames": list(run.commands),
        "limits": {
            f":{name}": joint.model_dump(include={"command", "position", "velocity", "continuous"})
            for name, joint in joints.items()
        },
        "worst": review.outcome.worst,
        "cost": curve(Series(run.steps, review.outcome.costs)),
        "decision": curve(Series(run.steps, 1000 * run.decision_times)),
        "deadline": _short([1000 * (run.deadline or np.inf)])[0],
        "drift": review.drift and curve(review.drift, clocked=True),
        "wellOff": OFF,
        "episodes": {"x": episodes.tolist(), "y": _short(review.outcome.episode_costs[episodes])},
        "scores": [
            {
                "label": s.label,
                "y": _short(s.errors),
                "motion": s.motion is not None and _short(s.motion),
            }
            for s in review.scores
        ],
        "stops": _seconds(run.clock.at(np.array([stop.time for stop in run.stops[:MOST_MARKS]]))),
        "stale": [_seconds(span) for span in run.stale[:MOST_MARKS]],
        "plans": _plans(run, share),
        "frames": (_grid_frames if len(run.images.times) else _joint_frames)(run, share),
    }


def _every(count: int, most: float) -> Any:
    """Evenly spread rows, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, max(2, int(most)))).round().astype(int))


def _joint_frames(run: Run, share: float) -> dict[str, Any]:
    received = next(iter(run.positions.values())).times
    most = min(MOST_POINTS, FRAME_NUMBERS * share / (len(run.positions) + 1))
    times = received[_every(len(received), most)]
    return {
        "times": _seconds(run.clock.at(times)),
        "positions": [_short(series.at(times), 4) for series in run.positions.values()],
    }


def _grid_frames(run: Run, share: float) -> dict[str, Any]:
    """A cell is a digit: 1 for a block or else 2 for the hand, and 4 more if it is a target."""
    size = blocks_of(run.images.values[0]).shape
    rows = _every(len(run.images.times), min(MOST_POINTS, GRID_CELLS * share / np.prod(size)))
    times, images = run.images.times[rows], run.images.values[rows]
    middles = np.roll(images, (-1, -1), (1, 2))[:, :: Grid.CELL, :: Grid.CELL]
    cells = np.where(blocks_of(images), 1, 2 * middles)
    if run.targets.values.shape[1:] == images.shape[1:]:
        cells += 4 * blocks_of(run.targets.values[run.targets.rows(times).clip(0)])
    digits = [(frame + ord("0")).astype(np.uint8).tobytes().decode() for frame in cells]
    return {"times": _seconds(run.clock.at(times)), "columns": size[1], "cells": digits}


def _plans(run: Run, share: float) -> list[Any]:
    size = max((len(p.times) * (len(p.positions) + 1) for p in run.plans), default=np.inf)
    rows = (
        _every(len(run.plans), PLAN_NUMBERS * share / size) if size < PLAN_NUMBERS * share else []
    )
    return [
        {
            "x": _seconds(plan.times),
            "y": {f":{n}": _short(y, 4) for n, y in plan.positions.items() if n in run.positions},
        }
        for plan in (run.plans[row] for row in rows)
    ]


def _seconds(times: Doubles) -> list[float]:
    return list(np.round(times, 4).tolist())


def _short(values: Any, digits: int = 5) -> list[float | None]:
    numbers = np.asarray(values, float).tolist()
    return [float(f"{x:.{digits}g}") if abs(x) < 1e30 else None for x in numbers]
