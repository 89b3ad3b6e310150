"""Try a guide out inside the world model, to choose its horizon or to reject it."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from lookahead_planner.arrays import Floats
from lookahead_planner.control.anchor import goal_guide
from lookahead_planner.models.model import Model
from lookahead_planner.models.modules import StateSpace
from lookahead_planner.planner import Planner
from lookahead_planner.progress import Track, quietly
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.rollout.torch_backend import TorchRollout
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

HORIZONS = (5, 10, 20)
SECONDS = 10
MAX_STEPS = 3000
DECISIONS = 80_000
SETTLED_SHARE = 0.98
# Of the goals that are tried, this share has to be poses that the motors can hold.
TRIED_GOALS, HELD_SHARE = 40, 0.75
GOALS, STARTS, GOALS_SETTLED = 8, 4, 0.85
# A longer horizon has to save more than this to be worth its time.
CLOSE = 1.01


def rehearse(model: Model, task: RobotTask, starts: Floats, track: Track) -> Model:
    """The model with the shortest horizon that settles from these starts.

    A good value network needs only a short plan, and a rough one a longer plan. CEM has to do as
    well as the default: it searches harder, so it finds a false dip in the value and stays there.
    If no horizon passes, the cheapest choice wins, and that may be to plan with no guide.
    """
    assert model.guide
    guides = [replace(model.guide, horizon=horizon) for horizon in HORIZONS]
    candidates, costs = [replace(model, guide=guide) for guide in (*guides, None)], []
    for candidate in candidates:
        label = f"a horizon of {candidate.guide.horizon}" if candidate.guide else "no guide"
        trial = partial(_closed_loop, candidate, task, starts, track, f"Trying {label}")
        cost, settled = trial(Settings())
        if settled >= SETTLED_SHARE and candidate.guide:
            sampled_cost, sampled = trial(Settings(optimizer="cem"))
            if sampled >= settled:
                return candidate
            cost = max(cost, sampled_cost)
        costs.append(cost)
    return candidates[int(np.argmin(costs))]


def rehearse_goals(
    model: Model, task: RobotTask, visited: Floats, rng: np.random.Generator, track: Track
) -> tuple[int | None, bool]:
    """The horizon with which a `goal_guide` leads to goals from the data, if one does.

    Also whether that is all the robot needs: it has no passive joint, and can hold nearly any pose.
    """
    poses = Objective.of(task).allowed(visited)[:, : len(task.joints)]
    passive = [not joint.command for joint in task.joints.values()]
    own = [joint.target for joint in task.joints.values()]
    goals = np.where(passive, own, rng.choice(poses, TRIED_GOALS))
    tasks = [task.with_goal(goal) for goal in (own, *goals)]
    held = [t for t in tasks if goal_guide(replace(model, goal_horizon=1), t)]
    if len(held) < HELD_SHARE * len(tasks):
        return None, False
    starts = np.pad(rng.choice(poses, (GOALS, STARTS)), ((0, 0), (0, 0), (0, len(own))))
    costs = {}
    for horizon in HORIZONS:
        candidate = replace(model, goal_horizon=horizon)
        results = [
            _closed_loop(candidate, held[k], starts[k], quietly, "", Settings())
            for k in track(range(GOALS), f"Trying goals with a horizon of {horizon}")
        ]
        cost, settled = np.mean(results, axis=0)
        if settled >= GOALS_SETTLED:
            costs[horizon] = cost
    good = [horizon for horizon, cost in costs.items() if cost <= CLOSE * min(costs.values())]
    holds_its_own = held[0] is tasks[0] or not any(task.aims)
    return min(good, default=None), bool(good) and holds_its_own and not any(passive)


def _closed_loop(
    model: Model, task: RobotTask, starts: Floats, track: Track, label: str, settings: Settings
) -> tuple[float, float]:
    """Mean cost of an episode, and the share of episodes that end at the goal."""
    steps = int(np.clip(SECONDS * task.rate, 50, MAX_STEPS))
    states, objective = torch.tensor(starts[: DECISIONS // steps]), Objective.of(task)
    planner = Planner(task.model_copy(update={"planner": settings}), model)
    planner.deadline = np.inf
    robot, costs = TorchRollout(model.world, objective), torch.zeros(len(states))
    for _ in track(range(steps), label):
        try:
            actions = torch.tensor(planner.act(states), dtype=torch.float32)
        except ValueError:  # the learned robot ran away
            return np.inf, 0.0
        cost, path = robot.unroll(states, actions, actions[None])
        costs, states = costs + cost, path[-1]
    space, goal = StateSpace(objective.states["wraps"] > 0), objective.states["goal"].copy()
    errors = space.difference(states, torch.tensor(goal)).abs()[:, : len(task.joints)]
    allowed = [joint.tolerance if joint.cost.position else np.inf for joint in task.joints.values()]
    return float(costs.mean()), float((errors.numpy() <= allowed).all(1).mean())
