"""What a controller aims for: a reference and weights, and the guidance that holds for them."""

import logging

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.coverage import trusted_positions, unseen_goal
from lookahead_planner.control.reference import Reference, Trajectory
from lookahead_planner.control.search import Parts, with_lqr
from lookahead_planner.control.weights import Weights
from lookahead_planner.costs.objective import Objective
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.model import Model
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)


class Aim:
    """guidance: the model's own, if it was fitted for the goal and weights that are in force."""

    def __init__(
        self, task: RobotTask, objective: Objective, model: Model | None, parts: Parts
    ) -> None:
        self._first, self._parts = task, parts
        self._goal: Doubles | None = None  # the last that was sent
        self._task: RobotTask | None = task
        self._seen, self._unseen = model.seen if model and not model.mechanism else None, False
        trusted = None if self._seen is None else trusted_positions(task, self._seen)
        dynamics = model.dynamics if model and objective.jointed else None
        self.reference, self.weights = Reference(task, dynamics, trusted), Weights(objective)
        self._trained: tuple[Guidance, list[list[float]], list[list[float]]] | None = None
        self.guidance: Guidance | None = None
        if model:
            self.install(model)
            self._warn_if_unseen(True)
            if model.guidance and not self.guidance:
                self._warn_left_out()

    @property
    def task(self) -> RobotTask:
        """With the goal, or the trajectory's last point, and the weights that are in force."""
        if self._task is None:
            task = self._first.with_weights(self.weights.named)
            self._task = task if self._goal is None else task.with_goal(self._goal.tolist())
        return self._task

    def install(self, model: Model) -> None:
        """Take this model's guidance, and its mechanism."""
        self.reference.install(model.mechanism)
        parts, task, self._trained = self._parts, self.task, None
        if parts.size is not None:
            self.guidance = model.guidance
            return
        if not (task.spatial or parts.terms or parts.torch.keys() - {"device"}):
            if not parts.grows(model):
                task = _as_trained(task, model)
            if guidance := with_lqr(model.guidance_for(task), model.dynamics, task):
                goal = [joint.target for joint in task.joints.values()]
                self._trained = guidance, [goal], [list(task.weights.values())]
        self.guidance = self.guidance_for(None, None)

    def guidance_for(
        self, trajectory: Trajectory | None, weights: Doubles | None
    ) -> Guidance | None:
        """weights: as `Weights.values`. For None, what is in force stands."""
        if not self._trained:
            return None
        times, positions = trajectory or (self.reference.times, self.reference.positions)
        weights = self.weights.values if weights is None else weights
        guidance, *trained = self._trained
        same = times[-1] == 0 and [positions.tolist(), weights[:, :-1].tolist()] == trained
        return guidance if same else None

    def change(
        self, trajectory: Trajectory | None, weights: Doubles | None, guidance: Guidance | None
    ) -> None:
        """From the next decision on. guidance: `guidance_for` them."""
        if guidance is None and self.guidance and self.guidance.value:
            self._warn_left_out()
        self.guidance, self._task = guidance, None
        if weights is not None:
            self.weights.use(weights)
        if trajectory:
            self.reference.follow(*trajectory)
            self._goal = trajectory[1][-1]
            self._warn_if_unseen(self.reference.beyond)

    def head_for(self, goal: Doubles) -> None:
        """This is the task's goal now, though the reference has yet to be led there."""
        self._goal, self._task = goal, None

    def write(self, batch: Batch, states: Doubles, delay: float, tail: float) -> None:
        """Lay them out for a decision from these states."""
        if self._parts.size is None:
            self.reference.advance(batch.reference, states, delay)
        self.weights.write(batch.weights, tail)

    def forget_layout(self) -> None:
        """The next decision has another batch."""
        self.reference.forget_layout()
        self.weights.use(self.weights.values)

    def _warn_left_out(self) -> None:
        if not self._parts.learning:
            log.warning(
                "the value and policy networks were fitted for another cost, goal or limits, so "
                "they are left out, and decisions take longer"
            )

    def _warn_if_unseen(self, beyond: bool) -> None:
        """Once for each excursion: goals may come in a stream."""
        if self._seen is None or not beyond:
            self._unseen = False
        elif not self._unseen and (reason := unseen_goal(self.task, self._seen)):
            log.warning("the model can only guess there: %s", reason)
            self._unseen = True


def _as_trained(task: RobotTask, model: Model) -> RobotTask:
    """The task with the goal and weights of the model's purpose, as far as that has them."""
    own = [model.purpose.get(name, {}) for name in task.joints]
    weights = {
        f"{name}.{key}": stated.get("cost", {}).get(key, 0.0)
        for (name, joint), stated in zip(task.joints.items(), own, strict=True)
        for key, _ in joint.cost
    }
    return task.with_weights(weights).with_goal([stated.get("goal", 0.0) for stated in own])
