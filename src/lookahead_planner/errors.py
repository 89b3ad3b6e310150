"""Errors whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from typing import Any


class LookaheadError(ValueError):
    """Bad input. The message is one line and names the cause."""


class PlanningError(LookaheadError):
    """No plan has a finite cost, so there is no action to take."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the choice nearest to a misspelt word or, if none is near, all of them."""
    choices = list(choices)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


def require(module: str, extra: str) -> Any:
    """Import a module that comes with an extra, or say which extra to install."""
    if find_spec(module) is None:
        raise LookaheadError(
            f"this needs {module}, which comes with the '{extra}' extra: "
            f"run pip install '.[{extra}]' in the lookahead_planner checkout"
        )
    return import_module(module)


class DivergedError(LookaheadError):
    """A fit's numbers are no longer finite."""
