"""Read a URDF's moving joints, their limits, and how ros2_control commands them."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from lookahead_planner.errors import LookaheadError, require, suggest
from lookahead_planner.tasks.joint import Joint

MAX_BYTES = 16 << 20
MAX_PARTS = 1024  # links, and joints of any type
MAX_DEPTH = 100
INTERFACES = ("effort", "velocity", "position")
SOFT_LIMITS = ("soft_lower_limit", "soft_upper_limit")
INITIAL = "state_interface[@name='position']/param[@name='initial_value']"
UNLIMITED = (-1e6, 1e6)
Range = tuple[float, float]


@dataclass(frozen=True)
class UrdfJoint:
    """limits: by interface, those that the URDF gives.

    interfaces: those that it can be commanded by; None if the URDF does not say for any joint.
    unusable: what is wrong with the `min` or `max` of some of those, by interface.
    listed: a `<ros2_control>` block names it. initial: where mock hardware starts it, if stated.
    leader: the joint that it mimics, if any. parent: the next moving joint towards the base.
    """

    name: str
    continuous: bool
    sliding: bool
    limits: dict[str, Range]
    interfaces: tuple[str, ...] | None
    unusable: dict[str, str]
    listed: bool
    initial: float | None
    leader: str | None
    parent: str | None


class Mimic(NamedTuple):
    """A joint's position is `multiplier` times its leader's, plus `offset`."""

    leader: str
    multiplier: float
    offset: float


class RobotJoints:
    """A URDF's joints, as both the planner and the simulators take them for a task's.

    joints: all that move, by name. mimics: by name. No leader is itself a mimic.
    places: each joint at 0, or mid-range if its limits bar 0, or where its leader puts it.
    """

    def __init__(self, path: Path, wanted: Mapping[str, Joint]) -> None:
        self.path, self.robot = path, read_urdf(path)
        self.joints = {joint.name: joint for joint in moving_joints(self.robot)}
        for name in (name for name in wanted if name not in self.joints):
            raise LookaheadError(
                f"{path} has no moving joint '{name}'; {suggest(name, self.joints)}"
            )
        stated = {
            name: Mimic(
                keys.get("joint", ""),
                self._number(name, "multiplier", keys.get("multiplier", "1")),
                self._number(name, "offset", keys.get("offset", "0")),
            )
            for name, keys in stated_mimics(self.robot).items()
            if name in self.joints
        }
        self.mimics = {name: self._traced(name, stated) for name in stated}
        for name in (name for name in self.mimics if name in wanted and wanted[name].command):
            raise LookaheadError(
                f"joint '{name}' mimics '{self.mimics[name].leader}' in {path}, so it takes "
                "no commands; remove its 'command' from the task"
            )
        self.places: dict[str, float] = {}
        for name, joint in self.joints.items():
            low, high = joint.limits.get("position", UNLIMITED)
            if name in wanted:
                low, high = wanted[name].position or (low, high)
            self.places[name] = 0.0 if low < 0 < high else (low + high) / 2
        for name, (leader, multiplier, offset) in self.mimics.items():
            self.places[name] = multiplier * self.places[leader] + offset

    def _traced(self, name: str, stated: dict[str, Mimic]) -> Mimic:
        """Follow a chain of mimics to the joint that leads them all."""
        leader, multiplier, offset = stated[name]
        for _ in stated:
            if leader in stated:
                leader, further, shift = stated[leader]
                multiplier, offset = multiplier * further, offset + multiplier * shift
        if leader in stated:
            raise LookaheadError(f"the mimic joints of {self.path} follow each other in a circle")
        if leader not in self.joints:
            raise LookaheadError(
                f"joint '{name}' of {self.path} mimics '{leader}', which is no moving joint"
            )
        return Mimic(leader, multiplier, offset)

    def _number(self, name: str, key: str, text: str) -> float:
        try:
            if math.isfinite(number := float(text)):
                return number
        except ValueError:
            pass
        raise LookaheadError(
            f"joint '{name}' of {self.path} has the {key} \"{text:.40}\", which is not a number"
        )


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
    if package == "pybullet_data":  # where the shipped arms' URDFs are
        require(package, "pybullet")
    raise LookaheadError(f"cannot find {name}: is the package '{package}' installed and sourced?")


def locate_from(urdf: Path, name: str) -> Path | None:
    """A file that a URDF refers to; None if it is missing.

    A package that `locate` does not find is a folder of that name above the URDF, or in one above.
    """
    folder = Path(os.path.abspath(urdf.parent))
    try:
        places = [folder / locate(name)]
    except LookaheadError:
        above = [
            each for start in (folder, urdf.resolve().parent) for each in (start, *start.parents)
        ]
        places = [each / name.removeprefix("package://").lstrip("/") for each in above]
    return next(filter(os.path.isfile, places), None)


def read_urdf(path: Path, kind: str = "a URDF") -> ElementTree.Element:
    """The `robot` element, which an SRDF has too."""
    try:
        with path.open("rb") as file:
            return parse_urdf(file.read(MAX_BYTES + 1), str(path), kind)
    except OSError as error:
        raise LookaheadError(f"cannot read {path}: {error.strerror}") from None


def parse_urdf(text: bytes, name: str, kind: str = "a URDF") -> ElementTree.Element:
    """name: of the file or the topic that it came from."""
    if len(text) > MAX_BYTES:
        raise LookaheadError(f"{name} is too large for {kind} (over 16 MiB)")
    try:
        robot = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise LookaheadError(f"{name} is not XML: {error}") from None
    if robot.tag != "robot":
        raise LookaheadError(f"{name} is not {kind}: it starts with <{robot.tag}>, not <robot>")
    if any("xacro" in part.tag or "${" in "".join(part.attrib.values()) for part in robot.iter()):
        raise LookaheadError(f"{name} has xacro macros; expand them with: xacro FILE > robot.urdf")
    _check_size(robot, name)
    return robot


def _check_size(robot: ElementTree.Element, name: str) -> None:
    for tag in ("joint", "link"):
        if (count := len(robot.findall(tag))) > MAX_PARTS:
            raise LookaheadError(
                f"{name} has {count:,} {tag}s; a URDF may have up to {MAX_PARTS:,}"
            )
    level = [robot]
    for _ in range(MAX_DEPTH):
        level = [child for part in level for child in part]
    if level:
        raise LookaheadError(f"{name} has elements that are nested over {MAX_DEPTH} deep")


def hardware_plugins(robot: ElementTree.Element) -> list[str]:
    """The drivers that its `<ros2_control>` blocks name."""
    return [(plugin.text or "").strip() for plugin in robot.findall("ros2_control/*/plugin")]


def moving_joints(robot: ElementTree.Element) -> list[UrdfJoint]:
    """From the base outwards, a branch at a time, and branches in the order of the file."""
    controls = defaultdict(list)
    for entry in robot.findall("ros2_control/joint"):
        controls[entry.get("name", "")].append(entry)
    mimics, joints = stated_mimics(robot), dict[str, UrdfJoint]()
    for joint, parent in joints_outwards(robot):
        name, kind = joint.get("name", ""), _kind(joint)
        if kind == "fixed":
            continue
        if kind not in ("revolute", "continuous", "prismatic"):
            raise LookaheadError(
                f"joint '{name}' has the type '{kind}'; "
                "only revolute, continuous, prismatic and fixed joints are supported"
            )
        if not name or name in joints:
            raise LookaheadError(f"each joint needs a name of its own, and '{name}' is not one")
        limits, entries = _limits(name, joint, kind != "continuous"), controls.get(name, [])
        offered, unusable = _offers(name, limits, entries)
        joints[name] = UrdfJoint(
            name=name,
            continuous=kind == "continuous",
            sliding=kind == "prismatic",
            limits=limits,
            interfaces=offered if controls else None,
            unusable=unusable,
            listed=bool(entries),
            initial=_initial(name, entries),
            leader=mimics[name].get("joint", "") if name in mimics else None,
            parent=parent,
        )
    if not joints:
        raise LookaheadError("the URDF has no joint that moves")
    return list(joints.values())


def stated_mimics(robot: ElementTree.Element) -> dict[str, dict[str, str]]:
    """Each mimic joint's `joint`, and its `multiplier` and `offset` if given, as text.

    Humble marks one in `<ros2_control>`. Jazzy goes by `<mimic>`, unless told not to.
    """
    stated = {
        joint.get("name", ""): dict(mimic.attrib)
        for joint in robot.findall("joint")
        for mimic in joint.findall("mimic")
    }
    for joint in robot.findall("ros2_control/joint"):
        name = joint.get("name", "")
        given = {p.get("name", ""): (p.text or "").strip() for p in joint.findall("param")}
        if joint.get("mimic", "").lower() == "false":
            stated.pop(name, None)
        elif given.get("mimic"):
            stated.setdefault(name, given | {"joint": given["mimic"]})
    return stated


def _kind(joint: ElementTree.Element) -> str:
    return joint.get("type", "").strip().lower()


def joined_link(joint: ElementTree.Element, end: str) -> str:
    """The name of a joint's `parent` or `child`."""
    return next((part.get("link", "") for part in joint.findall(end)), "")


