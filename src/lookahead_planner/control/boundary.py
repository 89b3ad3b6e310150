"""Where a user's float64 states enter the search and its actions leave. The clamp comes last."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.control.delay import DelayBuffer
from lookahead_planner.control.interface import NO_PLAN, Plan
from lookahead_planner.control.trim import Trim
from lookahead_planner.errors import LookaheadError, PlanningError
from lookahead_planner.optimizers.base import Best, Optimizer
from lookahead_planner.rollout.compiler import bind, compiled
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.tasks.robot import RobotTask

Search = Callable[[float], bool]


class Boundary:
    """Holds each row's last command exactly, so that limits hold whatever float32 rounds to.

    With a delay, the search starts from where the commands that are under way will have led.
    """

    def __init__(self, task: RobotTask, optimizer: Optimizer, delay: float = 0.0) -> None:
        self._task, self._optimizer = task, optimizer
        self.rows = len(optimizer.batch.states)
        joints = [joint for joint in task.joints.values() if joint.command]
        changes = [(joint.command_rate or math.inf) / task.rate for joint in joints]
        self._limits = np.column_stack([list(task.commanded.values()), changes])
        self._last = np.zeros((self.rows, len(joints)))
        self._states = np.zeros(optimizer.batch.states.shape)
        self._fresh: Mask | None = np.ones(self.rows, bool)
        self._underway = DelayBuffer(delay * task.rate, *self._last.shape) if delay else None
        guide, self._trim = optimizer.rollout.guide, None
        if guide and guide.pace is not None and task.interface == "effort":
            self._trim = Trim(task, guide.anchor, guide.pace, self.rows)
        self._inward = (optimizer.rollout.objective, optimizer.batch, self._last)
        self._outward = (optimizer.best, self._limits, self._last)
        self._enter = bind(_enter, *self._inward, self._states)
        self._leave = bind(_leave, *self._outward)

    def restart(self, rows: Any = None) -> Mask:
        """Mark rows, by numbers or a mask, as starting a new episode. Return all that do."""
        fresh = np.zeros(self.rows, bool) if self._fresh is None else self._fresh
        try:
            fresh[slice(None) if rows is None else np.asarray(rows) if np.size(rows) else []] = True
        except IndexError as error:
            raise LookaheadError(f"cannot reset these rows of {self.rows}: {error}") from None
        self._fresh = fresh
        return fresh

    def continue_from(self, other: "Boundary") -> None:
        """Take over another's last commands and plans, cut or extended to this horizon."""
        theirs = other._optimizer.best.plans
        steps = np.minimum(np.arange(self._optimizer.horizon), theirs.shape[1] - 1)
        self._optimizer.best.plans[:] = theirs[:, steps]
        self._last[:], self._fresh = other._last, other._fresh
        self._underway = other._underway
        if self._trim and other._trim:
            self._trim.efforts = other._trim.efforts

    def decide(
        self, states: Doubles, until: float, search: Search | None = None
    ) -> tuple[Doubles, bool]:
        """The actions, and whether the search ended by itself before the time `until`.

        search: fills in the optimiser's best plans, in place of its own `decide`.
        """
        self._admit(states)
        finished, actions = (search or self._optimizer.decide)(until), self._release()
        if actions is None:
            raise PlanningError(NO_PLAN)
        return actions, finished and perf_counter() <= until

    def overrule(self, actions: Doubles) -> None:
        """These went out in place of the last decision's."""
        self._last[:] = actions
        if self._underway:
            self._underway.overrule(self._last)

    def _admit(self, states: Doubles) -> None:
        """Put states into the batch, each with its last command."""
        table = states.reshape(self.rows, -1)
        if self._fresh is not None:
            self._last[self._fresh] = self._task.idle_command(table[self._fresh])
            self._optimizer.batch.previous[:] = self._last
            self._optimizer.reset(self._fresh)
            if self._underway:
                self._underway.restart(self._fresh, self._last[self._fresh])
            if self._trim:
                self._trim.restart(self._fresh)
            self._fresh = None
        self._enter(*self._inward, table)
        if self._trim:
            self._trim.follow(table)
        if self._underway:
            states = self._look_ahead(self._underway, table).reshape(states.shape)
        self._states = states

    def _look_ahead(self, underway: DelayBuffer, table: Doubles) -> Doubles:
        """Move the batch's states on by the delay, and return them in the user's own angles."""
        batch, ahead = self._optimizer.batch, table.copy()
        for row, actions in enumerate(underway.acting()[:, 1:].astype(np.float32)):
            path, _ = self._optimizer.rollout.predict(batch.states[row], actions[0], actions)
            batch.states[row] = path[-2] + underway.fraction * (path[-1] - path[-2])
            ahead[row] += batch.states[row] - path[0]
        return ahead

    def _release(self) -> Doubles | None:
        """Each best plan's first action, inside its limits; None if a row has no finite plan."""
        if self._trim:
            self._optimizer.best.plans[:, 0] += self._trim.efforts
        if not self._leave(*self._outward):
            return None
        if self._underway:
            self._underway.add(self._last)
        return (self._last[0] if self._states.ndim == 1 else self._last).copy()

    def plan(self) -> Plan:
        """The last decision's plan."""
        batch, plans = self._optimizer.batch, self._optimizer.best.plans
        rows = zip(batch.states, batch.previous, plans, strict=True)
        paths, costs = zip(*(self._optimizer.rollout.predict(*row) for row in rows), strict=True)
        actions = plans.astype(float).clip(self._limits[:, 0], self._limits[:, 1])
        actions[:, 0] = self._last
        path = np.array(paths, float)
        path = (path - path[:, :1]) + self._states.reshape(self.rows, 1, -1)
        if self._states.ndim == 1:
            return Plan(actions[0], path[0], costs[0])
        return Plan(actions, path, np.array(costs))


@compiled
def _enter(objective: Objective, batch: Batch, last: Doubles, states: Doubles) -> None:
    for row in range(len(states)):
        for i in range(states.shape[1]):
            x = states[row, i]
            # An angle of many turns has no precision left in float32, so it is wrapped first.
            turns = np.rint(x / math.tau) if objective.states[i].wraps else 0.0
            batch.states[row, i] = x - math.tau * turns
        for a in range(last.shape[1]):
            batch.previous[row, a] = last[row, a]


@compiled
def _leave(best: Best, limits: Doubles, last: Doubles) -> bool:
    """limits: (actions, 3), the lowest and highest command, and its largest change."""
    for row in range(len(last)):
        if not math.isfinite(best.costs[row]):
            return False
    for row in range(len(last)):
        for a in range(last.shape[1]):
            low, high, change = limits[a, 0], limits[a, 1], limits[a, 2]
            u = min(max(best.plans[row, 0, a], last[row, a] - change), last[row, a] + change)
            last[row, a] = min(max(u, low), high)
    return True
