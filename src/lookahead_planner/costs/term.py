"""What a cost term is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

# A term can look this many steps back.
PAST = 3


@dataclass(frozen=True)
class Step:
    """One step of a plan: an action, and the state that it leads to.

    state: (state,). action: (actions,), in command units.
    reference: the state and action that are wanted at this step.
    previous: the step before, up to `PAST` times over.
    disturbance: (actions,), what is estimated to add itself to the action.
    table: this step's row of the term's own `Table`, if it has one.
    """

    state: Any
    action: Any
    reference: Any = None
    previous: Any = None
    disturbance: Any = 0.0
    table: Any = None

    @property
    def position(self) -> Any:
        return self.state[..., : self.state.shape[-1] // 2]

    @property
    def velocity(self) -> Any:
        return self.state[..., self.state.shape[-1] // 2 :]


Residuals = Callable[[Step], Any]


class Table(NamedTuple):
    """Numbers that the controller lays out for each step of a plan, after the reference."""

    name: str
    columns: int


class Term(NamedTuple):
    """weights: the name of each residual's weight, or one name for all.

    lasting: it cannot be put right at once, so it stands in for the steps after a plan's last.
    """

    residuals: Residuals
    weights: str | list[str]
    lasting: bool = False
    table: Table | None = None
