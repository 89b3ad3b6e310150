"""Find the topic on which a task's robot takes its commands."""

from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.survey import Survey
from lookahead_planner.supervision.choice import choose
from lookahead_planner.tasks.robot import RobotTask

LOOKING = "looking for the robot's controller"


class Finder:
    """Never blocks, so the node has to spin between calls.

    why: for the user, what was found or else what to do. It is `LOOKING` until that is known.
    """

    def __init__(self, node: BaseNode, task: RobotTask) -> None:
        self._task, self._survey, self.why = task, Survey(node), LOOKING

    def update(self, now: float) -> str | None:
        """The topic of the one active controller that fits, once no other can still turn up.

        Whatever takes the task's kind of message on the node's own `commands` wins at once.
        """
        survey = self._survey
        survey.update(now)
        if self._task.controller in survey.direct:
            self.why = f"a controller listens to {survey.own}"
            return survey.own
        if not survey.settled:
            return None
        chosen, why = choose(self._task, survey.candidates)
        self.why = why or survey.nothing
        return chosen.topic if chosen else None

    def close(self) -> None:
        self._survey.close()
