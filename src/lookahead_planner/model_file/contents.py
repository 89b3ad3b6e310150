"""Models as named tensors and JSON facts, and back.

Every shape is checked on the way in: the kernel reads these arrays without bounds checks.
"""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.blocks import model as grid
from lookahead_planner.blocks.model import GridModel
from lookahead_planner.models.ensemble import MAX_DEPTH, MEMBERS, OUTCOMES, Ensemble, Steps
from lookahead_planner.models.model import (
    FAR_SHARE,
    Anchor,
    Guide,
    Model,
    Network,
    describe_robot,
    features,
)
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.grid import Grid, GridTask
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import MAX_DELAY, RobotTask
from lookahead_planner.tasks.settings import MAX_HORIZON

Tensors = dict[str, Floats]
Facts = dict[str, Any]
AnyModel = Model | Ensemble | GridModel


def flatten(model: AnyModel) -> tuple[Tensors, Facts]:
    """What a model file holds."""
    if isinstance(model, Ensemble):
        networks = {"trunk": model.trunk, "head": model.head}
        networks |= {"value": model.value} if model.value else {}
        steps = model.steps._asdict() if model.steps else {}
        arrays = {f"steps.{key}": array for key, array in steps.items()}
        arrays |= {"bounds": model.bounds, "far": model.far, "home": model.home}
        own = ("purpose", "scale", "curious", "depth", "floor")
        facts: Facts = model.robot | {key: getattr(model, key) for key in own}
    elif isinstance(model, GridModel):
        networks = {"world": model.world, "value": model.value}
        arrays = {f"grid.{key}": getattr(model, key) for key in ("tiles", "watched", "effects")}
        facts = {"joints": [], "conserved": bool(model.conserved)}
    else:
        networks, arrays = {"world": model.world}, {}
        horizon = model.guide.horizon if model.guide else None
        facts = model.robot | {"purpose": model.purpose, "horizon": horizon}
        facts |= {
            "delay": model.delay,
            "derived": model.derived,
            "goal_horizon": model.goal_horizon,
        }
        if model.guide:
            assert model.guide.value and model.guide.experience
            networks |= {"value": model.guide.value, "experience": model.guide.experience}
            arrays = {f"anchor.{key}": array for key, array in vars(model.guide.anchor).items()}
        networks |= {"steering": model.steering} if model.steering else {}
        arrays |= {"far": model.far} | ({} if model.seen is None else {"seen": model.seen})
    for name, network in networks.items():
        for i, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            arrays |= {f"{name}.{i}.weight": weight, f"{name}.{i}.bias": bias}
    facts["activations"] = {name: network.activation for name, network in networks.items()}
    return {key: np.ascontiguousarray(array, np.float32) for key, array in arrays.items()}, facts


def mismatch(facts: Facts, task: Task) -> str:
    """What a model was made for that the task does not have; empty if they fit."""
    if not (isinstance(task, RobotTask) and facts["joints"]):
        made, wanted = (
            f"joints {about['joints']}" if about["joints"] else about.get("environment", "a grid")
            for about in (facts, describe_robot(task))
        )
        return f"{made}, but the task has {wanted}" if made != wanted else ""
    if not math.isclose(facts["time_step"] * task.rate, 1, rel_tol=1e-6):
        return f"a rate of {1 / facts['time_step']:g}, but the task has {task.rate:g}"
    names = {"continuous": "continuous joints", "commanded": "commanded joints"}
    for key, needed in describe_robot(task).items():
        if key != "time_step" and facts[key] != needed:
            return f"{names.get(key, key)} {facts[key]!r}, but the task has {needed!r}"
    return ""


def assemble(tensors: Tensors, facts: Facts, task: AnyTask) -> AnyModel:
    """The reverse of `flatten`, for a task with no `mismatch`."""
    if isinstance(task, GridTask):
        return _grid_model(tensors, facts)
    if "depth" in facts or isinstance(task, GymTask):
        return _ensemble(tensors, facts, task)
    return _joint_model(tensors, facts, task)


def _ensemble(tensors: Tensors, facts: Facts, task: ContinuousTask) -> Ensemble:
    own, actions, depth = len(task.wraps), len(task.motors.commanded), facts["depth"]
    if depth not in range(MAX_DEPTH + 1) or not 0 < facts["scale"] < math.inf:
        raise ValueError("its depth or scale is out of range")
    size = own + depth * (own + actions)
    inputs = size + int(task.wraps.sum())
    hidden = tensors["head.0.weight"].shape[-1] - inputs - actions
    head = _network(tensors, facts, "head", inputs + actions + hidden, size + OUTCOMES + MEMBERS)
    trunk = _network(tensors, facts, "trunk", inputs + actions, hidden)
    if len(head.weights) > 1 or trunk.activation != "silu":
        raise ValueError("its head or trunk is of an unknown kind")
    count = len(tensors["steps.ends"])
    widths = {"states": (own,), "actions": (actions,), "changes": (own,)}
    steps = Steps(
        *(_tensor(tensors, f"steps.{n}", count, *widths.get(n, ())) for n in Steps._fields)
    )
    return Ensemble(
        trunk=trunk,
        head=head,
        value=_network(tensors, facts, "value", inputs, 1) if "value.0.bias" in tensors else None,
        bounds=_tensor(tensors, "bounds", 2, size),
        far=_tensor(tensors, "far", own),
        home=_tensor(tensors, "home", 2, size),
        scale=float(facts["scale"]),
        curious=bool(facts["curious"]),
        depth=int(depth),
        robot=describe_robot(task),
        purpose=facts["purpose"],
        floor=float(facts["floor"]),
        steps=steps,
    )


