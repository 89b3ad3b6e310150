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
# A velocity that is worked out from positions follows them with this time constant.
DERIVED_SECONDS = 0.01


class Reckoning:
    """time, state: the last that is believed, as (2, joints) positions and velocities.

    measured: the joints whose reading that was. leapt: it does not follow from the one before.
    misled: the velocities until then have turned out to be wrong.
    signs: (joints,), what each command is taken to be multiplied by on its way to the joint.
    """

    def __init__(self, task: RobotTask, trail: Trail, first: Seen) -> None:
        self._scales, self._timeout = Scales(task), task.stale_after
        self._mechanism, self._trail = trail.mechanism, trail
        self.time, self.state = first.time, self._scales.split(first.state)
        self._read, self.leapt, self.misled = self.state, False, False
        self.signs = np.ones(self.state.shape[1])
        self.measured: Mask = self.signs > 0
        self._untold = 0 * self.signs  # how far each joint has moved that its velocities deny
        self._timely = -math.inf  # from when states come as far apart as they were measured

    def see(self, seen: Seen) -> None:
        """A reading that repeats itself in motion, or leaps, gives way to the model's.

        So, for good, does a velocity that positions have belied: to damp it could fling the arm.
        """
        before, read, seconds = self._read, self._scales.split(seen.state), seen.time - self.time
        frozen = (read == before).all(0) & (read[1] != 0)
        harmless, late = self._scales.harmless, seconds > self._timeout
        moved, miss = self._scales.moved(read[0], before[0]), self._miss(read, before, seconds)
        lied = np.abs(self._untold) > harmless
        follows = np.where(lied, abs(moved) - abs(self.state[1]) * seconds, abs(miss)) <= harmless
        if late:  # those that were held up with it come in a burst
            self._timely = seen.time + self._timeout
        # A position that leaps is no fault of the velocity.
        told = (follows | (np.abs(moved) < np.abs(miss) / 2)) & ~(frozen | lied)
        told &= seen.time > self._timely
        self._untold += np.where(told, miss, 0)
        caught = told & (np.abs(self._untold) > harmless)
        self.measured = ~frozen & (follows | late | caught)
        top = self._scales.usual_speeds
        state = np.array([read[0], np.where(caught, (moved / seconds).clip(-top, top), read[1])])
        if lied.any() or not self.measured.all():
            expected = self.at(seen.time)
            gained = self._scales.moved(read[0], expected[0]) / (seconds + DERIVED_SECONDS)
            state[1] = np.where(lied, expected[1] + gained, state[1])
            state = np.where(self.measured, state, expected)
        joined = np.abs(self._miss(state, self.state, seconds)) <= harmless
        self.misled = bool(caught.any())
        self.leapt = self.misled or not joined.all()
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

    def _miss(self, after: Doubles, before: Doubles, seconds: float) -> Doubles:
        """How much further the joints have moved than their velocities say."""
        return self._scales.moved(after[0], before[0] + (after[1] + before[1]) * (seconds / 2))
