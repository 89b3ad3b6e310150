"""Check what `Planner.observe` is given."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from lookahead_planner.arrays import Doubles
from lookahead_planner.control.interface import numbers
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.gym import ContinuousTask, GymTask


def checked_transition(
    task: ContinuousTask,
    sizes: tuple[int, int],
    state: ArrayLike,
    action: ArrayLike,
    after: ArrayLike,
    reward: Any,
) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """Those four as vectors, finite or not. sizes: of a state and of an action of joints."""
    if isinstance(task, GymTask):
        state, after = (
            task.spaces.to_state(s) if isinstance(s, Mapping) else s for s in (state, after)
        )
    x, u, y = (
        numbers(*pair).ravel() for pair in (("state", state), ("action", action), ("state", after))
    )
    if isinstance(task, GymTask) and reward is None:
        raise LookaheadError("an environment's reward is learned, so `observe` needs it")
    paid = numbers("reward", reward if isinstance(task, GymTask) else 0).ravel()
    size, width = sizes[0], len(u) if isinstance(task, GymTask) else sizes[1]
    if (len(x), len(y), len(u), len(paid)) != (size, size, width, 1):
        raise LookaheadError(
            f"a transition is a state of {size} numbers, an action, the next state "
            f"and one reward; these have {len(x)}, {len(u)}, {len(y)} and {len(paid)} numbers"
        )
    return x, u, y, paid
