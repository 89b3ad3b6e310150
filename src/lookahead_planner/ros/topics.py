"""Each topic's relative name and type, and the qualities of service in use."""

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64, Float64MultiArray, Int32
from trajectory_msgs.msg import JointTrajectory

STATES = (JointState, "joint_states")
COMMANDS = (Float64MultiArray, "commands")
GOAL = (JointState, "goal")
PLAN = (JointTrajectory, "plan")
REWARD = (Float64, "reward")
EPISODE = (Int32, "episode")
IMAGE = (Image, "blocks/image")
TARGET = (Image, "blocks/target")
ACTION = (Int32, "blocks/action")
DIAGNOSTICS = (DiagnosticArray, "/diagnostics")

SENSED = (STATES, IMAGE)
RECORDED = (*SENSED, COMMANDS, ACTION, GOAL, TARGET, PLAN, REWARD, EPISODE, DIAGNOSTICS)

# Deep enough that a lockstep run can get well ahead of the logger.
PUBLISHED = QoSProfile(depth=1000)


def subscribed(reliable: bool, depth: int) -> QoSProfile:
    """Best effort matches any publisher. Reliable loses nothing, but needs a reliable publisher."""
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=policy)
