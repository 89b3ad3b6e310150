"""How hard a robot may brake. A watchdog needs this too, so nothing here loads numba."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask

if TYPE_CHECKING:
    from lookahead_planner.dynamics.mechanism import Mechanism

# A joint that states no acceleration is taken to need this long to stop from its top speed.
STOP_SECONDS = 0.2
# Braking under efforts takes this share of each deceleration, and that share of the effort which
# gravity leaves. The rest is for feedback.
SLOWING_SHARE, EFFORT_SHARE = 0.9, 0.8
# A joint with no effort to spare is taken to have this share of its range.
LEAST_SPARE = 0.02


def top_speeds(task: RobotTask) -> Doubles:
    """(joints,). One that nothing limits is taken to cross its range in a second."""
    return np.array([_top_speed(joint, task.interface) for joint in task.joints.values()])


def decelerations(task: RobotTask) -> Doubles:
    """(joints,)"""
    stated = np.array([joint.acceleration or math.inf for joint in task.joints.values()])
    if task.interface == "velocity":
        stated = stated.clip(max=[j.command_rate or math.inf for j in task.joints.values()])
    return np.where(np.isfinite(stated), stated, top_speeds(task) / STOP_SECONDS)


def jerks(task: RobotTask) -> Doubles:
    """(joints,), infinite where none is stated."""
    return np.array([joint.jerk or math.inf for joint in task.joints.values()])


def _top_speed(joint: Joint, interface: str) -> float:
    speed = max(map(abs, joint.velocity or [math.inf]))
    if joint.command and interface == "velocity":
        speed = min(speed, max(map(abs, joint.command)))
    if joint.command_rate and interface == "position":
        speed = min(speed, joint.command_rate)
    low, high = joint.position or (0.0, math.tau)
    return max(speed if speed < math.inf else high - low, 1e-6)


def braking_seconds(
    mechanism: "Mechanism", limits: Doubles, slowing: Doubles, position: Doubles, velocity: Doubles
) -> float:
    """That an arm under efforts takes to brake, at a steady rate, along the line of its velocity.

    limits: (2, joints), of the commands. slowing: its `decelerations`.
    """
    return float(seconds_to_brake(mechanism.efforts, limits, slowing, position, velocity))


def seconds_to_brake(
    efforts: Callable[..., Any], limits: Any, slowing: Any, position: Any, velocity: Any
) -> Any:
    """The same from `Mechanism.efforts` alone. It also runs on tracing symbols."""
    seconds = (np.abs(velocity) / slowing).max() / SLOWING_SHARE
    end, still = position + velocity * seconds / 2, 0 * velocity
    needed = efforts(
        np.stack([position, end, position, end]),
        np.stack([velocity, still, velocity, still]),
        np.stack([still, still, -velocity, -velocity]),
    )
    coasting, in_a_second = needed[:2], needed[2:] - needed[:2]
    spare = np.where(in_a_second > 0, limits[1] - coasting, coasting - limits[0])
    spare = np.maximum(spare, LEAST_SPARE * (limits[1] - limits[0]) + 1e-12)
    return np.maximum(seconds, (np.abs(in_a_second) / spare).ravel().max() / EFFORT_SHARE)
