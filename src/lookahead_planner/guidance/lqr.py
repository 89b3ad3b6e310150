"""Linear-quadratic control around the model's cheapest state of rest.

A fitted network is never exact at the goal, and a robot that follows one settles beside the goal
or hunts around it. Near the goal, this closed form takes over from the policy and the value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.costs.limits import free_range
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.guidance.parts import Lqr
from lookahead_planner.tasks.robot import RobotTask

Matrix = NDArray[Any]

# The model is taken as linear up to this share of each state number's spread in the data.
LINEAR_SHARE = 0.1
# A drift under this share of that spread in a step counts as rest.
REST = 1e-4
CONVERGED = 1e-8
# A goal at a limit is held this many times as firmly.
FIRM = 1e4


def find_lqr(dynamics: Dynamics, task: RobotTask, deviation: Matrix) -> tuple[Lqr, float] | None:
    """LQR and the cost of a step at its state; None if no command holds the robot near its goal.

    deviation: (state,), each state number's standard deviation in the data.
    """
    size, wanted, joints = len(deviation), at_goal(task), task.joints.values()
    past = np.zeros(size - len(wanted.state))
    goal = np.concatenate([wanted.state, past, wanted.action])
    own = [j.cost.position for j in joints] + [j.cost.velocity for j in joints]
    weights = np.concatenate([own, past, [j.cost.command for j in joints if j.command]])
    low, high = np.hstack([free_range(task), np.add.outer([-np.inf, np.inf], past)])
    commands = task.plan_limits
    # A little weight on everything keeps the equations solvable when the task leaves some at 0.
    units = np.concatenate([deviation, np.maximum(np.ptp(commands, axis=0) / 2, 1e-6)])
    padded = weights + 1e-7 * (np.max(weights * units**2) or 1.0) / units**2

    try:
        point, drift, slopes, multipliers = _cheapest_rest(dynamics, goal, padded, units)
        # To save effort it rests a little beside its goal, which at a limit would be past it.
        if (beyond := (point[:size] < low) | (point[:size] > high)).any():
            firm = padded * np.where(np.pad(beyond, (0, len(wanted.action))), FIRM, 1)
            point, drift, slopes, multipliers = _cheapest_rest(dynamics, goal, firm, units)
        curvature, gain = _riccati(slopes[:, :size] + np.eye(size), slopes[:, size:], padded)
    except np.linalg.LinAlgError:
        return None

    state, action = point[:size], point[size:]
    room = np.minimum(action - commands[0], commands[1] - action)
    outside = (state < low - REST * deviation) | (state > high + REST * deviation)
    if not ((np.abs(drift) < REST * deviation).all() and (room > 0).all()) or outside.any():
        return None
    # Stay short of the errors at which the feedback would run into a command's limit.
    unsaturated = (room[:, None] / (np.abs(gain) + 1e-12)).min(0)
    radius = np.minimum(LINEAR_SHARE * deviation, unsaturated)
    # The multipliers are the slope of a value that counts its own state's cost; ours does not.
    slope = multipliers - 2 * (weights * (point - goal))[:size]
    parts = (state, radius, slope, curvature - np.diag(padded[:size]), action, gain)
    return Lqr(*(part.astype(np.float32) for part in parts)), weights @ (point - goal) ** 2


def _cheapest_rest(
    dynamics: Dynamics, goal: Matrix, weights: Matrix, units: Matrix
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Newton's method on: least cost, such that the state stays as it is.

    Returns the state and action, the change there and its derivative, and the multipliers.
    """
    point, size = goal.copy(), len(goal) - dynamics.actions
    for _ in range(30):
        drift, slopes = dynamics.linearise(point[:size], point[size:])
        system = np.block([[np.diag(2 * weights), slopes.T], [slopes, np.zeros((size, size))]])
        solution = np.linalg.solve(system, np.concatenate([2 * weights * (goal - point), -drift]))
        point += solution[: len(point)]
        if (np.abs(solution[: len(point)]) < CONVERGED * units).all():
            break
    return point, drift, slopes, solution[len(point) :]


def _riccati(a: Matrix, b: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
    """Cost to go and feedback gain for `x' = a x + b u`. Each round doubles the horizon."""
    size = len(a)
    cost, r = np.diag(weights[:size]), np.diag(weights[size:])
    power, control = a, b @ np.linalg.solve(r, b.T)
    with np.errstate(all="ignore"):
        for _ in range(40):
            inverse = np.linalg.inv(np.eye(size) + control @ cost)
            control = control + power @ inverse @ control @ power.T
            cost = cost + power.T @ cost @ inverse @ power
            power = power @ inverse @ power
            if np.abs(power).max() < CONVERGED:
                break
    gain = np.linalg.solve(r + b.T @ cost @ b, b.T @ cost @ a)
    if not np.abs(np.linalg.eigvals(a - b @ gain)).max() < 1:
        raise np.linalg.LinAlgError("no feedback makes this state stable")
    return cost, gain
