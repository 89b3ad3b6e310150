"""Keep Fast DDS to UDP.

Its shared memory makes a first message to another process wait, now and then, for a third of a
second, in which a robot gets no command or no state. Its locks are also shared between processes,
so a planner that hangs could hold up its own watchdog.
"""

import os
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# With any of these the user has set the transports or the peers, which stay as they are.
CHOSEN = (*PROFILES, "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")


def is_fast_dds() -> bool:
    return "fastrtps" in get_rmw_implementation_identifier()


def avoid_shared_memory() -> None:
    """Call this before ROS starts."""
    if any(map(os.environ.get, CHOSEN)) or not is_fast_dds():
        return
    if os.environ.get(RANGE) != "LOCALHOST":
        os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4"
    elif not os.environ.get("ROS_STATIC_PEERS"):
        # For this range ROS adds shared memory whatever else is set, so a profile takes its place.
        profile = str(Path(__file__).with_name("localhost_udp.xml").resolve(strict=True))
        os.environ.update(dict.fromkeys(PROFILES, profile), **{RANGE: "SYSTEM_DEFAULT"})
