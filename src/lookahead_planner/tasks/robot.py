"""A task says what is wanted: joints with their limits, goal and cost, or a grid of blocks."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, model_validator

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.tasks.environments import Spaces, spaces_of
from lookahead_planner.tasks.grid import Grid
from lookahead_planner.tasks.settings import AnyCase, Section, Settings, Training, fault

MAX_JOINTS = 256
MAX_STEPS = 1_000_000_000
MAX_NUMBER = 1e9
MAX_DELAY = 0.5
# A stop has to arrive within three periods. Above 100 Hz, a desktop kernel pauses for longer.
TIMEOUT_PERIODS, MIN_TIMEOUT = 2.4, 0.024
# Sensor noise, or resting on a hard stop, puts a joint this share of its range past a limit.
SLACK = 0.0025


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError(f"limits are reversed; write [{limits[1]:g}, {limits[0]:g}]")
    return limits


Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Weight = Annotated[float, Field(ge=0, le=MAX_NUMBER)]
Positive = Annotated[float, Field(gt=0, le=MAX_NUMBER)]
Limits = Annotated[tuple[Number, Number], AfterValidator(_ordered)]


class Cost(Section):
    """Weights of a joint's squared errors, added up at every step of a plan."""

    position: Weight = Field(default=1.0, description="On the distance from the goal.")
    velocity: Weight = Field(default=0.1, description="On the velocity.")
    command: Weight = Field(
        default=0.001,
        description="On the command; for position commands, on its distance from the goal.",
    )
    command_rate: Weight = Field(default=0.0, description="On the command's change per second.")


class Start(Section):
    """Ranges that a simulated joint starts in."""

    position: Limits = Field(default=(0.0, 0.0), description="Range of the first position.")
    velocity: Limits = Field(default=(0.0, 0.0), description="Range of the first velocity.")
    goal: Limits | None = Field(
        default=None, description="Range of a goal drawn for each episode, in place of `goal`."
    )


class Simulation(Section):
    """A URDF in PyBullet, and the ways in which it is to fall short of an ideal robot."""

    urdf: str = Field(description="Relative to the task file, or `package://NAME/PATH`.")
    delay: float = Field(
        default=0.0, ge=0, le=MAX_DELAY, description="Seconds from a command to its effect."
    )
    position_noise: Weight = Field(default=0.0, description="Standard deviation of a reading.")
    velocity_noise: Weight = Field(default=0.0, description="The same, for velocities.")
    payload: Weight = Field(default=0.0, description="Kilograms added to the last joint's link.")
    lag: Weight = Field(
        default=0.0, description="Time constant, in seconds, with which a motor takes up a command."
    )
    sag: Weight = Field(
        default=0.0, description="How far from a position command each joint settles."
    )
    friction: dict[str, Weight] = Field(
        default={}, description="Dry friction added to the URDF's, in N m or N, by joint name."
    )


