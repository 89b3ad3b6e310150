"""One joint of a robot's task: its limits, goal and cost."""

import math
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field, model_validator

from lookahead_planner.tasks.settings import Section, fault

MAX_NUMBER = 1e9


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError(f"limits are reversed; write [{limits[1]:g}, {limits[0]:g}]")
    return limits


Number = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Weight = Annotated[float, Field(ge=0, le=MAX_NUMBER)]
Positive = Annotated[float, Field(gt=0, le=MAX_NUMBER)]
Limits = Annotated[tuple[Number, Number], AfterValidator(_ordered)]


class Cost(Section):
    """Weights of a joint's squared errors, added up at every step of a plan.

    The defaults are for 2 rad or m of travel, or more; see `Joint.with_scaled_cost`.
    """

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


class Joint(Section):
    """One joint, in radians or metres and seconds."""

    command: Limits | None = Field(
        default=None, description="Lowest and highest command. A joint with none is passive."
    )
    command_rate: Positive | None = Field(
        default=None, description="Largest change of the command per second."
    )
    stop: Number | None = Field(
        default=None, description="The stop command, in place of zero or holding still."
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

    def nearest(self, position: float) -> float:
        """The nearest position that is inside the joint's limits."""
        low, high = self.position or (-math.inf, math.inf)
        return float(min(max(position, low), high))

    @property
    def target(self) -> float:
        """The goal or, for want of one, 0 or the middle of limits that bar 0."""
        if self.goal is not None:
            return self.goal
        return sum(self.position) / 2 if self.position and not self.allows(0.0) else 0.0

    def with_scaled_cost(self, interface: str) -> "Joint":
        """The joint with the weights that it leaves out scaled up, if it has little travel."""
        low, high = self.position or (0.0, 0.0)
        half = (high - low) / 2
        if not 0 < half < 1:
            return self
        keys = ("position", "velocity") + (() if interface == "effort" else ("command",))
        scaled = {
            key: min(getattr(self.cost, key) / half / half, MAX_NUMBER)
            for key in keys
            if key not in self.cost.model_fields_set
        }
        return self.model_copy(update={"cost": self.cost.model_copy(update=scaled)})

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
