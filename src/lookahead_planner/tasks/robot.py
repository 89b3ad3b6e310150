"""A robot's task: joints with their limits, goal and cost, and what a command sets."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.joint import Crossing, Joint, Positive, Weight, worst_crossing
from lookahead_planner.tasks.settings import MAX_DELAY, AnyCase, Section, fault
from lookahead_planner.tasks.space import SPATIAL_KEYS, Space

MAX_JOINTS = 256
# Sensor noise, or resting on a hard stop, puts a joint this share of its range past a limit.
SLACK = 0.0025
# As people write it: from -3.14 to 3.14.
WHOLE_TURN = 6.28
# An endless joint's plans start within about half a turn of 0, and go to a goal up to half a turn
# further. From 8 on, float32 would be twice as coarse.
PLANNED_ANGLE = 2.5 * math.pi

Interface = AnyCase[Literal["effort", "velocity", "position"]]
ControllerKind = AnyCase[Literal["forward", "trajectory"]]
Joints = Annotated[dict[str, Joint], Field(max_length=MAX_JOINTS)]


class Simulation(Section):
    """A URDF in PyBullet, and the ways in which it is to fall short of an ideal robot."""

    urdf: str = Field(
        default="",
        description="Relative to the task file, or `package://NAME/PATH`. "
        "If left out, the task's `urdf`.",
    )
    delay: float = Field(
        default=0.0, ge=0, le=MAX_DELAY, description="Seconds from a command to its effect."
    )
    position_noise: Weight = Field(default=0.0, description="Standard deviation of a reading.")
    velocity_noise: Weight = Field(default=0.0, description="The same, for velocities.")
    position_step: Weight = Field(default=0.0, description="Readings are multiples of this.")
    velocity_step: Weight = Field(default=0.0, description="The same, for velocities.")
    payload: Weight = Field(default=0.0, description="Kilograms added to the last joint's link.")
    payload_at: Weight = Field(
        default=0.0, description="Seconds into an episode at which the payload is picked up."
    )
    lag: Weight = Field(
        default=0.0, description="Time constant, in seconds, with which a motor takes up a command."
    )
    sag: Weight = Field(
        default=0.0, description="How far from a position command each joint settles."
    )
    friction: dict[str, Weight] = Field(
        default={}, description="Dry friction added to the URDF's, in N m or N, by joint name."
    )
    damping: dict[str, Weight] = Field(
        default={}, description="Viscous friction added to the URDF's, by joint name."
    )
    rotor: dict[str, Weight] = Field(
        default={}, description="A motor's inertia at its joint, in kg m^2 or kg, by joint name."
    )
    gain: Positive = Field(default=1.0, description="The effort that a unit of command gives.")
    gravity_compensation: bool = Field(
        default=False, description="The drives cancel the robot's weight, but not a payload's."
    )
    mass_error: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="Each link's mass and inertia are off by up to this share, drawn at random.",
    )
    seed: int = Field(default=0, ge=0, description="Of that draw.")


class RobotTask(Space, Task):
    """A state is every position, then every velocity. `TaskFile` describes the keys."""

    interface: Interface = "effort"
    controller: ControllerKind = "forward"
    gravity_compensation: bool | None = None
    joints: Joints
    terms: dict[str, Weight] = Field(default={})
    saturating_cost: Positive | None = None
    simulation: Simulation | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _shares_its_urdf(
        cls, given: Any, handler: ModelWrapValidatorHandler["RobotTask"]
    ) -> "RobotTask":
        """`urdf` and `simulation.urdf` default to each other."""
        task = handler(given)
        scene = task.simulation
        urdf = task.urdf or (scene and scene.urdf)
        stated = [key for key in SPATIAL_KEYS if key in task.model_fields_set]
        if not urdf and stated:
            raise fault(stated[0], "this needs the robot's shape; name its file with 'urdf'")
        if not urdf and scene:
            raise fault("simulation.urdf", "this key is required, unless the task has 'urdf'")
        if not stated:
            return task
        if not (task.simulator or (scene and scene.urdf)):
            scene = (scene or Simulation()).model_copy(update={"urdf": urdf})
        return task.model_copy(update={"urdf": urdf, "simulation": scene})

    @model_serializer(mode="wrap")
    def _keeps_its_kind(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Written out, even the default `clearance` would make a task spatial."""
        keys = handler(self)
        return keys if self.spatial else {k: v for k, v in keys.items() if k not in SPATIAL_KEYS}

    @field_validator("joints")
    @classmethod
    def _scale_costs(cls, joints: dict[str, Joint], info: ValidationInfo) -> dict[str, Joint]:
        interface = info.data.get("interface", "effort")
        return {name: joint.with_scaled_cost(interface) for name, joint in joints.items()}

    @model_validator(mode="after")
    def _has_a_command(self) -> "RobotTask":
        if self.controller == "trajectory" and self.interface != "position":
            raise fault("controller", "a trajectory controller needs 'interface: position'")
        if self.tool and "tool" in self.joints:
            raise fault("joints", "a joint named 'tool' would share its weights with the tool")
        if not self.commanded:
            raise fault("joints", "no joint has 'command' limits, so there is nothing to control")
        return self

    @model_validator(mode="after")
    def _bounds_no_endless_joint(self) -> "RobotTask":
        for (name, (low, high)), endless in zip(self.commanded.items(), self.endless, strict=True):
            if endless and high - low < WHOLE_TURN:
                raise fault(
                    "joints",
                    f"position commands for the continuous joint '{name}' are not kept within "
                    f"[{low:g}, {high:g}]; write 'command: [-3.1416, 3.1416]', or give it "
                    "'position' limits in place of 'continuous'",
                )
            if endless and self.joints[name].stop is not None:
                raise fault(
                    "joints",
                    f"the continuous joint '{name}' cannot have a 'stop' position; "
                    "leave that out, and it stops where it is",
                )
        return self

    @property
    def spatial(self) -> bool:
        """Whether it is planned in space. `simulation.urdf` alone does not make it so."""
        return self.urdf is not None

    @property
    def drawing(self) -> str | None:
        """The URDF that gives the robot's structure: `urdf`, or else `simulation.urdf`."""
        return self.urdf or (self.simulation.urdf if self.simulation else None)

    @property
    def commanded(self) -> dict[str, tuple[float, float]]:
        """Command limits by joint name, in the order in which commands go out."""
        return {name: joint.command for name, joint in self.joints.items() if joint.command}

    @property
    def driven(self) -> list[int]:
        """The places of the commanded joints among all."""
        return [i for i, joint in enumerate(self.joints.values()) if joint.command]

    @property
    def endless(self) -> Mask:
        """(actions,): which are positions of continuous joints. They run on, turn after turn."""
        servos = self.interface == "position"
        return np.array([servos and j.continuous for j in self.joints.values() if j.command], bool)

    @property
    def command_limits(self) -> Doubles:
        """(2, actions): the lowest and highest commands that go out; infinite if `endless`."""
        return self._limits(math.inf)

    @property
    def plan_limits(self) -> Doubles:
        """The same inside a planner, which keeps an `endless` joint near its first turn."""
        return self._limits(PLANNED_ANGLE)

    def _limits(self, endless: float) -> Doubles:
        stated = np.transpose(list(self.commanded.values()))
        return np.where(self.endless, [[-endless], [endless]], stated)

    @property
    def smoothing(self) -> int:
        """The degree of the spline that a robot's commands follow; 0 if each is held."""
        if self.interface == "position":
            return 2
        limited = any(self.joints[name].acceleration for name in self.commanded)
        return int(limited and self.interface == "velocity")

    @property
    def motors(self) -> "RobotTask":
        """The task itself: an environment's `motors` are a task of this kind too."""
        return self

    @property
    def wraps(self) -> Mask:
        """Which numbers of a state are angles that wrap."""
        return np.array([j.continuous for j in self.joints.values()] + [False] * len(self.joints))

    @property
    def draws_goals(self) -> bool:
        """Whether a simulated episode has a goal of its own. A tool's goal leaves none to draw."""
        ranges = any(joint.start and joint.start.goal for joint in self.joints.values())
        return ranges and not (self.tool and self.tool.goal)

    @property
    def may_swing(self) -> bool:
        """Whether it may be a pendulum of some kind: one motor, and a joint that goes round with
        no servo to hold it.
        """
        return len(self.commanded) == 1 and bool(self.wraps.sum() > self.endless.sum())

    @property
    def swings(self) -> bool:
        """Whether it may have to move away from its goal to get there."""
        return self.may_swing or len(self.commanded) < len(self.joints)

    @property
    def has_brakes(self) -> bool:
        """Whether its simulated URDF is held, as an arm under effort is, until a command comes."""
        return self.interface == "effort" and self.simulation is not None and not self.swings

    @property
    def wants_timed_goals(self) -> bool:
        """Whether its cost alone would not take an arm under efforts to a far goal: it limits an
        acceleration, or is bounded and leaves it open what an effort costs.
        """
        joints = self.joints.values()
        bounded = [joint for joint in joints if joint.position and joint.velocity]
        unpriced = any("command" not in joint.cost.model_fields_set for joint in bounded)
        return not self.swings and (unpriced or any(j.acceleration or j.jerk for j in joints))

    @property
    def aims(self) -> list[bool]:
        """For each joint, whether a robot may set off for its `target` without being sent there."""
        return [
            bool(joint.cost.position) and (joint.goal is not None or self.may_swing)
            for joint in self.joints.values()
        ]

    @property
    def weights(self) -> dict[str, float]:
        """Every weight of the cost: each joint's as `JOINT.TERM`, the tool's, then `terms`."""
        own = {f"{n}.{key}": w for n, joint in self.joints.items() for key, w in joint.cost}
        tool = {f"tool.{key}": weight for key, weight in self.tool.cost} if self.tool else {}
        return own | tool | self.terms

    def with_weights(self, weights: Mapping[str, float]) -> "RobotTask":
        """The same task with some other `weights`, which the caller has checked."""
        joints = {}
        for name, joint in self.joints.items():
            cost = {key: weights.get(f"{name}.{key}", weight) for key, weight in joint.cost}
            joints[name] = joint.model_copy(update={"cost": joint.cost.model_copy(update=cost)})
        terms = {name: weights.get(name, weight) for name, weight in self.terms.items()}
        changed: dict[str, Any] = {"joints": joints, "terms": terms}
        if tool := self.tool:
            cost = {key: weights.get(f"tool.{key}", weight) for key, weight in tool.cost}
            changed["tool"] = tool.model_copy(update={"cost": tool.cost.model_copy(update=cost)})
        return self.model_copy(update=changed)

    def with_goal(self, positions: Sequence[float]) -> "RobotTask":
        """The same task with another goal for each joint, which the caller has checked."""
        pairs = zip(self.joints.items(), positions, strict=True)
        joints = {name: joint.model_copy(update={"goal": float(x)}) for (name, joint), x in pairs}
        return self.model_copy(update={"joints": joints})

    def random_poses(self, count: int = 200) -> Doubles:
        """(count, joints), from all over their ranges or a turn. Every call gives the same."""
        low, high = np.transpose([j.position or (-math.pi, math.pi) for j in self.joints.values()])
        return np.random.default_rng(0).uniform(low, high, (count, len(low)))

    def crossed(self, state: Any, starting: bool = False) -> Crossing | None:
        """The limit that a state is furthest past, if any.

        starting: a position outside those that can be commanded counts too, as it would be a jump.
        """
        found = []
        for i, (name, joint) in enumerate(self.joints.items()):
            checks = [
                ("position", i, joint.position),
                ("velocity", i + len(self.joints), joint.velocity),
            ]
            if starting and self.interface == "position" and not joint.continuous:
                checks.append(("position", i, joint.command))
            for quantity, column, limits in checks:
                low, high = limits or (-math.inf, math.inf)
                if not low - SLACK * (high - low) <= state[column] <= high + SLACK * (high - low):
                    found.append(Crossing(name, quantity, float(state[column]), (low, high)))
        return worst_crossing(*found) if found else None

    def stop_command(self, state: ArrayLike) -> Doubles:
        """Each joint's `stop` or, for one that has none, its `idle_command`."""
        stated = np.array([joint.stop for joint in self.joints.values() if joint.command], float)
        return np.where(np.isnan(stated), self.idle_command(state), stated)

    def idle_command(self, state: ArrayLike) -> Doubles:
        """What a robot is taken to be under before its first command, inside the command limits.

        That is its position, or else its `stop`, or else zero.
        state: (..., state), or just its positions. Returns (..., actions).
        """
        driven = [(i, joint) for i, joint in enumerate(self.joints.values()) if joint.command]
        wanted = np.zeros((*np.shape(state)[:-1], 1)) + [joint.stop or 0.0 for _, joint in driven]
        if self.interface == "position":
            wanted = np.asarray(state, float)[..., [i for i, _ in driven]]
        return np.asarray(wanted.clip(*self.command_limits))
