"""`Planner`: state in, action out."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.blocks.control import GridControl
from lookahead_planner.blocks.model import GridModel
from lookahead_planner.control.controller import Controller
from lookahead_planner.control.disturbance import most_disturbance
from lookahead_planner.control.gym import GymController
from lookahead_planner.control.interface import Control, Plan, numbers
from lookahead_planner.control.search import Parts
from lookahead_planner.costs.term import Residuals
from lookahead_planner.costs.user import with_terms
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.choice import explorer_for
from lookahead_planner.files import check_destination
from lookahead_planner.model import Model
from lookahead_planner.model_file.file import load_model, save_model, with_body
from lookahead_planner.smoothing import added_delay
from lookahead_planner.tasks.file import SHIPPED, TaskSource, load_task, validate
from lookahead_planner.tasks.grid import GridTask
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings
from lookahead_planner.tasks.space import Obstacle, Pose

if TYPE_CHECKING:
    from lookahead_planner.collision.checker import Checker
    from lookahead_planner.learning.online.hyperparameters import Hyperparameters
    from lookahead_planner.learning.online.learner import Learner
    from lookahead_planner.learning.online.refitter import Refitter
    from lookahead_planner.rollout.torch_backend import Step

DEADLINE_SHARE = 0.5
MAX_STATE_SIZE = 100_000


class Planner:
    """Plans through a world model. A state is every position, then every velocity, or an image.

    deadline: seconds for a decision, for each state in the call; `math.inf` makes runs repeatable.
    learner: with `learn`, its counts, and whether it fits in the `background`.
    delay: seconds from a command to its effect, which plans allow for.
    spline_delay: the part of that which is not the robot's, but comes of `smoothed`.
    decisions, missed_deadlines: counts since the planner was made.
    decision_time: seconds that the last call of `act` took.
    model_file: the one that it was loaded from, if any.
    """

    model_file: Path | None = None

    def __init__(
        self,
        task: AnyTask,
        model: "Model | GridModel | Step | None",
        state_size: int | None = None,
        learn: "bool | Hyperparameters" = False,
        terms: Sequence[Residuals] = (),
        smoothed: bool = False,
        **torch_parts: Any,
    ) -> None:
        self._smoothed = model.smoothed if isinstance(model, Model) else smoothed
        self.spline_delay = 0.0
        if smoothed and isinstance(task, RobotTask):
            self.spline_delay = added_delay(task.rate, task.smoothing, self._smoothed)
            own = model.delay if isinstance(model, Model) else 0.0
            delay = self.spline_delay + (own if task.planner.delay is None else task.planner.delay)
            settings = task.planner.model_copy(update={"delay": delay})
            task = task.model_copy(update={"planner": settings})
            if isinstance(model, Model) and task.interface == "position" and not model.smoothed:
                model = model.without_velocities()
        torch_parts = {key: part for key, part in torch_parts.items() if part is not None}
        self.learner = _learner(task, model, bool(torch_parts), learn) if learn else None
        self.model = self.learner.model if self.learner else model
        parts = Parts(size=state_size, learning=bool(learn), torch=torch_parts)
        self._control = _control(task, self.model, terms, parts)
        self.delay = self._control.delay
        self.deadline = task.planner.deadline or (
            math.inf if isinstance(task, GymTask) else DEADLINE_SHARE / task.rate
        )
        self.decisions = self.missed_deadlines = 0
        self.decision_time = 0.0
        self._plan: Plan | None = None
        self._decided = False

    @classmethod
    def load(
        cls,
        task: TaskSource,
        model: "str | os.PathLike[str] | Step | None" = None,
        *,
        learn: "bool | Hyperparameters" = False,
        terms: Sequence[Residuals] = (),
        cost: "Step | None" = None,
        terminal_cost: Any = None,
        device: Any = None,
        smoothed: bool = False,
        **settings: Any,
    ) -> "Planner":
        """A planner for a shipped task's name, a task file, or a mapping with a task file's keys.

        model: a model file, or a torch function (states, actions) -> next states; by default the
            task's own. cost, terminal_cost, device: see `TorchParts`.
        learn: improve the model with what `observe` is given. A shipped one is not started from,
            unless the task's arm would fall without it.
        terms: functions from a `Step` to residuals, whose squares are added to the cost.
        smoothed: its actions go out along the task's spline, as a robot's node sends them.
        settings: replace keys of the task's `planner` part.
        """
        task = load_task(task)
        chosen = validate(Settings, task.planner.model_dump(exclude_unset=True) | settings)
        task = task.model_copy(update={"planner": chosen})
        parts: dict[str, Any] = {"cost": cost, "terminal_cost": terminal_cost, "device": device}
        parts |= {"terms": terms, "smoothed": smoothed}
        shipped = task.model and task.model.parent == SHIPPED and not _would_fall(task)
        if learn and model is None and (task.model is None or shipped):
            return cls(task, None, learn=learn, **parts)
        source = task.model if model is None else model
        if source is None and isinstance(task, GridTask):  # the shipped one holds for any size
            source = load_task("blockworld").model
        if source is None:
            raise LookaheadError(
                "the task names no model file; pass one with --model, add its 'model' key, "
                "or start from nothing with --learn"
            )
        if callable(source):
            return cls(task, source, learn=learn, **parts)
        file = Path(os.path.expanduser(source))
        planner = cls(task, load_model(file, task), learn=learn, **parts)
        planner.model_file = file
        return planner

    @classmethod
    def explorer(cls, task: TaskSource, seed: int = 0) -> "Planner":
        """A planner with no model and no plan, which moves one robot about to collect data."""
        return cls(load_task(task).model_copy(update={"planner": Settings(seed=seed)}), None)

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
        if not (callable(model) and callable(cost)):
            raise LookaheadError("the model and the cost must be functions of (states, actions)")
        limits = numbers("command", command)
        if limits.shape[-1:] != (2,) or state_size not in range(1, MAX_STATE_SIZE + 1):
            raise LookaheadError(
                f"give [low, high] for each command, and a state size from 1 to {MAX_STATE_SIZE}"
            )
        joints = {
            str(i): {"command": pair} for i, pair in enumerate(limits.reshape(-1, 2).tolist())
        }
        keys = {
            "rate": 20 if rate is None else rate,
            "joints": joints,
            "planner": {"optimizer": "mppi"} | settings,
        }
        parts = {"cost": cost, "terminal_cost": terminal_cost, "device": device}
        planner = cls(load_task(keys), model, int(state_size), **parts)
        if rate is None and planner.task.planner.deadline is None:
            planner.deadline = math.inf
        return planner

    def act(self, state: ArrayLike) -> Any:
        """The action for a state, (state,) -> (actions,), or for a grid's image, an int.

        Many states, (n, state), give (n, actions). Each row keeps its own plan from call to call;
        another number of rows starts afresh.
        """
        started = perf_counter()
        self._plan, self._decided = None, False
        action, in_time = self._control.decide(state, started, self.deadline)
        self._decided, self.decision_time = True, perf_counter() - started
        self.decisions += 1
        self.missed_deadlines += not in_time
        return action

    def predict(self, state: ArrayLike, actions: ArrayLike) -> Any:
        """The model alone, with no delay or clamp: (steps + 1, state), from this state on.

        actions: (steps, actions). Both may have one more, first, axis.
        """
        return self._control.predict(state, actions)

    def overrule(self, action: ArrayLike) -> None:
        """Say that this was sent in place of what `act` returned, so the next plan starts right."""
        self._control.overrule(numbers("action", action))

    def observe(
        self,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        reward: float | None = None,
        terminated: bool = False,
    ) -> None:
        """Learn from one step. A better model takes over from the next decision on.

        reward, terminated: an environment's. An episode that is only cut short has not terminated.
        """
        if not self.learner:
            raise LookaheadError("this planner does not learn; load it with learn=True")
        self.learner.observe(self.task, state, action, next_state, reward, terminated)
        self._take_over(self.learner.model)

    def save(
        self, path: "str | os.PathLike[str]", overwrite: bool = False, polish: bool = True
    ) -> None:
        """Write what has been learned, whole or not at all. polish: after one more fit."""
        if not self.learner:
            raise LookaheadError("this planner does not learn, so its model file is all there is")
        check_destination(path := Path(os.path.expanduser(path)), overwrite)
        model = with_body(self.learner.result(self.task, polish), self.task)
        own = max(self.delay - self.spline_delay, 0.0) if self.spline_delay else model.delay
        save_model(replace(model, delay=own, smoothed=self._smoothed), path, overwrite)
        self._take_over(self.learner.model)

    def _take_over(self, model: Model) -> None:
        if model is not self.model and isinstance(self._control, Controller):
            self._plan = self.plan  # of the last decision, so under the old model
            self._decided = self._plan is not None
            self._control.install(model)
            self.model = model

    @property
    def plan(self) -> Plan | None:
        """The last decision's plan; None before the first of an episode, or after an error."""
        if self._plan is None and self._decided:
            self._plan = self._control.plan()
        return self._plan

    @property
    def uncertainty(self) -> float | None:
        """From 0 to 1, how far the model's members disagree on the last step, if it has any."""
        return self._control.uncertainty()

    @property
    def task(self) -> Any:
        """The task, with the goal and the weights that are now in force."""
        return self._control.task

    @property
    def settings(self) -> Settings:
        """The task's `planner` part, with what was chosen to suit the model filled in."""
        return self._control.settings

    @property
    def passes(self) -> int:
        """How many times the last decision unrolled its plans, or deepened its search."""
        return self._control.passes

    @property
    def weights(self) -> dict[str, float]:
        """The cost's, by name: `JOINT.position` and so on, then those of your own terms."""
        return self._control.weights

    @property
    def reference(self) -> Doubles:
        """The positions that were wanted at the time of the last decision."""
        return self._control.reference

    @property
    def route(self) -> Doubles:
        """(n, joints): the points of the route or trajectory that are still ahead."""
        return self._control.route.copy()

    @property
    def disturbance(self) -> Doubles:
        """What load, sag or friction is estimated to add to each command."""
        return self._control.disturbance

    @property
    def most_disturbance(self) -> Doubles:
        """How large that estimate may get."""
        if not self.disturbance.size:
            return self.disturbance
        return most_disturbance(self.task.motors, rigid=self.mechanism is not None)

    @property
    def mechanism(self) -> Mechanism | None:
        """The rigid bodies as they are now known, with the `disturbance` in their `offset`; of many
        states, the first one's. None for other kinds of model.
        """
        return self._control.mechanism

    @property
    def obstruction(self) -> str:
        """Why the goal is not being reached, in a task with a `urdf`; empty otherwise."""
        return self._control.obstruction

    @property
    def tool_goal(self) -> Pose | None:
        """The tool's goal, or the last pose of its path; None if the goal is for the joints."""
        return self._control.tool_goal

    @property
    def obstacles(self) -> dict[str, Obstacle]:
        """The task's own and those of `set_obstacles`, by name."""
        return around.obstacles if (around := self._control.surroundings) else {}

    @property
    def checker(self) -> "Checker | None":
        """Measures distances between the arm, itself and its obstacles, if it has a `urdf`."""
        return self._control.checker

    @property
    def obstacle_age(self) -> float:
        """The time of the next decision, on the clock of the `checker`'s moving obstacles."""
        return around.age if (around := self._control.surroundings) else 0.0

    def tool_pose(self, positions: ArrayLike) -> tuple[Doubles, Doubles]:
        """Forward kinematics: (..., joints) to positions, (..., 3), and quaternions, (..., 4)."""
        return self._control.tool_pose(positions)

    def reset(self, rows: ArrayLike | None = None) -> None:
        """Start a new episode, from the stop command; of many states, only for `rows` if given."""
        self._control.reset(rows)
        self._plan, self._decided = None, False

    def resume(self, efforts: ArrayLike) -> None:
        """After `reset`: these hold the arm up now, so it starts from them, and from their load."""
        given = numbers("efforts", efforts)
        if not self.mechanism or given.shape != (len(self.mechanism.driven),):
            raise LookaheadError("a rigid-body model takes over from one effort for each command")
        if not np.isfinite(given).all():
            raise LookaheadError(f"the efforts are not finite: {given!r:.60}")
        self._control.resume(given)

    def set_goal(self, goal: ArrayLike) -> None:
        """From the next decision on, aim for these positions, one a joint, or this target image."""
        self._control.set_goal(goal)

    def follow(self, times: ArrayLike, positions: ArrayLike) -> None:
        """Track a trajectory: (n,) seconds from the next decision, and (n, joints) positions.

        Each `act` moves it on one period, and its last point is then held.
        """
        self._control.follow(times, positions)

    def set_tool_goal(self, position: ArrayLike, orientation: ArrayLike | None = None) -> None:
        """Take the tool there, round any obstacles. orientation: x, y, z, w; or None for any."""
        self._control.set_tool_goal(position, orientation)

    def follow_tool(
        self, times: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None = None
    ) -> None:
        """As `follow`, for the tool: (n,) seconds, (n, 3) positions and (n, 4) quaternions."""
        self._control.follow_tool(times, positions, orientations)

    def set_obstacles(self, obstacles: Mapping[str, Any]) -> None:
        """Replace those that were set this way, by name, each with the keys of a task file's.

        One that keeps its name and changes its position from call to call is expected to go on.
        """
        self._control.set_obstacles(obstacles)

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Change some `weights`, each to a number or to one for each step of the plan."""
        self._control.set_weights(weights)

    def __copy__(self) -> "Planner":
        """Two planners that shared their plans would spoil each other's."""
        return copy.deepcopy(self)


