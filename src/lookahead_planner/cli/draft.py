"""The text of a commented task file for a URDF's joints, with limits that are safe to start on."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import yaml

from lookahead_planner.cli.roles import Role, as_commanded
from lookahead_planner.cli.space import arm_in_space, is_arm
from lookahead_planner.costs.stiffness import VELOCITY_SECONDS
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.blindness import missing_meshes
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.joint import MAX_NUMBER
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import Range, UrdfJoint, hardware_plugins, locate, read_urdf

log = logging.getLogger(__name__)

# Nothing but the planner holds an effort-driven robot up, so it has to react sooner.
RATES = {"effort": 100, "velocity": 20, "position": 20}
UNITS = {"effort": ("N m", "N"), "velocity": ("rad/s", "m/s"), "position": ("rad", "m")}
# Weights are for errors in units of half a joint's range, or of 1 rad or m if that is less.
POSITION_COST, VELOCITY_COST = 1.0, 0.1
# A full command costs as much as being 0.06 such units from the goal, whatever the motor's size.
FULL_COMMAND_COST = 0.004
EPISODE_SECONDS, LONGEST_SECONDS = 10, 60
# A joint is driven at this share of the URDF's speed, and at no more than this many rad/s.
SPEED_SHARE, TOP_SPEED = 0.8, 1.6
# Under efforts a slide sags until its weight is known, however short it is. So it may go at this
# many m/s, unless that would take it through its travel in under so many seconds.
SLIDE_SPEED, SLIDE_SECONDS = 0.4, 0.5
# From TOP_SPEED that takes 8 rad/s2, and Franka's driver aborts above 10.
HALT_SECONDS = 0.2
# Starts and goals are drawn from this share of a joint's range.
DRAWN_SHARE = 0.6
# What has to be swung up starts within this of where it hangs, in the units of the weights.
HANGING_OFF = 0.1
TURN = (-3.1416, 3.1416)
# A goal is reached within so many rad or m, or this share of half the range if that is less.
TOLERANCE, TOLERANCE_SHARE = 0.02, 0.05
# Under efforts no servo sags, so an arm gets closer. What is balanced never stands quite still.
EFFORT_TOLERANCE, SWING_TOLERANCE = 0.005, 0.09


class Draft:
    """Raises if it is no valid task, as with too many joints or an absurd limit."""

    def __init__(
        self,
        joints: Sequence[UrdfJoint],
        roles: Mapping[str, Role],
        interface: str,
        controller: str,
    ) -> None:
        self._interface, self._controller = interface, controller
        self._given = [(joint, roles[joint.name]) for joint in joints]
        self._steered = Role.PASSIVE not in roles.values()
        # To swing a passive joint takes all that the motors have.
        self._gentle = interface == "position" or (interface == "velocity" and self._steered)
        motors = [joint for joint, role in self._given if role == Role.COMMANDED]
        moving = motors + [joint for joint, role in self._given if role == Role.PASSIVE]
        bounded = len(motors) > 1 and not all(joint.continuous for joint in motors)
        # An effort bounds no speed, so the arm's own limits have to be moderate.
        self._restrained = interface == "effort" and self._steered and bounded
        self._balanced = interface == "effort" and not self._steered
        self._tolerance = SWING_TOLERANCE if self._balanced else TOLERANCE
        if self._restrained:
            self._tolerance = EFFORT_TOLERANCE
        self._speed_share, self._rests = 1.0, dict[str, float]()
        self._pendulum = interface == "effort" and [j.continuous for j in moving] == [True]
        self._wheels: dict[str, float] = {}
        self._upright: float | None = None
        self._write_joints()
        self._task = self._loaded("robot.urdf")

    def text(self, urdf: str) -> str:
        """urdf: the path of the URDF."""
        cancels = self._weigh(urdf)
        try:
            if is_arm(self._task):
                return self._around(_space(self._task, urdf, cancels))
        except LookaheadError as error:
            log.warning("%s; so the task has no 'urdf', and keeps clear of nothing", error)
        return self._around(_simulation(urdf, cancels))

    def _loaded(self, urdf: str) -> RobotTask:
        task = load_task(yaml.load(self._around(_simulation(urdf, False)), yaml.BaseLoader))
        assert isinstance(task, RobotTask)
        return task

    def _weigh(self, urdf: str) -> bool:
        """Suit efforts to the URDF's masses. Return whether its drive cancels gravity."""
        if not (self._restrained or self._balanced or self._pendulum):
            return False
        # These are slow to load, and every command imports this file.
        from lookahead_planner.cli.masses import hanging, reaction_wheels, speed_share, upright
        from lookahead_planner.supervision.checkup.efforts import cancels_gravity

        try:
            task = self._loaded(urdf)
            if self._restrained:
                self._speed_share = speed_share(task)
            elif self._pendulum:
                self._upright = upright(task)
            else:
                self._wheels = reaction_wheels(task)
                if (pose := hanging(task)) is not None:
                    self._rests = dict(zip(task.joints, pose.tolist(), strict=True))
        except LookaheadError as error:
            log.warning("%s; so the task takes no account of the robot's masses", error)
        self._write_joints()
        return cancels_gravity(hardware_plugins(read_urdf(locate(urdf))))

    def _write_joints(self) -> None:
        self._seconds, self._joints = float(EPISODE_SECONDS), list[str]()
        for joint, role in self._given:
            self._add(joint, role)

    def _around(self, about_urdf: list[str]) -> str:
        rate = RATES[self._interface]
        lines = [
            "# Check every limit: a URDF often gives the most that a motor can do, "
            "not what is safe.",
            f"rate: {rate}  # decisions a second",
            f"interface: {self._interface}  # effort, velocity or position",
            f"controller: {self._controller}  # forward or trajectory, as the robot's is",
            f"steps: {math.ceil(self._seconds) * rate}  # of a simulated episode",
            *about_urdf,
            "joints:  # one with no 'goal' holds where it is, until it is sent one",
        ]
        return "\n".join(lines + self._joints)

    def _add(self, joint: UrdfJoint, role: Role) -> None:
        if role == Role.COMMANDED:
            joint = as_commanded(joint, self._interface)
            speed = _speed(joint, self._speed_share, self._restrained)
            crossing = 2 * _half(joint) / (speed or math.inf)
            lines, full = _command(joint, self._interface, self._gentle)
            weights = {"command": FULL_COMMAND_COST / full**2}
            if share := self._wheels.get(joint.name):
                lines += ["# A reaction wheel: its angle is free, and its speed costs little."]
                weights |= {"position": 0.0, "velocity": VELOCITY_COST * share**2}
            if self._restrained:
                unit = min(1.0, _half(joint))
                # The command's weight is left to the planner, which knows the joint's inertia.
                weights = {"velocity": (VELOCITY_SECONDS / unit) ** 2}
                joint = replace(joint, limits={**joint.limits, "velocity": (-speed, speed)})
                lines += [_acceleration(joint, speed)]
            lines += [*_state(joint, weights, self._tolerance), self._start(joint)]
            if self._gentle or self._restrained:  # an episode can cross the whole range
                self._seconds = max(self._seconds, min(crossing, LONGEST_SECONDS))
        elif role == Role.PASSIVE:
            lines = [f"# Passive: the URDF has no {self._interface} command or limit for it."]
            lines += [*_state(joint, {}, self._tolerance), self._start(joint)]
        else:
            self._joints += [f"  # {_text(joint.name)} is left out: {role.value}."]
            return
        self._joints += [f"  {_text(joint.name)}:", *(f"    {line}" for line in lines)]

    def _start(self, joint: UrdfJoint) -> str:
        """With no passive joint, any pose can be a goal."""
        starts, goals = _drawn(joint)
        if self._upright is not None:
            top, bottom = round(self._upright, 4), round(self._upright + math.pi, 2)
            starts = round(bottom - HANGING_OFF, 2), round(bottom + HANGING_OFF, 2)
            words = "in simulation: too weak to hold most poses, it swings up"
            return f"start: {{position: {_pair(starts)}, goal: {_pair((top, top))}}}  # {words}"
        if self._steered:
            return f"start: {{position: {_pair(starts)}, goal: {_pair(goals)}}}  # in simulation"
        if joint.name in self._rests:
            off = HANGING_OFF * min(1.0, _half(joint))
            low, high = (_rounded(joint, self._rests[joint.name] + x) for x in (-off, off))
            return f"start: {{position: {_pair((low, high))}}}  # in simulation: where it hangs"
        return f"start: {{position: {_pair(goals)}}}  # in simulation"


