"""What a run cost, and how near it came to its goal."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Mask, shortest
from lookahead_planner.bags.samples import slopes
from lookahead_planner.report.ending import Ending, distances, ending_of
from lookahead_planner.report.run import Run, Series
from lookahead_planner.supervision.speeds import WHOLE
from lookahead_planner.tasks.joint import Crossing, worst_crossing

AT_LIMIT = 1e-4  # of a command's range


class Outcome(NamedTuple):
    """costs: (steps,), NaN if unknown. episode_costs: (episodes,).

    ending: of the last episode. A crossed limit makes it one that did not reach its goal.
    saturated: the share of steps with a command at a limit.
    crossing: the limit that the robot went furthest past under control.
    """

    costs: Doubles
    episode_costs: Doubles
    ending: Ending
    saturated: float | None
    crossing: Crossing | None


def outcome_of(run: Run) -> Outcome:
    costs = _costs(run)
    totals = np.add.reduceat(np.nan_to_num(costs), run.episodes) if len(costs) else costs
    totals = totals if np.isfinite(costs).any() else totals * np.nan
    ending, crossing = ending_of(run), _crossing(run)
    ending = ending._replace(reached=False) if crossing else ending
    return Outcome(costs, totals, ending, _saturated(run), crossing)


def _costs(run: Run) -> Doubles:
    """A step for a grid; minus the reward, if there was one; or else the task's cost."""
    if len(run.images.times):
        return np.ones(len(run.steps))
    if np.isfinite(run.rewards).any() or not (run.robot and run.goals and run.commands):
        return -run.rewards
    costs = np.zeros(len(run.steps))
    for name, joint in run.robot.joints.items():
        costs += joint.cost.position * distances(run, name, run.steps) ** 2
        if name in run.velocities:
            costs += joint.cost.velocity * run.velocities[name].at(run.steps).astype(float) ** 2
        if joint.command:
            sent = run.commands[name].at(run.steps).astype(float)
            if run.robot.interface == "position":
                sent = shortest(sent - run.goals[name].at(run.steps), joint.continuous)
            costs += joint.cost.command * sent**2
    return costs


def _crossing(run: Run) -> Crossing | None:
    """Of the states that commands were planned from, and those up to the next. Joints that were
    moved by other means, before the run or between a stop and a new start, do not count.
    """
    if not (run.robot and run.commands and len(run.steps)):
        return None
    joints = run.robot.joints
    columns = [(run.positions.get(name), joint.position) for name, joint in joints.items()]
    columns += [(_lasting_velocities(run, name), joint.velocity) for name, joint in joints.items()]
    states = np.transpose([_extremes(run, run.robot.stale_after, *column) for column in columns])
    return worst_crossing(*map(run.robot.crossed, states))


def _lasting_velocities(run: Run, name: str) -> Series | None:
    """A joint's velocities. One past a limit for less than a period counts, as it does for the
    supervisor, only as far as the positions bear it out.
    """
    assert run.robot
    series, joint, period = run.velocities.get(name), run.robot.joints[name], 1 / run.robot.rate
    if not (series and joint.velocity):
        return series
    inside = series.values.clip(*joint.velocity) == series.values
    if inside.all() or run.asked("simulated"):
        return series
    times = run.clock.at(series.times)
    brief = times - np.maximum.accumulate(np.where(inside, times, -np.inf)) < WHOLE * period
    most = np.abs(slopes(times, run.positions[name].values, joint.continuous, WHOLE * period))
    return Series(series.times, np.where(brief, series.values.clip(-most, most), series.values))


def _extremes(
    run: Run, timeout: float, series: Series | None, limits: tuple[float, float] | None
) -> tuple[float, float]:
    """The limits, widened to any of the series' values under control that lie outside them."""
    low, high = limits or (0.0, 0.0)
    if not (series and limits):
        return low, high
    rows = np.flatnonzero((series.values < low) | (series.values > high))
    if not run.asked("simulated"):
        times = series.times[rows]
        rows = rows[times - Series(run.steps, run.steps).at(times) < timeout]
    values = series.values[rows].astype(float)
    return values.min(initial=low), values.max(initial=high)


def _saturated(run: Run) -> float | None:
    if not (run.robot and run.commands and len(run.steps)):
        return None
    return float(np.any([at_limit(run, name) for name in run.robot.commanded], 0).mean())


def at_limit(run: Run, name: str) -> Mask:
    """(steps,): whether a joint's command was at one. An endless joint's has none."""
    assert run.robot
    commanded, sent = run.robot.commanded, run.commands[name].at(run.steps)
    (low, high), endless = commanded[name], run.robot.endless[list(commanded).index(name)]
    room = np.minimum(sent - low, high - sent)
    return np.asarray((room <= AT_LIMIT * (high - low)) & (not endless))
