"""Find a task by name or path, and read its YAML with errors that name the line."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.files import expand_home
from lookahead_planner.tasks.environments import ID, spaces_of
from lookahead_planner.tasks.gym import GymTask
from lookahead_planner.tasks.keys import AnyTask, TaskFile
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.settings import Section

SHIPPED = Path(__file__).parents[1] / "config"
MAX_BYTES = 1024 * 1024
MAX_ALIASED = 1_000_000  # characters that all of a file's aliases stand for
ENVIRONMENT_RATE = 20
NULL = "tag:yaml.org,2002:null"

TaskSource = str | os.PathLike[str] | Mapping[str, Any] | AnyTask
S = TypeVar("S", bound=Section)


class _RefusedError(yaml.MarkedYAMLError):
    """Valid YAML that a task file may not have."""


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

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._sizes: dict[yaml.Node, int] = {}  # in characters, with aliases written out
        self._aliased = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count what aliases stand for, since aliases of aliases grow exponentially."""
        event: Any = self.peek_event()
        is_alias = isinstance(event, yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            if node not in self._sizes:
                problem = f"the alias *{event.anchor:.40} is inside its own anchor"
                raise _RefusedError(problem=problem, problem_mark=event.start_mark)
            self._aliased += self._sizes[node]
            if self._aliased > MAX_ALIASED:
                problem = f"the file's aliases stand for over {MAX_ALIASED:,} characters"
                raise _RefusedError(problem=problem, problem_mark=event.start_mark)
        elif isinstance(node, yaml.ScalarNode):
            self._sizes[node] = 1 + len(node.value)
        else:
            parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            self._sizes[node] = 1 + sum(self._sizes[part] for part in parts)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                problem = "a key must be a name, not a list or a mapping"
                raise _RefusedError(problem=problem, problem_mark=key.start_mark)
            if key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)  # so that a key that is overridden does not count to its size
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges repeat their keys, which doubles the work at every level.
        node.value = list({key.value: (key, value) for key, value in node.value}.values())


def shipped_tasks() -> list[str]:
    """Names of the tasks that come with the package."""
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_task(source: TaskSource) -> AnyTask:
    """A task from a shipped name, a task file, a Gymnasium id, or a mapping with a file's keys."""
    if isinstance(source, AnyTask):
        return source
    if isinstance(source, Mapping):
        try:
            return validate(TaskFile, source).task()
        except ValidationError as error:
            raise LookaheadError(_explain(error)[1]) from None
    name = os.fspath(source)
    if path := task_path(name):
        return _read(path)
    return GymTask(rate=ENVIRONMENT_RATE, environment=name if ":" in name else spaces_of(name).name)


def task_path(name: str) -> Path | None:
    """The file that a task's name stands for; None for a Gymnasium id."""
    if name.lower() in shipped_tasks():
        return SHIPPED / f"{name.lower()}.yaml"
    path = expand_home(name)
    if ID.fullmatch(name) and not os.path.isfile(path):
        return None
    if not path.suffix and not os.path.isfile(path):
        raise LookaheadError(
            f"no task, task file or Gymnasium id '{name}'; {suggest(name, shipped_tasks())}"
        )
    return path


def validate(kind: type[S], keys: Mapping[str, Any]) -> S:
    """Build a section from Python values, with the same messages as a file gets."""
    try:
        return kind.model_validate(dict(keys))
    except ValidationError as error:
        raise LookaheadError(_explain(error)[1]) from None


def _read(path: Path) -> AnyTask:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise LookaheadError(f"{path} is too large for a task file (over {MAX_BYTES} bytes)")
        loader = _Loader(text)
        root = loader.get_single_node()
        task = TaskFile.model_validate(root and loader.construct_document(root)).task()
    except OSError as error:
        raise LookaheadError(f"cannot read task file {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if isinstance(error, _RefusedError):
            raise LookaheadError(f"{path}, line {line}: {error.problem}") from None
        hint = "; it has a non-breaking space" * ("\xa0".encode() in text)
        raise LookaheadError(
            f"{path}, line {line}: not valid YAML: {error.problem}{hint}"
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise LookaheadError(f"{path} is not YAML text: {str(error).splitlines()[0]}") from None
    except ValidationError as error:
        keys, message = _explain(error)
        raise LookaheadError(f"{path}, line {_line(root, keys)}: {message}") from None
    if isinstance(task, RobotTask):
        for keys, message in _unsafe_blanks(root, task):
            raise LookaheadError(f"{path}, line {_line(root, keys)}: {'.'.join(keys)}: {message}")
        task = _beside(path, task, "urdf", "srdf")
        if task.simulation:
            task = task.model_copy(update={"simulation": _beside(path, task.simulation, "urdf")})
    if isinstance(task, GymTask) and ":" in task.environment:
        line = _line(root, ["environment"])
        raise LookaheadError(f"{path}, line {line}: a task file may not name a module to import")
    model = task.model and path.parent / os.path.expanduser(task.model)
    return task.model_copy(update={"model": model})


def _beside(path: Path, section: S, *keys: str) -> S:
    """The section with the files that these keys name taken from the task file's folder."""
    files = {
        key: str(path.parent / os.path.expanduser(name))
        for key in keys
        if (name := getattr(section, key)) and "://" not in name
    }
    return section.model_copy(update=files)


def _unsafe_blanks(root: yaml.Node | None, task: RobotTask) -> Iterator[tuple[list[str], str]]:
    """Keys with no value whose default would drop a safeguard, or change what a command does."""

    def null(*keys: str) -> str | None:
        """How the file spells this key's null, if it is one."""
        entries = _entries(root, keys)
        found = len(entries) == len(keys) and entries[-1][1].tag == NULL
        return entries[-1][1].value if found else None

    if null("interface") is not None:
        yield ["interface"], "this key is empty; write effort, velocity or position"
    if null("controller") is not None:
        yield ["controller"], "this key is empty; write forward or trajectory"
    for name, joint in task.joints.items():
        defaults = {"command": "a passive joint", "velocity": "no limits"}
        if not joint.continuous:
            defaults["position"] = "no limits"
        if joint.command:
            defaults |= {"command_rate": "no limit", "stop": "the usual stop command"}
        for key, default in defaults.items():
            if null("joints", name, key) == "":  # a null that is written out is meant
                advice = f"give it a value, or remove it for {default}"
                yield ["joints", name, key], f"this key is empty; {advice}"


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


def _line(root: yaml.Node | None, keys: Sequence[str]) -> int:
    """The line of the deepest of these nested keys that the file has."""
    entries = _entries(root, keys)
    return entries[-1][0].start_mark.line + 1 if entries else 1


def _entries(node: yaml.Node | None, keys: Sequence[str]) -> list[tuple[yaml.Node, yaml.Node]]:
    """The key and the value for each of these nested keys, as far as the file has them."""
    entries = []
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = [pair for pair in pairs if pair[0].value == key]
        found = found or [pair for pair in pairs if pair[0].value.lower() == key]
        if not found:
            break
        entries.append(found[0])
        node = found[0][1]
    return entries