class Joint(Section):
    """One joint, in radians or metres and seconds."""

    command: Limits | None = Field(
        default=None, description="Lowest and highest command. A joint with none is passive."
    )
    command_rate: Positive | None = Field(
        default=None, description="Largest change of the command per second."
    )
    stop: Number | None = Field(
        default=None, description="The stop command, in place of zero or holding position."
    )
    continuous: bool = Field(default=False, description="The angle wraps.")
    position: Limits | None = Field(default=None, description="Position limits.")
    velocity: Limits | None = Field(default=None, description="Velocity limits.")
    acceleration: Positive | None = Field(default=None, description="Largest acceleration.")
    jerk: Positive | None = Field(default=None, description="Largest change of that per second.")
    goal: Number | None = Field(
        default=None,
        description="Position to reach. If left out, [a robot holds where it is](#no-goal).",
    )
    tolerance: float = Field(
        default=0.0872,
        gt=0,
        description="Distance from the goal that counts as success (5 degrees).",
    )
    cost: Cost = Field(default=Cost(), description="Weights of the cost.")
    start: Start | None = Field(
        default=None, description="Where a simulator starts, if not its own way."
    )

    @model_validator(mode="after")
    def _consistent(self) -> "Joint":
        if self.continuous and self.position:
            raise fault("position", "a continuous joint has no position limits")
        if self.command_rate and not self.command:
            raise fault("command_rate", "a joint with no 'command' has no command rate")
        if self.velocity and not self.velocity[0] <= 0 <= self.velocity[1]:
            raise fault("velocity", "limits must include 0, or the joint could never stop")
        if self.goal is not None and not self.allows(self.goal):
            raise fault("goal", f"{self.goal:g} is outside the position limits")
        goals, places = self.start and self.start.goal, self.position
        if goals and places and (goals[1] < places[0] or goals[0] > places[1]):
            raise fault("start", "the range of goals is outside the position limits")
        low, high = self.command or (math.inf, math.inf)
        if self.stop is not None and not low <= self.stop <= high:
            raise fault("stop", f"{self.stop:g} is outside the joint's 'command' limits")
        return self

    def allows(self, position: float) -> bool:
        """Whether a position is inside the joint's limits."""
        low, high = self.position or (-MAX_NUMBER, MAX_NUMBER)
        return low <= position <= high

    @property
    def target(self) -> float:
        """The goal or, for want of one, 0 or the middle of limits that bar 0."""
        if self.goal is not None:
            return self.goal
        return sum(self.position) / 2 if self.position and not self.allows(0.0) else 0.0

    def offset(self, position: float, origin: float) -> float:
        """`position - origin`, the short way round if the angle wraps."""
        return math.remainder(position - origin, math.tau) if self.continuous else position - origin


class Crossing(NamedTuple):
    """A joint's position or velocity that is past its limits."""

    joint: str
    quantity: str
    value: float
    limits: tuple[float, float]

    @property
    def amount(self) -> float:
        return max(self.limits[0] - self.value, self.value - self.limits[1])

    @property
    def severity(self) -> float:
        """The amount, as a share of the range."""
        return self.amount / (self.limits[1] - self.limits[0] or 1.0)

    def __str__(self) -> str:
        low, high = self.limits
        return (
            f"joint '{self.joint}' has {self.quantity} {self.value:.4g}, "
            f"outside its limits [{low:g}, {high:g}] by {self.amount:.3g}"
        )


def worst_crossing(*crossings: Crossing | None) -> Crossing | None:
    return max(filter(None, crossings), key=lambda crossing: crossing.severity, default=None)


