"""Where a robot is to go: as it was sent, or else as its task states, or else nowhere."""

from collections.abc import Sequence

import numpy as np

from lookahead_planner.control.reference import checked_goal
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import Model
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import RobotTask


class Goals:
    """hold: a joint with no stated goal stays where driving began, and not at its default."""

    def __init__(self, task: RobotTask, hold: bool) -> None:
        self._task, self._hold = task, hold
        self._own = {name: joint.target for name, joint in task.joints.items()}
        self._sent: dict[str, float] = {}

    @property
    def positions(self) -> list[float]:
        return list((self._own | self._sent).values())

    def send(self, names: Sequence[str], positions: Sequence[float]) -> None:
        """Joints that the task does not have, such as a gripper's, are ignored."""
        if len(names) != len(positions):
            raise LookaheadError(f"it has {len(names)} names, but {len(positions)} positions")
        ours = {name: x for name, x in zip(names, positions, strict=True) if name in self._own}
        if not ours:
            raise LookaheadError(f"it names none of {list(self._own)}")
        checked_goal(self._task, list((self._own | ours).values()))
        self._sent |= ours

    def drop(self) -> None:
        self._sent = {}

    def begin(self, state: Sequence[float]) -> None:
        """Driving begins from this state."""
        for (name, joint), position in zip(self._task.joints.items(), state, strict=False):
            if self._hold and joint.goal is None:
                self._own[name] = _nearest(joint, position)

    def stay(self, state: Sequence[float]) -> None:
        """Go nowhere from this state, whatever the task states, until a goal is sent."""
        for (name, joint), position in zip(self._task.joints.items(), state, strict=False):
            self._sent[name] = _nearest(joint, position)


def _nearest(joint: Joint, position: float) -> float:
    return float(np.clip(position, *joint.position or (-np.inf, np.inf)))


def swings_up(task: RobotTask, model: object) -> bool:
    """Whether it is a pendulum of some kind, whose model was not made to hold just any pose."""
    any_pose = isinstance(model, Model) and not (model.guidance or model.dynamics.uncertain)
    return task.may_swing and not any_pose
