"""What an optimiser asks of a rollout back end."""

from typing import NamedTuple, Protocol

import numpy as np

from lookahead_planner.arrays import Doubles, Floats, Indices
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.term import PAST
from lookahead_planner.errors import LookaheadError
from lookahead_planner.guidance.parts import Guidance

MAX_PLAN_NUMBERS = 100_000_000


class Feedback(NamedTuple):
    """To each action of a row's plans is added `gains @ (z - nominal z)`.

    nominal: (rows, PAST + horizon, frame). gains: (rows, horizon, actions, z).
    places: (z,), of the numbers that are fed back, counted from the start of the action's frame.
    lengths: (rows,), the steps to unroll. The last of them has the weights of the horizon's last.
    """

    nominal: Floats
    gains: Floats
    places: Indices
    lengths: Indices


NO_FEEDBACK = Feedback(
    np.zeros((0,) * 3, "f4"), np.zeros((0,) * 4, "f4"), *np.zeros((2, 0), np.int64)
)


class Batch(NamedTuple):
    """Plans for some states. Plans lie along the last axis, which is what vector lanes load.

    history: (rows, PAST, actions + state), the last commands, each with the state that it led to.
    disturbances: (rows, actions), which the dynamics get on top of each action.
    reference: (horizon, actions + state or more), what is wanted at each step, and terms' tables.
    weights: (horizon, residuals + 1). The last is the cost of a step far from the goal.
    plans, gradients: (rows, horizon, actions, plans), in command units.
    costs: (rows, plans).
    handover: the step from which the policy fills in each plan, (plans,).
    paths: (rows, horizon, state, plans), the states that the plans lead to, if it has any rows.
    """

    history: Floats
    disturbances: Floats
    reference: Floats
    weights: Floats
    plans: Floats
    gradients: Floats
    costs: Floats
    handover: Floats
    paths: Floats
    feedback: Feedback = NO_FEEDBACK

    @classmethod
    def of(
        cls, rollout: "Rollout", rows: int, horizon: int, plans: int, paths: bool = False
    ) -> "Batch":
        """With the task's own goal and weights. One that is too large is refused at once."""
        objective, actions = rollout.objective, rollout.objective.actions
        check_size(rows, horizon, actions + rollout.size * paths, plans)
        goal = np.append(objective.goal.action, objective.goal.state)
        goal = np.pad(goal, (0, objective.width - len(goal)))
        weights = objective.weights[np.append(objective.columns, -1)]
        return cls(
            history=np.zeros((rows, PAST, actions + rollout.size), np.float32),
            disturbances=np.zeros((rows, actions), np.float32),
            reference=np.tile(goal.astype(np.float32), (horizon, 1)),
            weights=np.tile(weights.astype(np.float32), (horizon, 1)),
            plans=np.zeros((rows, horizon, actions, plans), np.float32),
            gradients=np.zeros((rows, horizon, actions, plans), np.float32),
            costs=np.zeros((rows, plans), np.float32),
            handover=np.full(plans, horizon, np.float32),
            paths=np.zeros((rows * paths, horizon, rollout.size, plans), np.float32),
        )

    @property
    def states(self) -> Floats:
        """(rows, state), which the plans start from."""
        return self.history[:, -1, self.plans.shape[2] :]

    @property
    def previous(self) -> Floats:
        """(rows, actions), the last commands."""
        return self.history[:, -1, : self.plans.shape[2]]

    def start_from(self, states: Floats, previous: Floats) -> None:
        """As if each row had long been in this state, under this command."""
        self.states[:], self.previous[:] = states, previous
        self.history[:] = self.history[:, -1:]


def check_size(rows: int, horizon: int, numbers: int, plans: int) -> None:
    if rows * horizon * numbers * plans > MAX_PLAN_NUMBERS:
        raise LookaheadError(
            f"{rows} states x {horizon} steps x {numbers} numbers x {plans} samples is over "
            f"the limit of {MAX_PLAN_NUMBERS:,} numbers; lower one of them"
        )


class Rollout(Protocol):
    """Unrolls dynamics, adds up the terms, and uses a policy and a terminal cost if it has them.

    size: of the state of the dynamics.
    """

    objective: Objective
    guidance: Guidance | None
    size: int

    def prepare(self, batch: Batch, gradients: bool) -> None:
        """Compile now what it takes to `evaluate` a batch like this one."""

    def evaluate(self, batch: Batch, rows: Indices, gradients: bool, propose: bool) -> None:
        """Fill in `batch.costs`, any `batch.paths`, and `batch.gradients` if asked, for these rows.

        The plans are changed in place to what was unrolled: with any feedback; with `propose`, the
        policy's actions from `batch.handover` on; and always, each action inside its bounds.
        A cost that is not finite becomes infinity, so that its plan ranks last.
        """

    def step(self, states: Doubles, actions: Doubles) -> Doubles:
        """The dynamics alone: (n, state), (n, actions) -> the next states."""

    def workers(self, batch: Batch, rows: int) -> int:
        """How many threads would pay off for this many rows. They may then `evaluate` at once."""