def _joint_model(tensors: Tensors, facts: Facts, task: RobotTask) -> Model:
    size, actions = 2 * len(task.joints), len(task.commanded)
    inputs = size + len(facts["continuous"])
    guide = None
    if "value" in facts["activations"]:
        shapes = {"curvature": (size, size), "action": (actions,), "gain": (actions, size)}
        names = [field.name for field in fields(Anchor)]
        guide = Guide(
            _network(tensors, facts, "value", inputs, 1),
            _network(tensors, facts, "experience", inputs, actions),
            Anchor(*(_tensor(tensors, f"anchor.{n}", *shapes.get(n, (size,))) for n in names)),
            _horizon(facts["horizon"]),
        )
    world = _network(tensors, facts, "world", inputs + actions, size)
    if facts["format_version"] == 1:
        tensors = tensors | {"far": _far_from_network(world, task)}
        facts = facts | {"derived": [], "goal_horizon": None}
    steers = "steering" in facts["activations"] and 2 * actions == size
    if not 0 <= facts["delay"] <= MAX_DELAY:
        raise ValueError(f"its delay is {facts['delay']!r}")
    return Model(
        world, guide, describe_robot(task), facts["purpose"], _tensor(tensors, "far", size),
        facts["delay"], tuple(facts["derived"]),
        _tensor(tensors, "seen", 2, size) if "seen" in tensors else None,
        _network(tensors, facts, "steering", inputs + size // 2, actions) if steers else None,
        facts["goal_horizon"] and _horizon(facts["goal_horizon"]),
    )  # fmt: skip


def _horizon(steps: object) -> int:
    if not (isinstance(steps, int) and 1 <= steps <= MAX_HORIZON):
        raise ValueError(f"its horizon is {steps!r}")
    return steps


def _far_from_network(world: Network, task: RobotTask) -> Floats:
    """Format 1 does not say how much a step usually changes, so the network is asked."""
    joints, rng = list(task.joints.values()), np.random.default_rng(0)
    ranges = [j.position or (-math.pi, math.pi) for j in joints]
    ranges += [j.velocity or (-math.pi, math.pi) for j in joints] + [*task.commanded.values()]
    wraps = task.wraps
    low, high = np.transpose(ranges)
    changes = [
        world(np.append(features(point[: len(wraps)], wraps), point[len(wraps) :]))
        for point in rng.uniform(low, high, (100, len(low)))
    ]
    return np.asarray(FAR_SHARE * np.std(changes, axis=0), np.float32)


def _grid_model(tensors: Tensors, facts: Facts) -> GridModel:
    kinds, cells = len(tensors["grid.tiles"]), len(tensors["grid.watched"])
    tiles = _tensor(tensors, "grid.tiles", kinds, Grid.CELL, Grid.CELL).astype(np.uint8)
    watched = _tensor(tensors, "grid.watched", cells, 2).astype(np.int64)
    effects = _tensor(tensors, "grid.effects", *tensors["grid.effects"].shape[:2], 3).astype(
        np.int64
    )
    reach = max(np.abs(offsets).max(initial=0) for offsets in (watched, effects[..., :2]))
    known = 0 <= effects[..., 2].min() <= effects[..., 2].max() < kinds
    if reach > grid.MAX_RADIUS or kinds**cells > grid.MAX_VIEWS or not known:
        raise ValueError("its cells or effects are out of range")
    last = max(int(key.split(".")[1]) for key in tensors if key.startswith("world."))
    actions = max(1, len(tensors[f"world.{last}.bias"]) // len(effects))
    world = _network(tensors, facts, "world", cells * kinds, actions * len(effects))
    value = _network(tensors, facts, "value", grid.FEATURES, 1)
    return GridModel(tiles, watched, effects, world, value, facts["conserved"])


def _tensor(tensors: Tensors, key: str, *shape: int) -> Floats:
    array = tensors[key]
    if array.shape != shape or array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError(f"{key} is not {shape} finite float32 numbers")
    return array


def _network(tensors: Tensors, facts: Facts, name: str, inputs: int, outputs: int) -> Network:
    layers = range(max(1, sum(key.startswith(f"{name}.") for key in tensors) // 2))
    widths = [inputs, *(len(tensors[f"{name}.{i}.bias"]) for i in layers[:-1]), outputs]
    activation = facts["activations"][name]
    if activation not in ("silu", "relu"):
        raise ValueError(f"unknown activation {activation!r}")
    return Network(
        tuple(_tensor(tensors, f"{name}.{i}.weight", widths[i + 1], widths[i]) for i in layers),
        tuple(_tensor(tensors, f"{name}.{i}.bias", widths[i + 1]) for i in layers),
        activation,
    )