def joints_outwards(robot: ElementTree.Element) -> Iterator[tuple[ElementTree.Element, str | None]]:
    """Every joint, with the name of the next moving one towards the base."""
    joints, below = robot.findall("joint"), defaultdict(list)
    for joint in joints:
        below[joined_link(joint, "parent")].append(joint)
    carried = {joined_link(joint, "child") for joint in joints}
    # Joints in a loop of links lead out from no base, so all are tried once the bases are done.
    starts = [joint for joint in joints if joined_link(joint, "parent") not in carried] + joints
    waiting: list[tuple[ElementTree.Element, str | None]] = [(j, None) for j in reversed(starts)]
    done = set()
    while waiting:
        joint, parent = waiting.pop()
        if joint not in done:
            done.add(joint)
            yield joint, parent
            nearest = parent if _kind(joint) == "fixed" else joint.get("name", "")
            waiting += [
                (each, nearest) for each in reversed(below.pop(joined_link(joint, "child"), []))
            ]


def _offers(
    name: str, limits: dict[str, Range], entries: list[ElementTree.Element]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """A joint's `interfaces` and `unusable`, from all of its entries. They narrow its limits."""
    offered, unusable = [], {}
    for interface in (part for entry in entries for part in entry.findall("command_interface")):
        if (kind := interface.get("name", "").lower()) in INTERFACES:
            offered.append(kind)
            try:
                _narrow(name, limits, interface)
            except LookaheadError as error:
                unusable[kind] = str(error)
    return tuple(dict.fromkeys(offered)), unusable


def _initial(name: str, entries: list[ElementTree.Element]) -> float | None:
    """Only mock hardware reads it, so one that is no number is passed over."""
    for entry in entries:
        with suppress(LookaheadError):
            return _number(name, "initial_value", entry.findtext(INITIAL, ""))
    return None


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
    if low >= high:
        raise LookaheadError(
            f"joint '{name}' has a {kind} interface whose min and max leave no range"
        )
    if math.isfinite(high - low):
        limits[kind] = (low, high)


def _number(name: str, key: str, text: str) -> float:
    try:
        if not math.isnan(number := float(text)):
            return number
    except ValueError:
        pass
    raise LookaheadError(f"joint '{name}' has {key}=\"{text:.40}\", which is not a number")
