"""How fast a route may be, if the commands that track it are to keep their limits."""

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.deceleration import decelerations, jerks, top_speeds
from lookahead_planner.control.effort_clamp import ACCELERATION_SHARE
from lookahead_planner.costs.limits import MARGIN
from lookahead_planner.costs.score import at_goal
from lookahead_planner.costs.stiffness import usual_inertias
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.routes.timing import Limits
from lookahead_planner.tasks.robot import RobotTask

# The share of a limit that has no penalty, less a little for corrections.
USED = 1 - 2 * MARGIN - 0.01
# A servo's response to a small step in its commands is followed for this long.
RESPONSE_SECONDS, NUDGE = 1.0, 0.01
LONGEST_LAG = 0.3
# Nothing is known to follow a change of acceleration sooner than this.
SHORTEST_LAG = 0.005
# Under efforts, a route changes its acceleration over so many periods, or seconds if that is more.
EFFORT_PERIODS, EFFORT_SECONDS = 2, 0.02
# It also keeps this share of each joint's range from its ends, since no servo holds a joint there.
INSET = 0.001
# A joint has left its course if it is off by its tolerance, and by as far as it goes in this time.
STRAY_SECONDS = 0.05


def effort_lag(task: RobotTask) -> float:
    """What stands for `motor_lag` under efforts."""
    return max(EFFORT_PERIODS / task.rate, EFFORT_SECONDS)


def stray_limits(task: RobotTask, limits: Limits) -> Doubles:
    """(joints,): how far each may be from its course."""
    tolerances = [joint.tolerance for joint in task.joints.values()]
    return np.asarray(np.maximum(STRAY_SECONDS * limits.velocity, tolerances))


def motor_lag(task: RobotTask, dynamics: Dynamics) -> float:
    """Seconds by which the slowest joint trails position or velocity commands that keep moving."""
    goal, driven = at_goal(task), np.array(task.driven)
    states = np.tile(np.pad(goal.state, (0, len(dynamics.all_wraps) - len(goal.state))), (2, 1))
    actions, responses = goal.action + np.array([[0.0], [NUDGE]]), [np.zeros(len(driven))]
    with np.errstate(all="ignore"):
        for _ in range(max(round(RESPONSE_SECONDS * task.rate), 2)):
            states = dynamics.next_states(states, actions)
            responses.append(states[1, driven] - states[0, driven])
        steps = np.diff(responses, axis=0) if task.interface == "velocity" else responses[1:]
        lags = (1 - steps / steps[-1]).sum(0) / task.rate
    return float(np.nan_to_num(lags, nan=LONGEST_LAG).max().clip(0, LONGEST_LAG))


def route_limits(task: RobotTask, lag: float, mechanism: Mechanism | None = None) -> Limits:
    """A command leads its joint by `lag` seconds, so the command's acceleration is the route's
    plus `lag` times the route's jerk. The limit is split so as to reach top speed soonest.

    mechanism: no joint then speeds up faster than its motor could usually make it by itself,
        or than the `EffortClamp` lets it.
    """
    joints, lag = task.joints.values(), max(lag, SHORTEST_LAG)
    low, high = np.transpose([joint.position or (-np.inf, np.inf) for joint in joints])
    either_way = np.abs([joint.velocity or (-np.inf, np.inf) for joint in joints]).min(1)
    speed, most = USED * np.minimum(top_speeds(task), either_way), USED * decelerations(task)
    if mechanism:  # or the whole route would be slowed down for the sake of its ends
        inertia = np.median(usual_inertias(task, mechanism).diagonal(0, 1, 2), 0)
        efforts = np.abs(task.command_limits).min(0) * np.abs(mechanism.parameters.gain)
        most = np.where(efforts > 0, np.minimum(most, efforts / (inertia + 1e-12)), most)
    acceleration = most / (1 + np.sqrt(lag * most / np.maximum(speed, 1e-6)))
    jerk = np.minimum((most - acceleration) / lag, USED * jerks(task))
    acceleration = most - lag * jerk
    if mechanism:
        acceleration = np.minimum(acceleration, USED * ACCELERATION_SHARE * decelerations(task))
    if task.interface == "position":
        low, high = task.command_limits.clip(low, high)
        commands = np.array([joint.command_rate or np.inf for joint in joints])
    elif task.interface == "velocity":
        commands = np.abs(task.command_limits).min(0)
    else:
        commands, inset = np.full(len(joints), np.inf), INSET * np.nan_to_num(high - low, posinf=0)
        low, high = low + inset, high - inset
    # Just before top speed, the command is faster than the joint by this much.
    speed = np.clip(commands - lag**2 * jerk / 2, speed / 2, speed)
    return Limits(low, high, np.maximum(speed, 1e-6), acceleration, jerk)
