"""What every engine reads from a task's URDF: its joints, their first places, and the mimics."""

from collections.abc import Mapping

from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import RobotJoints, locate


class Description(RobotJoints):
    """The joints of the URDF that a task simulates."""

    def __init__(self, task: RobotTask) -> None:
        if not task.simulation:
            raise LookaheadError("the task has no 'simulation' part to name its URDF")
        self.scene = task.simulation
        super().__init__(locate(task.simulation.urdf), task.joints)

    def initial_positions(self) -> dict[str, float]:
        """Those that `<ros2_control>` gives for mock hardware."""
        return {name: j.initial for name, j in self.joints.items() if j.initial is not None}

    def with_mimics(self, positions: Mapping[str, float]) -> dict[str, float]:
        """All of `places`, with these joints moved and each mimic where its leader puts it."""
        places = self.places | dict(positions)
        for name, (leader, multiplier, offset) in self.mimics.items():
            places[name] = multiplier * places[leader] + offset
        return places
