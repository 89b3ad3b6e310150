"""When a sensor had no news: it was silent, not finite, or stuck on one reading."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.streams import States
from lookahead_planner.faults import Kind
from lookahead_planner.report.run import Run

# With no task to say, silence is this long, and this many times the usual wait.
SILENT_SECONDS, SILENT_WAITS = 0.1, 4
# A reading that stays the same while its velocity says that it moved this far is pointed out. The
# planner waits for more before it stops a robot.
STUCK_DISTANCE, STUCK_READINGS = 0.01, 4
TOLD_WITHIN_SECONDS = 2.0


def stale_spans(run: Run, stream: States, joints: list[str], drops: Doubles | None) -> Doubles:
    """(n, 2) on the run's clock.

    drops: when the logger told of dropping messages; None if any gap may be the recording's.
    """
    if len(stream.stamps) < STUCK_READINGS or not len(run.steps):
        return np.zeros((0, 2))
    times, waits = run.clock.at(stream.received), np.diff(stream.stamps)
    longest = run.task.stale_after if run.task else SILENT_SECONDS
    longest = max(longest, (SILENT_WAITS if not run.task else 1.5) * np.median(waits))
    first, last = run.clock.at(run.steps[[0, -1]])
    # States that come late and all at once have no gap in their stamps, but commands go on.
    unanswered = np.diff(np.searchsorted(run.steps, stream.received)) >= STUCK_READINGS
    gaps = np.maximum(np.minimum(waits, np.diff(times)), np.diff(stream.received) * unanswered)
    silent = np.flatnonzero(gaps > longest) if drops is not None else np.zeros(0, int)
    if drops is not None:
        told = np.searchsorted(drops, stream.received[silent + 1] + TOLD_WITHIN_SECONDS)
        silent = silent[told == np.searchsorted(drops, stream.received[silent])]
    spans = [np.column_stack([times[silent], times[silent] + gaps[silent]])]
    if not run.about:  # our planner stops by itself, but a controller holds its last command
        spans += [np.array([[times[-1], last]])] * bool(last - times[-1] > longest)
        last = max(last, times[-1])
    elif any(stop.kind == Kind.SENSOR and stop.time > stream.received[-1] for stop in run.stops):
        spans += [np.array([[times[-1], run.end]])] * bool(run.end - times[-1] > longest / 2)
    for column in map(stream.joints.index, joints):
        position, velocity = stream.positions[:, column], stream.velocities[:, column]
        # NaN throughout is a driver's way to say that a joint has no such sensor.
        for values, needed in ((position, bool(run.task)), (velocity, False)):
            if needed or np.isfinite(values).any():
                starts, ends = _runs(np.isnan(values))
                spans.append(np.column_stack([times[starts], times[ends.clip(0, len(times) - 1)]]))
        starts, ends = _runs((np.diff(position) == 0) & (np.diff(velocity) == 0))
        lasted = times[ends] - times[starts]
        stuck = (lasted * np.abs(velocity[starts]) > STUCK_DISTANCE) & (lasted > longest)
        stuck &= ends - starts >= STUCK_READINGS
        spans.append(np.column_stack([times[starts[stuck]], times[ends[stuck]]]))
    found = np.unique(np.vstack(spans), axis=0)
    return np.asarray(found[(found[:, 1] > first) & (found[:, 0] <= last + longest)])


def _runs(mask: Any) -> Any:
    """Where each stretch of True starts, and where it has ended."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
