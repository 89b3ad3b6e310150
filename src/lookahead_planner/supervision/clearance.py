"""The supervisor's own check of space, on what is really sent and on where the robot really is."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.collision.checker import Checker
from lookahead_planner.control.guard import LONG_AFTER
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.smoothing import along
from lookahead_planner.supervision.checks import PATIENCE_SECONDS, PATIENCE_STEPS
from lookahead_planner.tasks.robot import RobotTask

# Less of the clearance than the planner's own guard keeps, so that the two do not contend.
SHARE = 0.25


class Clearance:
    """From a start to a stop. checker: the planner's, whose scene it shares."""

    def __init__(self, task: RobotTask, checker: Checker) -> None:
        self._task, self._checker = task, Checker(checker.body, checker.scene, checker.clearance)
        self._patience = max(PATIENCE_STEPS, PATIENCE_SECONDS * task.rate)
        self._position = np.zeros(len(task.joints))
        self.restart(None)

    def restart(self, state: list[float] | None) -> None:
        """A robot that overlaps something from the start may stay so, or move out."""
        self._refused, self._overlap = 0, 0.0
        if state is not None:
            distance = self._checker.nearest(state[: len(self._position)]).distance
            self._overlap = min(distance - SHARE * self._checker.clearance, 0.0) * (distance < 0)

    def see(self, state: list[float]) -> None:
        """Take in a decision's state. Raise if the robot has run into something, or been hit."""
        self._position = np.array(state[: len(self._position)])
        distance, link, other = self._checker.nearest(self._position)
        if distance < self._overlap:
            raise Fault(Kind.COLLISION, f"link '{link}' has met '{other}'")
        if distance > SHARE * self._checker.clearance:
            self._overlap = 0.0

    def allows(self, wanted: Doubles, braking: Doubles) -> bool:
        """Whether to send the first of two splines, and not the second. Raise if both collide.

        Each is its actions, (n, actions), from two before the last state's until it is at rest.
        """
        path = self._path(wanted)
        self._checker.start_from(path[0])
        allowed = self._blocked(path, SHARE) < 0
        if not allowed and self._blocked(self._path(braking), 0.0) >= 0:
            if self._blocked(path, 0.0) >= 0:
                raise Fault(Kind.COLLISION, f"it cannot brake before {self._meeting(braking)}")
            allowed = True
        self._refused = max(0, self._refused + (-1 if allowed else 1))
        if self._refused >= self._patience:
            raise Fault(Kind.COLLISION, f"its plans keep going on until {self._meeting(wanted)}")
        return allowed

    def _blocked(self, path: Doubles, share: float) -> int:
        """By what stands still: braking does not avoid what moves, which the planner dodges."""
        return self._checker.first_blocked(path, share, np.full(len(path), LONG_AFTER))

    def _path(self, actions: Doubles) -> Doubles:
        """(n, joints), each half period from the last state's time."""
        task, actions = self._task, np.vstack([actions, actions[-1], actions[-1]])
        start = self._position[task.driven]
        if task.interface == "velocity":  # the sum of a linear spline is a quadratic one
            actions = start + (actions.cumsum(0) - actions[0] - actions[1] / 2) / task.rate
        threes = [actions[:-2], actions[1:-1], actions[2:]]
        halves = np.stack([along(threes, 0.0), along(threes, 0.5)], 1).reshape(-1, len(start))
        path = np.tile(self._position, (len(halves), 1))
        path[:, task.driven] = halves
        return path

    def _meeting(self, actions: Doubles) -> str:
        path = self._path(actions)
        blocked = max(self._blocked(path, SHARE), 0)
        contact = self._checker.nearest(path[min(blocked + 1, len(path) - 1)])
        return f"link '{contact.link}' meets '{contact.other}'"
