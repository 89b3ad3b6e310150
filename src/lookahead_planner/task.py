"""A task says what is wanted: joints, limits, goal and cost."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field, model_validator

from lookahead_planner.settings import AnyCase, Section, Settings, Training, fault

MAX_JOINTS = 256
MAX_STEPS = 1_000_000_000
MAX_NUMBER = 1e9


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError(f"limits are reversed; write [{limits[1]:g}, {limits[0]:g}]")
    return limits


Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Weight = Annotated[float, Field(ge=0, le=MAX_NUMBER)]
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


class Joint(Section):
    """One joint, in radians or metres and seconds."""

    command: Limits | None = Field(
        default=None, description="Lowest and highest command. A joint with none is passive."
    )
    command_rate: float | None = Field(
        default=None, gt=0, le=MAX_NUMBER, description="Largest change of the command per second."
    )
    continuous: bool = Field(default=False, description="The angle wraps.")
    position: Limits | None = Field(default=None, description="Position limits.")
    velocity: Limits | None = Field(default=None, description="Velocity limits.")
    goal: Number | None = Field(
        default=None,
        description="Position to reach. 0 if left out, or mid-range if the limits bar 0.",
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
        return self

    def allows(self, position: float) -> bool:
        """Whether a position is inside the joint's limits."""
        low, high = self.position or (-MAX_NUMBER, MAX_NUMBER)
        return low <= position <= high

    @property
    def target(self) -> float:
        """The goal, with its default filled in."""
        if self.goal is not None:
            return self.goal
        return sum(self.position) / 2 if self.position and not self.allows(0.0) else 0.0

    def distance(self, position: float) -> float:
        """How far a position is from the goal, the short way round if the angle wraps."""
        error = position - self.target
        return abs(math.remainder(error, math.tau) if self.continuous else error)


class Task(Section):
    """The contents of a task file. A state is every position, then every velocity."""

    rate: float = Field(ge=0.01, le=10_000, description="Decisions a second.")
    interface: AnyCase[Literal["effort", "velocity", "position"]] = Field(
        default="effort", description="What a command sets."
    )
    joints: dict[str, Joint] = Field(
        min_length=1, max_length=MAX_JOINTS, description="The joints, by name."
    )
    model: Path | None = Field(default=None, description="Model file, relative to the task file.")
    simulator: AnyCase[str] | None = Field(
        default=None,
        description="Simulator for the task. If left out, the one that has these joints.",
    )
    steps: int = Field(
        default=200, ge=1, le=MAX_STEPS, description="Length of a simulated episode."
    )
    planner: Settings = Field(default=Settings(), description="Planner settings.")
    training: Training = Field(default=Training(), description="Training settings.")

    @model_validator(mode="after")
    def _has_a_command(self) -> "Task":
        if not self.commanded:
            raise fault("joints", "no joint has 'command' limits, so there is nothing to control")
        return self

    @property
    def commanded(self) -> dict[str, tuple[float, float]]:
        """Command limits by joint name, in the order in which commands go out."""
        return {name: joint.command for name, joint in self.joints.items() if joint.command}

    def stop_command(self, state: ArrayLike) -> NDArray[np.float64]:
        """Zero effort, zero velocity or hold position, as near as the command limits allow.

        state: (..., state), or just its positions. Returns (..., actions).
        """
        driven = [i for i, joint in enumerate(self.joints.values()) if joint.command]
        wanted = np.zeros((*np.shape(state)[:-1], len(driven)))
        if self.interface == "position":
            wanted = np.asarray(state, float)[..., driven]
        low, high = np.transpose(list(self.commanded.values()))
        return np.asarray(wanted.clip(low, high))
