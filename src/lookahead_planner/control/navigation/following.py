"""Watch over a trajectory that is tracked as it was given, and say what keeps the arm from it."""

import logging

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.collision.checker import Contact
from lookahead_planner.control.navigation.forecast import Forecast
from lookahead_planner.control.navigation.tool_path import ToolPath
from lookahead_planner.control.reference import Reference
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose

log = logging.getLogger(__name__)


class Following:
    """seconds: that it lasts. path, pose: the tool's, and its last, if it is a path of the tool."""

    def __init__(
        self,
        task: RobotTask,
        forecast: Forecast,
        seconds: float,
        path: ToolPath | None = None,
        pose: Pose | None = None,
    ) -> None:
        self._forecast, self._left, self._period = forecast, seconds, 1 / task.rate
        self._wraps = task.wraps[: len(task.joints)]
        self._tolerances = np.array([joint.tolerance for joint in task.joints.values()])
        self.path, self.pose, self.obstruction, self._warned = path, pose, "", False

    def watch(self, position: Doubles, reference: Reference, pressed: bool) -> None:
        """Once a decision. pressed: whether anything is holding the plan or the action back."""
        self._left -= self._period
        self.obstruction = self.path.failure if self.path else ""
        if pressed and not self.obstruction:
            wanted, forecast = reference.present, self._forecast
            if contact := forecast.in_the_way(wanted):
                self.obstruction = _words(
                    "the trajectory takes link '{}' too close to '{}'", contact
                )
            elif not self._on(position, wanted):
                contact = forecast.checker.nearest(position, forecast.age)
                self.obstruction = _words("link '{}' is held off its trajectory by '{}'", contact)
        if self.obstruction and not self._warned:
            log.warning("%s", self.obstruction)
            self._warned = True

    def done(self, state: Doubles, end: Doubles) -> bool:
        """Whether it is over, and the arm will stay at its end with nothing in the way."""
        if self._left > 0 or self.obstruction or (self.path and self.path.failure):
            return False
        position, velocity = np.split(state, 2)
        return self._on(position, end) and self._on(position + velocity, end)

    def _on(self, position: Doubles, wanted: Doubles) -> bool:
        return bool((np.abs(shortest(position - wanted, self._wraps)) <= self._tolerances).all())


def _words(form: str, contact: Contact) -> str:
    return form.format(contact.link, contact.other)
