"""Keep the joints on their reference."""

from typing import Any

from lookahead_planner.arrays import shortest
from lookahead_planner.costs.term import Step, Term
from lookahead_planner.tasks.robot import RobotTask


def tracking(task: RobotTask) -> tuple[Term, Term]:
    """Of the positions, and of the velocities."""
    wraps = task.wraps[: len(task.joints)]

    sluggish = task.swings or any(j.acceleration or j.jerk for j in task.joints.values())

    def positions(step: Step) -> Any:
        return shortest(step.position - step.reference.position, wraps)

    def velocities(step: Step) -> Any:
        return step.velocity - step.reference.velocity

    return (
        Term(positions, [f"{joint}.position" for joint in task.joints], lasting=True),
        Term(velocities, [f"{joint}.velocity" for joint in task.joints], lasting=sluggish),
    )
