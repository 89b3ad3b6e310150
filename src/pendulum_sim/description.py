"""What every engine reads from a task's URDF: its joints, their first places, and the mimics."""

from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import INITIAL, RobotJoints, locate


class Description(RobotJoints):
    """The joints of the URDF that a task simulates."""

    def __init__(self, task: RobotTask) -> None:
        if not task.simulation:
            raise LookaheadError("the task has no 'simulation' part to name its URDF")
        self.scene = task.simulation
        super().__init__(locate(task.simulation.urdf), task.joints)

    def initial_positions(self) -> dict[str, float]:
        """Those that `<ros2_control>` gives for mock hardware."""
        return {
            name: self._number(name, "initial_value", text)
            for joint in self.robot.findall("ros2_control/joint")
            if (name := joint.get("name", "")) in self.joints and (text := joint.findtext(INITIAL))
        }
