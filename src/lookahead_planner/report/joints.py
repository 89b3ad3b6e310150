"""A row of figures for each joint."""

import numpy as np

from lookahead_planner.report.ending import distances, judged_times
from lookahead_planner.report.outcome import at_limit
from lookahead_planner.report.run import Run, Series
from lookahead_planner.report.verdict import duration

COLUMNS = (
    "stays at its goal from",
    "ends away by",
    "command at a limit for",
    "least margin to a position limit",
    "least margin to a velocity limit",
)


def joint_rows(run: Run) -> dict[str, list[str]]:
    """In words, under `COLUMNS`. The goal's are of the last episode."""
    if not (run.robot and run.commands and len(run.steps)):
        return {}
    rows, times = {}, judged_times(run)
    for name, joint in run.robot.joints.items():
        unit, row = run.unit(name), ["", "", ""]
        if name in run.goals and joint.cost.position:
            errors = np.abs(distances(run, name, times))
            since = times[np.flatnonzero(~(errors <= joint.tolerance)).max(initial=-1) + 1 :]
            row[0] = run.when(float(run.clock.at(since[0]))) if len(since) else "never"
            row[1] = f"{errors[-1]:.4f} {unit}"
        if joint.command:
            pressed = at_limit(run, name).sum()
            row[2] = duration(pressed / run.robot.rate) if pressed else "no time"
        rows[name] = [
            *row,
            _margin(run, run.positions[name], joint.position, unit),
            _margin(run, run.velocities.get(name), joint.velocity, run.unit(name, "velocity")),
        ]
    return rows


def _margin(run: Run, series: Series | None, limits: tuple[float, float] | None, unit: str) -> str:
    """From the first step to the state after the last. It is negative past a limit."""
    if not (series and limits):
        return ""
    first, last = series.rows(run.steps[[0, -1]])
    values = series.values[max(first, 0) : last + 2]
    margin = np.fmin.reduce(np.minimum(values - limits[0], limits[1] - values), initial=np.inf)
    return f"{margin:.4f} {unit}" if np.isfinite(margin) else ""
