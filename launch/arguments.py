"""The launch files' arguments, and how a node takes them. Launch files cannot import a sibling."""

from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {
    "task": (str, None, "A shipped task's name, or a task file."),
    "model": (str, "", "Model file. The task's own if empty."),
    "bag": (str, "", "Folder to create. A new one under bags/ if empty."),
    "sim": (str, "", "Engine: gym or pybullet. The simulator's first if empty."),
    "steps": (int, "0", "Steps to run. The task's own if 0."),
    "seed": (int, "0", "Seeds the start."),
    "lockstep": (bool, "false", "Wait for each command instead of keeping time."),
    "gui": (bool, "false", "Show a window."),
    "learn": (bool, "false", "Improve the model while running, or learn one from nothing."),
    "out": (str, "", "With learn, a new file to save the model to."),
    "enable": (bool, "false", "Command the robot without waiting for planner/enable."),
    "trial": (bool, "true", "Try out a controller that cannot be asked."),
    "joint_states": (str, "joint_states", "Topic of the robot's states."),
    "commands": (str, "commands", "Topic of its controller, such as /arm_controller/commands."),
    "tool_goal": (str, "tool_goal", "Topic of the tool's goals."),
    "tool_path": (str, "tool_path", "Topic of the tool's paths."),
    "obstacles": (str, "obstacles", "Topic of the obstacles' markers."),
    "markers": (str, "markers", "Topic on which the planner draws for RViz."),
    "namespace": (str, "", "Namespace of the nodes and of relative topics."),
    "weights": (str, "", "A ROS parameter file, of which the planner gets the weights."),
    "use_sim_time": (bool, "false", "Follow /clock."),
}
INTERRUPTED = (130, -2, -15)


def declare(names):
    return [
        DeclareLaunchArgument(n, default_value=ARGUMENTS[n][1], description=ARGUMENTS[n][2])
        for n in names.split()
    ]


def planner(arguments, fixed, **options):
    """Its node, with the weights of the file that the argument `weights` names."""

    def start(context):
        name = LaunchConfiguration("weights").perform(context)
        weights = read_weights(name) if name else {}
        return [node("planner", arguments, fixed | weights, **options)]

    return OpaqueFunction(function=start)


def read_weights(name):
    """Only these, under any node's name: `ros2 param dump` also saves `enable` and `watchdog`."""
    try:
        (saved,) = yaml.safe_load(Path(name).expanduser().read_text("utf-8")).values()
        found = {k: v for k, v in saved["ros__parameters"].items() if k.split(".")[0] == "weights"}
    except OSError as error:
        raise RuntimeError(f"cannot read the weights in {name}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, AttributeError, KeyError, TypeError):
        found = {}
    if not found:
        raise RuntimeError(f"{name} is not one node's parameter file with 'weights' in it")
    return found


def node(name, arguments, fixed, **options):
    given = {
        key: ParameterValue(LaunchConfiguration(key), value_type=ARGUMENTS[key][0])
        for key in arguments.split()
    }
    return Node(
        package="lookahead_planner",
        executable=name,
        parameters=[given | fixed],
        output="screen",
        on_exit=end_launch,
        **options,
    )


def end_launch(event, context):
    """With a plain `Shutdown()`, `ros2 launch` would exit with 0 after a node had failed."""
    if event.returncode and not (context.is_shutdown and event.returncode in INTERRUPTED):
        raise RuntimeError(f"{event.process_name} failed with exit code {event.returncode}")
    return None if context.is_shutdown else Shutdown()
