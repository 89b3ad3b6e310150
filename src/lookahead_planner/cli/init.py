"""`lookahead init`: a commented task file from a URDF."""

import logging
import math
import re
from enum import Enum
from typing import Annotated

import typer
import yaml

from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.urdf import INTERFACES, Range, UrdfJoint, locate, moving_joints, read_urdf

log = logging.getLogger(__name__)

# Nothing but the planner holds an effort-driven robot up, so it has to react sooner.
RATES = {"effort": 50, "velocity": 20, "position": 20}
UNITS = {"effort": ("N m", "N"), "velocity": ("rad/s", "m/s"), "position": ("rad", "m")}
# Weights are for errors in units of half a joint's range, or of 1 rad or m if that is less.
POSITION_COST, VELOCITY_COST = 1.0, 0.1
# A full command costs as much as being 0.06 such units from the goal, whatever the motor's size.
FULL_COMMAND_COST = 0.004
EPISODE_SECONDS = 10
MOST_BY_EFFORT = 3


class Interface(str, Enum):
    effort = "effort"
    velocity = "velocity"
    position = "position"


def init(
    urdf: Annotated[str, typer.Argument(metavar="URDF", help="The robot's URDF file.")],
    interface: Annotated[
        Interface | None,
        typer.Option(
            case_sensitive=False,
            help="What a command sets. By default, what <ros2_control> offers, or else effort.",
        ),
    ] = None,
) -> None:
    """Print a task file with a URDF's joints and limits."""
    path = locate(urdf)
    joints = [joint for joint in moving_joints(read_urdf(path)) if not joint.mimic]
    kind = interface.value if interface else _usual_interface(joints)
    driven = [joint for joint in joints if _commanded(joint, kind)]
    if not driven:
        raise LookaheadError(
            f"no joint of {path} takes {kind} commands inside known limits; "
            "give them in <limit>, or choose another --interface"
        )
    source = urdf if urdf.startswith("package://") else str(path.resolve())
    lines = [
        "# Check every limit: a URDF often gives the most that a motor can do, not what is safe.",
        f"rate: {RATES[kind]}  # decisions a second",
        f"interface: {kind}  # effort, velocity or position",
        f"steps: {EPISODE_SECONDS * RATES[kind]}  # of a simulated episode",
        "simulation:  # stands in for the robot; also takes delay, lag, noise and more",
        f"  urdf: {_text(source)}",
        "joints:  # one with no 'goal' holds where it is, until it is sent one",
        *(line for j in joints for line in _joint(j, kind, j in driven, driven == joints)),
    ]
    text = "\n".join(lines)
    load_task(yaml.load(text, yaml.BaseLoader))  # such as too many joints, or an absurd limit
    print(text)
    if kind == "effort" and len(driven) > MOST_BY_EFFORT:
        log.warning(
            "efforts for %d joints are hard to learn, and the robot falls at a stop; "
            "prefer --interface velocity or position", len(driven),
        )  # fmt: skip


def _usual_interface(joints: list[UrdfJoint]) -> str:
    """The one that most joints offer. An effort is the last resort: it lets an arm fall."""
    offers = [name for joint in joints for name in joint.interfaces or ()]
    return max(("velocity", "position", "effort"), key=offers.count) if offers else INTERFACES[0]


def _commanded(joint: UrdfJoint, interface: str) -> bool:
    offered = joint.interfaces is None or interface in joint.interfaces
    if offered and joint.continuous and interface == "position":
        raise LookaheadError(
            f"a position command is ambiguous for the continuous joint '{joint.name}'; "
            "choose --interface velocity"
        )
    return offered and interface in joint.limits


def _joint(joint: UrdfJoint, interface: str, commanded: bool, steered: bool) -> list[str]:
    """steered: the robot has no passive joint, so any pose can be its goal."""
    limits, length = joint.limits, UNITS["position"][joint.sliding]
    low, high = limits.get("position", (-math.pi, math.pi))
    middle, half = (low + high) / 2, (high - low) / 2
    unit = min(1.0, half)
    lines, weights = [], {"position": POSITION_COST / unit**2, "velocity": VELOCITY_COST / unit**2}
    if commanded:
        lines += [f"command: {_pair(limits[interface])}  # {UNITS[interface][joint.sliding]}"]
        if interface == "position" and "velocity" in limits:
            lines += [f"command_rate: {0.8 * limits['velocity'][1]:.4g}  # {length}/s"]
        full = unit if interface == "position" else max(map(abs, limits[interface]))
        weights["command"] = FULL_COMMAND_COST / full**2
    else:
        lines += [f"# Passive: the URDF has no {interface} command or limit for it."]
    if joint.continuous:
        lines += ["continuous: true  # the angle wraps"]
    elif "position" in limits:
        lines += [f"position: {_pair(limits['position'])}  # {length}"]
    if "velocity" in limits:
        lines += [f"velocity: {_pair(limits['velocity'])}  # {length}/s"]
    decimals = 2 - math.floor(math.log10(half))  # a short travel may lie far from zero
    places = _pair((round(middle - 0.6 * half, decimals), round(middle + 0.6 * half, decimals)))
    cost = ", ".join(f"{term}: {_number(weight)}" for term, weight in weights.items())
    drawn = f", goal: {places}" if steered else ""
    lines += [
        f"tolerance: {_number(min(0.02, 0.05 * half))}  # from the goal, to count as there",
        f"cost: {{{cost}}}  # weights of the squares",
        f"start: {{position: {places}{drawn}}}  # in simulation",
    ]
    return [f"  {_text(joint.name)}:", *(f"    {line}" for line in lines)]


def _number(value: float) -> str:
    """To three digits. Some YAML readers take an exponent as text unless it follows a point."""
    return yaml.safe_dump(float(f"{min(value, MAX_NUMBER):.3g}")).split()[0]


def _pair(limits: Range) -> str:
    return f"[{limits[0]!r}, {limits[1]!r}]"


def _text(name: str) -> str:
    """A name as any YAML reader takes it: as that text, and nothing else."""
    plain = re.fullmatch(r"[A-Za-z/][\w/.-]*", name, re.ASCII) and yaml.safe_load(name) == name
    return name if plain else yaml.safe_dump(name, default_style='"', width=math.inf).strip()