class Task(Section):
    """The contents of a task file. A state is every position, then every velocity."""

    rate: float = Field(ge=0.01, le=10_000, description="Decisions a second.")
    interface: AnyCase[Literal["effort", "velocity", "position"]] = Field(
        default="effort", description="What a command sets."
    )
    joints: dict[str, Joint] = Field(
        default={}, max_length=MAX_JOINTS, description="The joints, by name."
    )
    terms: dict[str, Weight] = Field(
        default={}, description="Weights of [your own cost terms](python.md#your-own-terms)."
    )
    grid: Grid | None = Field(default=None, description="A block world, in place of `joints`.")
    environment: str | None = Field(
        default=None, description="A Gymnasium id, in place of `joints`. Its reward is learned."
    )
    model: Path | None = Field(default=None, description="Model file, relative to the task file.")
    simulator: AnyCase[str] | None = Field(
        default=None,
        description="Simulator for the task. If left out, the one that has these joints.",
    )
    simulation: Simulation | None = Field(default=None, description="A URDF to simulate.")
    timeout: float | None = Field(
        default=None,
        ge=0.001,
        le=3600,
        description="Seconds of silence that stop a robot. 2.4 periods if left out, or 24 ms.",
    )
    steps: int = Field(
        default=200, ge=1, le=MAX_STEPS, description="Length of a simulated episode."
    )
    planner: Settings = Field(default=Settings(), description="Planner settings.")
    training: Training = Field(default=Training(), description="Training settings.")

    @model_validator(mode="after")
    def _has_a_command(self) -> "Task":
        if bool(self.grid) + bool(self.joints) + bool(self.environment) != 1:
            raise fault("joints", "a task has either 'joints' or a 'grid' or an 'environment'")
        if self.grid and "optimizer" in self.planner.model_fields_set:
            raise fault("planner", "a grid is always planned by search, and takes no 'optimizer'")
        if self.interface == "position" and any(
            j.continuous and j.command for j in self.joints.values()
        ):
            raise fault("interface", "a position command is ambiguous for a continuous joint")
        if self.simulation and (self.simulator or not self.joints):
            raise fault("simulation", "a task with a URDF has 'joints', and no 'simulator'")
        if self.timeout and self.timeout * self.rate <= 1:
            raise fault("timeout", f"it must be longer than a period, {1 / self.rate:g} s")
        if self.joints and not self.commanded:
            raise fault("joints", "no joint has 'command' limits, so there is nothing to control")
        return self

    @property
    def commanded(self) -> dict[str, tuple[float, float]]:
        """Command limits by joint name, in the order in which commands go out."""
        return {name: joint.command for name, joint in self.joints.items() if joint.command}

    @property
    def driven(self) -> list[int]:
        """The places of the commanded joints among all."""
        return [i for i, joint in enumerate(self.joints.values()) if joint.command]

    @property
    def spaces(self) -> Spaces | None:
        """The environment's, if the task is one."""
        return spaces_of(self.environment) if self.environment else None

    @property
    def motors(self) -> "Task":
        """The task itself or, for an environment, one with a joint for each action number."""
        if not self.spaces:
            return self
        pairs = enumerate(self.spaces.limits.T.tolist())
        joints = {str(i): Joint(command=(a, b), cost=Cost(command=0)) for i, (a, b) in pairs}
        return self.model_copy(
            update={"joints": joints, "environment": None, "interface": "effort"}
        )

    @property
    def wraps(self) -> Mask:
        """Which numbers of a state are angles that wrap."""
        if self.spaces:
            return np.zeros(self.spaces.bounds.shape[1], bool)
        return np.array([j.continuous for j in self.joints.values()] + [False] * len(self.joints))

    @property
    def stale_after(self) -> float:
        """`timeout`, with its default filled in."""
        return self.timeout or max(TIMEOUT_PERIODS / self.rate, MIN_TIMEOUT)

    @property
    def draws_goals(self) -> bool:
        """Whether a simulated episode has a goal of its own."""
        return any(joint.start and joint.start.goal for joint in self.joints.values())

    @property
    def may_swing(self) -> bool:
        """Whether it may be a pendulum of some kind: one motor, and a joint that goes round."""
        return len(self.commanded) == 1 and any(j.continuous for j in self.joints.values())

    @property
    def aims(self) -> list[bool]:
        """For each joint, whether a robot may set off for its `target` without being sent there."""
        return [
            bool(joint.cost.position) and (joint.goal is not None or self.may_swing)
            for joint in self.joints.values()
        ]

    @property
    def weights(self) -> dict[str, float]:
        """Every weight of the cost: each joint's as `JOINT.TERM`, then those of `terms`."""
        own = {f"{n}.{key}": w for n, joint in self.joints.items() for key, w in joint.cost}
        return own | self.terms

    def with_weights(self, weights: Mapping[str, float]) -> "Task":
        """The same task with some other `weights`, which the caller has checked."""
        joints = {}
        for name, joint in self.joints.items():
            cost = {key: weights.get(f"{name}.{key}", weight) for key, weight in joint.cost}
            joints[name] = joint.model_copy(update={"cost": joint.cost.model_copy(update=cost)})
        terms = {name: weights.get(name, weight) for name, weight in self.terms.items()}
        return self.model_copy(update={"joints": joints, "terms": terms})

    def with_goal(self, positions: Sequence[float]) -> "Task":
        """The same task with another goal for each joint, which the caller has checked."""
        pairs = zip(self.joints.items(), positions, strict=True)
        joints = {name: joint.model_copy(update={"goal": float(x)}) for (name, joint), x in pairs}
        return self.model_copy(update={"joints": joints})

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
            if starting and self.interface == "position":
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
        low, high = np.transpose(list(self.commanded.values()))
        return np.asarray(wanted.clip(low, high))
