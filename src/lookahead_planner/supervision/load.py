"""Judge an arm under efforts by the load on it that its rigid-body model does not know of.

One step of a fast arm changes its state by less than the sensors' noise, so no single prediction
can tell a payload from a collision. The efforts over some steps can.
"""

from collections.abc import Sequence

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.faults import Fault, Kind
from lookahead_planner.model import Model
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.supervision.momentum import MomentumObserver
from lookahead_planner.tasks.robot import RobotTask

OBSERVED_SECONDS = 0.05
# A load is far off at this share of a command's range, on top of the joint's dry friction.
FAR_SHARE = 0.05
# It is a fault at this share of what the planner can cancel, which a blocked joint's gets to.
BOUND_SHARE = 0.9
# That has to last for this many seconds and steps, which a sensor's glitch does not.
PATIENCE_SECONDS, PATIENCE_STEPS = 0.03, 3


class LoadCheck(ModelCheck):
    """For a robot whose joints are all driven. most: the disturbance that the planner can cancel.

    error: the largest load, as a share of what is a fault. A trial needs no stricter bound: a
    controller that takes efforts for something else shows as a far larger one.
    """

    def __init__(self, task: RobotTask, model: Model, delay: float, most: Doubles) -> None:
        assert model.mechanism
        self._dry = model.mechanism.parameters.dry_commands
        self._far = FAR_SHARE * np.ptp(task.command_limits, axis=0) + self._dry + 1e-12
        self._most = np.maximum(BOUND_SHARE * most, self._far)
        super().__init__(task, model, delay)
        self.patience = max(PATIENCE_STEPS, round(PATIENCE_SECONDS * task.rate))

    def restart(self) -> None:
        super().restart()
        self._observer = MomentumObserver(len(self._far), OBSERVED_SECONDS)
        self._step: tuple[float, Doubles, Doubles] | None = None
        self._load = 0 * self._far

    @property
    def drift(self) -> float:
        """A joint at rest sticks under any effort up to its dry friction, so that is no error."""
        return float(((self._load - self._dry) / (self._far - self._dry)).max(initial=0.0))

    @property
    def worst(self) -> str:
        return (
            f"the effort of joint '{list(self._task.joints)[(self._load / self._most).argmax()]}'"
        )

    def fault(self) -> Fault | None:
        if self.misses < self.patience:
            return None
        load = self._load[(self._load / self._most).argmax()]
        return Fault(
            Kind.MODEL,
            f"{self.worst} is {load:.3g} off the model's; has the arm met something, "
            "or is it not the one that the model learned?",
        )

    def observe(
        self,
        time: float | None,
        numbers: Sequence[float],
        command: Doubles,
        allowance: Doubles | None = None,
    ) -> None:
        state, observer, mechanism = (
            np.reshape(numbers, (2, -1)),
            self._observer,
            self.model.mechanism,
        )
        assert mechanism
        if self._step is None:
            self._delayed.restart(slice(None), mechanism.holding(state[0]))
        else:
            then, before, acting = self._step
            seconds = time - then if time and time > then else 1 / self._task.rate
            observer.observe(mechanism, before, state, seconds, acting)
            self._load = np.abs(observer.applied - observer.explained)
            self.error = float((self._load / self._most).max())
            self.misses = max(0, self.misses + (-1 if self.error <= 1 else 1))
        self._delayed.add(command)
        self._step = time or 0.0, state, self._delayed.acting()[0, 0]
