"""Whether enough of an arm's shape is known for a real one to be explored."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

if TYPE_CHECKING:
    from lookahead_planner.kinematics.body import Body

log = logging.getLogger(__name__)

NO_SHAPES = (
    "the URDF gives no moving link a shape, so nothing keeps the arm from hitting things; "
    "add <collision> shapes, or narrow the joints' `position` limits to where nothing is in the way"
)


def missing_meshes(uncovered: Sequence[str]) -> str:
    """uncovered: the links that lack them."""
    more = f" and {len(uncovered) - 1} more" if len(uncovered) > 1 else ""
    return (
        f"the meshes of the link '{uncovered[0]}'{more} are missing, so a real robot may not be "
        "explored; install and source the package that has them, or narrow the joints' `position` "
        "limits to where nothing is in the way and write `ranges_free: true` in the task"
    )


def check_sight(task: RobotTask, body: "Body") -> None:
    """Raise if exploring could drive a link whose meshes are missing into something."""
    if task.ranges_free:
        return
    if body.uncovered:
        raise LookaheadError(missing_meshes(body.uncovered))
    if body.shapeless:
        log.warning(NO_SHAPES)
