"""Feedback through a wrong model can be worse than none. Tell that from how the arm takes it."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.supervision.momentum import MomentumObserver
from lookahead_planner.supervision.scales import Scales

# A motor is reversed if a joint moves as under the opposite of its effort, to within this factor,
# for this many states and seconds, and gains this share of its top speed meanwhile.
FACTOR, STATES, SECONDS, GAINED_SHARE = 1.5, 3, 0.02, 0.05
# Past its top speed this factor will do: the inertias of an arm that is explored are a guess.
RUNAWAY_FACTOR = 5.0
# An effort that rises to meet a push passes through that too, but it slows the joint's speeding up.
# So neither the effort nor the share of it that the motion opposes may fall by this much meanwhile.
KEEPING_UP = 0.1
# An effort under this share of the range shows nothing.
TELLING_SHARE = 0.025
# A push can look the same, so a sign that does not help is turned back. The third time is the last.
SIGNS = np.array([1.0, -1.0, 1.0, 0.0])
# A joint shakes if it passes this share of its top speed one way, the other and the first again,
# each within so many of the feedback's reaction times.
SHAKING_SHARE, REACTIONS = 0.1, 8


class Distrust:
    """dry: each joint's friction, in command units. reaction: seconds from a state to its effect.

    signs: what each joint's effort is to be multiplied by; 0 for one that is given up.
    shares: of each joint's gains that are left.
    """

    def __init__(self, scales: Scales, dry: Doubles, reaction: float) -> None:
        self._top, self._patience = scales.usual_speeds, REACTIONS * reaction
        self._telling = TELLING_SHARE * np.ptp(scales.limits, axis=0) + dry
        self.signs, self.shares = np.ones((2, len(dry)))
        self._turns, self._against, self._swings = np.zeros((3, len(dry)), int)
        self._since, self._slowest, self._side, self._swung = np.zeros((4, len(dry)))
        self._size, self._ratio = np.zeros((2, len(dry)))  # when each began to look reversed

    def judge_signs(
        self, time: float, observer: MomentumObserver, velocity: Doubles, measured: Mask
    ) -> bool:
        """Return whether any has changed. measured: the joints whose motion is known."""
        applied, speed = self.signs * observer.applied, np.abs(velocity)
        opposite, size = -observer.explained * np.sign(applied), np.abs(applied)
        factor = np.where(speed > self._top, RUNAWAY_FACTOR, FACTOR)
        against = measured & (size > self._telling) & (size < factor * opposite)
        against &= opposite < factor * size
        against &= (self.shares == 1) | (self._turns > 0)  # a late joint swings against its effort
        ratio = np.minimum(opposite / (size + 1e-12), 1)
        keeps_up = (size > self._size * (1 - KEEPING_UP)) & (ratio > self._ratio - KEEPING_UP)
        self._against = np.where(against, np.where(keeps_up, self._against, 0) + 1, 0)
        if not against.any():
            return False
        first = self._against == 1
        self._since[first], self._size[first], self._ratio[first] = time, size[first], ratio[first]
        self._slowest = np.minimum(np.where(first, math.inf, self._slowest), speed)
        lasted = (self._against >= STATES) & (time - self._since >= SECONDS)
        turned = lasted & (speed > self._slowest + GAINED_SHARE * self._top)
        self._turns += turned
        self._against[turned], self.signs = 0, SIGNS[self._turns]
        return bool(turned.any())

    def forget_signs(self) -> None:
        self._turns[:] = self._against[:] = 0
        self.signs = SIGNS[self._turns]

    def judge_gains(self, time: float, error: Doubles) -> None:
        """Halve those of a joint that shakes: it is lighter or later than its model has it.

        error: of the velocities.
        """
        if not (fast := np.abs(error) > SHAKING_SHARE * self._top).any():
            return
        soon, turned = time - self._swung < self._patience, fast & (error * self._side <= 0)
        self._swings = np.where(turned, soon * (self._swings + 1), self._swings)
        self._side[turned], self._swung[turned] = np.sign(error[turned]), time
        shaking = self._swings >= 2
        self.shares[shaking] /= 2
        self._swings[shaking] = 1
