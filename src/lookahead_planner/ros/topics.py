"""Each topic's relative name and type, and the qualities of service in use."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64, Float64MultiArray, Int32, String
from trajectory_msgs.msg import JointTrajectory

from lookahead_planner.tasks.robot import RobotTask

Topic = tuple[Any, str]

STATES = (JointState, "joint_states")
COMMANDS = (Float64MultiArray, "commands")
TRAJECTORY_COMMANDS = (JointTrajectory, COMMANDS[1])
GOAL = (JointState, "goal")
TRAJECTORY = (JointTrajectory, "trajectory")
PLAN = (JointTrajectory, "plan")
REWARD = (Float64, "reward")
EPISODE = (Int32, "episode")
OBSERVATION = (Float64MultiArray, "observation")
IMAGE = (Image, "blocks/image")
TARGET = (Image, "blocks/target")
ACTION = (Int32, "blocks/action")
DIAGNOSTICS = (DiagnosticArray, "/diagnostics")
CLOCK = (Clock, "/clock")
ROBOT_DESCRIPTION = (String, "robot_description")
HEARTBEAT = (Float64MultiArray, "watchdog/heartbeat")
ANSWER = (String, "watchdog/answer")
ALARM = (String, "watchdog/alarm")
GOAL_IN_FORCE = (JointState, "planner/goal")
TRAJECTORY_TAKEN = (JointTrajectory, "planner/trajectory")
ACTIONS = (JointState, "planner/actions")
DESCRIPTION = (String, "planner/description")
SIMULATED_WITH = (String, "simulator/description")
DECISIONS = (Float64MultiArray, "planner/decisions")

SENSED = (STATES, IMAGE, OBSERVATION)
AIMS = (GOAL, TRAJECTORY, TARGET)
EXPLAINING = (DIAGNOSTICS, ALARM, DESCRIPTION, SIMULATED_WITH, DECISIONS)
RECORDED = (*SENSED, COMMANDS, ACTIONS, ACTION, *AIMS, PLAN, REWARD, EPISODE, *EXPLAINING)
# A bag has these as the planner took them: `ros2 topic pub --once` would take a logger for the
# listener that it waits for.
ECHOES = {GOAL: GOAL_IN_FORCE, TRAJECTORY: TRAJECTORY_TAKEN}
# These lie under the commands topic, so that no two robots share them.
WATCHDOG = (HEARTBEAT, ANSWER, ALARM)
# All that a simulated run says or hears lies under this name, where no robot listens.
SIMULATION = "lookahead_sim"

# Deep enough that a lockstep run can get well ahead of the logger.
PUBLISHED = QoSProfile(depth=1000)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For what is sent again and again: to wait for a lost message would hold up the newer ones.
REPEATED = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
# The executor polls for mismatched peers before every state, so only the main topics warn of them.
QUIET_OUT = {"event_callbacks": PublisherEventCallbacks(use_default_callbacks=False)}
QUIET_IN = {"event_callbacks": SubscriptionEventCallbacks(use_default_callbacks=False)}


def commands_for(task: object) -> Topic:
    """What a task's robot takes. Simulated runs have plain `COMMANDS`."""
    trajectory = isinstance(task, RobotTask) and task.controller == "trajectory"
    return TRAJECTORY_COMMANDS if trajectory else COMMANDS


def recorded(task: object) -> tuple[Topic, ...]:
    """`RECORDED`, and a spatial task's own, whose types are loaded only for one."""
    if not (isinstance(task, RobotTask) and task.spatial):
        return RECORDED
    from lookahead_planner.ros.space.topics import ECHOES

    return *RECORDED, *ECHOES


def type_name(topic: Topic) -> str:
    """Such as std_msgs/msg/Int32."""
    return f"{topic[0].__module__.split('.')[0]}/msg/{topic[0].__name__}"


def latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def subscribed(reliable: bool, depth: int) -> QoSProfile:
    """Best effort matches any publisher. Reliable loses nothing, but needs a reliable publisher."""
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=policy)
