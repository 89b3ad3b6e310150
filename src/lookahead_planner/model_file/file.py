"""The model file: safetensors, so loading one runs no code. `docs/models.md` has the format."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lookahead_planner.arrays import Floats
from lookahead_planner.errors import LookaheadError
from lookahead_planner.files import whole_file
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.model import Model
from lookahead_planner.model_file import contents
from lookahead_planner.model_file.contents import AnyModel
from lookahead_planner.model_file.migration import migrate
from lookahead_planner.tasks.joint import Cost
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask

FORMAT_VERSION = 5
MAX_BYTES = 1 << 30


def save_model(model: AnyModel, path: Path, overwrite: bool = False) -> None:
    """Write a model file whole or not at all."""
    tensors, facts = contents.flatten(model)
    facts["format_version"] = FORMAT_VERSION
    metadata = {key: json.dumps(value) for key, value in facts.items()}
    metadata["sha256"] = _checksum(tensors, metadata)
    with whole_file(path, overwrite) as file:
        file.write(save(tensors, metadata))


def with_body(model: Model, task: AnyTask) -> Model:
    """The model with a spatial task's body, so that running it needs no meshes."""
    if isinstance(task, RobotTask) and task.spatial:
        return replace(model, body=body_for(task, model.body))
    return model


def file_hash(path: Path) -> str:
    """What `sha256sum` prints for it."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def load_model(path: Path, task: AnyTask) -> AnyModel:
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
        if mismatch := contents.mismatch(facts, task):
            raise LookaheadError(f"{path} was made for {mismatch}")
        return contents.assemble(*migrate(tensors, facts, task), task)
    except LookaheadError:
        raise
    except (SafetensorError, OSError, ValueError, LookupError, TypeError) as error:
        raise LookaheadError(f"{path} is damaged or is not a model file: {error}") from None


def _checksum(tensors: dict[str, Floats], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for key in sorted(tensors):
        digest.update(key.encode() + tensors[key].tobytes())
    return digest.hexdigest()


def _check_version(path: Path, version: str | None) -> None:
    if version is None:
        raise LookaheadError(f"{path} has no format version: `lookahead train` did not write it")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise LookaheadError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade lookahead_planner"
        )


def task_of_model(path: Path) -> RobotTask:
    """The task that a model for joints was learned for."""
    try:
        with safe_open(path, "numpy") as file:
            facts = {key: json.loads(v) for key, v in file.metadata().items() if key != "sha256"}
        joints = {
            name: facts["purpose"][name] | {"continuous": name in facts["continuous"]}
            for name in facts["joints"]
        }
        for joint in joints.values():  # a model leaves out the weights that are zero
            joint["cost"] = dict.fromkeys(Cost.model_fields, 0) | joint["cost"]
        rate, interface = 1 / facts["time_step"], facts["interface"]
        return RobotTask.model_validate({"rate": rate, "interface": interface, "joints": joints})
    except (SafetensorError, OSError, ValueError, LookupError, TypeError, AttributeError):
        raise LookaheadError(f"{path} is not a model file for joints") from None
