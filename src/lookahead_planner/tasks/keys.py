"""The keys of a task file, and the kind of task that they make."""

from pydantic import Field, model_validator

from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.grid import Grid, GridTask
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.joint import Positive, Weight
from lookahead_planner.tasks.robot import ControllerKind, Interface, Joints, RobotTask, Simulation
from lookahead_planner.tasks.settings import fault
from lookahead_planner.tasks.space import SPATIAL_KEYS, Space

AnyTask = RobotTask | GymTask | GridTask


class TaskFile(Space, Task):
    """Every key is checked, even one that the file's kind of task has no use for."""

    interface: Interface = Field(default="effort", description="What a command sets.")
    controller: ControllerKind = Field(
        default="forward", description="The [kind of controller](drivers.md) that takes them."
    )
    gravity_compensation: bool | None = Field(
        default=None,
        description="Whether the drive cancels gravity itself. If left out, exploring finds out.",
    )
    joints: Joints = Field(default={}, description="The joints, by name.")
    terms: dict[str, Weight] = Field(
        default={}, description="Weights of [your own cost terms](python.md#your-own-terms)."
    )
    saturating_cost: Positive | None = Field(
        default=None,
        description="Where the cost of a step's error [levels off](swing-up.md#the-cost).",
    )
    grid: Grid | None = Field(default=None, description="A block world, in place of `joints`.")
    environment: str | None = Field(
        default=None, description="A Gymnasium id, in place of `joints`. Its reward is learned."
    )
    simulation: Simulation | None = Field(
        default=None, description="A URDF to simulate, and how the simulated robot falls short."
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "TaskFile":
        if bool(self.grid) + bool(self.joints) + bool(self.environment) != 1:
            raise fault("joints", "a task has either 'joints' or a 'grid' or an 'environment'")
        if self.simulation and not self.joints:
            raise fault("simulation", "only a task with 'joints' has this key")
        if self.simulation and self.simulator and self.simulation.urdf:
            raise fault(
                "simulation", "a task with a URDF to simulate has no 'simulator'; write just 'urdf'"
            )
        for key in (key for key in SPATIAL_KEYS if key in self.model_fields_set):
            if not self.joints:
                raise fault(key, "only a task with 'joints' has this key")
        return self

    def task(self) -> AnyTask:
        """Raises pydantic's `ValidationError` for keys that contradict each other."""
        kind = RobotTask if self.joints else GridTask if self.grid else GymTask
        given = self.model_fields_set & kind.model_fields.keys()
        return kind.model_validate({key: getattr(self, key) for key in given})
