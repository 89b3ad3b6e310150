"""Gymnasium environments by id, and what a planner has to know of their spaces."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.metadata import entry_points
from numbers import Real
from typing import Any

import numpy as np

from lookahead_planner.errors import LookaheadError, suggest

SIMULATORS = "lookahead_planner.simulators"
ID = re.compile(r"([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+", re.IGNORECASE)
MAX_OBSERVATION, MAX_ACTION = 256, 64
SUPPORTED = (
    f"supported are a Box observation, or a Dict of them, of up to {MAX_OBSERVATION} numbers, "
    f"and a Discrete or "
    f"bounded Box action of up to {MAX_ACTION}"
)


class Ending(IntEnum):
    """How the step to an observation went. An episode's first observation follows no step."""

    GOING, TERMINATED, TRUNCATED, FIRST = range(4)


@dataclass(frozen=True)
class Spaces:
    """name: the id as Gymnasium spells it. bounds: (2, observation), perhaps infinite.

    limits: (2, actions). A Discrete action is planned as a score from -1 to 1 for each choice.
    first: a Discrete space's first action; None for a Box. shape: of a Box action.
    seen: the environment's own observation space. dtype: of its actions.
    steps: in an episode, at most. period: the seconds that a step lasts. Either may be unknown.
    """

    name: str
    bounds: Any
    limits: Any
    first: int | None
    shape: tuple[int, ...]
    seen: Any
    dtype: Any
    steps: int | None
    period: float | None

    def to_state(self, observation: Any) -> Any:
        """One observation, flat. A dict's entries come in the order of its space's."""
        from gymnasium.spaces import flatten

        if not isinstance(observation, Mapping):
            given = np.asarray(observation)
            return given.ravel() if given.shape == self.seen.shape else given
        try:
            return flatten(self.seen, observation)
        except (LookupError, TypeError, ValueError):
            raise LookaheadError(
                f"an observation of {self.name} is {_words(self.seen)}, not {observation!r:.100}"
            ) from None

    def to_numbers(self, action: Any) -> Any:
        """An action as a model reads it: flat, or with a 1 for the choice made."""
        numbers, width = np.ravel(np.asarray(action, float)), self.limits.shape[1]
        if self.first is None and numbers.shape == (width,):
            return numbers.clip(*self.limits)
        if self.first is not None and numbers.size == 1 and numbers[0] - self.first in range(width):
            return np.eye(width)[int(numbers[0]) - self.first]
        wanted = f"{width} numbers" if self.first is None else f"one of {width} from {self.first}"
        raise LookaheadError(f"an action of {self.name} is {wanted}, not {numbers[:20].tolist()}")

    def to_action(self, numbers: Any) -> Any:
        """What `env.step` takes, for planned numbers, (..., actions)."""
        if self.first is None:
            inside = numbers.clip(*self.limits).astype(self.dtype)
            return inside.reshape((*numbers.shape[:-1], *self.shape))
        choice = self.first + numbers.argmax(-1)
        return choice if numbers.ndim > 1 else int(choice)


def make_environment(name: str, **options: Any) -> Any:
    """`gymnasium.make`, with our own environments registered, any letter case, and plain errors."""
    import gymnasium

    for point in entry_points(group=SIMULATORS):
        point.load()
    known = {key.lower(): key for key in gymnasium.registry}
    if ":" not in name and name.lower() not in known:
        nearest = suggest(name, known)
        for lower, spelt in known.items():
            nearest = nearest.replace(f"'{lower}'", f"'{spelt}'")
        hint = nearest if nearest.startswith("did") else "if a package has it, write PACKAGE:ID"
        raise LookaheadError(f"no Gymnasium environment '{name}' ({SUPPORTED}); {hint}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return gymnasium.make(known.get(name.lower(), name), **options)
    except (gymnasium.error.Error, ImportError, TypeError) as error:
        raise LookaheadError(f"cannot make the environment '{name}': {error}") from None


@cache
def spaces_of(name: str) -> Spaces:
    """Raise for spaces that cannot be planned in."""
    from gymnasium.spaces import Box, Discrete, flatten_space

    with make_environment(name) as env:
        seen, done, spec = env.observation_space, env.action_space, env.spec
        period = getattr(env.unwrapped, "dt", None)
    flat: Any = _of_numbers(seen) and flatten_space(seen)
    if not (flat and 0 < flat.low.size <= MAX_OBSERVATION):
        raise LookaheadError(f"{name} has the observation {_words(seen)}; {SUPPORTED}")
    if isinstance(done, Discrete) and done.n <= MAX_ACTION:
        limits, first = np.outer([-1.0, 1.0], np.ones(done.n)), int(done.start)
    elif (
        isinstance(done, Box)
        and done.is_bounded()
        and done.low.dtype.kind == "f"
        and 0 < done.low.size <= MAX_ACTION
    ):
        limits, first = np.array([done.low.ravel(), done.high.ravel()], float), None
    else:
        raise LookaheadError(f"{name} has the action {_words(done)}; {SUPPORTED}")
    bounds = np.array([flat.low, flat.high], float)
    period = float(period) if isinstance(period, Real) and 0 < float(period) < math.inf else None
    sizes = done.shape or (), seen, done.dtype, spec.max_episode_steps
    return Spaces(spec.id, bounds, limits, first, *sizes, period)


def _of_numbers(space: Any) -> bool:
    from gymnasium.spaces import Box, Dict

    if isinstance(space, Dict):
        return len(space) > 0 and all(map(_of_numbers, space.values()))
    return isinstance(space, Box)


def _words(space: Any) -> str:
    return f"{type(space).__name__} of shape {space.shape}" if space.shape else f"{space!r:.60}"
