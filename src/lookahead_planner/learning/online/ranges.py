"""What an ensemble's data says of sizes: of states, of costs, and whether anything was found."""

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.control.search import DISCOUNT
from lookahead_planner.model import Steps
from lookahead_planner.tasks.gym import ContinuousTask, GymTask

# The cost of being at the edge of the data, in large costs of one step.
PULL = 0.3


def bounds_of(steps: Steps, task: ContinuousTask) -> Floats:
    """Twice as far again as the data has been, inside the environment's own bounds."""
    after, size = steps.states + steps.changes, len(task.wraps)
    low, high = after.min(0), after.max(0)
    least, wraps = (np.pad(own, (0, len(low) - size)) for own in (least_range(task), task.wraps))
    room = 2 * np.maximum(high - low, least)
    bounds = np.where(wraps, [[-1e6], [1e6]], [low - room, high + room])
    if isinstance(task, GymTask):
        bounds[:, :size] = bounds[:, :size].clip(*task.spaces.bounds)
    return bounds.astype(np.float32)


def cost_scale(steps: Steps) -> float:
    """A large cost for a step that does not end its episode."""
    costs, final = np.abs(steps.costs), steps.ends > 0
    usual = 0.0 if final.all() else float(np.quantile(costs[~final], 0.98))
    # Where only ends pay, it is the cost that would add up to as much over all time.
    return usual or float(costs.max()) * (1 - DISCOUNT) or 1.0


def least_range(task: ContinuousTask) -> Doubles:
    """Of each number of a state, before the data shows more."""
    if isinstance(task, GymTask):
        widths = np.ptp(task.spaces.bounds.clip(-1e30, 1e30), axis=0)
        return np.where(widths < 1e6, widths / 5, 0)
    joints = task.joints.values()
    widths = [np.ptp(j.position) / 2 if j.position else 2.0 for j in joints]
    return np.array(widths + [np.ptp(j.velocity) / 2 if j.velocity else 4.0 for j in joints])


def featureless(steps: Steps) -> bool:
    """Whether no episode has ended, and the rewards have depended on nothing but the action."""
    u = steps.actions.astype(float)
    known = np.column_stack([u, u**2, np.abs(u), np.ones(len(u))])
    left = steps.costs - known @ np.linalg.lstsq(known, steps.costs, rcond=None)[0]
    return not steps.ends.any() and bool(left.std() <= 1e-3 * np.abs(steps.costs).max())


def home_of(steps: Steps) -> Floats:
    """See `Ensemble`. Ends are bad if they cost more than going on for ever would have."""
    final = steps.ends > 0
    bad = 0 < final.sum() < len(final)
    bad = bad and steps.costs[final].mean() > steps.costs[~final].mean() / (1 - DISCOUNT)
    reach = np.ptp(steps.states, axis=0) / 2 + 1e-6
    return np.array(
        [np.median(steps.states, 0), bad * PULL * cost_scale(steps) / reach**2], np.float32
    )