def _control(task: AnyTask, model: Any, terms: Sequence[Residuals], parts: Parts) -> Control:
    if model is None:
        return explorer_for(task, task.planner.seed)
    if isinstance(task, GridTask) or isinstance(model, GridModel):
        if (
            not (isinstance(task, GridTask) and isinstance(model, GridModel))
            or parts.torch
            or terms
        ):
            raise LookaheadError(
                "a grid is planned with its own model file, and no torch parts or terms"
            )
        return GridControl(task, task.grid, model)
    if not isinstance(model, Model):
        model, parts = None, replace(parts, torch=parts.torch | {"model": model})
    if parts.torch and (isinstance(task, GymTask) or (model and model.dynamics.uncertain)):
        raise LookaheadError("an environment or a model learned while running takes no torch parts")
    if isinstance(task, GymTask):
        if terms:
            raise LookaheadError("an environment has its own reward, and takes no terms")
        return GymController(task, model, parts.learning)
    task, own = with_terms(task, terms)
    parts = replace(parts, terms=tuple(own))
    if not task.spatial:
        if model and model.mechanism and task.wants_timed_goals and not (own or parts.torch):
            from lookahead_planner.control.paced import PacedController

            return PacedController(task, model, parts)
        return Controller(task, model, parts)
    from lookahead_planner.control.spatial import SpatialController  # no other task loads this

    return SpatialController(task, model, parts)


def _would_fall(task: AnyTask) -> bool:
    """Whether it is an arm that only a model holds up."""
    return (
        isinstance(task, RobotTask)
        and task.interface == "effort"
        and task.spatial
        and not task.swings
    )


def _learner(
    task: AnyTask, model: object, torch_parts: bool, chosen: "bool | Hyperparameters"
) -> "Learner | Refitter":
    if isinstance(task, GridTask) or torch_parts or not (model is None or isinstance(model, Model)):
        raise LookaheadError("learning while running is not for a grid, or your own torch parts")
    if isinstance(task, RobotTask) and model and model.mechanism:
        from lookahead_planner.learning.online.refitter import Refitter

        return Refitter(task, model)
    if model is None and _would_fall(task):
        raise LookaheadError(
            "learning from nothing tries efforts at random, and would drop this arm; "
            "explore and train first, and learn on from that model"
        )
    from lookahead_planner.learning.online.learner import Learner

    return Learner(task, model) if isinstance(chosen, bool) else Learner(task, model, chosen)
