"""The way out for an arm that overlaps an obstacle. A route would slide along inside it."""

from dataclasses import replace

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker, Contact
from lookahead_planner.control.guard import LONG_AFTER
from lookahead_planner.routes.timing import Limits

CONTACTS, ROUNDS = 8, 40
# A round moves a link out by at most this many metres, and a joint by at most this much.
OUTWARDS, STEP = 0.005, 0.02
# A link that moves away by less than this for a unit of its joints cannot leave, as a shoulder that
# turns just above the floor cannot.
LEAST_SLOPE = 0.02
# Spheres stand out from a link, so it may not be touching unless they overlap by more than this.
DEEP = 0.015


class Retreat:
    """checker: whose scene it shares. Only obstacles that are at rest count."""

    def __init__(self, checker: Checker, limits: Limits) -> None:
        body = replace(checker.body, pairs=checker.body.pairs[:0])
        self._checker, self._limits = Checker(body, checker.scene, checker.clearance), limits
        self._distances = np.zeros((1, CONTACTS))
        self._gradients = np.zeros((1, CONTACTS, len(limits.low)))

    def depth(self, position: Doubles) -> float:
        """Of the deepest overlap that the joints can change; 0 if there is none."""
        return -float(self._leavable(position, 0.0)[0].min(initial=0.0))

    def contact(self, position: Doubles) -> Contact:
        return self._checker.nearest(position, LONG_AFTER)

    def end(self, position: Doubles) -> Doubles | None:
        """Where moving straight away from what it overlaps gives it the clearance, if anywhere."""
        clearance = self._checker.clearance
        for _ in range(ROUNDS):
            distances, gradients = self._leavable(position, clearance)
            if not len(distances):
                return position
            wanted = np.minimum(clearance + OUTWARDS / 2 - distances, OUTWARDS)
            step = np.linalg.lstsq(gradients, wanted, LEAST_SLOPE)[0]
            step /= max(1.0, np.abs(step).max() / STEP)
            position = (position + step).clip(self._limits.low, self._limits.high)
        return None

    def _leavable(self, position: Doubles, within: float) -> tuple[Doubles, Doubles]:
        """The distances and gradients of the contacts that are closer than this."""
        distances, gradients = self._distances, self._gradients
        self._checker.contacts(position[None], [LONG_AFTER], within, distances, gradients)
        kept = np.linalg.norm(gradients[0], axis=1) > LEAST_SLOPE
        return distances[0, kept], gradients[0, kept]
