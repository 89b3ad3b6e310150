"""Fit a grid's cost to go to the results of searching inside its world model."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss, softplus

from lookahead_planner.blocks.model import AGENT, FEATURES, Cells, GridModel
from lookahead_planner.blocks.rollout import GridRollout, Grids
from lookahead_planner.blocks.search import BeamSearch
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.fitting import Normalised, cosine, descent
from lookahead_planner.learning.grid_world import Walks
from lookahead_planner.progress import Track

HIDDEN = (48, 48)
SEARCH_STEPS = 10_000
WIDTH = 48
UPDATES = 800
BATCH = 128
LEARNING_RATE = 0.005
REMEMBERED_ROUNDS = 6
# How much more the order of rivals matters than the number of steps.
RANKING = 4.0


def untrained_value() -> Normalised:
    """Features are small whole numbers, and a column's cost is a few steps."""
    spread = torch.tensor([[-1.0], [1.0]])
    return Normalised(spread.expand(2, FEATURES), HIDDEN, 2 * spread, "relu")


def fit_grid_value(
    model: GridModel, walks: Walks, rounds: int, rng: np.random.Generator, track: Track
) -> GridModel:
    """Each round solves problems by search, and learns from the solutions alone.

    The network learns each state's steps to the goal, and to rank it before the rivals that the
    search had at that depth. Learning from its own estimates instead leaves false valleys, which
    the search is sure to find.
    """
    network, shape = untrained_value(), walks.targets.shape[1:]
    step = descent(network)
    memory: list[tuple[Tensor, Tensor]] = []
    for number in track(range(rounds), "Fitting the cost to go"):
        rollout, steps = GridRollout(model, shape), 0
        lessons: list[tuple[Tensor, Tensor]] = []
        while steps < SEARCH_STEPS:
            start, target = _problem(rollout, walks, rng, near=max(0.1, 1 - number / 4))
            searched, lesson = _solve(rollout, start, target, 20 * (number + 1), rng)
            lessons, steps = lessons + lesson, steps + searched + 1
        if lessons:
            memory = memory[-(1 if number < rounds / 4 else REMEMBERED_ROUNDS - 1) :]
            memory.append((torch.cat([f for f, _ in lessons]), torch.cat([c for _, c in lessons])))
        if not memory:
            raise LookaheadError("no target could be reached inside the learned model")

        features, costs = (torch.cat(part) for part in zip(*memory, strict=True))
        for update in range(UPDATES):
            picked = torch.randint(len(costs), (BATCH,))
            guesses, wanted = network(features[picked]).sum((2, 3)), costs[picked]
            error = smooth_l1_loss(guesses[:, 0], wanted, reduction="none") / (1 + wanted / 20)
            misranking = softplus(guesses[:, :1] - guesses[:, 1:])
            loss = error.mean() + RANKING * misranking.mean()
            step(loss, LEARNING_RATE * cosine((number + update / UPDATES) / rounds))
        model = replace(model, value=network.export())
    return model


def _problem(
    rollout: GridRollout, walks: Walks, rng: np.random.Generator, near: float
) -> tuple[Grids, Cells]:
    """A start and a target. A share `near` aim for another moment of the same walk."""
    walk = rng.integers(len(walks.targets))
    start, other = walks.cells[rng.integers(len(walks.cells), size=2), walk]
    target = other * (other != AGENT) if rng.random() < near else walks.targets[walk]
    return rollout.pack(start[None]), rollout.pack(target[None]).cells


def _solve(
    rollout: GridRollout, start: Grids, target: Cells, depth: int, rng: np.random.Generator
) -> tuple[int, list[tuple[Tensor, Tensor]]]:
    """The steps searched, and a lesson if that solved the problem.

    A lesson is features, (steps, 3, columns, FEATURES), of the state on the way, of its best rival
    and of a random one; and the steps from that state to the goal, (steps,).
    """
    search, beams = BeamSearch(rollout, start, target, WIDTH), []
    while not search.solved and search.depth < depth and search.deepen():
        beams.append(search.beam)
    if not search.solved or len(beams) < 2:
        return len(beams), []
    state, states = start, []
    for action, beam in zip(search.actions(), beams[:-1], strict=False):
        state = rollout.step(state, action)
        rivals = np.flatnonzero((beam.cells != state.cells).any(1))
        states += [state, beam.take([rivals[0], rng.choice(rivals)] if len(rivals) else [0, 0])]
    features = rollout.features(Grids(*map(np.concatenate, zip(*states, strict=True))), target)
    shaped = torch.tensor(features.T).reshape(len(beams) - 1, 3, -1, FEATURES)
    return len(beams), [(shaped, torch.arange(len(beams) - 1.0, 0, -1))]
