"""Bring the contents of an older model file to today's format. `docs/models.md` has the steps."""

import math
from typing import Any

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.dynamics import Ensemble
from lookahead_planner.model import FAR_SHARE
from lookahead_planner.model_file.tensors import Facts, Tensors, read_network, read_tensor
from lookahead_planner.networks import features
from lookahead_planner.tasks.gym import ContinuousTask
from lookahead_planner.tasks.robot import RobotTask

SAMPLES = 4000
RENAMED = {
    "world": "dynamics",
    "trunk": "dynamics",
    "experience": "policy",
    "steering": "inverse_dynamics",
    "anchor": "lqr",
}


def migrate(tensors: Tensors, facts: Facts, task: Any) -> tuple[Tensors, Facts]:
    """For a task that the file was made for. A grid's file is the same in every format."""
    version = facts["format_version"]
    if version == 5 or "grid.tiles" in tensors:
        return tensors, facts
    if version == 1:
        tensors, facts = tensors | {"far": _far(tensors, facts, task)}, facts | {"derived": []}
    if version <= 2:
        tensors, facts = _from_2(tensors, facts)
    if version <= 3:
        facts = facts | {"lag": 0.0, "dynamics.facts": {}}
    facts = facts | {"hold": 1, "tether": 0.0}
    return _from_4(tensors, facts, task) if facts["dynamics"] == "ensemble" else (tensors, facts)


def _from_4(tensors: Tensors, facts: Facts, task: ContinuousTask) -> tuple[Tensors, Facts]:
    """An ensemble had a `scale` of its costs, from which its attitude followed by fixed shares.

    It also had a `home`: a centre, and weights for a cost of the squared distance from it. Its
    value network has learned that cost, and its last layer now takes it over.
    """
    size, jointed = len(tensors["dynamics.bounds"][0]), isinstance(task, RobotTask)
    centre, pull = read_tensor(tensors, "dynamics.home", 2, size)
    curiosity = 2.0 if facts["dynamics.curious"] else 0.02 if jointed else 0.4
    shares = {"curiosity": curiosity, "caution": 0.2 if jointed or pull.any() else 0.05}
    facts = facts | {f"dynamics.{key}": x * facts["dynamics.scale"] for key, x in shares.items()}
    if pull.any():
        limits, rng = task.motors.plan_limits, np.random.default_rng(0)
        inputs, outputs = size + limits.shape[1], Ensemble.shapes(size)[0]
        network = read_network(tensors, facts, "dynamics", inputs, outputs, skip=True)
        met = np.pad(tensors["steps.states"], [(0, 0), (0, size - len(task.wraps))])
        states = rng.normal(rng.choice(met, SAMPLES), met.std(0) / 2)
        actions = rng.uniform(limits[0], limits[1], (SAMPLES, limits.shape[1]))
        basis = network.basis(np.hstack([states, actions]))
        basis = np.column_stack([basis, np.ones(SAMPLES)])
        added = np.zeros((outputs, basis.shape[1]), np.float32)
        # To the cost of a step that goes on, and to that of one that ends.
        added[[size, size + 2]] = np.linalg.lstsq(basis, (states - centre) ** 2 @ pull, 1e-5)[0]
        head = f"dynamics.{len(network.weights) - 1}"
        tensors = tensors | {
            f"{head}.weight": network.weights[-1] + added[:, :-1],
            f"{head}.bias": network.biases[-1] + added[:, -1],
        }
    return tensors, facts | {"dynamics.discount": 0.99}


def _far(tensors: Tensors, facts: Facts, task: RobotTask) -> Floats:
    """Format 1 does not say how much a step usually changes, so the network is asked."""
    joints, wraps, rng = list(task.joints.values()), task.wraps, np.random.default_rng(0)
    inputs = len(wraps) + int(wraps.sum()) + len(task.commanded)
    network = read_network(tensors, facts, "world", inputs, len(wraps))
    ranges = [j.position or (-math.pi, math.pi) for j in joints]
    ranges += [j.velocity or (-math.pi, math.pi) for j in joints] + [*task.commanded.values()]
    low, high = np.transpose(ranges)
    states, actions = np.split(rng.uniform(low, high, (100, len(low))), [len(wraps)], 1)
    changes = network(np.hstack([features(states, wraps), actions]))
    return np.asarray(FAR_SHARE * changes.std(0), np.float32)


def _from_2(tensors: Tensors, facts: Facts) -> tuple[Tensors, Facts]:
    """Format 2 had other names, and kept an ensemble's last layer apart, as its `head`."""
    layers = sum(key.startswith("trunk.") for key in tensors) // 2
    renamed = {}
    for key, array in tensors.items():
        name, dot, rest = key.replace("head.0.", f"trunk.{layers}.").partition(".")
        own = "dynamics." if name in ("bounds", "home") else ""
        renamed[own + RENAMED.get(name, name) + dot + rest] = array
    activations = {RENAMED.get(name, name): kind for name, kind in facts["activations"].items()}
    missing: Facts = {
        "depth": 0,
        "floor": 0.0,
        "horizon": None,
        "delay": 0.0,
        "derived": [],
        "verdict": None,
    }
    kind = "ensemble" if layers else "network"
    facts = missing | facts | {"activations": activations, "dynamics": kind}
    return renamed, facts | {
        f"dynamics.{key}": facts[key] for key in ("scale", "curious") if layers
    }
