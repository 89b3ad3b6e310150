"""Beam search through a learned grid model, in order of the learned cost to go."""

from collections import deque

import numpy as np

from lookahead_planner.arrays import Indices
from lookahead_planner.blocks.model import Cells
from lookahead_planner.blocks.rollout import GridRollout, Grids, at_goal


class BeamSearch:
    """Goes one step deeper at a time, so it can stop for a deadline and go on after an action.

    beam: the states kept at the last step, the most promising first.
    solved: the beam's first state is at the goal. complete: no state was ever left out.
    estimate: the cost to go from the beam's first state.
    """

    def __init__(self, rollout: GridRollout, start: Grids, target: Cells, width: int) -> None:
        self._rollout, self._target, self.width = rollout, target, width
        self.root = self.beam = start
        self._seen = {hash(start.cells.tobytes())}
        # For each step: every beam state's parent in the step before, and its action.
        self._steps: deque[tuple[Indices, Indices]] = deque()
        self._numbers = np.zeros(1, np.int64)  # the beam states' places in the last step
        self.solved, self.complete = bool(at_goal(start, target)[0]), True
        self.estimate = 0.0

    @property
    def states_seen(self) -> int:
        return len(self._seen)

    def deepen(self) -> bool:
        """Add a step. Return False if every successor has been seen before."""
        children, parents, actions = self._rollout.successors(self.beam)
        seen, new = self._seen, []
        for i, cells in enumerate(
            children.cells.view(f"V{children.cells.shape[1]}").ravel().tolist()
        ):
            if (key := hash(cells)) not in seen:
                seen.add(key)
                new.append(i)
        if not new:
            return False
        fresh = children.take(new)
        reached = at_goal(fresh, self._target)
        self.solved = bool(reached.any())
        if self.solved:
            best, self.estimate = reached.nonzero()[0][:1], 0.0
        else:
            costs = self._rollout.cost_to_go(fresh, self._target)
            best = costs.argsort(kind="stable")[: self.width]
            self.estimate, self.complete = (
                float(costs[best[0]]),
                self.complete and len(new) <= self.width,
            )
        kept = np.take(new, best)
        self._steps.append((self._numbers[parents[kept]], actions[kept]))
        self.beam, self._numbers = fresh.take(best), np.arange(len(best))
        return True

    def actions(self) -> list[int]:
        """The way from the root to the beam's first state."""
        number, backwards = self._numbers[0], []
        for parents, actions in reversed(self._steps):
            backwards.append(int(actions[number]))
            number = parents[number]
        return backwards[::-1]

    def advance(self) -> int:
        """Take the first of `actions`: move the root, and keep the beam states that follow it."""
        ancestors = self._numbers
        for parents, _ in list(self._steps)[:0:-1]:
            ancestors = parents[ancestors]
        action = int(self._steps.popleft()[1][ancestors[0]])
        following = ancestors == ancestors[0]
        self.complete = self.complete and bool(following.all())
        self.beam, self._numbers = self.beam.take(following), self._numbers[following]
        self.root = self._rollout.step(self.root, action)
        return action

    @property
    def depth(self) -> int:
        """Steps from the root to the beam."""
        return len(self._steps)
