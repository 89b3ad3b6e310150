"""Keep the joints on their reference."""

from typing import Any

from lookahead_planner.arrays import shortest
from lookahead_planner.costs.term import Step, Term
from lookahead_planner.tasks.robot import RobotTask


def tracking(task: RobotTask) -> Term:
    wraps = task.wraps

    def residuals(step: Step) -> Any:
        return shortest(step.state - step.reference.state, wraps)

    names = [f"{joint}.{part}" for part in ("position", "velocity") for joint in task.joints]
    return Term(residuals, names, lasting=True)
