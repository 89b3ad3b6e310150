"""Settings of the planner and of training: the `planner` and `training` parts of a task file."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from lookahead_planner.errors import suggest

T = TypeVar("T")
AnyCase = Annotated[T, BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)]

MAX_HORIZON = 2000
MAX_WIDTH = 4096
MAX_DELAY = 0.5
MAX_HOLD = 100


class Section(BaseModel):
    """A frozen mapping of a task file. Keys may be in any case, and empty ones count as absent."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        keys: dict[str, Any] = {}
        for key, value in given.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                raise fault(key, f"unknown key; {suggest(name, cls.model_fields)}")
            if name in keys:
                raise fault(key, "this key is given twice")
            keys[name] = value
        return {name: value for name, value in keys.items() if value is not None}


def fault(key: object, message: str) -> PydanticCustomError:
    """A validation error that points at one key of the section being checked."""
    return PydanticCustomError("key", "{message}", {"message": message, "key": str(key)})


class Settings(Section):
    """How the planner searches. What is left out is chosen to suit the optimiser and model."""

    optimizer: AnyCase[Literal["ilqr", "gradient", "mppi", "cem"]] | None = Field(
        default=None, description="How plans are improved."
    )
    horizon: int | None = Field(default=None, ge=1, le=MAX_HORIZON, description="Steps in a plan.")
    samples: int | None = Field(
        default=None, ge=1, le=1_000_000, description="Plans unrolled side by side for one state."
    )
    iterations: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="Most passes over those plans in a decision, or in each restart.",
    )
    restarts: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="`ilqr`: other plans to try while the best is dear.",
    )
    step_size: float = Field(
        default=0.5, ge=0, le=10, description="`gradient`: first step, in half command ranges."
    )
    tolerance: float | None = Field(
        default=None,
        ge=0,
        description="`ilqr`, `gradient`: stop once a step gains under this share of the cost.",
    )
    noise: float = Field(
        default=1.0,
        ge=0,
        le=10,
        description="`mppi`, `cem`: spread of samples, in half command ranges.",
    )
    temperature: float = Field(
        default=0.001, gt=0, description="`mppi`: cost that makes a sample e times less important."
    )
    beam: int = Field(
        default=32, ge=1, le=10_000, description="Grid: states kept at each step of the search."
    )
    search_limit: int | None = Field(
        default=None,
        ge=1,
        le=10_000_000,
        description="Grid: states to try before giving up. If left out, 3,000 a cell.",
    )
    deadline: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=True,
        description="Seconds for one decision, or `inf`. Half the control period if left out.",
    )
    delay: float | None = Field(
        default=None,
        ge=0,
        le=MAX_DELAY,
        description="Seconds from a command to its effect. What training found if left out.",
    )
    disturbance: bool = Field(
        default=True, description="[Estimate](models.md#the-disturbance-estimate) and cancel one."
    )
    threads: int | None = Field(
        default=None, ge=1, le=1024, description="Cores that a large job may use. All if left out."
    )
    seed: int = Field(default=0, ge=0, description="Seeds the starting plans and the samples.")


class Training(Section):
    """How `lookahead train` learns."""

    transitions: int | None = Field(
        default=None,
        ge=1000,
        le=5_000_000,
        description="Steps to collect. If left out, 60,000; for a grid 300,000, for a URDF 180 s, "
        "or 60 s as rigid bodies under efforts; for an environment 10,000.",
    )
    hidden: tuple[Annotated[int, Field(ge=1, le=MAX_WIDTH)], ...] | None = Field(
        default=None,
        min_length=1,
        max_length=8,
        description="The world model's hidden layers. Sized to the task if left out.",
    )
    hold: int | None = Field(
        default=None,
        ge=1,
        le=MAX_HOLD,
        description="An environment's steps for which an action is held. If left out, those "
        "that fit in 0.035 s; at least 1.",
    )
    updates: int = Field(
        default=16_000,
        ge=10,
        le=10_000_000,
        description="Gradient steps that fit the joints' world model.",
    )
    rounds: int = Field(
        default=40,
        ge=0,
        le=10_000,
        description="Rounds of planning that fit the value and policy networks. 0 fits none.",
    )
