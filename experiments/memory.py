"""A window of past steps against a recurrent network, on the pendulum that shows only its angle."""

from time import perf_counter

import numpy as np
import torch
from torch import nn

from lookahead_planner.learning.fitting import cosine, descent
from lookahead_planner.learning.online.hyperparameters import Hyperparameters
from lookahead_planner.learning.online.world import EnsembleFitter
from lookahead_planner.model import Steps
from lookahead_planner.tasks.environments import make_environment
from lookahead_planner.tasks.file import load_task

TASK = load_task("PendulumAngle-v0")
EPISODES, LENGTH, WARM_UP, UPDATES, AHEAD = 40, 50, 10, 3000, (1, 10, 25)


def collect(episodes, seed):
    """Observations, (episodes, steps + 1, 2), and torques that are each held for five steps."""
    env, rng = make_environment(TASK.environment), np.random.default_rng(seed)
    actions = rng.uniform(-2, 2, (episodes, LENGTH // 5, 1)).repeat(5, 1).astype("f4")
    states = [
        [env.reset(seed=int(rng.integers(1 << 30)))[0], *(env.step(u)[0] for u in torques)]
        for torques in actions
    ]
    return np.array(states), actions


def window(states, actions, seed, updates):
    flat = [
        a.reshape(EPISODES * LENGTH, -1) for a in (states[:, :-1], actions, np.diff(states, axis=1))
    ]
    zeros, joined = np.zeros(len(flat[0]), "f4"), np.float32(np.arange(len(flat[0])) % LENGTH > 0)
    steps, fitter = (
        Steps(*flat, zeros, zeros, joined, zeros + 1),
        EnsembleFitter(TASK, Hyperparameters(), 1, 1, np.random.default_rng(seed)),
    )
    fitter.train(steps, updates)
    model = fitter.solve(steps).model

    def predict(seen, torques):
        path = [np.hstack([seen[:, -1], seen[:, -1] - seen[:, -2], torques[:, WARM_UP - 1]])]
        for torque in torques[:, WARM_UP:].transpose(1, 0, 2):
            path.append(model.dynamics.step(path[-1], torque).state)
        return np.stack(path[1:], 1)[..., :2]

    return predict


def recurrent(states, actions, seed, updates):
    torch.manual_seed(seed)
    cell, head = nn.GRU(3, 64, batch_first=True), nn.Linear(64, 2)
    step, x, u = descent(nn.ModuleList([cell, head])), torch.tensor(states), torch.tensor(actions)
    for update in range(updates):
        rows, first = torch.randint(EPISODES, (16,)), int(torch.randint(LENGTH - 19, ()))
        seen, torques = x[rows, first : first + 21], u[rows, first : first + 20]
        changes = head(cell(torch.cat([seen[:, :-1], torques], 2))[0]) / 10
        step((changes - seen.diff(dim=1))[:, 2:].abs().mean(), 0.01 * cosine(update / updates))

    @torch.no_grad()
    def predict(seen, torques):
        seen, torques = torch.tensor(seen), torch.tensor(torques)
        path, memory = [seen[:, -1:]], cell(torch.cat([seen[:, :-1], torques[:, :WARM_UP]], 2))[1]
        for torque in torques[:, WARM_UP:].split(1, 1):
            out, memory = cell(torch.cat([path[-1], torque], 2), memory)
            path.append(path[-1] + head(out) / 10)
        return torch.cat(path[1:], 1).numpy()

    return predict


def run(sheet, quick, seed):
    (states, actions), (truth, torques) = collect(EPISODES, 2 * seed), collect(200, 2 * seed + 1)
    rows = []
    for fit in (window, recurrent):
        started = perf_counter()
        predict = fit(states, actions, seed, 100 if quick else UPDATES)
        seconds = perf_counter() - started
        misses = predict(truth[:, : WARM_UP + 1], torques) - truth[:, WARM_UP + 1 :]
        errors = np.median(np.linalg.norm(misses, axis=2), 0)
        rows.append([fit.__name__, f"{seconds:.0f} s", *(f"{errors[n - 1]:.2g}" for n in AHEAD)])
    sheet.table("Memory", ["memory", "fit", *(f"error {n} ahead" for n in AHEAD)], rows)
