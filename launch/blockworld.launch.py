"""Build the block world's target. Takes the arguments of simulation.launch.py."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription


def generate_launch_description():
    nodes = str(Path(__file__).with_name("simulation.launch.py"))
    return LaunchDescription(
        [IncludeLaunchDescription(nodes, launch_arguments=[("task", "blockworld")])]
    )
