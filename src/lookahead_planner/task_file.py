"""Find a task by name or path, and read its YAML with errors that name the line."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from lookahead_planner.environments import ID, spaces_of
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.settings import Section
from lookahead_planner.task import Task

SHIPPED = Path(__file__).parent / "config"
MAX_BYTES = 256 * 1024
ENVIRONMENT_RATE = 20

TaskSource = str | os.PathLike[str] | Mapping[str, Any] | Task
S = TypeVar("S", bound=Section)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert: YAML 1.1 misreads `1e-3` and `on`."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{kind}": yaml.SafeLoader.construct_yaml_str
        for kind in ("int", "float", "bool", "timestamp", "binary")
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"'{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges repeat their keys, which doubles the work at every level.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


def shipped_tasks() -> list[str]:
    """Names of the tasks that come with the package."""
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_task(source: TaskSource) -> Task:
    """A task from a shipped name, a task file, a Gymnasium id, or a mapping with a file's keys."""
    if isinstance(source, Task):
        return source
    if isinstance(source, Mapping):
        return validate(Task, source)
    name = os.fspath(source)
    if name.lower() in shipped_tasks():
        return _read(SHIPPED / f"{name.lower()}.yaml")
    path = Path(os.path.expanduser(name))
    if ID.fullmatch(name) and not os.path.isfile(path):
        return Task(
            rate=ENVIRONMENT_RATE, environment=name if ":" in name else spaces_of(name).name
        )
    if not path.suffix and not os.path.isfile(path):
        raise LookaheadError(
            f"no task, task file or Gymnasium id '{name}'; {suggest(name, shipped_tasks())}"
        )
    return _read(path)


def validate(kind: type[S], keys: Mapping[str, Any]) -> S:
    """Build a section from Python values, with the same messages as a file gets."""
    try:
        return kind.model_validate(dict(keys))
    except ValidationError as error:
        raise LookaheadError(_explain(error)[1]) from None


def _read(path: Path) -> Task:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise LookaheadError(f"{path} is too large for a task file (over {MAX_BYTES} bytes)")
        task = Task.model_validate(yaml.load(text, _Loader))
    except OSError as error:
        raise LookaheadError(f"cannot read task file {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; it has a non-breaking space" * ("\xa0".encode() in text)
        raise LookaheadError(
            f"{path}, line {line}: not valid YAML: {error.problem}{hint}"
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise LookaheadError(f"{path} is not YAML text: {str(error).splitlines()[0]}") from None
    except ValidationError as error:
        keys, message = _explain(error)
        raise LookaheadError(f"{path}, line {_line(text, keys)}: {message}") from None
    if ":" in (task.environment or ""):
        line = _line(text, ["environment"])
        raise LookaheadError(f"{path}, line {line}: a task file may not name a module to import")
    model = task.model and path.parent / os.path.expanduser(task.model)
    scene = task.simulation
    if scene and "://" not in scene.urdf:
        scene = scene.model_copy(update={"urdf": str(path.parent / os.path.expanduser(scene.urdf))})
    return task.model_copy(update={"model": model, "simulation": scene})


def _explain(error: ValidationError) -> tuple[list[str], str]:
    """The keys that lead to the first fault, and a sentence about it."""
    first = error.errors()[0]
    keys = [key for key in first["loc"] if isinstance(key, str)]
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "key":
        keys.append(first["ctx"]["key"])
    elif keys and keys[-1] == "hidden":
        message = "expected up to 8 layer widths, such as [64, 64]"
    elif first["type"] in ("model_type", "dict_type"):
        message = "expected 'key: value' lines"
    elif first["type"] == "missing" and isinstance(first["loc"][-1], str):
        message = "this key is required"
    elif first["type"] in ("missing", "tuple_type") or "Tuple" in message:
        message = "expected two numbers, such as [-2.0, 2.0]"
    elif isinstance(first["input"], str | int | float):
        message += f", not {first['input']!r:.40}"
    message = message[0].lower() + message[1:]
    return keys, f"{'.'.join(keys)}: {message}" if keys else message


def _line(text: bytes, keys: Sequence[str]) -> int:
    """The line of the deepest of these nested keys that the file has."""
    node, line = yaml.compose(text, _Loader), 1
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = [pair for pair in pairs if pair[0].value == key]
        found = found or [pair for pair in pairs if str(pair[0].value).lower() == key]
        if not found:
            break
        node, line = found[0][1], found[0][0].start_mark.line + 1
    return line
