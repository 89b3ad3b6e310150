"""From a stream of states to samples that can be learned from, however untidy its sensors are."""

from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Mask, shortest
from lookahead_planner.bags.streams import States
from lookahead_planner.errors import LookaheadError
from lookahead_planner.recording import (
    DERIVING_SHARE,
    INSTANT,
    OVERDUE,
    SLOWEST_STATES,
    Samples,
    refresh_interval,
)
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.velocities import Mismatch, compare, summary

FEWEST_MESSAGES = 10


class Tidied(NamedTuple):
    """derived: (joints,), whose velocities were worked out. notes: what was wrong, for a user."""

    samples: Samples
    derived: Mask
    notes: list[str]


def tidy(path: Path, stream: States, joints: list[str], times: Doubles, task: RobotTask) -> Tidied:
    """The stream's good samples of these joints. times: of each of its messages."""
    positions, velocities = stream.positions, stream.velocities
    if len(joints) < len(stream.joints):
        picked = [stream.joints.index(name) for name in joints]
        positions, velocities = positions[:, picked], velocities[:, picked]
    for name, known in zip(joints, np.isfinite(positions).sum(0), strict=True):
        if known < len(times) / 2:
            raise LookaheadError(f"{path} has no positions for joint '{name}' on {stream.topic}")
    # A driver with no velocity sensor sends NaN, nothing, or zeros.
    derived = (np.isnan(velocities).mean(0) > 0.5) | ~np.nan_to_num(velocities).any(0)
    findings = {}
    for i in np.flatnonzero(~derived):
        if found := mismatch(times, positions[:, i], velocities[:, i], task.joints[joints[i]]):
            derived[i], findings[joints[i]] = True, found
    notes = summary(findings)
    good = np.isfinite(positions).all(1) & (np.isfinite(velocities) | derived).all(1) & _new(times)
    readings = [*positions.T, *compress(velocities.T, ~derived)]
    fresh, refresh = _fresh(times[good], (column[good] for column in readings))
    good[good] = fresh
    if refresh:
        notes.append(
            f"the readings on {stream.topic} are refreshed {1 / refresh:.3g} times a second"
        )
    if not good.all():
        times, positions, velocities = times[good], positions[good], velocities[good]
    wraps = np.array([task.joints[name].continuous for name in joints])
    columns = [list(task.joints).index(name) for name in joints]
    velocities = velocities.copy() if derived.any() else velocities  # a report shows the reported
    part = Samples(columns, wraps, times, positions, velocities)
    if len(times) < FEWEST_MESSAGES or part.interval * task.rate > SLOWEST_STATES:
        hertz = (len(times) - 1) / float(np.ptp(times)) if len(times) > 1 else 0.0
        what, remedy = "good states", "record faster"
        if refresh:
            hertz, what, remedy = 1 / refresh, "fresh readings", "have the driver read them faster"
        raise LookaheadError(
            f"{path} has {what} for {joints} only {hertz:.3g} times a second, "
            f"and the task's rate is {task.rate:g}; lower the rate, or {remedy}"
        )
    for i in np.flatnonzero(derived):
        velocities[:, i] = slopes(times, positions[:, i], wraps[i], DERIVING_SHARE / task.rate)
    return Tidied(part, derived, notes)


def mismatch(times: Doubles, positions: Any, velocities: Any, joint: Joint) -> Mismatch | None:
    """`compare` for one joint's readings as a bag has them."""
    good = np.isfinite(positions) & np.isfinite(velocities) & _new(times)
    path, reported = positions[good].astype(float), velocities[good].astype(float)
    return compare(
        times[good], np.unwrap(path) if joint.continuous else path, reported, joint.velocity
    )


def slopes(times: Doubles, positions: Any, wraps: bool, window: float) -> Doubles:
    """One joint's mean velocity over the last `window` seconds before each time, or a bit more."""
    earlier = (np.searchsorted(times, times - window, "right") - 1).clip(0)
    moved = shortest(positions - positions[earlier], wraps)
    return np.asarray(moved / np.maximum(times - times[earlier], INSTANT))


def _new(times: Doubles) -> Mask:
    return np.asarray(times > np.append(-np.inf, np.maximum.accumulate(times)[:-1]) + INSTANT)


def _fresh(times: Doubles, readings: Iterable[Floats]) -> tuple[Mask, float]:
    """Which samples are more than a driver's repeats, and their `refresh_interval`."""
    changed = np.arange(len(times)) == 0
    for column in readings:
        changed[1:] |= column[1:] != column[:-1]
    interval = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    refresh = refresh_interval(np.diff(times[changed]), interval)
    if not refresh or changed.sum() < FEWEST_MESSAGES:
        return np.ones(len(times), bool), 0.0
    # At rest, one is kept for each refresh, so that they come as steadily as in motion.
    ages = times - times[changed][changed.cumsum() - 1]
    overdue = np.floor(ages / refresh - OVERDUE + 1).clip(0)
    return changed | (np.diff(overdue, prepend=0) > 0), refresh
