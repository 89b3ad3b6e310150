"""The free joint positions that a route may end at, nearest first."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.collision.checker import Checker, Contact
from lookahead_planner.kinematics.poses import matrix_of, quaternion_of, rotation_about
from lookahead_planner.routes.inverse_kinematics import InverseKinematics, Tolerance
from lookahead_planner.routes.timing import Limits

# It gives a goal, or None for a slice that found none. In the end it says why there is no other.
Source = Generator[Doubles | None, None, str]
# Rounds of seeds: those that aim at the pose itself, those that have to reach it, and all.
EXACT_ROUNDS, REACHING_ROUNDS, ROUNDS = 4, 25, 100
# In each round: those that are drawn nearer to the start, and all.
NEAR_SEEDS, SEEDS = 24, 96
# Shares of the tolerance: for an exact solution, for moving the pose, and for missing that.
EXACT, MOVED, MISSED = 0.02, 0.4, 0.3
# The nearest few of a round are used, if they are this many seconds from any used before.
PER_ROUND, DISTINCT = 6, 0.1


class JointGoals(NamedTuple):
    start: Doubles
    goals: Doubles

    def free(self, checker: Checker, limits: Limits, random: np.random.Generator) -> Source:
        why = "there is no goal"
        for goal in _nearest_first(self.goals, self.start, limits):
            if not np.isfinite(goal + self.start).all():
                why = "a joint's position or goal is not a finite number"
            elif contact := checker.obstruction(goal):
                why = _blocked(contact)
            else:
                yield goal
        return why


class PoseGoals(NamedTuple):
    start: Doubles
    kinematics: InverseKinematics
    position: Doubles
    orientation: Doubles | None
    tolerance: Tolerance

    def free(self, checker: Checker, limits: Limits, random: np.random.Generator) -> Source:
        used, best = self.start[None][:0], None
        for round_ in range(ROUNDS):
            if round_ == REACHING_ROUNDS and best is None:
                break
            aim = self._aim(random, exact=round_ < EXACT_ROUNDS)
            if round_ >= EXACT_ROUNDS:
                yield None
            found = self._solutions(random, *aim)
            yield None
            distances = np.empty((len(found), 1))
            gradients = np.empty((*distances.shape, len(self.start)))
            checker.contacts(found, None, checker.clearance + 1e-3, distances, gradients)
            free = distances[:, 0] >= checker.clearance - 1e-6
            if len(found) and (best is None or distances.max() > best[0]):
                best = distances.max(), found[distances.argmax()]
            found = _nearest_first(found[free], self.start, limits)
            for _ in range(PER_ROUND):
                if len(used):
                    apart = (abs(found[:, None] - used) / limits.velocity).max(-1)
                    found = found[(apart > DISTINCT).all(1)]
                if len(found):
                    used = np.vstack([used, found[0]])
                    yield found[0]
        if best and (contact := checker.obstruction(best[1])):
            return _blocked(contact)
        return "the goal is out of reach"

    def _aim(
        self, random: np.random.Generator, exact: bool
    ) -> tuple[Doubles, Doubles | None, Tolerance]:
        """The pose, or one near it for each seed, and by how much that may be missed."""
        (distance, angle), orientation = self.tolerance, self.orientation
        if exact:
            return self.position, orientation, (EXACT * distance, EXACT * angle)
        moves = random.normal(size=(2, SEEDS, 3))
        moves *= MOVED / np.linalg.norm(moves, axis=-1, keepdims=True)
        if orientation is not None:
            orientation = quaternion_of(rotation_about(angle * moves[1]) @ matrix_of(orientation))
        return self.position + distance * moves[0], orientation, (MISSED * distance, MISSED * angle)

    def _solutions(
        self,
        random: np.random.Generator,
        position: Doubles,
        orientation: Doubles | None,
        tolerance: Tolerance,
    ) -> Doubles:
        """From seeds that range from the start itself to anywhere."""
        kinematics, start = self.kinematics, self.start
        low = np.maximum(kinematics.low, start - math.tau)
        high = np.minimum(kinematics.high, start + math.tau)
        spread = np.minimum(np.arange(SEEDS)[:, None] / NEAR_SEEDS, 1) * kinematics.moves
        seeds = start + spread * (low + (high - low) * random.random(spread.shape) - start)
        found = kinematics.solutions(position, orientation, seeds, tolerance)
        return np.asarray(start + shortest(found - start, kinematics.wraps))


Goals = JointGoals | PoseGoals


def _nearest_first(goals: Doubles, start: Doubles, limits: Limits) -> Doubles:
    """By about the time that the slowest joint needs, but every joint counts for something."""
    squares = np.square((goals - start) / limits.velocity)
    return np.asarray(goals[(squares * squares).sum(1).argsort()])


def _blocked(contact: Contact) -> str:
    how = f"be {contact.distance * 1e3:.1f} mm from" if contact.distance > 0 else "hit"
    return f"the goal is blocked: '{contact.link}' would {how} '{contact.other}'"
