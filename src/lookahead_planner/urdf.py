"""Read a URDF's moving joints, their limits, and how ros2_control commands them."""

import math
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from lookahead_planner.errors import LookaheadError

MAX_BYTES = 16 << 20
MAX_PARTS = 1024  # links, and joints of any type
MAX_DEPTH = 100
INTERFACES = ("effort", "velocity", "position")
SOFT_LIMITS = ("soft_lower_limit", "soft_upper_limit")
Range = tuple[float, float]


@dataclass(frozen=True)
class UrdfJoint:
    """limits: by interface, those that the URDF gives.

    interfaces: those that it can be commanded by; None if the URDF does not say for any joint.
    mimic: it follows another joint.
    """

    name: str
    continuous: bool
    sliding: bool
    mimic: bool
    limits: dict[str, Range]
    interfaces: tuple[str, ...] | None


def locate(name: str) -> Path:
    """A path, or `package://NAME/PATH` in a sourced ROS package or an installed Python package."""
    if not name.startswith("package://"):
        return Path(os.path.expanduser(name.removeprefix("file://")))
    package, _, rest = name.removeprefix("package://").partition("/")
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [Path(prefix, "share", package) for prefix in prefixes]
    if package.isidentifier() and (spec := find_spec(package)):
        folders += map(Path, spec.submodule_search_locations or ())
    for folder in folders:
        if os.path.isfile(folder / rest):
            return folder / rest
    raise LookaheadError(f"cannot find {name}: is the package '{package}' installed and sourced?")


def read_urdf(path: Path) -> ElementTree.Element:
    """The `robot` element."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise LookaheadError(f"{path} is too large for a URDF (over 16 MiB)")
        robot = ElementTree.fromstring(text.lstrip())
    except OSError as error:
        raise LookaheadError(f"cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise LookaheadError(f"{path} is not XML: {error}") from None
    if robot.tag != "robot":
        raise LookaheadError(f"{path} is not a URDF: it starts with <{robot.tag}>, not <robot>")
    if any("xacro" in part.tag or "${" in "".join(part.attrib.values()) for part in robot.iter()):
        raise LookaheadError(f"{path} has xacro macros; expand them with: xacro FILE > robot.urdf")
    _check_size(robot, path)
    return robot


def _check_size(robot: ElementTree.Element, path: Path) -> None:
    for tag in ("joint", "link"):
        if (count := len(robot.findall(tag))) > MAX_PARTS:
            raise LookaheadError(
                f"{path} has {count:,} {tag}s; a URDF may have up to {MAX_PARTS:,}"
            )
    level = [robot]
    for _ in range(MAX_DEPTH):
        level = [child for part in level for child in part]
    if level:
        raise LookaheadError(f"{path} has elements that are nested over {MAX_DEPTH} deep")


def moving_joints(robot: ElementTree.Element) -> list[UrdfJoint]:
    """In the order of the file."""
    controlled = {joint.get("name"): joint for joint in robot.findall("ros2_control/joint")}
    joints: dict[str, UrdfJoint] = {}
    for joint in robot.findall("joint"):
        name, kind = joint.get("name", ""), joint.get("type", "").strip().lower()
        if kind == "fixed":
            continue
        if kind not in ("revolute", "continuous", "prismatic"):
            raise LookaheadError(
                f"joint '{name}' has the type '{kind}'; "
                "only revolute, continuous, prismatic and fixed joints are supported"
            )
        if not name or name in joints:
            raise LookaheadError(f"each joint needs a name of its own, and '{name}' is not one")
        limits = _limits(name, joint, kind != "continuous")
        offered = controlled[name].findall("command_interface") if name in controlled else []
        for interface in offered:
            _narrow(name, limits, interface)
        names = tuple(n for part in offered if (n := part.get("name", "").lower()) in INTERFACES)
        mimic = joint.find("mimic") is not None
        joints[name] = UrdfJoint(
            name, kind == "continuous", kind == "prismatic", mimic, limits,
            names if controlled else None,
        )  # fmt: skip
    if not joints:
        raise LookaheadError("the URDF has no joint that moves")
    return list(joints.values())


def _limits(name: str, joint: ElementTree.Element, bounded: bool) -> dict[str, Range]:
    """CAD exporters write 0 for a limit that they do not know, so 0 counts as none."""
    given = {key: text for limit in joint.findall("limit") for key, text in limit.items()}
    effort, speed, low, high = (
        _number(name, key, given.get(key, "0")) for key in ("effort", "velocity", "lower", "upper")
    )
    if bounded and low > high:
        raise LookaheadError(f"joint '{name}' has reversed limits: lower {low:g}, upper {high:g}")
    for soft in joint.findall("safety_controller"):
        least, most = (_number(name, key, soft.get(key, "0")) for key in SOFT_LIMITS)
        if max(low, least) < min(high, most):
            low, high = max(low, least), min(high, most)
    limits = {"effort": (-effort, effort), "velocity": (-speed, speed)}
    limits |= {"position": (low, high)} if bounded else {}
    return {key: (a, b) for key, (a, b) in limits.items() if 0 < b - a < math.inf}


def _narrow(name: str, limits: dict[str, Range], interface: ElementTree.Element) -> None:
    """Apply a command interface's own `min` and `max`."""
    kind, given = interface.get("name", "").lower(), {p.get("name"): p.text for p in interface}
    low, high = limits.get(kind, (-math.inf, math.inf))
    low = max(low, _number(name, "min", given.get("min") or "-inf"))
    high = min(high, _number(name, "max", given.get("max") or "inf"))
    if low > high:
        raise LookaheadError(f"joint '{name}' has a {kind} interface whose min is above its max")
    if math.isfinite(high - low):
        limits[kind] = (low, high)


def _number(name: str, key: str, text: str) -> float:
    try:
        if not math.isnan(number := float(text)):
            return number
    except ValueError:
        pass
    raise LookaheadError(f"joint '{name}' has {key}=\"{text:.40}\", which is not a number")
