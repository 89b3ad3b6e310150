"""A task's simulator, the planner and the logger, as three processes."""

import runpy
from pathlib import Path

from launch import LaunchDescription
from launch.actions import SetEnvironmentVariable
from launch.substitutions import EnvironmentVariable

SHARED = runpy.run_path(str(Path(__file__).with_name("arguments.py")))
declare, node, planner = SHARED["declare"], SHARED["node"], SHARED["planner"]
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def generate_launch_description():
    simulator = {"simulated": True, "wait_for": "planner logger"}
    enabled = {"enable": True, "simulated": True, "wait_for": "simulator logger"}
    return LaunchDescription(
        [
            *declare("task model sim steps seed lockstep gui learn out weights bag"),
            SetEnvironmentVariable(RANGE, EnvironmentVariable(RANGE, default_value="LOCALHOST")),
            # First, so that a bad file of weights ends the launch before any node has started.
            planner("task model lockstep learn out seed", enabled),
            node("simulator", "task sim steps seed lockstep gui", simulator),
            node("logger", "task bag", {"simulated": True, "reliable": True}),
        ]
    )
