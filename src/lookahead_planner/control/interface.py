"""What the controllers of joints, of grids and of exploring have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.settings import Settings
from lookahead_planner.tasks.space import Pose

if TYPE_CHECKING:
    from lookahead_planner.collision.checker import Checker
    from lookahead_planner.control.surroundings import Surroundings
    from lookahead_planner.dynamics.mechanism import Mechanism

NO_PLAN = "no plan has a finite cost: the model or cost gives NaN from here"
NO_SPACE = "this planner knows nothing of space; give its task a 'urdf'"
NO_TOOL = "only a planner with a model, whose task has a 'urdf' and a 'tool', moves a tool"


@dataclass(frozen=True)
class Plan:
    """One decision's plan. After a call with many states, each field has one more, first, axis.

    actions: (horizon, actions) in command units, or (horizon,) action numbers for a grid. The first
        is the one returned.
    states: (horizon + 1, state) or images, from the given state on or, with a delay, from the
        one predicted for when the first action takes effect. Angles run on without wrapping.
    cost: of those steps, plus the value of the last state if a value network is in use.
    """

    actions: NDArray[Any]
    states: NDArray[Any]
    cost: Any


class Control(ABC):
    """The state between decisions. What only the planning of joints has, the others refuse.

    task: with the goal and weights in force. settings: as in force.
    passes: how often the last decision unrolled the model. delay: seconds.
    surroundings: None, unless the task is spatial.
    """

    task: Any
    settings: Settings
    passes: int
    delay = 0.0
    surroundings: "Surroundings | None" = None

    @abstractmethod
    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        """The action, and whether the search ended by itself and in time."""

    @abstractmethod
    def plan(self) -> Plan | None:
        """The last decision's plan."""

    @abstractmethod
    def reset(self, rows: ArrayLike | None) -> None:
        """Start a new episode."""

    def resume(self, efforts: Doubles) -> None:  # noqa: B027
        """The new episode's arm is held up by these. Only a rigid-body model has a use for that."""

    @abstractmethod
    def overrule(self, action: Doubles) -> None:
        """This went out in place of the last decision's action."""

    @abstractmethod
    def set_goal(self, goal: ArrayLike) -> None:
        """Aim for another goal from the next decision on."""

    def follow(self, times: ArrayLike, positions: ArrayLike) -> None:
        raise LookaheadError("only a planner with a model of joints follows a trajectory")

    def set_tool_goal(self, position: ArrayLike, orientation: ArrayLike | None) -> None:
        raise LookaheadError(NO_TOOL)

    def follow_tool(
        self, times: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None
    ) -> None:
        raise LookaheadError(NO_TOOL)

    def set_obstacles(self, obstacles: Mapping[str, Any]) -> None:
        self._space().set(obstacles)

    def tool_pose(self, positions: ArrayLike) -> tuple[Doubles, Doubles]:
        return self._space().tool_pose(positions)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        raise LookaheadError("only a planner with a model of joints has weights")

    def predict(self, state: ArrayLike, actions: ArrayLike) -> Any:
        raise LookaheadError("a planner with no model cannot predict")

    def uncertainty(self) -> float | None:
        return None

    @property
    def weights(self) -> dict[str, float]:
        return {}

    @property
    def reference(self) -> Doubles:
        return np.zeros(0)

    @property
    def route(self) -> Doubles:
        return np.zeros((0, 0))

    @property
    def disturbance(self) -> Doubles:
        return np.zeros(0)

    @property
    def mechanism(self) -> "Mechanism | None":
        return None

    @property
    def checker(self) -> "Checker | None":
        return self.surroundings.checker if self.surroundings else None

    @property
    def tool_goal(self) -> Pose | None:
        return None

    @property
    def obstruction(self) -> str:
        return ""

    def _space(self) -> "Surroundings":
        if self.surroundings is None:
            raise LookaheadError(NO_SPACE)
        return self.surroundings


def numbers(name: str, given: Any) -> Doubles:
    """A float64 copy of a list, an array or a torch tensor."""
    try:
        plain = given.detach().cpu().numpy() if hasattr(given, "detach") else given
        return np.array(plain, float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise LookaheadError(f"the {name} is not an array of numbers: {given!r:.60}") from None


def checked_states(given: ArrayLike, size: int, filtered: bool = False) -> Doubles:
    """One finite state, (size,), or many, (n, size). filtered: a velocity may be NaN."""
    array = numbers("state", given)
    if array.ndim not in (1, 2) or array.shape[-1] != size or not array.size:
        raise LookaheadError(
            f"a state has shape ({size},), positions then velocities, or (n, {size}) for many; "
            f"this one has shape {array.shape}"
        )
    # For one state, Python's own test is several times quicker than numpy's.
    if not (
        all(map(math.isfinite, array.tolist())) if array.ndim == 1 else np.isfinite(array).all()
    ):
        table = array.reshape(-1, size)
        good = np.isfinite(table)
        if filtered:
            good[:, size // 2 :] |= np.isnan(table[:, size // 2 :])
        if not good.all():
            bad = good.all(1).argmin()
            where = "the state" if array.ndim == 1 else f"state {bad}"
            raise LookaheadError(f"{where} is not finite: {table[bad].tolist()}")
    return array
