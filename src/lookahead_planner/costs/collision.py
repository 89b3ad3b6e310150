"""Keep links clear of obstacles and of each other, at each step and half way to it.

The nearest contacts are linearised in joint space before each decision, so the term's size does not
depend on the number of obstacles.
"""

from typing import Any

from lookahead_planner.arrays import shortest
from lookahead_planner.costs.limits import FAR
from lookahead_planner.costs.term import Step, Table, Term
from lookahead_planner.tasks.robot import RobotTask

# (2, NEAREST, 1 + joints): half way and at the step, each contact's metres to spare at the
# reference's positions, and the gradient of that.
CONTACTS, NEAREST = "contacts", 4
# A contact that is this many metres too close costs as much as a step far from the goal.
DEPTH = 0.02


def collision(task: RobotTask) -> Term:
    joints = len(task.joints)
    wraps = task.wraps[:joints]

    def residuals(step: Step) -> list[Any]:
        off = shortest(step.position - step.reference.position, wraps)
        places = off - step.velocity / (2 * task.rate), off
        contacts = step.table.reshape(2, NEAREST, 1 + joints)
        return [(c[:, 0] + c[:, 1:] @ x) / -DEPTH for c, x in zip(contacts, places, strict=True)]

    return Term(residuals, FAR, table=Table(CONTACTS, 2 * NEAREST * (1 + joints)))
