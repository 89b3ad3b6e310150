"""What every kind of task has: a robot's, a Gymnasium environment's and a grid's."""

from pathlib import Path

from pydantic import Field, model_validator

from lookahead_planner.tasks.settings import AnyCase, Section, Settings, Training, fault

MAX_STEPS = 1_000_000_000
# A stop has to arrive within three periods. Above 100 Hz, a desktop kernel pauses for longer.
TIMEOUT_PERIODS, MIN_TIMEOUT = 2.4, 0.024


class Task(Section):
    """A task says what is wanted. `load_task` gives a `RobotTask`, a `GymTask` or a `GridTask`."""

    rate: float = Field(ge=0.01, le=10_000, description="Decisions a second.")
    model: Path | None = Field(default=None, description="Model file, relative to the task file.")
    simulator: AnyCase[str] | None = Field(
        default=None,
        description="Simulator for the task. If left out, the one that has these joints.",
    )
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
    def _timeout_outlasts_a_period(self) -> "Task":
        if self.timeout and self.timeout * self.rate <= 1:
            raise fault("timeout", f"it must be longer than a period, {1 / self.rate:g} s")
        return self

    @property
    def stale_after(self) -> float:
        """`timeout`, with its default filled in."""
        return self.timeout or max(TIMEOUT_PERIODS / self.rate, MIN_TIMEOUT)
