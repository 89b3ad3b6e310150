"""The model file: safetensors, so loading one runs no code. `docs/models.md` has the format."""

import hashlib
import json
import os
import uuid
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lookahead_planner.errors import LookaheadError
from lookahead_planner.models import contents
from lookahead_planner.models.contents import AnyModel
from lookahead_planner.models.model import Floats
from lookahead_planner.task import Task

FORMAT_VERSION = 2
MAX_BYTES = 1 << 30


def save_model(model: AnyModel, path: Path, overwrite: bool = False) -> None:
    """Write a model file whole or not at all."""
    tensors, facts = contents.flatten(model)
    facts["format_version"] = FORMAT_VERSION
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
        raise LookaheadError(
            f"{path} exists already; name another file, or pass --overwrite to train"
        )
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise LookaheadError(f"cannot write {path}: {path.parent} is not a writable folder")


def load_model(path: Path, task: Task) -> AnyModel:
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
        return contents.assemble(tensors, facts, task)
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
