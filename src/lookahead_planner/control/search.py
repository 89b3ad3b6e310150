"""Which optimiser suits a model, with what guidance and how long a plan."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.control.horizon import ilqr_horizon
from lookahead_planner.costs.outlook import Attitude
from lookahead_planner.costs.term import Term
from lookahead_planner.dynamics import Dynamics, Ensemble
from lookahead_planner.errors import LookaheadError
from lookahead_planner.guidance.inverse_dynamics import inverse_dynamics_policy
from lookahead_planner.guidance.lqr import find_lqr
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.kinematics.tree import Tree
from lookahead_planner.model import Model
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

RESTARTS = 32
# Along a route, the last plan is nearly right, and the next decision goes on from this one.
ROUTE_ITERATIONS = 4
# With no value network, a plan's last state counts as if it lasted this long.
TAIL_SECONDS = 0.3
# A rigid-body arm on a route need not plan its braking, which the route and the guard see to. Its
# plan has at most so many steps, and the last counts as if it lasted so many seconds.
ROUTE_STEPS, ROUTE_TAIL_SECONDS = 32, 0.08
# iLQR's work grows with the cube of this.
MOST_JOINTS = 32

# An ensemble's plans have as many steps as this many weights allow, within these numbers.
UNCERTAIN = {"optimizer": "cem", "samples": 64, "iterations": 3}
PLAN_WEIGHTS, PLAN_STEPS = 400_000, (10, 25)
# An ensemble's bounds are about this many standard deviations of its data apart.
BOUND_DEVIATIONS = 20


@dataclass(frozen=True)
class Parts:
    """What a planner is given besides its task and model.

    size: of a state that is not joints. discrete: an action is a score for each choice.
    torch: those fields of `TorchParts` that the user gave, and `model` if it is theirs.
    tree: the links of a spatial task's robot. collides: whether those can touch anything.
    tracks: it is a rigid-body arm whose goals come as motions that keep its limits.
    """

    terms: tuple[Term, ...] = ()
    size: int | None = None
    discrete: bool = False
    learning: bool = False
    torch: dict[str, Any] = field(default_factory=dict)
    tree: Tree | None = None
    collides: bool = True
    tracks: bool = False

    def grows(self, model: Model) -> bool:
        """Whether it is an ensemble that is being learned, and so holds for no fixed purpose."""
        return self.learning and model.dynamics.uncertain


class Search(NamedTuple):
    """tail: the steps that a plan's last state stands for."""

    settings: Settings
    guidance: Guidance | None
    tail: float

    def like(self, other: "Search") -> bool:
        """Whether one optimiser serves for both."""
        horizons = {search.guidance and search.guidance.horizon for search in (self, other)}
        return self.settings == other.settings and len(horizons) == 1


def choose_search(
    task: RobotTask, model: Model | None, trained: Guidance | None, parts: Parts
) -> Search:
    """trained: the model's guidance, if it holds for the goal and weights that are in force."""
    given = task.planner.model_dump(exclude_unset=True, exclude_none=True)
    residuals = model is not None and parts.size is None and not parts.torch
    defaults: dict[str, Any] = {"optimizer": "gradient"}
    if model and model.dynamics.uncertain and (parts.learning or trained or not residuals):
        steps = PLAN_WEIGHTS // sum(weight.size for weight in model.dynamics.network.weights)
        defaults = UNCERTAIN | {"horizon": int(np.clip(steps, *PLAN_STEPS))}
        if steps < PLAN_STEPS[1]:
            defaults |= {"samples": 32, "iterations": 2, "noise": 0.5}
    elif residuals and not trained and len(task.joints) <= MOST_JOINTS:
        defaults = {"optimizer": "ilqr"}
    guidance, tail = trained, 1.0
    if (defaults | given)["optimizer"] == "ilqr":
        if not (model and residuals):
            raise LookaheadError(
                "optimizer 'ilqr' needs a cost of residuals, which a torch cost or model and a "
                "learned reward do not have; use 'gradient', 'mppi' or 'cem'"
            )
        horizon = given.get("horizon") or ilqr_horizon(task, model.dynamics)
        defaults = {"optimizer": "ilqr", "horizon": horizon, "restarts": RESTARTS * task.swings}
        if task.spatial and not task.swings:
            defaults["iterations"] = ROUTE_ITERATIONS
        guidance, tail = None, 1 + TAIL_SECONDS * task.rate
        if task.spatial and parts.tracks:
            defaults["horizon"], tail = (
                min(horizon, ROUTE_STEPS),
                1 + ROUTE_TAIL_SECONDS * task.rate,
            )
    elif parts.tracks:
        raise LookaheadError(
            "an arm under efforts follows its routes with optimizer 'ilqr' alone, which takes no "
            "torch parts; leave those and 'optimizer' out, and write a cost of your own as `terms`"
        )
    elif model and model.inverse_dynamics and not (trained or parts.torch.keys() - {"device"}):
        guidance = inverse_dynamics_policy(model.inverse_dynamics, task)
        tail = 1 + TAIL_SECONDS * task.rate
    return Search(task.planner.model_copy(update=defaults | given), guidance, tail)


def attitude_to(dynamics: Dynamics, exploring: bool) -> Attitude:
    """exploring: seek uncertainty, in place of avoiding it."""
    if not isinstance(dynamics, Ensemble):
        return Attitude()
    return Attitude(dynamics.discount, -dynamics.curiosity if exploring else dynamics.caution)


def with_lqr(guidance: Guidance | None, dynamics: Dynamics, task: RobotTask) -> Guidance | None:
    """An ensemble of joints stores no LQR, which is found for each version of it."""
    if not isinstance(dynamics, Ensemble):
        return guidance
    deviation = np.minimum(np.ptp(dynamics.bounds, axis=0).astype(float) / BOUND_DEVIATIONS, 2)
    with np.errstate(all="ignore"):
        found = find_lqr(dynamics, task, deviation + 1e-6) if dynamics.bounds.any() else None
    return replace(guidance or Guidance(), lqr=found[0] if found else None, lqr_alone=True)
