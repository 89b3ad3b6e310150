"""What a planner and its watchdogs tell each other."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

from lookahead_planner.dynamics.mechanism import Mechanism, parameter_shapes
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

# The keys of a joint that a stop depends on.
STOP_KEYS = {"command", "command_rate", "stop", "continuous", "position", "velocity"}
STOP_KEYS |= {"acceleration"}
LONGEST_DELAY = 60.0


class Phase(IntEnum):
    RESTING = 0  # silence is no fault
    ARMING = 1  # it drives once its watchdogs have answered this
    DRIVING = 2
    STOPPING = 3  # the command is the stop, and has not yet been obeyed


class Beat(NamedTuple):
    """start: counts the times that the planner has armed. sent: counts its commands.

    trusted: the controller is known to fit. If not, the planner's own watchdog sends the commands,
        so that the robot's answer shows that its stop would get through too.
    command: the last, in the task's order.
    state: that of an arm that a stop holds, for a watchdog whose own states have failed.
    parameters: the flat ones of its mechanism, as they now are; empty in most beats.
    """

    phase: Phase
    start: int
    sent: int
    trusted: bool
    command: Sequence[float]
    state: Sequence[float] = ()
    parameters: Sequence[float] = ()

    def numbers(self) -> list[float]:
        counts = self.phase, self.start, self.sent, self.trusted
        return [*counts, *self.command, *self.state, *self.parameters]

    @classmethod
    def of(cls, numbers: Sequence[float], actions: int, parameters: int = 0) -> "Beat":
        """parameters: how many the contract's mechanism has, if it has one."""
        state, end = 4 + actions, 4 + actions * (3 if parameters else 1)
        whole = len(numbers) - end in (0, parameters) and all(map(math.isfinite, numbers))
        if not (whole and numbers[0] in set(Phase)):
            raise LookaheadError(f"a heartbeat is a phase and {end - 1} more finite numbers")
        phase, start, sent, trusted = map(int, numbers[:4])
        parts = numbers[4:state], numbers[state:end], numbers[end:]
        return cls(Phase(phase), start, sent, bool(trusted), *parts)


class Contract(BaseModel):
    """Comes with every beat, so that a watchdog needs no task file and may start at any time.

    planner: a name that no other run has. states: the topic. task: as `stopping_task` cuts it.
    joints: the controller's order. nodes: as in `Controller`.
    derived: joints whose reported velocities are not to be used.
    mechanism: if a stop holds the arm up, the facts of its `Mechanism`, with blank parameters.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    planner: str
    states: str
    task: RobotTask
    delay: float = Field(ge=0, le=LONGEST_DELAY)
    derived: tuple[str, ...] = ()
    joints: tuple[str, ...]
    nodes: tuple[str, ...]
    mechanism: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _same_joints(self) -> "Contract":
        names = [sorted(part) for part in (self.joints, self.task.joints, self.task.commanded)]
        if not (self.joints and names[0] == names[1] == names[2]):
            raise ValueError("its joints are not its task's")
        return self

    @model_validator(mode="after")
    def _holds_its_robot(self) -> "Contract":
        try:
            arm = self.arm
        except (LookupError, TypeError, OverflowError) as error:
            raise ValueError(f"its mechanism is malformed: {error}") from None
        if arm:
            sizes = {len(arm.linkage.joints), len(arm.driven), len(self.joints)}
            if len(sizes) > 1 or self.task.interface != "effort":
                raise ValueError("its mechanism is not its task's")
        return self

    @cached_property
    def arm(self) -> Mechanism | None:
        return None if self.mechanism is None else Mechanism.from_facts(self.mechanism)

    @classmethod
    def of(cls, task: RobotTask, mechanism: Mechanism | None, **others: Any) -> "Contract":
        """The parameters change as the planner learns, so beats bring those."""
        if mechanism:
            blank = mechanism.with_parameters(parameter_shapes(mechanism.linkage))
            others["mechanism"] = blank.facts()
        return cls(task=stopping_task(task), **others)


class Answer(BaseModel):
    """ready: its stop is known to get through. armed, fired: the last start for which it has.

    holding: it is holding an arm up.
    """

    model_config = ConfigDict(frozen=True)

    watchdog: str
    planner: str
    ready: bool
    armed: int
    fired: int
    holding: bool = False


def stopping_task(task: RobotTask) -> RobotTask:
    """The least of a task that says how to stop its robot."""
    joints = {
        name: task.joints[name].model_dump(include=STOP_KEYS, exclude_defaults=True)
        for name in task.commanded
    }
    keys: dict[str, object] = {
        "rate": task.rate,
        "interface": task.interface,
        "timeout": task.stale_after,
    }
    keys |= {"urdf": task.urdf} if task.spatial else {}  # which only says how to brake
    return RobotTask.model_validate(keys | {"controller": task.controller, "joints": joints})
