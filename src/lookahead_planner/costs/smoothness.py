"""Keep commands from changing quickly."""

from typing import Any

from lookahead_planner.costs.term import Step, Term
from lookahead_planner.tasks.robot import RobotTask


def smoothness(task: RobotTask) -> Term:
    def residuals(step: Step) -> Any:
        return (step.action - step.previous.action) * task.rate

    return Term(residuals, [f"{joint}.command_rate" for joint in task.commanded])
