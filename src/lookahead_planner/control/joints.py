"""Control of joints, or of any state vector: an optimiser on one of the two rollout back ends."""

import logging
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control import boundary
from lookahead_planner.control.anchor import goal_guide
from lookahead_planner.control.coverage import unseen_goal, within_coverage
from lookahead_planner.control.interface import Plan, checked_states, with_goal
from lookahead_planner.errors import LookaheadError, require
from lookahead_planner.models.model import Model
from lookahead_planner.optimizers import OPTIMIZERS
from lookahead_planner.rollout.interface import Rollout
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

if TYPE_CHECKING:
    from lookahead_planner.rollout.torch_backend import Step

log = logging.getLogger(__name__)


class JointControl:
    """A `Control`. torch_parts: those fields of `TorchParts` that the user gave."""

    def __init__(
        self,
        task: RobotTask,
        model: "Model | Step",
        state_size: int | None,
        torch_parts: dict[str, Any],
    ) -> None:
        task = within_coverage(task, model) if isinstance(model, Model) else task
        self.task, self._model, self._state_size = task, model, state_size
        self._torch_parts, self._unseen = torch_parts, False
        self._guided = True
        self._warn_if_unseen(task)
        self._prepare(task, self._make_rollout(task), 1)

    def decide(self, state: ArrayLike, started: float, deadline: float) -> tuple[Any, bool]:
        states = checked_states(state, len(self._rollout.objective.states))
        rows = 1 if states.ndim == 1 else len(states)
        if rows != self.boundary.rows:
            self._prepare(self.task, self._rollout, rows)
        return self.boundary.decide(states, started + rows * deadline)

    @property
    def passes(self) -> int:
        return self._optimizer.passes

    @property
    def settings(self) -> Settings:
        return self._optimizer.settings

    def plan(self) -> Plan:
        return self.boundary.plan()

    def reset(self, rows: ArrayLike | None) -> None:
        self.boundary.restart(rows)

    def overrule(self, action: Doubles) -> None:
        self.boundary.overrule(action)

    def set_goal(self, goal: ArrayLike) -> None:
        if "cost" in self._torch_parts:
            raise LookaheadError("this planner uses your own cost, which has its own goal")
        task = with_goal(self.task, goal)
        if task != self.task:
            self._warn_if_unseen(task)
            self._renew(task)

    def install(self, model: Model) -> None:
        """Plan with this model, of the same robot, from the next decision on."""
        self._model = model
        self._renew(self.task)

    def _renew(self, task: RobotTask) -> None:
        """Prepare again, and go on with the same episodes."""
        before = self.boundary
        self._prepare(task, self._make_rollout(task), before.rows)
        self.boundary.continue_from(before)

    def _warn_if_unseen(self, task: RobotTask) -> None:
        """Once for each excursion: goals may come in a stream."""
        seen = self._model.seen if isinstance(self._model, Model) else None
        reason = "" if seen is None else unseen_goal(task, seen)
        if reason and not self._unseen:
            log.warning("the model can only guess there: %s", reason)
        self._unseen = bool(reason)

    def _make_rollout(self, task: RobotTask) -> Rollout:
        objective, guide = Objective.of(task, self._state_size), None
        if isinstance(self._model, Model):
            own_cost = self._torch_parts.keys() & {"cost", "terminal_cost"}
            if not own_cost:
                guide = self._model.guide_for(task) or goal_guide(self._model, task)
            was_guided, self._guided = self._guided, bool(guide)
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

    def _prepare(self, task: RobotTask, rollout: Rollout, rows: int) -> None:
        """Change over to these, or change nothing if their size is refused."""
        optimizer = OPTIMIZERS[task.planner.optimizer](rollout, task.planner, task.rate, rows)
        delay = self._model.delay if isinstance(self._model, Model) else 0.0
        self.boundary = boundary.Boundary(task, optimizer, delay)
        self.task, self._optimizer = task, optimizer
        self._rollout: Rollout = rollout
