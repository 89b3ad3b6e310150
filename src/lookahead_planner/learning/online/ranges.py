"""What an ensemble's data says of sizes: of states, and of costs."""

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.model import Steps
from lookahead_planner.rollout.training import Scaling
from lookahead_planner.tasks.gym import ContinuousTask, GymTask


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


def cost_scale(steps: Steps, discount: float) -> float:
    """A large cost for a step that does not end its episode."""
    costs = np.abs(steps.costs)
    going = np.append(costs[steps.ends == 0], 0)
    # Where only ends pay, it is the cost that would add up to as much over all time.
    return float(np.quantile(going, 0.98) or going.max() or costs.max() * (1 - discount) or 1.0)


def cost_range(steps: Steps, task: ContinuousTask, attitude: Attitude) -> tuple[float, float]:
    """The least cost to go that these steps allow, and how much more the most is."""
    lasting, final = 1 / (1 - attitude.discount), steps.ends > 0
    if not isinstance(task, GymTask):  # states that cannot avoid a limit would drown all the others
        return 0.0, lasting * cost_scale(steps, attitude.discount)
    totals = np.where(final, 1, lasting) * steps.costs
    least, most = totals.min(), totals.max()
    least += lasting * min(attitude.caution, 0)
    return float(least), float(most - least + lasting * max(attitude.caution, 0) + 1e-9)


def input_scaling(inputs: Doubles, task: ContinuousTask, size: int) -> Scaling:
    """By each input's range, which a robot at rest for long does not shrink.

    inputs: (n, features + actions). size: of the model's whole state.
    """
    least, half_range = np.zeros(inputs.shape[1]), np.ptp(task.motors.plan_limits, axis=0) / 2
    least[: len(task.wraps)], least[size:], least[-len(half_range) :] = (
        least_range(task),
        2,
        half_range,
    )
    unit = np.maximum(np.ptp(inputs, axis=0) / 4, least / 3)
    return Scaling.of((inputs.max(0) + inputs.min(0)) / 2, np.where(unit > 1e-6, unit, 1))


def least_range(task: ContinuousTask) -> Doubles:
    """Of each number of a state, before the data shows more."""
    if isinstance(task, GymTask):
        widths = np.ptp(task.spaces.bounds.clip(-1e30, 1e30), axis=0)
        return np.where(widths < 1e6, widths / 5, 0)
    joints = task.joints.values()
    widths = [np.ptp(j.position) / 2 if j.position else 2.0 for j in joints]
    return np.array(widths + [np.ptp(j.velocity) / 2 if j.velocity else 4.0 for j in joints])
