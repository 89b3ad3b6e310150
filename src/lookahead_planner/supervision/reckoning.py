"""Where an arm under efforts is: by its sensors while those are good, or else by its model."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.supervision.stop import Seen
from lookahead_planner.supervision.trail import Trail
from lookahead_planner.tasks.robot import RobotTask

# A prediction has steps of this many seconds, or longer ones if it would take more than so many.
STEP_SECONDS, MOST_STEPS = 0.01, 40


class Reckoning:
    """time, state: the last that is believed, as (2, joints) positions and velocities.

    measured: the joints whose reading that was. leapt: it does not follow from the one before.
    signs: (joints,), what each command is taken to be multiplied by on its way to the joint.
    """

    def __init__(self, task: RobotTask, trail: Trail, first: Seen) -> None:
        self._scales, self._timeout = Scales(task), task.stale_after
        self._mechanism, self._trail = trail.mechanism, trail
        self.time, self.state = first.time, self._scales.split(first.state)
        self._read, self.leapt = self.state, False
        self.signs = np.ones(self.state.shape[1])
        self.measured: Mask = self.signs > 0

    def see(self, seen: Seen) -> None:
        """A reading that repeats itself in motion, or leaps, gives way to the model's."""
        before, read, seconds = self._read, self._scales.split(seen.state), seen.time - self.time
        frozen = (read == before).all(0) & (read[1] != 0)
        self.measured = ~frozen & (self._follows(read, before, seconds) | (seconds > self._timeout))
        state = read if self.measured.all() else np.where(self.measured, read, self.at(seen.time))
        self.leapt = not self._follows(state, self.state, seconds).all()
        self.time, self.state, self._read = seen.time, state, read

    def at(self, time: float) -> Doubles:
        """(2, joints), under the commands that have gone out."""
        state, seconds = self.state.ravel(), time - self.time
        count = min(math.ceil(seconds / STEP_SECONDS - 1e-3), MOST_STEPS)
        for k in range(count):
            since = self.time + seconds * k / count
            if (acting := self._trail.acting(since, since + seconds / count)) is not None:
                state = self._mechanism.advance(state, self.signs * acting, seconds / count)
        return state.reshape(2, -1)

    def _follows(self, after: Doubles, before: Doubles, seconds: float) -> Mask:
        miss = self._scales.moved(after[0], before[0] + (after[1] + before[1]) * (seconds / 2))
        return np.asarray(np.abs(miss) <= self._scales.harmless)
