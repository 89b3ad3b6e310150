"""Whether a task's limits suit the robot: where it is, what its URDF allows, and its driver."""

import math
from collections.abc import Iterator, Mapping, Sequence

from lookahead_planner.supervision.checkup.finding import Finding, failed, ok, skipped, warning
from lookahead_planner.supervision.checkup.stream import NO_STATES
from lookahead_planner.supervision.envelope import with_headroom
from lookahead_planner.supervision.feeders import CLOSEST_SECONDS, SPARSE_SECONDS, STEP_EVERY
from lookahead_planner.supervision.scales import Scales
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import Range, UrdfJoint

# A limit that was rounded when it was typed may be this share of its range too wide.
ROUNDING = 0.001
LONGEST_HALT = 0.3
# Universal Robots' driver ignores a position that is further than this from the last.
LARGEST_STEP, STRICT_DRIVER = 0.04, "ur_robot_driver/"


def pose(task: RobotTask, state: Sequence[float] | None) -> Finding:
    if state is None:
        return NO_STATES
    if not (crossing := task.crossed(state, starting=True)):
        return ok("the robot is inside the task's limits")
    advice = "move it inside, call the planner's `recover` service, or widen them"
    if crossing.quantity == "velocity":
        advice = "let it come to rest or, if it is at rest, check the unit of its velocities"
    return failed(f"{crossing}; {advice}")


def against_urdf(task: RobotTask, described: Mapping[str, UrdfJoint]) -> Finding:
    if not task.joints.keys() & described.keys():
        return skipped("the running URDF has none of the task's joints")
    excesses = [
        f"joint '{name}' has {words}"
        for name, joint in task.joints.items()
        if name in described
        for words in _excesses(joint, described[name], task.interface)
    ]
    if not excesses:
        return ok("the task's limits are inside those of the running URDF")
    more = f", with {len(excesses) - 1} more like that" if len(excesses) > 1 else ""
    return failed(f"{excesses[0]}{more}; narrow the task's limits, as `lookahead init` writes them")


def _excesses(joint: Joint, described: UrdfJoint, interface: str) -> Iterator[str]:
    allowed = described.limits
    if described.continuous and (joint.continuous or interface != "position"):
        allowed = {kind: limits for kind, limits in allowed.items() if kind != "position"}
    if "position" in allowed and (joint.continuous or not joint.position):
        bounded = interface == "position" and joint.command and not joint.continuous
        if not bounded:
            yield f"no position limits, and the URDF allows {_range(allowed['position'])}"
    rate = joint.command_rate if interface == "position" else None
    stated = [
        ("position", "position", joint.position),
        ("velocity", "velocity", joint.velocity),
        ("command", interface, joint.command),
        ("command_rate", "velocity", (-rate, rate) if rate else None),
    ]
    for key, kind, limits in stated:
        low, high = allowed.get(kind, (-math.inf, math.inf))
        slack = ROUNDING * (high - low)
        if limits and (limits[0] < low - slack or limits[1] > high + slack):
            yield f"`{key}` {_range(limits)}, and the URDF allows {_range((low, high))}"


def _range(limits: Range) -> str:
    return f"[{limits[0]:g}, {limits[1]:g}]"


def halt(task: RobotTask) -> Finding:
    """How long the slowest joint takes to come to rest from its top speed."""
    if task.interface == "effort":
        return skipped("a stop sends a fixed effort, which need not halt the robot")
    times, abrupt, joints = {}, [], with_headroom(task).joints
    for name, speed in zip(task.commanded, Scales(task).speeds.tolist(), strict=True):
        if acceleration := joints[name].acceleration:
            times[name] = speed / acceleration
        else:
            abrupt.append(name)
    slowest = max(times, key=times.__getitem__, default="")
    if slowest and math.isinf(times[slowest]):
        return warning(f"joint '{slowest}' has no top speed to halt from; give it a `command_rate`")
    if slowest and times[slowest] > LONGEST_HALT:
        return warning(
            f"joint '{slowest}' takes {times[slowest]:.2f} s to halt from its top speed; "
            f"raise its `acceleration` or lower its speed, to get under {LONGEST_HALT} s"
        )
    if abrupt:
        return warning(
            f"joint '{abrupt[0]}' is told to halt at once, which some drivers abort on; "
            "give it an `acceleration` of five times its top speed"
        )
    return ok(f"a halt from top speed takes {times[slowest]:.2f} s")


def steps(task: RobotTask, interval: float | None, drivers: Sequence[str]) -> Finding:
    """interval: seconds between states. drivers: the running URDF's hardware plugins."""
    if (task.controller, task.interface) != ("forward", "position"):
        return skipped("only a forward position controller is sent steps")
    if interval is None:
        return NO_STATES
    speeds = dict(zip(task.commanded, Scales(task).speeds.tolist(), strict=True))
    fastest, every = max(speeds, key=speeds.__getitem__), STEP_EVERY
    if interval <= SPARSE_SECONDS:  # they then go out with the states
        every = interval * math.ceil(CLOSEST_SECONDS / interval)
    step = speeds[fastest] * every
    words = f"joint '{fastest}' gets steps of up to {step:.3g}, every {1000 * every:.3g} ms"
    if step <= LARGEST_STEP:
        return ok(words)
    if math.isinf(step):
        words = f"joint '{fastest}' gets steps of any size"
    strict = any(driver.startswith(STRICT_DRIVER) for driver in drivers)
    return (failed if strict else warning)(
        f"{words}, and Universal Robots' driver ignores one over {LARGEST_STEP} rad; give it a "
        f"`command_rate` under {LARGEST_STEP / every:.3g}, or use the trajectory controller"
    )
