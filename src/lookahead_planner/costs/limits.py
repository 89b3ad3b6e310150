"""Keep positions, velocities, accelerations and jerks inside their limits."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.costs.score import at_goal
from lookahead_planner.costs.term import PAST, Step, Term
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

# A limit's penalty starts this share of the range inside it, which leaves room for model error.
MARGIN = 0.025
# At the limit itself, the penalty is this many times the cost of a step far from the goal.
SEVERITY = 100.0
# Acceleration and jerk have this share of that residual, so that they give way to the others.
GENTLE = 0.1
# So have all of a clamped arm's. Its errors are a thousandth of a far goal's, and against those a
# full penalty is a wall that a few passes of the optimiser cannot find their way along.
CLAMPED = 0.003
# A limit on a difference of commands has to be this many times what they are rounded by.
RESOLVED = 10.0
# A driver may take a command the short way round, so one step has to stay well under half a turn.
LONGEST_TURN = math.pi / 2
# The name of the weight that is always that cost. Its residuals count only where they are positive.
FAR = ""


def limits(task: RobotTask, clamped: bool = False) -> Term:
    """clamped: an `EffortClamp` keeps them, so the penalties need only steer the plan."""
    joints, driven = list(task.joints.values()), task.driven
    changes = command_changes(task)

    def residuals(step: Step) -> list[Any]:
        found = []
        for i, joint in enumerate(joints):
            if joint.position:  # never short of the goal
                found.append(excess(step.position[i], *joint.position, step.reference.position[i]))
            if joint.velocity:
                found.append(excess(step.velocity[i], *joint.velocity, 0.0))
            if task.interface == "effort" or not joint.command:
                velocities = [earlier.velocity[i] for earlier in recent(step)]
                for order, most in enumerate((joint.acceleration, joint.jerk), 1):
                    if most:
                        rate = np.diff(velocities, order)[-1] * task.rate**order
                        found.append(GENTLE * excess(rate, -most, most, 0.0))
            else:  # the first order is a bound on the plans themselves
                a = driven.index(i)
                commands = [earlier.action[a] for earlier in recent(step)]
                for order, most in enumerate(changes[a, 1:].tolist(), 2):
                    if most < math.inf:
                        most -= _rounding(task, i, order, most)
                        found.append(
                            GENTLE * excess(np.diff(commands, order)[-1], -most, most, 0.0)
                        )
        return [CLAMPED * residual for residual in found] if clamped else found

    return Term(residuals, FAR)


def command_changes(task: RobotTask) -> Doubles:
    """(actions, PAST): the largest first, second and third difference of each command.

    A motor smooths velocity and position commands, so a joint keeps any limit that they keep.
    """
    rows = []
    for joint in (joint for joint in task.joints.values() if joint.command):
        rate, acceleration, jerk = (
            most or math.inf for most in (joint.command_rate, joint.acceleration, joint.jerk)
        )
        by_interface = {
            "effort": (rate, math.inf, math.inf),
            "velocity": (min(rate, acceleration), jerk, math.inf),
            "position": (rate, acceleration, jerk),
        }
        rows.append(by_interface[task.interface])
    changes: Doubles = np.array(rows) / task.rate ** np.arange(1.0, PAST + 1)
    changes[task.endless, 0] = changes[task.endless, 0].clip(max=LONGEST_TURN)
    return changes


def _rounding(task: RobotTask, joint: int, order: int, most: float) -> float:
    """How much float32 may add to a difference of a joint's commands. Raise if that is a lot."""
    name = list(task.joints)[joint]
    largest = np.abs(task.plan_limits[:, task.driven.index(joint)]).max()
    rounding = 2.0**order * float(np.spacing(np.float32(largest)))
    if RESOLVED * rounding > most:
        fastest = task.rate * (most / (RESOLVED * rounding)) ** (1 / order)
        key = "jerk" if order == 3 or task.interface == "velocity" else "acceleration"
        raise LookaheadError(
            f"the {key} limit of joint '{name}' is too fine to plan with at a rate of "
            f"{task.rate:g}; raise it, or lower the rate to {fastest:.0f} or less"
        )
    return rounding


def free_range(task: RobotTask) -> Doubles:
    """(2, state): where no limit has a penalty, for a task that is to rest at its goal."""
    joints, goal = task.joints.values(), at_goal(task).state
    ranges = [j.position for j in joints] + [j.velocity for j in joints]
    low, high = np.transpose([clear_of(*ends) if ends else (-np.inf, np.inf) for ends in ranges])
    return np.array([np.minimum(low, goal), np.maximum(high, goal)])


def allowed(task: RobotTask, states: NDArray[Any]) -> NDArray[Any]:
    """Those of some states, (n, state), that are in the `free_range`; all, if under two are."""
    low, high = free_range(task)
    inside = ((low <= states) & (states <= high)).all(1)
    return states[inside] if inside.sum() > 1 else states


def clear_of(low: float, high: float) -> tuple[float, float]:
    """The part of a range that has no penalty."""
    return low + MARGIN * (high - low), high - MARGIN * (high - low)


def excess(value: Any, low: float, high: float, wanted: Any) -> Any:
    """How far a value is into the margin of its limits. What is wanted is never in it."""
    first, last = clear_of(low, high)
    beyond = np.maximum(np.minimum(first, wanted) - value, value - np.maximum(last, wanted))
    return beyond * (math.sqrt(SEVERITY) / max(first - low, 1e-6))


def recent(step: Step) -> list[Step]:
    """The steps up to this one, the oldest first."""
    return [*recent(step.previous), step] if step.previous else [step]
