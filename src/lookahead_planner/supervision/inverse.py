"""Inverse dynamics, from a learned model."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.supervision.checks import ModelCheck
from lookahead_planner.task import Task

ROUNDS = 3
NUDGE = 0.01  # of a command's range


def efforts_for(task: Task, check: ModelCheck, state: Doubles, accelerations: Doubles) -> Doubles:
    """Those that come nearest, in a check's model, to these accelerations of the driven joints."""
    limits, efforts = np.transpose(list(task.commanded.values())), task.idle_command(state)
    rows, nudges = len(task.joints) + np.array(task.driven), NUDGE * np.ptp(limits, axis=0)
    for _ in range(ROUNDS):
        change = check.change(state, efforts)[rows]
        effects = [check.change(state, efforts + nudge)[rows] - change for nudge in np.diag(nudges)]
        if not np.isfinite(effects).all():
            break
        steps = np.linalg.lstsq(np.transpose(effects), accelerations / task.rate - change, None)[0]
        efforts = (efforts + steps * nudges).clip(*limits)
    return efforts
