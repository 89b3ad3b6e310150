"""A task's simulator, the planner and the logger, as three processes."""

import runpy
from pathlib import Path

from launch import LaunchDescription
from launch.actions import SetEnvironmentVariable
from launch.substitutions import EnvironmentVariable

SHARED = runpy.run_path(str(Path(__file__).with_name("arguments.py")))
declare, node = SHARED["declare"], SHARED["node"]
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


def generate_launch_description():
    simulator = {"simulated": True, "wait_for": "planner logger"}
    planner = {"enable": True, "simulated": True, "wait_for": "simulator logger"}
    return LaunchDescription(
        [
            *declare("task model sim steps seed lockstep gui learn out bag"),
            SetEnvironmentVariable(RANGE, EnvironmentVariable(RANGE, default_value="LOCALHOST")),
            node("simulator", "task sim steps seed lockstep gui", simulator),
            node("planner", "task model lockstep learn out seed", planner),
            node("logger", "task bag", {"simulated": True, "reliable": True}),
        ]
    )
