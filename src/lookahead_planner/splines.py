"""A joint trajectory as ros2_control's trajectory controller follows it."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles

POWERS = np.arange(6)
# From a segment's position, velocity and acceleration at its start and then its end, with time as
# a share of the segment, to its coefficients. By how many of the three its points have.
HERMITE = {
    1: np.array([[1.0, 0], [-1, 1]]),
    2: np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [-3, -2, 3, -1], [2, 1, -2, 1]]),
    3: np.array(
        [
            [1.0, 0, 0, 0, 0, 0],
            [0, 1, 0, 0, 0, 0],
            [0, 0, 0.5, 0, 0, 0],
            [-10, -6, -1.5, 10, -4, 0.5],
            [15, 8, 1.5, -15, 7, -1],
            [-6, -3, -0.5, 6, -3, 0.5],
        ]
    ),
}
# From a polynomial's coefficients to those of its derivative.
DERIVATIVE = np.diag(POWERS[1:].astype(float), 1)


class Start(NamedTuple):
    """When the controller takes a trajectory up, and its `Spline.at` of the one before."""

    time: float
    motion: Doubles


class Spline:
    """Linear between points that have only positions, cubic with velocities, and quintic with
    accelerations too. The last point is held.

    times: (points,) seconds, rising. positions: (points, joints).
    velocities, accelerations: the same, or None or empty.
    start: it leads from there to the first point, unless that is already past. With none, the first
        point is held until its time.
    """

    def __init__(
        self,
        times: Doubles,
        positions: Doubles,
        velocities: Doubles | None = None,
        accelerations: Doubles | None = None,
        start: Start | None = None,
    ) -> None:
        filled = [positions]
        for part in (velocities, accelerations):
            if part is None or not np.size(part):
                break
            filled.append(part)
        points, order = np.stack(filled, 1, dtype=float), len(filled)
        self.times = np.asarray(times, float)
        if start and start.time < self.times[0]:
            self.times = np.append(start.time, self.times)
            points = np.vstack([start.motion[None, :order], points])

        # A segment that holds still lies before the first point, and another after the last.
        spans = np.concatenate([[1], np.diff(self.times), [1]])
        spans = np.where(spans > 0, spans, 1)[:, None, None]
        scales = spans[1:-1] ** POWERS[:order, None]
        ends = np.hstack([points[:-1] * scales, points[1:] * scales])
        place = np.zeros((len(spans), len(POWERS), points.shape[2]))
        place[0, 0], place[-1, 0] = points[0, 0], points[-1, 0]
        place[1:-1, : 2 * order] = HERMITE[order] @ ends
        place /= spans ** POWERS[:, None]
        speed = DERIVATIVE @ place
        self._coefficients = np.stack([place, speed, DERIVATIVE @ speed], 1)
        self._origins = np.append(self.times[0], self.times)

    def at(self, times: float | Doubles) -> Doubles:
        """(..., 3, joints): positions, velocities and accelerations at times of any shape."""
        segment = self.times.searchsorted(times, "right")
        powers = (times - self._origins[segment])[..., None, None, None] ** POWERS
        motion: Doubles = (powers @ self._coefficients[segment])[..., 0, :]
        return motion
