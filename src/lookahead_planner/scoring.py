"""How well an episode went."""

from collections.abc import Sequence
from typing import Any

from lookahead_planner.task import Task

SETTLED_STEPS = 20


class Score:
    """Running totals of one episode.

    Success is being within `tolerance` of the goal, in every joint whose position has a cost, over
    the last 20 steps or the last second, whichever is longer.
    """

    def __init__(self, task: Task) -> None:
        joints = enumerate(task.joints.values())
        self._joints = [(i, joint) for i, joint in joints if joint.cost.position]
        self._needed = max(SETTLED_STEPS, round(task.rate))
        self._settled = 0
        self.steps = 0
        self.total = self.error = self.largest_error = self.largest_command = 0.0

    def add(self, action: Sequence[float], state: Sequence[float], reward: float) -> None:
        """Count one step: its command, the state that followed, and its reward."""
        errors = [(joint.distance(state[i]), joint.tolerance) for i, joint in self._joints]
        self._settled = self._settled + 1 if all(e <= most for e, most in errors) else 0
        self.error = max((error for error, _ in errors), default=0.0)
        self.largest_error = max(self.largest_error, self.error)
        self.largest_command = max(self.largest_command, *map(abs, action))
        self.total += reward
        self.steps += 1

    def summary(self) -> dict[str, Any]:
        """The totals as JSON values. Errors are the furthest joint's distance from its goal."""
        return {
            "steps": self.steps,
            "return": self.total,
            "success": self._settled >= self._needed,
            "final_error": self.error,
            "largest_error": self.largest_error,
            "largest_command": self.largest_command,
        }
