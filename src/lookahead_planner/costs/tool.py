"""Keep the tool where the reference's joints put it."""

from typing import Any

from lookahead_planner.costs.term import Step, Table, Term
from lookahead_planner.kinematics.tree import Frame, Tree

# 1, or 0 for a goal that has no orientation.
ORIENTED = "oriented"


def tool(tree: Tree, link: str) -> tuple[Term, Term]:
    """Of its position, and of its orientation."""
    place = tree.index(link)

    def frames(step: Step) -> tuple[Frame, Frame]:
        return tree.frames(step.position)[place], tree.frames(step.reference.position)[place]

    def position(step: Step) -> Any:
        frame, wanted = frames(step)
        return frame.translation - wanted.translation

    def orientation(step: Step) -> Any:
        """The axis of the turn between the two, times the sine of its angle."""
        frame, wanted = frames(step)
        turn = frame.rotation @ wanted.rotation.T
        return (turn - turn.T)[(2, 0, 1), (1, 2, 0)] * (step.table[0] / 2)

    return (
        Term(position, "tool.position", lasting=True),
        Term(orientation, "tool.orientation", lasting=True, table=Table(ORIENTED, 1)),
    )
