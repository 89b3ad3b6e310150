"""A tool with its goal, and obstacles. Poses are in the frame of the URDF's root link."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lookahead_planner.tasks.joint import Weight
from lookahead_planner.tasks.settings import Section, fault

MAX_OBSTACLES = 4096
# Metres. Beyond this, a float32 is coarser than a millimetre.
MAX_LENGTH = 10_000
SHAPES = ("box", "cylinder", "sphere")


def _counted(count: int, expected: str) -> BeforeValidator:
    def check(given: Any) -> Any:
        given = given.tolist() if hasattr(given, "tolist") else given
        if not isinstance(given, list | tuple) or len(given) != count:
            raise ValueError(f"expected {expected}")
        return given

    return BeforeValidator(check)


def _unit(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if (length := math.hypot(*quaternion)) < 1e-6:
        raise ValueError("a zero quaternion is no orientation; [0, 0, 0, 1] is no rotation")
    return tuple(part / length for part in quaternion)


def _few_enough(obstacles: Any) -> Any:
    if isinstance(obstacles, dict) and len(obstacles) > MAX_OBSTACLES:
        raise ValueError(f"there may be up to {MAX_OBSTACLES:,} obstacles, not {len(obstacles):,}")
    return obstacles


Coordinate = Annotated[float, Field(ge=-MAX_LENGTH, le=MAX_LENGTH)]
Size = Annotated[float, Field(gt=0, le=MAX_LENGTH)]
Position = Annotated[
    tuple[Coordinate, Coordinate, Coordinate], _counted(3, "three numbers, [x, y, z]")
]
Sides = Annotated[tuple[Size, Size, Size], _counted(3, "the lengths of three sides, [x, y, z]")]
Quaternion = Annotated[
    tuple[Coordinate, Coordinate, Coordinate, Coordinate],
    _counted(4, "a quaternion, [x, y, z, w]"),
    AfterValidator(_unit),
]


class Pose(Section):
    """Where a tool is to be."""

    position: Position = Field(description="Of the link's origin, as `[x, y, z]`.")
    orientation: Quaternion | None = Field(
        default=None, description="A quaternion, `[x, y, z, w]`. Any will do if left out."
    )


class ToolTolerance(Section):
    """Distances from the tool's goal that count as success."""

    position: Size = Field(default=0.005, description="In metres.")
    orientation: Size = Field(default=0.05, description="In radians.")


class ToolCost(Section):
    """Weights of the tool's squared errors, added up at every step of a plan."""

    position: Weight = Field(default=10.0, description="On the distance, in metres.")
    orientation: Weight = Field(default=1.0, description="On the angle, in radians.")


class Tool(Section):
    """The link that tool goals are for."""

    link: str = Field(description="A link of the URDF.")
    goal: Pose | None = Field(default=None, description="The pose to reach.")
    tolerance: ToolTolerance = Field(
        default=ToolTolerance(), description="Distances from the goal that count as success."
    )
    cost: ToolCost = Field(default=ToolCost(), description="Weights of the cost.")


class Cylinder(Section):
    """Its axis is the obstacle's z."""

    radius: Size = Field(description="In metres.")
    length: Size = Field(description="In metres, along the obstacle's z axis.")


class Obstacle(Section):
    """One shape, placed by its centre."""

    box: Sides | None = Field(default=None, description="The lengths of its sides.")
    cylinder: Cylinder | None = Field(default=None, description="Its `radius` and `length`.")
    sphere: Size | None = Field(default=None, description="Its radius.")
    position: Position = Field(description="Of its centre, as `[x, y, z]`.")
    orientation: Quaternion = Field(
        default=(0.0, 0.0, 0.0, 1.0), description="A quaternion, `[x, y, z, w]`."
    )

    @model_validator(mode="after")
    def _has_one_shape(self) -> "Obstacle":
        shapes = [shape for shape in SHAPES if getattr(self, shape) is not None]
        if not shapes:
            raise ValueError("an obstacle needs a shape: 'box', 'cylinder' or 'sphere'")
        if len(shapes) > 1:
            raise fault(shapes[1], f"an obstacle has one shape, and this is a {shapes[0]} already")
        return self


Obstacles = Annotated[dict[str, Obstacle], BeforeValidator(_few_enough)]


class Space(Section):
    """The keys that tell a robot's planner about space."""

    urdf: str | None = Field(
        default=None,
        description="The robot's [shape](space.md). Relative to the task file, or "
        "`package://NAME/PATH`. If left out, `simulation.urdf`.",
    )
    srdf: str | None = Field(
        default=None, description="Pairs of links not to check. They are worked out if left out."
    )
    clearance: float = Field(
        default=0.01, ge=0, le=1, description="Metres to keep from obstacles and between links."
    )
    tool: Tool | None = Field(default=None, description="The link that tool goals are for.")
    obstacles: Obstacles = Field(default={}, description="Obstacles, by name.")
    ranges_free: bool = Field(
        default=False,
        description="Nothing is in the way anywhere in the joints' ranges, so a real robot may "
        "be explored though its meshes are missing.",
    )


# A task that states any of these is spatial.
SPATIAL_KEYS = ("urdf", "srdf", "clearance", "tool", "obstacles")
