"""Random networks and tasks for the tests."""

from itertools import pairwise

import numpy as np

from lookahead_planner.models.model import Anchor, Guide, Network
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.rollout.objective import Objective
from lookahead_planner.task_file import load_task


def random_network(rng, widths, activation="silu", scale=1.0):
    weights = [rng.normal(0, m**-0.5, (n, m)).astype("f4") for m, n in pairwise(widths)]
    weights[-1] *= scale
    biases = [rng.normal(0, 0.1, n).astype("f4") for n in widths[1:]]
    return Network(tuple(weights), tuple(biases), activation)


def random_task(rng, count):
    joints = {}
    for i in range(count):
        terms = ("position", "velocity", "command", "command_rate")
        joint = {"goal": rng.uniform(-0.5, 0.5), "continuous": bool(rng.random() < 0.5)}
        joint["cost"] = dict(zip(terms, rng.random(4) * [1, 1, 1, 0.01], strict=True))
        if i == 0 or rng.random() < 0.7:
            joint["command"] = [-rng.uniform(0.5, 2), rng.uniform(0.5, 2)]
            joint["command_rate"] = rng.uniform(2, 20) if rng.random() < 0.3 else None
        if rng.random() < 0.2:
            joint["velocity"] = [-2, 2]
        if not joint["continuous"] and rng.random() < 0.2:
            joint["position"] = [-2, 1.5]
        joints[f"j{i}"] = joint
    return load_task({"rate": 10, "joints": joints})


def random_problem(rng, joints, hidden, activation="silu", guided=True):
    """(world, objective, guide): what a rollout is built from."""
    objective = Objective.of(random_task(rng, joints))
    size, actions = len(objective.states), len(objective.actions)
    features = size + int(objective.states["wraps"].sum())
    world = random_network(rng, [features + actions, *hidden, size], activation, 0.2)
    if not guided:
        return world, objective, None
    arrays = [
        rng.normal(0, 0.3, size),
        rng.uniform(1, 3, size) * size**0.5,
        rng.normal(size=size),
        rng.normal(size=(size, size)),
        rng.normal(size=actions),
        rng.normal(0, 0.3, (actions, size)),
    ]
    value = random_network(rng, [features, *hidden[::-1], 1], activation)
    experience = random_network(rng, [features, 9, actions], activation)
    return world, objective, Guide(value, experience, Anchor(*(a.astype("f4") for a in arrays)))


def random_batch(rng, objective, rows, horizon, plans):
    batch = Batch.zeros(objective, rows, horizon, plans)
    for array in (batch.states, batch.previous, batch.plans):
        array[:] = rng.normal(size=array.shape)
    batch.handover[:] = rng.integers(0, horizon + 1, plans)
    return batch
