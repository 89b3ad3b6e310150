"""A user's own terms: handed in from Python, or installed as entry points that a task names."""

from collections.abc import Iterable
from importlib.metadata import entry_points

from lookahead_planner.costs.term import Residuals, Term
from lookahead_planner.errors import LookaheadError, suggest
from lookahead_planner.tasks.robot import RobotTask

GROUP = "lookahead_planner.terms"


def with_terms(task: RobotTask, functions: Iterable[Residuals]) -> tuple[RobotTask, list[Term]]:
    """The terms, and the task with a weight for each: 1, unless it states one."""
    if not isinstance(functions, list | tuple) or not all(map(callable, functions)):
        raise LookaheadError("`terms` is a list of functions, each from a step to its residuals")
    found: dict[str, Residuals] = {}
    for function in functions:
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        twins = sum(other.partition("#")[0] == name for other in found)
        found[f"{name}#{twins + 1}" if twins else name] = function
    for name in task.terms:
        found[name] = found.get(name) or _installed(name)
    task = task.model_copy(update={"terms": dict.fromkeys(found, 1.0) | task.terms})
    return task, [Term(function, name, lasting=True) for name, function in found.items()]


def _installed(name: str) -> Residuals:
    points = entry_points(group=GROUP)
    if name not in points.names:
        hint = suggest(name, points.names) if points.names else "none is installed"
        raise LookaheadError(f"no cost term '{name}' in the entry point group {GROUP}; {hint}")
    try:
        function: Residuals = points[name].load()
    except Exception as error:
        raise LookaheadError(f"cannot load the cost term '{name}': {error!r}") from error
    return function
