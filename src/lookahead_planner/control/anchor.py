"""Linear-quadratic control around the world model's cheapest state of rest.

A fitted network is never exact at the goal, and a robot that follows one settles beside the goal
or hunts around it. Near the goal, the guide uses this closed form instead.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Mask
from lookahead_planner.models.ensemble import Ensemble
from lookahead_planner.models.model import Anchor, Guide, Model, Network, features
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.tasks.robot import RobotTask

Matrix = NDArray[Any]

# The model is taken as linear up to this share of each state number's spread in the data.
LINEAR_SHARE = 0.1
# A drift under this share of that spread in a step counts as rest.
REST = 1e-4
CONVERGED = 1e-11
FASTEST_PACE = 5.0
# A goal at a limit is held this many times as firmly.
FIRM = 1e4


def find_anchor(
    network: Network | Ensemble, objective: Objective, spread: Matrix
) -> tuple[Anchor, float] | None:
    """The anchor and the cost of a step there; None if no command holds the robot near its goal.

    spread: (state,), each state number's standard deviation in the data.
    """
    x, u = objective
    size = len(x)
    goal = np.concatenate([x["goal"], u["goal"]]).astype(float)
    weights = np.concatenate([x["weight"], u["weight"]]).astype(float)
    # A little weight on everything keeps the equations solvable when the task leaves some at 0.
    units = np.concatenate([spread, np.maximum(objective.reach, 1e-6)])
    padded = weights + 1e-7 * (np.max(weights * units**2) or 1.0) / units**2

    try:
        point, drift, still, multipliers = _cheapest_rest(
            network, x["wraps"] > 0, goal, padded, units
        )
        # To save effort it rests a little beside its goal, which at a limit would be past it.
        if (past := (point[:size] < x["low"]) | (point[:size] > x["high"])).any():
            firm = padded * np.where(np.pad(past, (0, len(u))), FIRM, 1)
            point, drift, still, multipliers = _cheapest_rest(
                network, x["wraps"] > 0, goal, firm, units
            )
        curvature, gain = _riccati(still[:, :size] + np.eye(size), still[:, size:], padded)
    except np.linalg.LinAlgError:
        return None

    state, action = point[:size], point[size:]
    room = np.minimum(action - u["low"], u["high"] - action)
    inside = (x["low"] - REST * spread <= state) & (state <= x["high"] + REST * spread)
    if not ((np.abs(drift) < REST * spread).all() and (room > 0).all() and inside.all()):
        return None
    # Stay short of the errors at which the feedback would run into a command's limit.
    unsaturated = (room[:, None] / (np.abs(gain) + 1e-12)).min(0)
    radius = np.minimum(LINEAR_SHARE * spread, unsaturated)
    # The multipliers are the slope of a value that counts its own state's cost; ours does not.
    slope = multipliers - 2 * (weights * (point - goal))[:size]
    parts = (state, radius, slope, curvature - np.diag(padded[:size]), action, gain)
    return Anchor(*(part.astype(np.float32) for part in parts)), weights @ (point - goal) ** 2


def goal_guide(model: Model, task: RobotTask) -> Guide | None:
    """A guide with no value network, which is quick enough to make for each new goal.

    None if the model has no `goal_horizon`, or the goal cannot be held.
    """
    if model.goal_horizon is None or model.seen is None:
        return None
    spread = np.ptp(model.seen, axis=0).astype(float) / 4 + 1e-6
    found = find_anchor(model.world, Objective.of(task), spread)
    if found is None:
        return None
    # With a free motor, this is how fast the cost would have each joint close on its goal.
    ideal = [math.sqrt(j.cost.position / (j.cost.velocity + 1e-12)) for j in task.joints.values()]
    pace = np.minimum(ideal, min(FASTEST_PACE, task.rate / 2), dtype=np.float32)
    return Guide(
        None, model.steering, found[0], model.goal_horizon, pace if model.steering else None
    )


def _cheapest_rest(
    network: Network | Ensemble, wraps: Mask, goal: Matrix, weights: Matrix, units: Matrix
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Newton's method on: least cost, such that the state stays as it is.

    Returns the state and action, the change there and its derivative, and the multipliers.
    """
    point, size = goal.copy(), len(wraps)
    for _ in range(30):
        drift, still = _linearise(network, point, wraps)
        system = np.block([[np.diag(2 * weights), still.T], [still, np.zeros((size, size))]])
        solution = np.linalg.solve(system, np.concatenate([2 * weights * (goal - point), -drift]))
        point += solution[: len(point)]
        if (np.abs(solution[: len(point)]) < CONVERGED * units).all():
            break
    return point, drift, still, solution[len(point) :]


def _linearise(network: Network | Ensemble, point: Matrix, wraps: Mask) -> tuple[Matrix, Matrix]:
    """The state's change at a state and action, and its derivative by both."""
    size, angles = len(wraps), point[: len(wraps)][wraps]
    change, slopes = network.linearise(np.append(features(point[:size], wraps), point[size:]))
    by_state, by_cosine, by_action = np.split(slopes, [size, size + len(angles)], 1)
    by_state[:, wraps] = by_state[:, wraps] * np.cos(angles) - by_cosine * np.sin(angles)
    return change, np.hstack([by_state, by_action])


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
