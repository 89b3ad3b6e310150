"""When a sensor had no news: it was silent, not finite, or stuck on one reading."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags.streams import States
from lookahead_planner.report.run import Run

# With no task to say, silence is this long, and this many times the usual wait.
SILENT_SECONDS, SILENT_WAITS = 0.1, 4
# A reading that stays the same while its velocity says that it moved this far is pointed out. The
# planner waits for more before it stops a robot.
STUCK_DISTANCE, STUCK_READINGS = 0.01, 4


def stale_spans(run: Run, stream: States, joints: list[str], complete: bool) -> Doubles:
    """(n, 2) on the run's clock. complete: the recorder lost nothing, so a gap was the sensor's."""
    if len(stream.stamps) < STUCK_READINGS or not len(run.steps):
        return np.zeros((0, 2))
    times, waits = run.clock.at(stream.received), np.diff(stream.stamps)
    longest = run.task.stale_after if run.task else SILENT_SECONDS
    longest = max(longest, (SILENT_WAITS if not run.task else 1.5) * np.median(waits))
    first, last = run.clock.at(run.steps[[0, -1]])
    silent = np.flatnonzero(complete & (np.minimum(waits, np.diff(times)) > longest))
    spans = [np.column_stack([times[silent], times[silent + 1]])]
    if last - times[-1] > longest and complete and not run.about:  # our planner stops by itself
        spans.append(np.array([[times[-1], last]]))
    for column in map(stream.joints.index, joints):
        position, velocity = stream.positions[:, column], stream.velocities[:, column]
        if np.isfinite(position).any():
            starts, ends = _runs(np.isnan(position))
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
