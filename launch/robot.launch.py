"""The planner, with its watchdog, and the logger, against a robot. It starts disabled."""

import runpy
from pathlib import Path

from launch import LaunchDescription
from launch.substitutions import LaunchConfiguration

SHARED = runpy.run_path(str(Path(__file__).with_name("arguments.py")))
declare, node, planner = SHARED["declare"], SHARED["node"], SHARED["planner"]
TOPICS = "joint_states commands tool_goal tool_path obstacles markers"


def generate_launch_description():
    topics = [(name, LaunchConfiguration(name)) for name in TOPICS.split()]
    place = {"remappings": topics, "namespace": LaunchConfiguration("namespace")}
    return LaunchDescription(
        [
            *declare("task model learn out enable trial weights"),
            *declare(f"{TOPICS} namespace use_sim_time bag"),
            planner(
                "task model learn out enable trial use_sim_time",
                {"wait_for": "logger"},
                **place,
            ),
            node("logger", "task bag", {}, **place),
        ]
    )
