"""A grid's task: a block world's size, and a layout as people type it."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.settings import AnyCase, Section, fault

MIN_CELLS, MAX_CELLS = 3, 40


def _drawing(given: Any) -> Any:
    """Rows of `.`, `X` and `H`, from text or a list of lines, however they are spaced or cased."""
    lines = given.splitlines() if isinstance(given, str) else given
    if not (isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines)):
        raise ValueError("expected lines of text, after a |")
    rows = ["".join(line.split()).upper().replace("#", "X") for line in lines if line.strip()]
    if len(rows) < MIN_CELLS:
        raise ValueError(f"expected at least {MIN_CELLS} lines of text, after a |")
    for number, row in enumerate(rows, 1):
        if strange := set(row) - set(".XH"):
            raise ValueError(f"row {number} has '{min(strange)}'; use . for empty, X and H")
        if len(row) != len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    return rows


Drawing = Annotated[tuple[str, ...], BeforeValidator(_drawing)]
Cells = Annotated[int, Field(ge=MIN_CELLS, le=MAX_CELLS)]


class Grid(Section):
    """A world of blocks and one hand, seen as images. A typed layout sets the three sizes."""

    CELL: ClassVar[int] = 3  # pixels along a cell's side

    rows: Cells = Field(default=10, description="Cells from top to bottom.")
    columns: Cells = Field(default=10, description="Cells from left to right.")
    blocks: int = Field(default=11, ge=1, description="Blocks in a simulator's random layouts.")
    layout: Drawing | None = Field(default=None, description="The start, a line for each row.")
    target: Drawing | None = Field(default=None, description="The wanted blocks, with no hand.")
    reward: AnyCase[Literal["overlap", "distance"]] = Field(
        default="overlap", description="The simulator's reward. The planner does not use it."
    )

    @model_validator(mode="after")
    def _consistent(self) -> "Grid":
        if not (self.layout or self.target):
            if self.blocks >= self.room:
                raise fault("blocks", f"this grid has room for {self.room - 1} at most")
            return self
        if not (self.layout and self.target):
            raise fault("layout" if self.layout else "target", "give both a layout and a target")
        sizes = [(len(d), len(d[0]), "".join(d).count("X")) for d in (self.layout, self.target)]
        for key, drawing, hands in (("layout", self.layout, 1), ("target", self.target, 0)):
            if (found := "".join(drawing).count("H")) != hands:
                raise fault(
                    key, f"it must have {'one hand' if hands else 'no hand'}, H, not {found}"
                )
        if not (sizes[0][2] and sizes[0][1] >= MIN_CELLS and max(sizes[0][:2]) <= MAX_CELLS):
            raise fault("layout", f"it needs a block, and {MIN_CELLS} to {MAX_CELLS} cells a side")
        for key, have, want in zip(("rows", "columns", "blocks"), *sizes, strict=True):
            if have != want:
                raise fault("target", f"it has {want} {key}, but the layout has {have}")
            if key in self.model_fields_set and getattr(self, key) != have:
                raise fault(key, f"the layout has {have}")
            self.__dict__[key] = have  # not yet shared, so being frozen does not matter
        return self

    @property
    def room(self) -> int:
        """Cells that stacks may fill and still leave room to carry a block over them."""
        return (self.rows - 2) * self.columns

    @property
    def pixels(self) -> tuple[int, int]:
        """An image's height and width."""
        return self.CELL * self.rows, self.CELL * self.columns


class GridTask(Task):
    """A state is an image, and so is a goal."""

    grid: Grid

    @model_validator(mode="after")
    def _is_searched(self) -> "GridTask":
        if "optimizer" in self.planner.model_fields_set:
            raise fault("planner", "a grid is always planned by search, and takes no 'optimizer'")
        return self
