"""How long iLQR's plan has to be. One that is too short to brake in would overrun a limit."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.costs.score import at_goal
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_HORIZON

# For a robot that may have to swing, and for any other; kept between so many steps.
SWING_SECONDS, SECONDS, STEPS = 3.5, 0.25, (5, 250)
# A rig that falls quickly swings up quickly too, within so many time constants. Over many more,
# a plan is too sensitive to its first actions to converge.
FALLS, NUDGE = 15.0, 1e-4
# What braking is taken to need if nothing limits a joint's speed.
UNLIMITED_SECONDS = 1.0


def ilqr_horizon(task: RobotTask, dynamics: Dynamics) -> int:
    goal, count = at_goal(task), len(task.joints)
    state = np.pad(goal.state, (0, len(dynamics.all_wraps) - 2 * count))
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num(dynamics.linearise(state, goal.action)[1])
    seconds = SWING_SECONDS if task.swings else SECONDS
    if task.swings and isinstance(dynamics, RigidBody):
        seconds = min(seconds, FALLS * _falling_time(dynamics.mechanism, goal.state[:count]))
    steps = np.clip(seconds * task.rate, *STEPS)
    for a, (i, name) in enumerate(zip(task.driven, task.commanded, strict=True)):
        joint, (low, high) = task.joints[name], task.plan_limits[:, a].tolist()
        by_limits = _braking_time(joint, task.interface, math.inf) * task.rate
        if by_limits > MAX_HORIZON:
            raise LookaheadError(
                f"joint '{name}' needs {by_limits / task.rate:.3g} s to brake inside its limits, "
                f"over the longest plan of {MAX_HORIZON} steps; lower the rate or the speed"
            )
        motor = float(abs(slopes[count + i, len(state) + a])) * (high - low) / 2 * task.rate
        by_motor = _braking_time(joint, task.interface, motor + 1e-9) * task.rate
        steps = max(steps, by_limits, min(by_motor, STEPS[1]))
    return round(float(steps))


def _falling_time(mechanism: Mechanism, pose: Doubles) -> float:
    """Seconds in which its slowest fall from a pose grows e-fold; infinite if it does not fall."""
    pulls = mechanism.holding(pose) - mechanism.holding(pose + NUDGE * np.eye(len(pose)))
    stiffness = (pulls * mechanism.parameters.gain).T / NUDGE
    squares = np.linalg.eigvals(np.linalg.pinv(mechanism.mass_matrix(pose)) @ stiffness).real
    falls = squares[squares > SWING_SECONDS**-2]
    return float(falls.min() ** -0.5) if falls.size else math.inf


def _braking_time(joint: Joint, interface: str, motor: float) -> float:
    """Seconds to stop from top speed. motor: the acceleration that a full command gives."""
    assert joint.command
    most, rate = max(map(abs, joint.command)), joint.command_rate or math.inf
    speed = max(map(abs, joint.velocity or [math.inf]))
    speed = min(speed, {"effort": math.inf, "velocity": most, "position": rate}[interface])
    if not speed or joint.command[0] == joint.command[1]:
        return 0.0
    jerk, acceleration = joint.jerk or math.inf, min(motor, joint.acceleration or math.inf)
    acceleration = min(acceleration, rate) if interface == "velocity" else acceleration
    if joint.position and acceleration < math.inf:  # it has no room to get any faster
        speed = min(
            speed, math.sqrt(acceleration * (joint.position[1] - joint.position[0])) or speed
        )
    reversing = 2 * most / rate if interface == "effort" else 0.0
    if speed == math.inf:
        return max(reversing, UNLIMITED_SECONDS)
    acceleration = min(acceleration, math.sqrt(speed * jerk))
    return reversing + speed / acceleration + (acceleration / jerk if jerk < math.inf else 0.0)
