"""`Planner`: state in, action out."""

import logging
import math
import os
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookahead_planner import boundary
from lookahead_planner.errors import LookaheadError, PlanningError, require
from lookahead_planner.models.file import load_model
from lookahead_planner.models.model import Model
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.rollout.interface import Rollout
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.settings import Settings
from lookahead_planner.task import Task
from lookahead_planner.task_file import TaskSource, load_task, validate

if TYPE_CHECKING:
    from lookahead_planner.rollout.torch_backend import Step

log = logging.getLogger(__name__)

DEADLINE_SHARE = 0.5


@dataclass(frozen=True)
class Plan:
    """One decision's plan. After a call with many states, each field has one more, first, axis.

    actions: (horizon, actions), in command units; the first is the one returned.
    states: (horizon + 1, state), from the given state on. Angles run on without wrapping.
    cost: of those steps, plus the value of the last state if a value network is in use.
    """

    actions: NDArray[np.float64]
    states: NDArray[np.float64]
    cost: Any


class Planner:
    """Plans through a world model. A state is every position, then every velocity.

    deadline: seconds for a decision, for each state in the call; `math.inf` makes runs repeatable.
    decisions, missed_deadlines: counts since the planner was made.
    decision_time: seconds that the last call of `act` took.
    """

    def __init__(
        self,
        task: Task,
        model: "Model | Step",
        state_size: int | None = None,
        **torch_parts: Any,
    ) -> None:
        self.task, self._model, self._state_size = task, model, state_size
        self._torch_parts = {key: part for key, part in torch_parts.items() if part is not None}
        self.deadline = task.planner.deadline or DEADLINE_SHARE / task.rate
        self.decisions = self.missed_deadlines = 0
        self.decision_time = 0.0
        self._plan: Plan | None = None
        self._rollout = self._make_rollout(task)
        self._resize(1)

    @classmethod
    def load(
        cls,
        task: TaskSource,
        model: "str | os.PathLike[str] | Step | None" = None,
        *,
        cost: "Step | None" = None,
        terminal_cost: Any = None,
        device: Any = None,
        **settings: Any,
    ) -> "Planner":
        """A planner for a shipped task's name, a task file, or a mapping with a task file's keys.

        model: a model file, or a torch function (states, actions) -> next states; by default the
            task's own. cost, terminal_cost, device: see `TorchParts`.
        settings: replace keys of the task's `planner` part.
        """
        task = load_task(task)
        chosen = validate(Settings, task.planner.model_dump(exclude_unset=True) | settings)
        task = task.model_copy(update={"planner": chosen})
        source = task.model if model is None else model
        if source is None:
            raise LookaheadError("the task names no model file; give one, or `lookahead train` one")
        world = source if callable(source) else load_model(Path(source).expanduser(), task)
        return cls(task, world, cost=cost, terminal_cost=terminal_cost, device=device)

    @classmethod
    def from_torch(
        cls,
        model: "Step",
        cost: "Step",
        *,
        state_size: int,
        command: ArrayLike,
        rate: float | None = None,
        terminal_cost: Any = None,
        device: Any = None,
        **settings: Any,
    ) -> "Planner":
        """A planner for any state vector, with no task file. It uses MPPI unless told otherwise.

        command: [low, high] for each action. rate: decisions a second; without it, and without a
        `deadline`, decisions take as long as they need.
        """
        limits = boundary.numbers("command", command)
        if limits.shape[-1:] != (2,) or not 1 <= state_size <= boundary.MAX_STATE_SIZE:
            raise LookaheadError(
                "give [low, high] for each command, "
                f"and a state size from 1 to {boundary.MAX_STATE_SIZE}"
            )
        joints = {
            str(i): {"command": pair} for i, pair in enumerate(limits.reshape(-1, 2).tolist())
        }
        keys = {"rate": rate or 20, "joints": joints, "planner": {"optimizer": "mppi"} | settings}
        parts = {"cost": cost, "terminal_cost": terminal_cost, "device": device}
        planner = cls(load_task(keys), model, state_size, **parts)
        if rate is None and planner.task.planner.deadline is None:
            planner.deadline = math.inf
        return planner

    def act(self, state: ArrayLike) -> NDArray[np.float64]:
        """The action for a state, (state,) -> (actions,), or for many, (n, state) -> (n, actions).

        Each row keeps its own plan from call to call; another number of rows starts afresh.
        """
        started = perf_counter()
        states = boundary.states(state, len(self._rollout.objective.states))
        rows = 1 if states.ndim == 1 else len(states)
        if rows != self._boundary.rows:
            self._resize(rows)
        self._boundary.enter(states)
        self._plan, self._decided = None, False
        until = started + rows * self.deadline
        finished = self._optimizer.decide(until)
        actions = self._boundary.leave()
        if actions is None:
            raise PlanningError("no plan has a finite cost: the model or cost gives NaN from here")
        self._decided = True
        self.decision_time = perf_counter() - started
        self.decisions += 1
        self.missed_deadlines += not finished or started + self.decision_time > until
        return actions

    @property
    def plan(self) -> Plan | None:
        """The last decision's plan; None before the first of an episode."""
        if self._plan is None and self._decided:
            self._plan = Plan(*self._boundary.plan())
        return self._plan

    @property
    def passes(self) -> int:
        """How many times the last decision unrolled its plans."""
        return self._optimizer.passes

    def reset(self, rows: ArrayLike | None = None) -> None:
        """Start a new episode, from the stop command; of many states, only for `rows` if given."""
        self._boundary.restart(rows)
        self._plan, self._decided = None, False

    def set_goal(self, positions: ArrayLike) -> None:
        """Aim for these positions, one for each joint, from the next decision on."""
        if "cost" in self._torch_parts:
            raise LookaheadError("this planner uses your own cost, which has its own goal")
        goals = np.atleast_1d(boundary.numbers("goal", positions))
        if goals.shape != (len(self.task.joints),):
            raise LookaheadError(
                f"a goal is one position for each of {list(self.task.joints)}, "
                f"not an array of shape {goals.shape}"
            )
        keys = self.task.model_dump(exclude_unset=True)
        for joint, goal in zip(keys["joints"].values(), goals.tolist(), strict=True):
            joint["goal"] = goal
        task = load_task(keys)
        if task != self.task:
            plan, before = self.plan, self._boundary
            self._rollout, self.task = self._make_rollout(task), task
            self._resize(before.rows)
            self._boundary.continue_from(before)
            self._plan = plan

    def _make_rollout(self, task: Task) -> Rollout:
        objective, guide = Objective.of(task, self._state_size), None
        if isinstance(self._model, Model):
            own_cost = self._torch_parts.keys() & {"cost", "terminal_cost"}
            guide = None if own_cost else self._model.guide_for(task)
            was_guided = task is self.task or self._rollout.guide
            if self._model.guide and not guide and was_guided:
                log.warning(
                    "the value and experience networks were fitted for another cost, goal or "
                    "limits, so they are left out; `lookahead train` refits them"
                )
            if not self._torch_parts:
                return KernelRollout(self._model.world, objective, guide, task.planner.threads)
        require("torch", "train")
        from lookahead_planner.rollout.torch_backend import TorchParts, TorchRollout

        world = self._model.world if isinstance(self._model, Model) else self._model
        return TorchRollout(world, objective, guide, TorchParts(**self._torch_parts))

    def _resize(self, rows: int) -> None:
        settings = self.task.planner
        self._optimizer = OPTIMIZERS[settings.optimizer](
            self._rollout, settings, self.task.rate, rows
        )
        self._boundary = boundary.Boundary(self.task, self._optimizer)
        self._plan, self._decided = None, False
