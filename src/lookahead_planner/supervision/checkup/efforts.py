"""Whether an arm's motors can hold it up and halt it, under effort commands."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Mask
from lookahead_planner.control.deceleration import braking_seconds, decelerations, top_speeds
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.choice import is_tracked
from lookahead_planner.exploration.course import HOLDING_SHARE
from lookahead_planner.exploration.unknowns import Unknowns
from lookahead_planner.model import Model
from lookahead_planner.supervision.checkup.finding import Finding, failed, ok, skipped, warning
from lookahead_planner.supervision.checkup.limits import LONGEST_HALT
from lookahead_planner.tasks.robot import RobotTask

# A halt's time is that of this share of random poses and directions, with one joint at top speed.
USUAL_SHARE = 0.9
# An arm falls until its first efforts have risen, which may take this long unnoticed.
RISE_SECONDS = 0.05
# The hardware plugins whose drives are known to cancel gravity.
CANCELLING_DRIVERS = ("franka_hardware/",)
HELD = "its motors can hold the arm up"


def cancels_gravity(drivers: Sequence[str]) -> bool:
    """drivers: a URDF's hardware plugins."""
    return any(driver.startswith(CANCELLING_DRIVERS) for driver in drivers)


def halt_seconds(task: RobotTask, arm: Mechanism) -> float:
    """From top speed, in the poses that it can hold. It is 0 if there are none."""
    poses = task.random_poses()
    poses = poses[_held(task, arm, poses).all(1)]
    ways = np.random.default_rng(0).uniform(-1, 1, poses.shape)
    velocities = top_speeds(task) * ways / np.abs(ways).max(1, keepdims=True)
    given = arm, task.command_limits, decelerations(task)
    seconds = [braking_seconds(*given, *state) for state in zip(poses, velocities, strict=True)]
    return float(np.quantile(seconds or 0.0, USUAL_SHARE))


def findings(
    task: RobotTask, model: Model | None, state: Sequence[float] | None, drivers: Sequence[str]
) -> dict[str, Finding]:
    """`halt` is among them only for an arm that has a URDF. drivers: of the running one."""
    if not is_tracked(task):
        return {"gravity": skipped("only an arm under efforts, with a URDF, is held against it")}
    if model and not model.mechanism:
        limp = "its model is no rigid body, so a stop sends a fixed effort, and the arm may fall"
        return {"gravity": warning(f"{limp}; train it again with this task")}
    if model and model.mechanism:
        arm = model.mechanism
        return {"halt": _halt(task, arm), "gravity": _too_heavy(task, arm, state) or ok(HELD)}
    try:
        # Unless the task says otherwise, the motors may have to bear the whole weight.
        cancels = bool(task.gravity_compensation)
        unknowns = Unknowns(task.model_copy(update={"gravity_compensation": cancels}))
        arm = unknowns.mechanism(unknowns.first)
        return {"halt": _halt(task, arm), "gravity": _first(task, unknowns, arm, state, drivers)}
    except LookaheadError as error:
        return {"gravity": failed(str(error))}


def _held(task: RobotTask, arm: Mechanism, poses: ArrayLike) -> Mask:
    """(..., joints): which motors have effort to spare."""
    limits = task.command_limits
    load = np.abs(arm.holding(poses) - limits.mean(0))
    return np.asarray(load <= HOLDING_SHARE * np.ptp(limits, axis=0) / 2)


def _halt(task: RobotTask, arm: Mechanism) -> Finding:
    seconds = halt_seconds(task, arm)
    if not seconds:
        return skipped("its motors can hold it in no pose")
    if seconds <= LONGEST_HALT:
        return ok(f"a halt from top speed takes {seconds:.2f} s")
    return warning(
        f"a halt from top speed takes {seconds:.2f} s, within the joints' `acceleration` and "
        f"`command` limits; lower their `velocity` limits, to get under {LONGEST_HALT} s"
    )


def _too_heavy(task: RobotTask, arm: Mechanism, state: Sequence[float] | None) -> Finding | None:
    if state is None:
        return None
    pose = state[: len(task.joints)]
    for i in np.flatnonzero(~_held(task, arm, pose)):
        return warning(
            f"joint '{list(task.joints)[i]}' needs an effort of {arm.holding(pose)[i]:.3g} to hold "
            "the present pose, which leaves little or none of its `command` limits; "
            "fold the arm, or widen them"
        )
    return None


def _first(
    task: RobotTask,
    unknowns: Unknowns,
    arm: Mechanism,
    state: Sequence[float] | None,
    drivers: Sequence[str],
) -> Finding:
    """Of exploring's first efforts, which have only the URDF to go by."""
    stated = task.gravity_compensation
    if cancels_gravity(drivers) and not stated:
        say = warning if stated is None else failed
        return say("this robot's drive cancels gravity; write `gravity_compensation: true`")
    if unknowns.massless:
        return warning(
            f"the URDF gives the link '{unknowns.massless[0]}' no usable mass, so the arm may sag "
            "or rise as exploring starts; give it an <inertial>"
        )
    if heavy := _too_heavy(task, arm, state):
        return heavy
    if stated is not None:
        return ok(f"{HELD}, and the task says whether its drive does that by itself")
    rates = [joint.command_rate or np.inf for joint in task.joints.values()]
    if state and (np.abs(arm.holding(state[: len(rates)])) / rates).max() > RISE_SECONDS:
        return warning(
            "`command_rate` is too low to catch the arm while exploring finds out whether its "
            "drive cancels gravity; write `gravity_compensation: true` or `false`"
        )
    return ok(f"{HELD}; exploring will find out whether its drive does that by itself")
