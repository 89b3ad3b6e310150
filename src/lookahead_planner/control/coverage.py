"""Keep a planner to what its model has seen: beyond that, the model would only guess."""

import logging
import math

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import Model
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

Limits = tuple[float, float]

# A model is trusted this share of the range of its data beyond each end of that range.
POSITION_REACH, VELOCITY_REACH = 0.15, 0.08
# Swinging a passive joint up takes bursts of speed that exploring hardly shows.
SWINGING_REACH = 0.3
# Commands that are cut by less than this share of their range are not worth a line in the log.
NOTABLE = 0.35


def within_coverage(task: RobotTask, model: Model) -> RobotTask:
    """The task, with no commands or speeds beyond those that the model learned from."""
    if model.mechanism:  # physics holds beyond its data
        return task
    commands = {n: model.purpose.get(n, {}).get("command", c) for n, c in task.commanded.items()}
    narrow = narrowed(task, commands, model.seen)
    if task.spatial and _is_linear_servo(task, model):
        # Routes are timed by the stated speeds, which exploring keeps well below.
        stated = {name: joint for name, joint in task.joints.items() if joint.velocity}
        narrow = narrow.model_copy(update={"joints": narrow.joints | stated})
    cut = [
        name
        for name, limits in task.commanded.items()
        if np.ptp(narrow.commanded[name]) < (1 - NOTABLE) * np.ptp(limits)
    ]
    if cut:
        log.warning("%s, so the planner keeps to those", _known(cut, commands))
    if model.gentle is None:
        return narrow
    joints = dict(narrow.joints)
    for name, most in zip(task.commanded, model.gentle.T.tolist(), strict=True):
        own = {"command_rate": joints[name].command_rate, "acceleration": joints[name].acceleration}
        limits = {key: min(x or math.inf, y) for (key, x), y in zip(own.items(), most, strict=True)}
        joints[name] = joints[name].model_copy(update=limits)
    return narrow.model_copy(update={"joints": joints})


def narrowed(task: RobotTask, commands: dict[str, Limits], seen: Floats | None) -> RobotTask:
    """commands: the range of each joint's in the data. seen: as in `Model`."""
    joints, reach = {}, VELOCITY_REACH if len(commands) == len(task.joints) else SWINGING_REACH
    for i, (name, joint) in enumerate(task.joints.items()):
        limits = {}
        # Narrower position commands would make a joint that starts outside them jump.
        if joint.command and task.interface != "position":
            limits["command"] = low, high = _overlap(joint.command, commands[name])
            if low > high:
                raise LookaheadError(
                    f"{_known([name], commands)}, and the task allows none of them"
                )
        if seen is not None:
            low, high = _trusted(seen[:, len(task.joints) + i], reach)
            limits["velocity"] = _overlap(joint.velocity, (min(low, 0.0), max(high, 0.0)))
        joints[name] = joint.model_copy(update=limits)
    return task.model_copy(update={"joints": joints})


def trusted_positions(task: RobotTask, seen: Floats) -> list[Limits]:
    return [
        (-math.inf, math.inf) if joint.continuous else _trusted(seen[:, i], POSITION_REACH)
        for i, joint in enumerate(task.joints.values())
    ]


def unseen_goal(task: RobotTask, seen: Floats) -> str:
    """Words for the first joint whose goal is well outside the data; empty if there is none."""
    ranges = trusted_positions(task, seen)
    for i, ((name, joint), aims) in enumerate(zip(task.joints.items(), task.aims, strict=True)):
        if aims and not ranges[i][0] <= joint.target <= ranges[i][1]:
            return (
                f"joint '{name}' was seen from {seen[0, i]:.3g} to {seen[1, i]:.3g} only, "
                f"and its goal is {joint.target:g}"
            )
    return ""


def _is_linear_servo(task: RobotTask, model: Model) -> bool:
    """Such a model holds up to the motors' own limits, unless they were met in its data."""
    linear = len(model.dynamics.network.weights) == 1 and model.gentle is None
    return linear and task.interface != "effort" and not task.swings


def _trusted(seen: Floats, reach: float) -> Limits:
    low, high = seen.tolist()
    return low - reach * (high - low), high + reach * (high - low)


def _overlap(limits: Limits | None, others: Limits) -> Limits:
    low, high = limits or (-math.inf, math.inf)
    return max(low, others[0]), min(high, others[1])


def _known(names: list[str], commands: dict[str, Limits]) -> str:
    ranges = ["for '{}' from {:.3g} to {:.3g}".format(name, *commands[name]) for name in names]
    return f"the model knows commands {', '.join(ranges)} only"
