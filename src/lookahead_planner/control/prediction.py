"""Unroll given actions: a decision's plan, the commands that are under way, or a user's own."""

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.control.interface import checked_states, numbers
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import LookaheadError
from lookahead_planner.rollout.interface import MAX_PLAN_NUMBERS, Batch, Rollout


class Unroller:
    """For one plan of so many steps from each of a batch's states, under its disturbances."""

    def __init__(self, rollout: Rollout, batch: Batch, steps: int) -> None:
        self._rollout, self._source, self._rows = rollout, batch, np.arange(len(batch.history))
        self._batch = Batch.of(rollout, len(self._rows), steps, 1, paths=True)
        if steps == batch.plans.shape[1]:
            self._batch = self._batch._replace(reference=batch.reference, weights=batch.weights)
        self._batch = self._batch._replace(disturbances=batch.disturbances)
        rollout.prepare(self._batch, False)

    def __call__(self, actions: Doubles | Floats, sent: bool = False) -> tuple[Doubles, Floats]:
        """How far the state has moved, (rows, steps + 1, state), and the costs.

        actions: (rows, steps, actions). sent: they are not to be held to the last command's rate.
        """
        batch = self._batch
        batch.history[:], batch.plans[..., 0] = self._source.history, actions
        if sent:
            batch.previous[:] = actions[:, 0]
        self._rollout.evaluate(batch, self._rows, False, False)
        moved = np.zeros((len(actions), actions.shape[1] + 1, batch.paths.shape[2]))
        moved[:, 1:] = batch.paths[..., 0] - batch.states[:, None]
        return moved, batch.costs[:, 0]

    def smooth_past(self) -> None:
        """Make the source's earlier states those that the model says led to its present ones.

        Differences between states are then free of sensor noise and of the model's own error,
        which a limit on jerk would magnify by the rate's square. It takes an unroller of one step.
        """
        batch, history, actions = self._batch, self._source.history, self._batch.plans.shape[2]
        batch.start_from(history[:, -2, actions:], self._source.previous)
        batch.plans[:, 0, :, 0] = self._source.previous
        self._rollout.evaluate(batch, self._rows, False, False)
        miss = self._source.states - batch.paths[:, 0, :, 0]
        history[:, :-1, actions:] += np.nan_to_num(miss, posinf=0, neginf=0)[:, None]


def predict(rollout: Rollout, turns: Turns, state: ArrayLike, actions: ArrayLike) -> Doubles:
    """`Planner.predict`."""
    objective, size = rollout.objective, rollout.size
    states, plans = checked_states(state, objective.size), numbers("list of actions", actions)
    plans = plans if plans.size else plans.reshape(*states.shape[:-1], 0, objective.actions)
    wanted = (*states.shape[:-1], "steps", objective.actions)
    if plans.ndim != len(wanted) or (*plans.shape[:-2], "steps", plans.shape[-1]) != wanted:
        shape = ", ".join(map(str, wanted))
        raise LookaheadError(f"the actions have shape {plans.shape}, and must have ({shape})")
    if not np.isfinite(plans).all():
        raise LookaheadError("the actions are not finite")
    if plans.size // objective.actions * size > MAX_PLAN_NUMBERS:
        raise LookaheadError(f"the path is over the limit of {MAX_PLAN_NUMBERS:,} numbers")
    table = plans if states.ndim > 1 else plans[None]
    path = np.zeros((len(table), table.shape[1] + 1, size))
    path[:, 0, : objective.size] = states
    with np.errstate(all="ignore"):
        for t in range(table.shape[1]):
            path[:, t + 1] = turns.step(rollout.step, path[:, t], table[:, t])
    return path[..., : objective.size] if states.ndim > 1 else path[0, :, : objective.size]
