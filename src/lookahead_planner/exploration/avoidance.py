"""Keep an arm that has no model clear of obstacles and of itself."""

import math
from functools import partial

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.collision.checker import Checker
from lookahead_planner.control.guard import USUAL_LAG, Guard
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.exploration.damper import damped
from lookahead_planner.exploration.excitation import BRAKING_SECONDS
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY

# Seconds from a command to its joint, at the worst.
LAG = MAX_DELAY + USUAL_LAG
# A position command is where the arm will go whatever its lag, so less is looked ahead of that.
POSITION_LEAD = 0.1
# The metres within which a contact counts.
WITHIN = 2.0


class Avoidance:
    """A damper steers round what is near. If that is not enough, the guard brakes the arm to rest.

    Efforts and passive joints cannot be braked without a model, so those have the damper alone.
    contacts: how many of the nearest count at each pose.
    braked: the last command was the guard's. halting: so will the next be.
    """

    def __init__(self, task: RobotTask, contacts: int) -> None:
        self.surroundings = Surroundings(task, body_for(task))
        self._task, self._driven = task, task.driven
        self._by_position, self._wraps = task.interface == "position", task.endless
        guarded = task.interface != "effort" and len(task.driven) == len(task.joints)
        self._guard = Guard(task, self._checker, LAG) if guarded else None
        self._distances = np.zeros((2, contacts))
        self._gradients = np.zeros((2, contacts, len(task.joints)))
        self._sent = np.zeros((math.ceil(LAG * task.rate) + 2, len(task.driven)))  # newest first
        self.braked = self.halting = False

    @property
    def _checker(self) -> Checker:
        return self.surroundings.checker

    def restart(self, state: Doubles) -> None:
        self.surroundings.restart()
        self._sent[:], self.halting = self._task.idle_command(state), False
        if self._guard:
            self._guard.restart(state)

    def ahead(self, measured: Doubles, position: Doubles, velocity: Doubles) -> Doubles:
        """(2, joints): where the arm is, and where it will be by the time that it can turn away.

        position, velocity: of the commanded joints, as commanded if they are, or else as measured.
        """
        poses, lead = np.array([measured, measured]), POSITION_LEAD if self._by_position else LAG
        poses[1, self._driven] = position + lead * velocity
        return poses

    def velocity(self, poses: Doubles, wanted: Doubles, bounds: Doubles, top: Doubles) -> Doubles:
        """What the damper makes of a velocity, by the contacts at the poses that are `ahead`."""
        times = self.surroundings.age + np.array([0, LAG + BRAKING_SECONDS])
        self._checker.start_from(poses[0])
        self._checker.contacts(poses, times, WITHIN, self._distances, self._gradients)
        near = self._distances < WITHIN
        gaps = self._distances[near] - self._checker.clearance
        gradients, shares = self._gradients[near][:, self._driven] * top, wanted / top
        clear = damped(shares, bounds / top, gaps, gradients)
        return wanted if clear is shares else clear * top

    def limit(self, state: Doubles, action: Doubles) -> Doubles:
        """The command that goes out, which ends a decision. While `halting`, `action` is unused."""
        if guard := self._guard:
            wanted = guard.commands[1].copy() if self.halting else action
            motion = partial(self._motion, state[: len(action)]) if self._by_position else None
            action = guard.limit(state, wanted, self.surroundings.age, motion)
            self._sent = np.vstack([action, self._sent[:-1]])
            self.braked = guard.braking or self.halting
            # An arm that set off again before it is at rest would break its jerk limit.
            commands = np.vstack([self._sent[:3], guard.commands]) if self.braked else action[None]
            self.halting = bool(np.ptp(commands, axis=0).max() > 1e-12)
        self.surroundings.advance()
        return action

    def overrule(self, action: Doubles) -> None:
        if self._guard:
            self._guard.overrule(action)
            self._sent[0] = action

    def _motion(self, position: Doubles, commands: Doubles) -> Doubles:
        """The arm is following the recent command that it is nearest to, and stays as far off.

        Were its sag taken for motion to come, an arm that starts near a contact might never leave.
        """
        offsets = shortest(position - self._sent, self._wraps)
        offset = offsets[np.square(offsets).sum(1).argmin()]
        first = position + shortest(commands[0] + offset - position, self._wraps)
        return np.vstack([position, first + commands - commands[0]])