def _simulation(urdf: str, cancels: bool) -> list[str]:
    """cancels: whether the drive cancels gravity."""
    lines = [
        "simulation:  # stands in for the robot; also takes delay, lag, noise and more",
        f"  urdf: {_text(urdf)}",
    ]
    if cancels:
        stated = "gravity_compensation: true"
        return [f"{stated}  # its drive cancels gravity by itself", *lines, f"  {stated}"]
    return lines


def _space(task: RobotTask, urdf: str, cancels: bool) -> list[str]:
    tool, floor, uncovered = arm_in_space(task, urdf)
    lines = [f"urdf: {_text(urdf)}  # its shape, which is kept clear of itself and of obstacles"]
    if uncovered:
        log.warning("%s", missing_meshes(uncovered))
        lines += [
            "# Meshes are missing, so a real robot is not explored until they are found, or else",
            "# ranges_free: true  # nothing is in the way, anywhere in the ranges below",
        ]
    lines += _simulation(urdf, cancels)
    lines += ["tool:", f"  link: {_text(tool)}  # the likeliest for tool goals"]
    if floor is None or floor.box is None:
        return [*lines, "# There is no floor among the 'obstacles': the arm starts below its base."]
    return [
        *lines,
        "obstacles:  # by their centres, in metres in the URDF's root frame; add all that is near",
        f"  floor: {{box: {list(floor.box)}, position: {list(floor.position)}}}  # under the base",
    ]


