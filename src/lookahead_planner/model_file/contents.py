"""Models as named tensors and JSON facts, and back."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from lookahead_planner.blocks import model as grid
from lookahead_planner.blocks.model import GridModel
from lookahead_planner.dynamics import KINDS, Dynamics, RigidBody
from lookahead_planner.dynamics.base import MAX_DEPTH
from lookahead_planner.dynamics.turns import model_wraps
from lookahead_planner.guidance.parts import Guidance, Lqr
from lookahead_planner.kinematics.body import body_facts, read_body
from lookahead_planner.model import Model, Progress, Steps, Verdict, describe_robot
from lookahead_planner.model_file.tensors import Facts, Tensors, read_network, read_tensor
from lookahead_planner.networks import Network
from lookahead_planner.tasks.grid import Grid, GridTask
from lookahead_planner.tasks.gym import ContinuousTask
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import MAX_DELAY, MAX_HOLD, MAX_HORIZON

AnyModel = Model | GridModel


def flatten(model: AnyModel) -> tuple[Tensors, Facts]:
    """What a model file holds."""
    if isinstance(model, GridModel):
        parts: dict[str, Any] = {"world": model.world, "value": model.value}
        parts |= {f"grid.{key}": getattr(model, key) for key in ("tiles", "watched", "effects")}
        parts |= {"joints": [], "conserved": bool(model.conserved)}
    else:
        parts = _parts(model)
    tensors: Tensors = {}
    facts: Facts = {"activations": {}}
    for name, part in parts.items():
        if isinstance(part, Network):
            facts["activations"][name] = part.activation
            for i, (weight, bias) in enumerate(zip(part.weights, part.biases, strict=True)):
                tensors |= {f"{name}.{i}.weight": weight, f"{name}.{i}.bias": bias}
        elif isinstance(part, np.ndarray):
            tensors[name] = part
        else:
            facts["dynamics" if name == "kind" else name] = part
    return {key: np.ascontiguousarray(array, np.float32) for key, array in tensors.items()}, facts


def _parts(model: Model) -> dict[str, Any]:
    dynamics, guidance = model.dynamics, model.guidance or Guidance()
    (kind,) = (name for name, kind in KINDS.items() if type(dynamics) is kind)
    parts = model.robot | {"kind": kind, "dynamics": dynamics.network, "depth": dynamics.depth}
    parts |= {f"dynamics.{key}": getattr(dynamics, key) for key in dynamics.shapes(0)[1]}
    parts |= {"dynamics.facts": dynamics.facts(), "lag": model.lag, "hold": model.hold}
    parts |= {key: getattr(model, key) for key in ("purpose", "far", "delay", "derived", "verdict")}
    parts |= {"horizon": guidance.horizon, "floor": guidance.floor, "tether": guidance.tether}
    parts |= {"smoothed": model.smoothed}
    optional: dict[str, Any]
    optional = {"value": guidance.value, "policy": guidance.policy, "seen": model.seen}
    optional |= {"inverse_dynamics": model.inverse_dynamics, "gentle": model.gentle}
    optional |= {"noise": model.noise, "process_noise": model.process_noise}
    optional |= {"body": model.body and body_facts(model.body), "progress": model.progress}
    parts |= {key: part for key, part in optional.items() if part is not None}
    parts |= {f"lqr.{key}": a for key, a in (vars(guidance.lqr) if guidance.lqr else {}).items()}
    return parts | {
        f"steps.{key}": a for key, a in (model.steps._asdict() if model.steps else {}).items()
    }


def mismatch(facts: Facts, task: AnyTask) -> str:
    """What a model was made for that the task does not have; empty if they fit."""
    if not (isinstance(task, RobotTask) and facts["joints"]):
        made, wanted = (
            f"joints {about['joints']}" if about["joints"] else about.get("environment", "a grid")
            for about in (
                facts,
                {"joints": []} if isinstance(task, GridTask) else describe_robot(task),
            )
        )
        return f"{made}, but the task has {wanted}" if made != wanted else ""
    # Physics holds for any step that is no longer than the one that it was judged on.
    faster, any_faster = facts["time_step"] * task.rate, facts.get("dynamics") == "rigid_body"
    if not (math.isclose(faster, 1, rel_tol=1e-6) or (any_faster and faster > 1)):
        made = f"{1 / facts['time_step']:g}{' or more' * any_faster}"
        return f"a rate of {made}, but the task has {task.rate:g}"
    names = {"continuous": "continuous joints", "commanded": "commanded joints"}
    for key, needed in describe_robot(task).items():
        if key != "time_step" and facts[key] != needed:
            return f"{names.get(key, key)} {facts[key]!r}, but the task has {needed!r}"
    return ""


def assemble(tensors: Tensors, facts: Facts, task: AnyTask) -> AnyModel:
    """The reverse of `flatten`, for a task with no `mismatch`."""
    if isinstance(task, GridTask):
        return _grid_model(tensors, facts)
    dynamics, size = _dynamics(tensors, facts, task), len(task.wraps)
    if isinstance(dynamics, RigidBody):
        dynamics = replace(dynamics, period=1 / task.rate)
    inputs, inverse = size + int(dynamics.wraps.sum()), None
    if "inverse_dynamics" in facts["activations"] and 2 * dynamics.actions == size:
        inverse = read_network(tensors, facts, "inverse_dynamics", inputs + size // 2, size // 2)
    gentle = read_tensor(tensors, "gentle", 2, dynamics.actions) if "gentle" in tensors else None
    if gentle is not None and gentle.min() <= 0:
        raise ValueError("its gentle limits are not positive")
    for key in (key for key in ("delay", "lag") if not 0 <= facts[key] <= MAX_DELAY):
        raise ValueError(f"its {key} is {facts[key]!r}")
    if not (type(facts["hold"]) is int and 1 <= facts["hold"] <= MAX_HOLD):
        raise ValueError(f"it holds an action for {facts['hold']!r} steps")
    sizes = {"noise": size, "process_noise": size // 2}
    noises = {key: read_tensor(tensors, key, n) for key, n in sizes.items() if key in tensors}
    return Model(
        dynamics=dynamics,
        guidance=_guidance(tensors, facts, dynamics),
        robot=describe_robot(task),
        purpose=facts["purpose"],
        far=read_tensor(tensors, "far", size),
        delay=facts["delay"],
        derived=tuple(facts["derived"]),
        seen=read_tensor(tensors, "seen", 2, size) if "seen" in tensors else None,
        inverse_dynamics=inverse,
        gentle=gentle,
        smoothed=bool(facts.get("smoothed")),
        verdict=facts["verdict"] and Verdict(*map(int, facts["verdict"])),
        steps=_steps(tensors, size, dynamics.actions) if "steps.ends" in tensors else None,
        body=read_body(facts["body"]) if "body" in facts else None,
        lag=facts["lag"],
        noise=noises.get("noise"),
        process_noise=noises.get("process_noise"),
        hold=facts["hold"],
        progress=_progress(*facts["progress"]) if "progress" in facts else None,
    )


def _dynamics(tensors: Tensors, facts: Facts, task: ContinuousTask) -> Dynamics:
    kind, depth, actions = KINDS[facts["dynamics"]], facts["depth"], len(task.motors.commanded)
    if depth not in range(MAX_DEPTH + 1):
        raise ValueError(f"its depth is {depth!r}")
    size = len(task.wraps) + depth * (len(task.wraps) + actions)
    (outputs, shapes), own = kind.shapes(size), dict[str, Any]()
    for name, shape in shapes.items():
        key = f"dynamics.{name}"
        own[name] = read_tensor(tensors, key, *shape) if shape else facts[key]
        if not (shape or math.isfinite(own[name])):
            raise ValueError(f"{key} is {own[name]!r}")
    if not 0 < own.get("discount", 0.5) < 1:
        raise ValueError(f"its discount is {own['discount']!r}")
    own |= kind.from_facts(facts["dynamics.facts"], size, actions)
    wraps = model_wraps(task)
    inputs = size + int(wraps.sum()) + actions
    network = read_network(tensors, facts, "dynamics", inputs, outputs, kind.skip)
    return kind(network, wraps, int(depth), **own)


def _guidance(tensors: Tensors, facts: Facts, dynamics: Dynamics) -> Guidance | None:
    if "value" not in facts["activations"]:
        return None
    size, actions, horizon = len(dynamics.all_wraps), dynamics.actions, facts["horizon"]
    inputs, policy, lqr = size + int(dynamics.wraps.sum()), None, None
    if not (horizon is None or (isinstance(horizon, int) and 1 <= horizon <= MAX_HORIZON)):
        raise ValueError(f"its horizon is {horizon!r}")
    if not (0 <= facts["tether"] < math.inf):
        raise ValueError(f"its tether is {facts['tether']!r}")
    if "lqr.state" in tensors:
        shapes = {"curvature": (size, size), "action": (actions,), "gain": (actions, size)}
        names = [field.name for field in fields(Lqr)]
        lqr = Lqr(*(read_tensor(tensors, f"lqr.{n}", *shapes.get(n, (size,))) for n in names))
    if "policy" in facts["activations"]:
        policy = read_network(tensors, facts, "policy", inputs, actions)
    value = read_network(tensors, facts, "value", inputs, 1)
    return Guidance(
        value, policy, lqr, horizon, floor=float(facts["floor"]), tether=float(facts["tether"])
    )


def _progress(seed: int, steps: int, episodes: int, returns: list[float]) -> Progress:
    return Progress(int(seed), max(int(steps), 0), int(episodes), tuple(map(float, returns)))


def _steps(tensors: Tensors, size: int, actions: int) -> Steps:
    count = len(tensors["steps.ends"])
    widths = {"states": (size,), "actions": (actions,), "changes": (size,)}
    return Steps(
        *(read_tensor(tensors, f"steps.{n}", count, *widths.get(n, ())) for n in Steps._fields)
    )


def _grid_model(tensors: Tensors, facts: Facts) -> GridModel:
    kinds, cells = len(tensors["grid.tiles"]), len(tensors["grid.watched"])
    tiles = read_tensor(tensors, "grid.tiles", kinds, Grid.CELL, Grid.CELL).astype(np.uint8)
    watched = read_tensor(tensors, "grid.watched", cells, 2).astype(np.int64)
    effects = read_tensor(tensors, "grid.effects", *tensors["grid.effects"].shape[:2], 3).astype(
        np.int64
    )
    reach = max(np.abs(offsets).max(initial=0) for offsets in (watched, effects[..., :2]))
    known = 0 <= effects[..., 2].min() <= effects[..., 2].max() < kinds
    if reach > grid.MAX_RADIUS or kinds**cells > grid.MAX_VIEWS or not known:
        raise ValueError("its cells or effects are out of range")
    last = max(int(key.split(".")[1]) for key in tensors if key.startswith("world."))
    actions = max(1, len(tensors[f"world.{last}.bias"]) // len(effects))
    world = read_network(tensors, facts, "world", cells * kinds, actions * len(effects))
    value = read_network(tensors, facts, "value", grid.FEATURES, 1)
    return GridModel(tiles, watched, effects, world, value, facts["conserved"])
