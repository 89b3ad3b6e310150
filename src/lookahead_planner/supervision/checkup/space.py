"""Whether an arm's shape is known, and whether it is clear of itself and of its obstacles."""

import math
from collections.abc import Sequence

from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.blindness import NO_SHAPES, missing_meshes
from lookahead_planner.kinematics.body import Body, body_for
from lookahead_planner.supervision.checkup.finding import Finding, failed, ok, skipped, warning
from lookahead_planner.supervision.checkup.stream import NO_STATES
from lookahead_planner.tasks.robot import RobotTask


def findings(
    task: RobotTask, stored: Body | None, state: Sequence[float] | None
) -> dict[str, Finding]:
    """stored: the body of the task's model, if it has one."""
    shape = clearance = skipped("the task has no `urdf`, so it knows nothing of space")
    if task.spatial:
        try:
            body = body_for(task, stored)
            shape, clearance = _shape(task, body), _clearance(task, body, state)
        except LookaheadError as error:
            shape, clearance = failed(str(error)), skipped("the robot's shape is not known")
    return {"shape": shape, "clearance": clearance}


def _shape(task: RobotTask, body: Body) -> Finding:
    if not (body.uncovered or body.shapeless):
        return ok(f"{len(body.spheres)} spheres cover the links")
    if task.ranges_free:
        return ok("not all of it is known, but the task says that its ranges are free")
    # Only exploring is refused, and a model can be learned from any bag.
    return warning(missing_meshes(body.uncovered) if body.uncovered else NO_SHAPES)


def _clearance(task: RobotTask, body: Body, state: Sequence[float] | None) -> Finding:
    if state is None:
        return NO_STATES
    # No other task loads these.
    from lookahead_planner.collision.checker import Checker
    from lookahead_planner.collision.scene import Scene

    checker = Checker(body, Scene(task.obstacles), task.clearance)
    distance, link, other = checker.nearest(state[: len(task.joints)])
    if math.isinf(distance):
        return skipped("no link whose shape is known can hit anything")
    where = "inside" if distance < 0 else "from"
    gap = f"'{link}' is {1000 * abs(distance):.0f} mm {where} '{other}'"
    if distance >= task.clearance:
        return ok(f"the present pose is clear; at the nearest, {gap}")
    return warning(
        f"{gap}, and the clearance is {1000 * task.clearance:g} mm, so it may only move away; "
        "if it is not really that close, correct the task's `obstacles` or the joints' zeros"
    )
