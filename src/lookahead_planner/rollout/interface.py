"""What an optimiser asks of a rollout back end."""

from typing import NamedTuple, Protocol

import numpy as np

from lookahead_planner.arrays import Floats, Indices
from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.model import Guide
from lookahead_planner.rollout.objective import Objective

MAX_PLAN_NUMBERS = 100_000_000


class Batch(NamedTuple):
    """Plans for some states. Plans lie along the last axis, which is what vector lanes load.

    states: (rows, state). previous: the last command of each row, (rows, actions).
    plans, gradients: (rows, horizon, actions, plans), in command units.
    costs: (rows, plans).
    handover: the step from which the experience network fills in each plan, (plans,).
    """

    states: Floats
    previous: Floats
    plans: Floats
    gradients: Floats
    costs: Floats
    handover: Floats

    @classmethod
    def zeros(cls, objective: Objective, rows: int, horizon: int, plans: int) -> "Batch":
        """An empty batch. One that is too large is refused before memory is taken."""
        shape = (rows, horizon, len(objective.actions), plans)
        if rows * horizon * shape[2] * plans > MAX_PLAN_NUMBERS:
            raise LookaheadError(
                f"{rows} states x {horizon} steps x {shape[2]} commands x {plans} samples is over "
                f"the limit of {MAX_PLAN_NUMBERS:,} numbers; lower one of them"
            )
        return cls(
            states=np.zeros((rows, len(objective.states)), np.float32),
            previous=np.zeros((rows, shape[2]), np.float32),
            plans=np.zeros(shape, np.float32),
            gradients=np.zeros(shape, np.float32),
            costs=np.zeros((rows, plans), np.float32),
            handover=np.full(plans, horizon, np.float32),
        )


class Rollout(Protocol):
    """Unrolls a world model, and uses the guide's value and experience networks if it has one."""

    objective: Objective
    guide: Guide | None

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """Fill in `batch.costs`, and `batch.gradients` if asked, for these rows.

        The plans are changed in place to what was unrolled: with `propose`, the experience
        network's actions from `batch.handover` on; and always, each action inside its limits.
        A cost that is not finite becomes infinity, so that its plan ranks last.
        """

    def workers(self, batch: Batch, rows: int) -> int:
        """How many threads would pay off for this many rows. They may then `evaluate` at once."""

    def predict(self, state: Floats, previous: Floats, actions: Floats) -> tuple[Floats, float]:
        """One plan's states, (horizon + 1, state), and cost. actions: (horizon, actions)."""
