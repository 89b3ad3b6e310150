"""Keep commands small: near the efforts, velocities or positions that the reference takes."""

from typing import Any

from lookahead_planner.arrays import shortest
from lookahead_planner.costs.term import Step, Term
from lookahead_planner.tasks.robot import RobotTask


def effort(task: RobotTask) -> Term:
    endless = task.endless

    def residuals(step: Step) -> Any:
        # To cancel a disturbance is free, or the cheapest state of rest would move with it.
        excess = step.action + step.disturbance - step.reference.action
        return shortest(excess, endless) if endless.any() else excess

    return Term(residuals, [f"{joint}.command" for joint in task.commanded])
