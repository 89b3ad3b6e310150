"""Each topic's type and relative name."""

from lookahead_planner.errors import require

for package in ("geometry_msgs", "nav_msgs", "visualization_msgs"):
    require(package, "ros")

from geometry_msgs.msg import PoseStamped  # noqa: E402
from nav_msgs.msg import Path  # noqa: E402
from std_msgs.msg import Float64  # noqa: E402
from visualization_msgs.msg import MarkerArray  # noqa: E402

TOOL_GOAL = (PoseStamped, "tool_goal")
TOOL_PATH = (Path, "tool_path")
OBSTACLES = (MarkerArray, "obstacles")
MARKERS = (MarkerArray, "markers")
TOOL_GOAL_IN_FORCE = (PoseStamped, "planner/tool_goal")
TOOL_PATH_TAKEN = (Path, "planner/tool_path")
OBSTACLES_TAKEN = (MarkerArray, "planner/obstacles")
CLEARANCE = (Float64, "planner/clearance")

# A bag has these as the planner took them.
ECHOES = {TOOL_GOAL: TOOL_GOAL_IN_FORCE, TOOL_PATH: TOOL_PATH_TAKEN, OBSTACLES: OBSTACLES_TAKEN}
ECHOES |= {CLEARANCE: CLEARANCE}
