"""Check that there is one usable ROS before rclpy is imported."""

import os
import sys
from importlib.metadata import distributions
from pathlib import Path

from lookahead_planner.errors import LookaheadError, require


def keep_on_this_host() -> None:
    """A simulation is not for the network, unless the user has said how far ROS should reach."""
    if "ROS_LOCALHOST_ONLY" not in os.environ:
        os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")


def require_ros() -> None:
    """The `ros` extra puts its libraries first on the loader's path, ahead of a sourced ROS's."""
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        marker = Path(prefix, "share/ament_index/resource_index/packages/rclpy")
        sourced = marker.exists() and not Path(prefix).resolve().is_relative_to(sys.prefix)
        if sourced and any(distributions(name="ros-rclpy")):
            raise LookaheadError(
                f"the 'ros' extra would shadow the ROS sourced from {prefix}; use an environment "
                "without that extra, or a shell in which ROS is not sourced"
            )
    require("rclpy", "ros")
