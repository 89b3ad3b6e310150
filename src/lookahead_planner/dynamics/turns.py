"""The turn on which a model sees a joint that takes position commands and has no end.

To a model such a joint is an ordinary one, so that a servo stays linear in `command - position`.
It is only ever shown about one turn of it, with each command on the turn of the position.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Indices, Mask, shortest
from lookahead_planner.tasks.gym import ContinuousTask

# The turn reaches at least this far past the goal, so that a joint at rest never changes turns.
OVERLAP = 0.5


def model_wraps(task: ContinuousTask) -> Mask:
    """`Dynamics.wraps` for a task: its own `wraps`, less the `endless` joints."""
    wraps = task.wraps.copy()
    wraps[Turns(task).joints] = False
    return wraps


class Turns:
    """For a task's `endless` joints. It is false if there are none, and then changes nothing.

    joints, actions: their places in a state and in an action.
    """

    def __init__(self, task: ContinuousTask) -> None:
        motors = task.motors
        self._endless, self._size = motors.endless, len(task.wraps)
        self.actions = np.flatnonzero(self._endless)
        self.joints = np.array(motors.driven)[self.actions]
        self.aim([joint.target for joint in motors.joints.values()])

    def __bool__(self) -> bool:
        return len(self.joints) > 0

    def aim(self, goal: ArrayLike) -> None:
        """Place the turn for these positions, one for each of the task's joints."""
        self._middle = OVERLAP / math.pi * shortest(np.asarray(goal, float)[self.joints], True)

    def positions(self, states: Doubles) -> Doubles:
        """(..., state) -> (..., endless joints), on the model's turn."""
        readings = states[..., self.joints]
        return np.asarray(readings - math.tau * np.rint((readings - self._middle) / math.tau))

    def near(self, commands: Doubles, others: Doubles) -> Doubles:
        """Commands, (..., actions), on the turn of some others."""
        turns = np.rint((commands - others) / math.tau)
        return np.where(self._endless, commands - math.tau * turns, commands)

    def frame(self, states: Doubles, actions: Doubles) -> tuple[Doubles, Doubles]:
        """As a model is to see them. states: (..., state), with any past steps of the model's."""
        if not self:
            return states, actions
        states, actions = states.astype(float), actions.astype(float)
        states[..., self.joints] = positions = self.positions(states)
        past = [(states, columns) for columns in self._past(states.shape[-1])]
        for numbers, columns in [(actions, self.actions), *past]:
            numbers[..., columns] = positions + shortest(numbers[..., columns] - positions, True)
        return states, actions

    def step(
        self, model: Callable[[Doubles, Doubles], Doubles], states: Doubles, actions: Doubles
    ) -> Doubles:
        """The next states that a model gives, with positions that run on from these."""
        if not self:
            return model(states, actions)
        seen, acting = self.frame(states, actions)
        return np.asarray(model(seen, acting) + (states - seen))

    def spread(self, angles: Doubles, size: int) -> Doubles:
        """(rows, endless joints) -> (rows, actions + size): what adding these angles to the joints
        adds to an action, and to a model's state of this size.
        """
        count = len(self._endless)
        table = np.zeros((len(angles), count + size))
        for columns in (self.actions - count, self.joints, *self._past(size)):
            table[:, count + columns] = angles
        return table

    def _past(self, size: int) -> list[Indices]:
        """The places of their past commands in a model's state of this size; see `Dynamics`."""
        step = self._size + len(self._endless)
        return [first + self.actions for first in range(2 * self._size, size, step)]
