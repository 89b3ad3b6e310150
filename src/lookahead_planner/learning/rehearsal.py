"""Try value and policy networks out inside the model, to choose their horizon or reject them."""

from dataclasses import replace
from functools import partial

import numpy as np

from lookahead_planner.arrays import Floats, shortest
from lookahead_planner.costs.limits import SEVERITY
from lookahead_planner.costs.score import Score, at_goal
from lookahead_planner.model import Model
from lookahead_planner.planner import Planner
from lookahead_planner.progress import Track
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

HORIZONS = (5, 10, 20)
SECONDS = 10
MAX_STEPS = 3000
DECISIONS = 80_000
SETTLED_SHARE = 0.98


def rehearse(model: Model, task: RobotTask, starts: Floats, track: Track) -> Model:
    """The model with the shortest horizon that settles from these starts.

    A good value network needs only a short plan, and a rough one a longer plan. CEM has to do as
    well as the default: it searches harder, so it finds a false dip in the value and stays there.
    If no horizon passes, the cheapest choice wins, and that may be to plan without the networks.
    """
    assert model.guidance
    choices = [replace(model.guidance, horizon=horizon) for horizon in HORIZONS]
    candidates, costs = [replace(model, guidance=guidance) for guidance in (*choices, None)], []
    for candidate in candidates:
        guidance = candidate.guidance
        label = f"a horizon of {guidance.horizon}" if guidance else "plain planning"
        trial = partial(_closed_loop, candidate, task, starts, track, f"Trying {label}")
        cost, settled = trial(Settings())
        if settled >= SETTLED_SHARE and guidance:
            sampled_cost, sampled = trial(Settings(optimizer="cem"))
            if sampled >= settled:
                return candidate
            cost = max(cost, sampled_cost)
        costs.append(cost)
    return candidates[int(np.argmin(costs))]


def _closed_loop(
    model: Model, task: RobotTask, starts: Floats, track: Track, label: str, settings: Settings
) -> tuple[float, float]:
    """Mean cost of an episode, and the share of episodes that end at the goal.

    An episode that crosses a limit costs `SEVERITY` times as much.
    """
    steps = int(np.clip(SECONDS * task.rate, 50, MAX_STEPS))
    states, score = starts[: DECISIONS // steps].astype(float), Score(task)
    planner = Planner(task.model_copy(update={"planner": settings}), model)
    planner.deadline = np.inf
    costs, crossed = np.zeros(len(states)), np.zeros(len(states), bool)
    for _ in track(range(steps), label):
        try:
            actions = planner.act(states)
        except ValueError:  # the learned robot ran away
            return np.inf, 0.0
        states = model.dynamics.step(states, actions).state
        costs += score(states, actions)
        crossed |= [task.crossed(state) is not None for state in states.tolist()]
    errors = np.abs(shortest(states - at_goal(task).state, task.wraps))[:, : len(task.joints)]
    allowed = [joint.tolerance if joint.cost.position else np.inf for joint in task.joints.values()]
    costs[crossed] *= SEVERITY
    return float(costs.mean()), float((errors <= allowed).all(1).mean())
