"""Weights for an arm under efforts. No servo makes it stiff, so these have to."""

from lookahead_planner.tasks.robot import RobotTask

# An error dies away with about the first of these as its time constant, and the second, in rad or
# m, is about the error that calls for a full command.
SETTLING_SECONDS, FULL_ERROR = 0.04, 0.04


def stiff_weights(full: float) -> dict[str, float]:
    """Those that go with a position weight of 1. full: the largest command."""
    return {"velocity": SETTLING_SECONDS**2, "command": (FULL_ERROR / max(full, FULL_ERROR)) ** 2}


def stiffened(task: RobotTask) -> RobotTask:
    """The task with these in place of the weights that it leaves out."""
    weights = {}
    for name, (low, high) in task.commanded.items():
        cost, own = task.joints[name].cost, stiff_weights(max(-low, high))
        for key in own.keys() - cost.model_fields_set if cost.position else ():
            weights[f"{name}.{key}"] = own[key] * cost.position
    return task.with_weights(weights)
