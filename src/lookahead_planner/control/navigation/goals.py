"""Goals that routes lead to: positions of the joints, or a pose of the tool."""

import math

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.control.deceleration import top_speeds
from lookahead_planner.control.surroundings import Surroundings
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.routes.search import RouteSearch
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.tasks.space import Pose

# The way to a goal will mostly do for another within these: seconds at top speed; metres, radians.
NEAR_SECONDS, NEAR_DISTANCE, NEAR_ANGLE = 0.1, 0.1, 0.3
# A route has to end within this share of the tool's tolerance. The rest is for tracking.
TOLERANCE_SHARE = 0.5


class JointGoal:
    """key: equal for equal goals."""

    pose = None

    def __init__(self, task: RobotTask, positions: Doubles) -> None:
        self._task, self.positions, self.key = task, positions, positions.tolist()
        self._wraps = task.wraps[: len(positions)]

    def near(self, other: "Goal | None") -> bool:
        if not isinstance(other, JointGoal):
            return False
        apart = np.abs(self.joints_from(other.positions) - other.positions)
        return bool((apart <= NEAR_SECONDS * top_speeds(self._task)).all())

    def joints_from(self, start: Doubles) -> Doubles:
        """Its positions, with each continuous joint on the turn that is nearest to these."""
        turns = np.rint((start - self.positions) / math.tau) * self._wraps
        return np.asarray(self.positions + math.tau * turns)

    def search(self, search: RouteSearch, start: Doubles) -> None:
        search.to_joints(start, self.joints_from(start))

    def miss(self, position: Doubles) -> str:
        """Words for how far the arm is from it; empty if that is within the tolerance."""
        apart = np.abs(shortest(position - self.positions, self._wraps))
        for (name, joint), off in zip(self._task.joints.items(), apart, strict=True):
            if off > joint.tolerance:
                return f"joint '{name}' is {off:.3g} from its goal"
        return ""


class ToolGoal:
    positions = None

    def __init__(self, around: Surroundings, kinematics: InverseKinematics, pose: Pose) -> None:
        self._around, self._kinematics, self.pose = around, kinematics, pose
        self.key = pose
        orientation = None if pose.orientation is None else np.array(pose.orientation)
        self._wanted = np.array(pose.position), orientation

    def near(self, other: "Goal | None") -> bool:
        if not isinstance(other, ToolGoal):
            return False
        if (self.pose.orientation is None) != (other.pose.orientation is None):
            return False
        distance, angle = self._apart(*other._wanted)
        return distance <= NEAR_DISTANCE and angle <= NEAR_ANGLE

    def joints_from(self, start: Doubles) -> Doubles | None:
        """The positions next to these that reach it, if there are any."""
        return self._kinematics.solve(*self._wanted, start)

    def search(self, search: RouteSearch, start: Doubles) -> None:
        most = self._around.tool.tolerance
        tolerance = TOLERANCE_SHARE * most.position, TOLERANCE_SHARE * most.orientation
        search.to_pose(start, *self._wanted, tolerance)

    def miss(self, position: Doubles) -> str:
        """As for a `JointGoal`."""
        distance, angle = self._apart(*self._around.tool_pose(position))
        most = self._around.tool.tolerance
        if distance > most.position:
            return f"the tool is {distance * 1000:.1f} mm from its goal"
        return (
            f"the tool is turned {angle:.3g} rad from its goal" if angle > most.orientation else ""
        )

    def _apart(self, position: Doubles, orientation: Doubles | None) -> tuple[float, float]:
        own = self.pose.orientation
        angle = 0.0 if own is None or orientation is None else angle_between(own, orientation)
        return math.dist(position, self.pose.position), float(angle)


Goal = JointGoal | ToolGoal