def _travel(joint: UrdfJoint) -> Range:
    return TURN if joint.continuous else joint.limits.get("position", TURN)


def _half(joint: UrdfJoint) -> float:
    low, high = _travel(joint)
    return (high - low) / 2


def _speed(joint: UrdfJoint, share: float = 1.0, sags: bool = False) -> float:
    """A slide takes as long for its travel as a joint at top speed does for a whole turn."""
    top = TOP_SPEED * (min(1.0, _half(joint) / math.pi) if joint.sliding else 1.0)
    if joint.sliding and sags:
        top = max(top, min(SLIDE_SPEED, 2 * _half(joint) / SLIDE_SECONDS))
    most = max(map(abs, joint.limits.get("velocity", (math.inf,))))
    return float(f"{share * min(SPEED_SHARE * most, top):.4g}")


def _command(joint: UrdfJoint, interface: str, gentle: bool) -> tuple[list[str], float]:
    """The lines about a joint's commands, and the size of one that counts as full."""
    unit, length = UNITS[interface][joint.sliding], UNITS["position"][joint.sliding]
    if not gentle:
        limits = joint.limits[interface]
        return [f"command: {_pair(limits)}  # {unit}"], max(map(abs, limits))
    speed = _speed(joint)
    why = f"{length}/s: a moderate speed, and at most {SPEED_SHARE:.0%} of the URDF's"
    if interface == "position":
        lines = [f"command: {_pair(_travel(joint))}  # {unit}"]
        lines += [f"command_rate: {_number(speed, 4)}  # {why}"]
        full = min(1.0, _half(joint))
    else:
        low, high = (SPEED_SHARE * limit for limit in joint.limits["velocity"])
        limits = float(f"{max(low, -speed):.4g}"), float(f"{min(high, speed):.4g}")
        lines, full = [f"command: {_pair(limits)}  # {why}"], speed
    return [*lines, _acceleration(joint, speed)], full


def _acceleration(joint: UrdfJoint, speed: float) -> str:
    rate, length = _number(speed / HALT_SECONDS, 5), UNITS["position"][joint.sliding]
    return f"acceleration: {rate}  # {length}/s2: it halts in {HALT_SECONDS} s"


def _state(joint: UrdfJoint, weights: dict[str, float], tolerance: float) -> list[str]:
    """weights: of the command."""
    limits, length, half = joint.limits, UNITS["position"][joint.sliding], _half(joint)
    unit, tolerance, lines = min(1.0, half), min(tolerance, TOLERANCE_SHARE * half), []
    weights = {"position": POSITION_COST / unit**2, "velocity": VELOCITY_COST / unit**2} | weights
    if joint.continuous:
        lines += ["continuous: true  # the angle wraps"]
    elif "position" in limits:
        lines += [f"position: {_pair(limits['position'])}  # {length}"]
    if "velocity" in limits:
        lines += [f"velocity: {_pair(limits['velocity'])}  # {length}/s"]
    cost = ", ".join(f"{term}: {_number(weight)}" for term, weight in weights.items())
    return [
        *lines,
        f"tolerance: {_number(tolerance)}  # from the goal, to count as there",
        f"cost: {{{cost}}}  # weights of the squares",
    ]


def _drawn(joint: UrdfJoint) -> tuple[Range, Range]:
    """The ranges of simulated starts, which take in where its mock hardware starts, and goals."""
    (low, high), half = _travel(joint), _half(joint)
    # A shoulder with two turns of travel cannot get from one to the other past the floor.
    share = DRAWN_SHARE * (1.0 if joint.sliding else min(1.0, TURN[1] / half))
    first, last = (_rounded(joint, low + (1 + way * share) * half) for way in (-1, 1))
    if joint.continuous:
        return TURN, (first, last)
    initial = joint.initial or 0.0
    initial = initial if low < initial < high else first
    return (min(first, initial), max(last, initial)), (first, last)


def _rounded(joint: UrdfJoint, position: float) -> float:
    """By its travel: a short one may lie far from zero."""
    return round(position, 2 - math.floor(math.log10(_half(joint))))


def _number(value: float, digits: int = 3) -> str:
    """Some YAML readers take an exponent as text unless it follows a point."""
    return yaml.safe_dump(float(f"{min(value, MAX_NUMBER):.{digits}g}")).split()[0]


def _pair(limits: Range) -> str:
    return f"[{limits[0]!r}, {limits[1]!r}]"


def _text(name: str) -> str:
    """A name as any YAML reader takes it: as that text, and nothing else."""
    plain = re.fullmatch(r"[A-Za-z/][\w/.-]*", name, re.ASCII) and yaml.safe_load(name) == name
    return name if plain else yaml.safe_dump(name, default_style='"', width=math.inf).strip()
