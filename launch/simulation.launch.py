"""A task's simulator, the planner and the logger, as three processes."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, SetEnvironmentVariable, Shutdown
from launch.substitutions import EnvironmentVariable, LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {
    "task": (str, None, "A shipped task's name, or a task file."),
    "model": (str, "", "Model file. The task's own if empty."),
    "sim": (str, "", "Engine: gym or pybullet. The simulator's first if empty."),
    "steps": (int, "0", "Steps to run. The task's own if 0."),
    "seed": (int, "0", "Seeds the start."),
    "lockstep": (bool, "false", "Wait for each command instead of keeping time."),
    "gui": (bool, "false", "Show a window."),
    "bag": (str, "", "Folder to create. A new one under bags/ if empty."),
}
INTERRUPTED = (130, -2, -15)
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def end_launch(event, context):
    """With a plain `Shutdown()`, `ros2 launch` would exit with 0 after a node had failed."""
    if event.returncode and not (context.is_shutdown and event.returncode in INTERRUPTED):
        raise RuntimeError(f"{event.process_name} failed with exit code {event.returncode}")
    return None if context.is_shutdown else Shutdown()


def node(name, arguments, **fixed):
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
    )


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (_, default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription(
        [
            *declared,
            SetEnvironmentVariable(RANGE, EnvironmentVariable(RANGE, default_value="LOCALHOST")),
            node("simulator", "task sim steps seed lockstep gui", wait_for="planner logger"),
            node(
                "planner",
                "task model lockstep",
                enable=True,
                simulated=True,
                wait_for="simulator logger",
            ),
            node("logger", "task bag", reliable=True),
        ]
    )
