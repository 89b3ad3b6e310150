"""Bring the contents of an older model file to today's format. `docs/models.md` has the steps."""

import math
from typing import Any

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.model import FAR_SHARE
from lookahead_planner.model_file.tensors import Facts, Tensors, read_network
from lookahead_planner.networks import features
from lookahead_planner.tasks.robot import RobotTask

RENAMED = {
    "world": "dynamics",
    "trunk": "dynamics",
    "experience": "policy",
    "steering": "inverse_dynamics",
    "anchor": "lqr",
}


def migrate(tensors: Tensors, facts: Facts, task: Any) -> tuple[Tensors, Facts]:
    """For a task that the file was made for. A grid's file is the same in every format."""
    if facts["format_version"] == 4 or "grid.tiles" in tensors:
        return tensors, facts
    facts = facts | {"lag": 0.0, "dynamics.facts": {}}
    if facts["format_version"] == 3:
        return tensors, facts
    if facts["format_version"] == 1:
        tensors, facts = tensors | {"far": _far(tensors, facts, task)}, facts | {"derived": []}
    return _from_2(tensors, facts)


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
