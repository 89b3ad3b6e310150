"""How a task's robot is explored, and for how long."""

import logging
import math

from lookahead_planner.dynamics.mechanism import why_no_mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.base import Exploring
from lookahead_planner.exploration.explorer import Explorer
from lookahead_planner.exploration.pumping import is_drawn, is_pumped
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.grid import GridTask
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)

# A few physical numbers are learned from less than a network is.
SECONDS, RIGID_SECONDS = 180, 60


def is_tracked(task: Task) -> bool:
    """Whether it is an arm under efforts, with a URDF to hold it up by."""
    return isinstance(task, RobotTask) and not task.swings and is_drawn(task)


def usual_steps(task: Task) -> int:
    """How long to explore for, unless told otherwise."""
    rigid = is_tracked(task) or (isinstance(task, RobotTask) and is_pumped(task))
    return math.ceil((RIGID_SECONDS if rigid else SECONDS) * task.rate)


def explorer_for(task: Task, seed: int) -> Exploring:
    if not isinstance(task, RobotTask):
        kind = "a grid" if isinstance(task, GridTask) else "an environment"
        raise LookaheadError(f"{kind} is not explored; `lookahead train` plays in its simulator")
    if is_tracked(task):  # no other task loads SciPy's solvers for this
        from lookahead_planner.exploration.tracker import Tracker

        return Tracker(task, seed)
    if task.interface == "effort" and task.drawing and (reason := why_no_mechanism(task)):
        log.warning("exploring goes by no model, as with no URDF: %s", reason)
    return Explorer(task, seed)
