"""Fit the value and policy networks to the results of planning inside the world model."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from lookahead_planner.costs.limits import allowed
from lookahead_planner.costs.objective import Objective
from lookahead_planner.dynamics import Dynamics
from lookahead_planner.guidance.lqr import find_lqr
from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.learning.fitting import Normalised, cosine, descent, spread
from lookahead_planner.learning.transitions import Episodes
from lookahead_planner.optimizers.gradient import Gradient
from lookahead_planner.progress import Track
from lookahead_planner.rollout.modules import DynamicsModule, GuidanceModule, StateSpace, to_module
from lookahead_planner.rollout.numba_backend import KernelRollout
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Settings

STATES = 6000
UPDATES = 500
BATCH = 512
LEARNING_RATE = 0.012
# Each round looks this far ahead, so the value sees that much further than in the round before.
BACKUP_SECONDS = 0.5
BACKUP_STEPS = (10, 50)
REMEMBERED_ROUNDS = 3
DEAREST = 4.0


def fit_guidance(
    dynamics: Dynamics, episodes: Episodes, task: RobotTask, track: Track
) -> Guidance | None:
    """Fitted value iteration, with the planner as its backup. None if the goal cannot be held."""
    # These networks do not see the previous command, so they learn as if it could change freely.
    joints = {name: j.model_copy(update={"command_rate": None}) for name, j in task.joints.items()}
    free = task.model_copy(update={"joints": joints})
    objective = Objective(free.with_weights({f"{name}.command_rate": 0.0 for name in joints}))
    space, seen = StateSpace(task.wraps), torch.tensor(allowed(task, episodes.visited))
    scale = spread(space.difference(seen, torch.tensor(objective.goal.state, dtype=torch.float32)))
    found = find_lqr(dynamics, task, scale.double().numpy())
    if found is None:
        return None
    lqr, cost_of_rest = found
    horizon = int(np.clip(round(BACKUP_SECONDS * task.rate), *BACKUP_STEPS))
    teacher = Settings(horizon=horizon, samples=8, iterations=12, tolerance=0.001)
    count = STATES * BACKUP_STEPS[0] // horizon
    low, high = (torch.tensor(objective.bounds[side].copy()) for side in ("low", "high"))
    centre, world = torch.tensor(lqr.state), DynamicsModule(space, to_module(dynamics.network))

    def plan(states: Tensor, guidance: Guidance | None) -> tuple[Tensor, Tensor]:
        """The cost to go from each state, and its plan."""
        optimizer = Gradient(
            KernelRollout(dynamics, objective, guidance), teacher, task.rate, len(states)
        )
        optimizer.batch.start_from(states.numpy(), lqr.action)
        optimizer.reset(np.ones(len(states), bool))
        optimizer.decide()
        costs = torch.tensor(optimizer.best.costs) - horizon * cost_of_rest
        # States that cannot avoid a limit cost so much that they would drown all the others.
        costs = costs.clamp(max=DEAREST * float(costs.quantile(0.7, interpolation="lower")))
        return costs, torch.tensor(optimizer.best.plans)

    def fresh_states(count: int) -> Tensor:
        """States from the data, a third of them drawn in towards the state of rest."""
        states = seen[torch.randint(len(seen), (count,))]
        near = centre + space.difference(states, centre) * 30 ** -torch.rand(count, 1)
        return torch.where(torch.rand(count, 1) < 1 / 3, near, states)

    states = fresh_states(count)
    costs, plans = plan(states, None)
    features, width = space.features(seen), 32 * math.ceil(math.sqrt(len(task.joints)))
    value = Normalised(features, [2 * width] * 3, _root(costs[costs.isfinite()])[:, None])
    policy = Normalised(features, [width] * 2, torch.stack([low, high]))
    module = GuidanceModule(space, value, policy, lqr)
    step = descent(module)
    memory: list[tuple[Tensor, Tensor, Tensor]] = []

    rounds = task.training.rounds
    for number in track(range(rounds), "Fitting value and policy"):
        usable = costs.isfinite()
        memory = [*memory, (states[usable], _root(costs[usable]), plans[usable, 0])]
        memory = memory[-(1 if number < rounds / 2 else REMEMBERED_ROUNDS) :]
        known, roots, actions = (torch.cat(part) for part in zip(*memory, strict=True))
        for update in range(UPDATES):
            picked = torch.randint(len(known), (BATCH,))
            batch, taken = known[picked], actions[picked]
            error = (_root(module.value(batch)) - roots[picked]) / value.output_scale
            miss = module.propose(batch) - taken
            # Past a limit that the plan used is as good as on it: the proposal gets clamped.
            miss = miss * ~((miss > 0) & (taken >= high) | (miss < 0) & (taken <= low))
            loss = _loss(error) + _loss(miss / policy.output_scale)
            step(loss, LEARNING_RATE * cosine((number + update / UPDATES) / rounds))
        guidance = Guidance(value.export(), policy.export(), lqr, horizon)
        if number + 1 < rounds:
            states = torch.cat([fresh_states(count // 2), _visited(world, states, plans, seen)])
            costs, plans = plan(states, guidance)
    return guidance


def _visited(dynamics: DynamicsModule, states: Tensor, plans: Tensor, seen: Tensor) -> Tensor:
    """One state along each of half the plans: the value is asked about where plans lead."""
    picked = torch.randperm(len(states))[: len(states) // 2]
    path = [states[picked]]
    for actions in plans[picked].unbind(1):
        path.append(dynamics(path[-1], actions))
    reached = torch.stack(path)[torch.randint(1, len(path), picked.shape), range(len(picked))]
    bounded = reached.nan_to_num().clamp(seen.amin(0), seen.amax(0))
    return torch.where(dynamics.space.wraps, reached.nan_to_num(), bounded)


def _root(costs: Tensor) -> Tensor:
    """Errors are judged on the square root, so that cheap states count beside dear ones."""
    return (costs.clamp(min=0) + 1e-4).sqrt()


def _loss(errors: Tensor) -> Tensor:
    return smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.05)
