"""The model file: safetensors, so loading one runs no code. `docs/models.md` has the format."""

import hashlib
import json
import math
import os
import uuid
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lookahead_planner.errors import LookaheadError
from lookahead_planner.models.model import Anchor, Floats, Guide, Model, Network, describe_robot
from lookahead_planner.settings import MAX_HORIZON
from lookahead_planner.task import Task

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30


def save_model(model: Model, path: Path, overwrite: bool = False) -> None:
    """Write a model file whole or not at all."""
    networks, tensors = {"world": model.world}, {}
    if model.guide:
        networks |= {"value": model.guide.value, "experience": model.guide.experience}
        tensors = {f"anchor.{key}": array for key, array in vars(model.guide.anchor).items()}
    for name, network in networks.items():
        for i, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            tensors |= {f"{name}.{i}.weight": weight, f"{name}.{i}.bias": bias}
    tensors = {key: np.ascontiguousarray(array, np.float32) for key, array in tensors.items()}
    facts = model.robot | {
        "format_version": FORMAT_VERSION,
        "purpose": model.purpose,
        "horizon": model.guide.horizon if model.guide else None,
        "activations": {name: network.activation for name, network in networks.items()},
    }
    metadata = {key: json.dumps(value) for key, value in facts.items()}
    metadata["sha256"] = _checksum(tensors, metadata)

    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(save(tensors, metadata))
            file.flush()
            os.fsync(file.fileno())
        check_destination(path, overwrite)
        draft.replace(path)
    except OSError as error:
        raise LookaheadError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that `save_model` could not or must not write."""
    if os.path.isdir(path):
        raise LookaheadError(f"{path} is a folder; name a file, such as robot.safetensors")
    if os.path.lexists(path) and not overwrite:
        raise LookaheadError(f"{path} exists already; name another file or pass --overwrite")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise LookaheadError(f"cannot write {path}: {path.parent} is not a writable folder")


def load_model(path: Path, task: Task) -> Model:
    """Read a model file, and check that it is whole and was made for the task's robot."""
    if not os.path.isfile(path):
        raise LookaheadError(f"model file {path} does not exist or is not a file")
    if path.stat().st_size > MAX_BYTES:
        raise LookaheadError(f"{path} is too large for a model file (over 1 GiB)")
    try:
        with safe_open(path, "numpy") as file:
            metadata = dict(file.metadata() or {})
            _check_version(path, metadata.get("format_version"))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if metadata.pop("sha256", None) != _checksum(tensors, metadata):
            raise ValueError("its checksum does not match")
        facts = {key: json.loads(value) for key, value in metadata.items()}
        _check_robot(path, facts, task)
        return _assemble(tensors, facts, task)
    except LookaheadError:
        raise
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise LookaheadError(f"{path} is damaged or is not a model file: {error}") from None


def _checksum(tensors: dict[str, Floats], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for key in sorted(tensors):
        digest.update(key.encode() + tensors[key].tobytes())
    return digest.hexdigest()


def _check_version(path: Path, version: str | None) -> None:
    if version is None:
        raise LookaheadError(f"{path} has no format version: `lookahead train` did not write it")
    if version != str(FORMAT_VERSION):
        raise LookaheadError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}; "
            "upgrade lookahead_planner"
        )


def _check_robot(path: Path, facts: dict[str, Any], task: Task) -> None:
    if not math.isclose(facts["time_step"] * task.rate, 1, rel_tol=1e-6):
        raise LookaheadError(
            f"{path} was made for a rate of {1 / facts['time_step']:g}, "
            f"but the task has {task.rate:g}"
        )
    names = {"continuous": "continuous joints", "commanded": "commanded joints"}
    for key, wanted in describe_robot(task).items():
        if key != "time_step" and facts[key] != wanted:
            raise LookaheadError(
                f"{path} was made for {names.get(key, key)} {facts[key]!r}, "
                f"but the task has {wanted!r}"
            )


def _assemble(tensors: dict[str, Floats], facts: dict[str, Any], task: Task) -> Model:
    """Check every shape on the way: the kernel reads these arrays without bounds checks."""
    size, actions = 2 * len(task.joints), len(task.commanded)
    features = size + len(facts["continuous"])

    def tensor(key: str, *shape: int) -> Floats:
        array = tensors[key]
        if array.shape != shape or array.dtype != np.float32 or not np.isfinite(array).all():
            raise ValueError(f"{key} is not {shape} finite float32 numbers")
        return array

    def network(name: str, inputs: int, outputs: int) -> Network:
        depth = max(1, sum(key.startswith(f"{name}.") for key in tensors) // 2)
        widths = [inputs, *(len(tensors[f"{name}.{i}.bias"]) for i in range(depth - 1)), outputs]
        activation = facts["activations"][name]
        if activation not in ("silu", "relu"):
            raise ValueError(f"unknown activation {activation!r}")
        return Network(
            tuple(tensor(f"{name}.{i}.weight", widths[i + 1], widths[i]) for i in range(depth)),
            tuple(tensor(f"{name}.{i}.bias", widths[i + 1]) for i in range(depth)),
            activation,
        )

    guide = None
    if "value" in facts["activations"]:
        shapes = {"curvature": (size, size), "action": (actions,), "gain": (actions, size)}
        anchor = [tensor(f"anchor.{f.name}", *shapes.get(f.name, (size,))) for f in fields(Anchor)]
        if not (isinstance(facts["horizon"], int) and 1 <= facts["horizon"] <= MAX_HORIZON):
            raise ValueError(f"its horizon is {facts['horizon']!r}")
        networks = network("value", features, 1), network("experience", features, actions)
        guide = Guide(*networks, Anchor(*anchor), facts["horizon"])
    world = network("world", features + actions, size)
    return Model(world, guide, describe_robot(task), facts["purpose"])
