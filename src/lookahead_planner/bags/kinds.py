"""The message types that bags are read for, and what a bag says of a topic."""

from typing import Any, NamedTuple

JOINT_STATE = "sensor_msgs/msg/JointState"
IMAGE = "sensor_msgs/msg/Image"
ARRAY = "std_msgs/msg/Float64MultiArray"
NUMBER = "std_msgs/msg/Float64"
INTEGER = "std_msgs/msg/Int32"
TEXT = "std_msgs/msg/String"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
POSE = "geometry_msgs/msg/PoseStamped"
MARKERS = "visualization_msgs/msg/MarkerArray"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"

# The topic on which a planner tells the control points of the spline that it sends.
ACTIONS = "planner/actions"

SPLIT_MEGABYTES = 500
# The key of a repaired bag's `custom_data` that keeps `Bag.lost`.
LOST = "lookahead_lost"


class Topic(NamedTuple):
    """definition: of its type, in the language `encoding`; may be empty for a standard type.

    qos: rosbag2's YAML for its publishers' qualities of service. digest: its type's hash.
    """

    name: str
    kind: str
    definition: bytes = b""
    encoding: str = "ros2msg"
    qos: str = ""
    digest: str = ""


# Nanoseconds when received and when sent, its topic, and its serialised bytes.
Message = tuple[int, int, Topic, bytes]


def seconds_of(time: Any, origin: int = 0) -> float:
    """Of a message's stamp or duration. origin: nanoseconds, taken off before any rounding."""
    return float((int(time.sec) * 10**9 + int(time.nanosec) - origin) / 10**9)
