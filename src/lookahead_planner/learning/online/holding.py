"""Join a world's steps into a model's, which holds each action for several."""

import numpy as np

from lookahead_planner.model import Steps


class Holding:
    """hold: as in `Model`. Each of the `Steps` here is a single one."""

    def __init__(self, hold: int) -> None:
        self._hold, self._joined = hold, False
        self._waiting: list[Steps] = []

    def add(self, step: Steps) -> Steps | None:
        """The model's step that this one completes, if any.

        That is a run of equal actions, wherever it starts. Actions that were never held, as a
        user's own may be, stand as their mean.
        """
        if not step.joined:
            self._waiting, self._joined = [], False
        waiting, hold = self._waiting, self._hold
        waiting.append(step)
        held = len(waiting) >= hold and all(
            np.array_equal(other.actions, step.actions) for other in waiting[-hold:]
        )
        if held or step.ends:
            run, self._joined = waiting[-hold:], self._joined and len(waiting) <= hold
            self._waiting = []
        elif len(waiting) == 2 * hold - 1:
            run, self._waiting = waiting[:hold], waiting[hold:]
        else:
            return None
        joined, self._joined = self._joined, True
        return run[0]._replace(
            actions=np.mean([part.actions for part in run], 0),
            changes=np.sum([part.changes for part in run], 0),
            costs=np.asarray(sum(part.costs for part in run)),
            ends=run[-1].ends,
            joined=np.asarray(joined, np.float32),
        )
