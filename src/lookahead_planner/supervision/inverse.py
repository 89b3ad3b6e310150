"""Inverse dynamics, from a learned model."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.tasks.robot import RobotTask

ROUNDS = 3
NUDGE = 0.01  # of a command's range


def effects(task: RobotTask, check: ModelCheck, state: Doubles, command: Doubles) -> Doubles:
    """(actions, actions): in a check's model, what a nudge of each command does to the velocity of
    each driven joint.
    """
    rows, nudges = len(task.joints) + np.array(task.driven), _nudges(task)
    nudged = [check.change(state, command + nudge) for nudge in np.diag(nudges)]
    return np.asarray((nudged - check.change(state, command))[:, rows])


def efforts_for(
    task: RobotTask, check: ModelCheck, state: Doubles, accelerations: Doubles
) -> Doubles:
    """Those that come nearest, in a check's model, to these accelerations of the driven joints."""
    limits, efforts = task.command_limits, task.idle_command(state)
    for _ in range(ROUNDS):
        short = (
            accelerations / task.rate - check.change(state, efforts).reshape(2, -1)[1, task.driven]
        )
        slopes = effects(task, check, state, efforts).T
        if not np.isfinite(slopes).all():
            break
        efforts = (efforts + np.linalg.lstsq(slopes, short, None)[0] * _nudges(task)).clip(*limits)
    return efforts


def _nudges(task: RobotTask) -> Doubles:
    return np.asarray(NUDGE * np.ptp(task.plan_limits, axis=0))
