"""Keep back the data that is hardest to predict, so that a model's error on it is an honest one.

Neighbouring steps are so alike that a model which has learned some by heart predicts the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.networks import features
from lookahead_planner.recording import Recording
from lookahead_planner.tasks.robot import RobotTask

# Whole recordings are held out if that comes to between these shares of the data.
LEAST_SHARE, MOST_SHARE = 0.1, 0.35
# Or else one stretch of this share.
STRETCH_SHARE = 0.15
MOST_PROBES = 20_000


class Split(NamedTuple):
    """words: say what is `held`."""

    kept: list[Recording]
    held: list[Recording]
    words: str


def split(recordings: list[Recording], task: RobotTask) -> Split:
    """Hold out the recordings with the widest motion or, of too few, the widest stretch."""
    times, widths = _widths(recordings, task)
    shares = np.array(list(map(len, times))) / sum(map(len, times))
    order = np.argsort([-width.mean() if len(width) else 0.0 for width in widths])
    widest = order[: 1 + np.searchsorted(shares[order].cumsum(), LEAST_SHARE)]
    if shares[widest].sum() <= MOST_SHARE:
        held = [recordings[k] for k in widest]
        names = ", ".join(recording.path.name for recording in held)
        kept = [recording for k, recording in enumerate(recordings) if k not in widest]
        return Split(kept, held, f"{names}, with the widest motion")

    sums = np.append(0, np.hstack(widths).cumsum())
    length = round(STRETCH_SHARE * len(sums))
    first = int((sums[length:] - sums[:-length]).argmax())
    chosen = np.isin(np.arange(len(sums) - 1), first + np.arange(length))
    kept, held, seconds = [], [], 0.0
    parts = np.split(chosen, np.cumsum(list(map(len, times)))[:-1])
    for recording, probes, inside in zip(recordings, times, parts, strict=True):
        if not inside.any():
            kept.append(recording)
            continue
        start, end = probes[inside][[0, -1]]
        kept.append(replace(recording, blind=recording.blind.plus((start, end))))
        held.append(replace(recording, blind=recording.blind.plus((-np.inf, start), (end, np.inf))))
        seconds += end - start
    return Split(kept, held, f"the {seconds:.0f} s with the widest motion")


def _widths(recordings: list[Recording], task: RobotTask) -> tuple[list[Doubles], list[Doubles]]:
    """For each recording, evenly spaced times of usable steps, and how fast and remote each is."""
    ends = [recording.samples[0].times[[0, -1]] for recording in recordings]
    period = 1 / task.rate
    spacing = max(period, float(np.diff(ends).sum()) / MOST_PROBES)
    times, seen, count = [], [], len(task.joints)
    for recording, (start, end) in zip(recordings, ends, strict=True):
        probes = np.arange(start, end, spacing)
        times.append(probes[recording.usable(probes, period, 0.0)])
        seen.append(recording.states(times[-1]))
    positions, velocities = np.split(np.vstack(seen), 2, 1)
    poses = features(positions, task.wraps[:count])
    remote = np.square((poses - poses.mean(0)) / (poses.std(0) + 1e-12)).mean(1)
    # A robot at rest is easy to predict, however remote its pose.
    fast = np.square(velocities / (velocities.std(0) + 1e-12)).mean(1)
    return times, np.split(fast * (1 + remote), np.cumsum(list(map(len, times)))[:-1])
