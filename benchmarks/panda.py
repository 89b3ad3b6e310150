"""PyBullet's Franka Panda as a task, with the limits and weights that `lookahead init` gives it."""

from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import locate, moving_joints, read_urdf

URDF = "package://pybullet_data/franka_panda/panda.urdf"
RATE, JOINTS = 20, 7


def panda(interface: str, **simulation) -> RobotTask:
    """The arm's seven joints. Each one's goal is the middle of its range."""
    joints = {}
    for joint in moving_joints(read_urdf(locate(URDF)))[:JOINTS]:
        (low, high), (_, speed) = joint.limits["position"], joint.limits["velocity"]
        middle, half, by_position = (low + high) / 2, (high - low) / 2, interface == "position"
        joints[joint.name] = {
            "command": joint.limits[interface],
            "command_rate": 0.8 * speed if by_position else None,
            "position": (low, high),
            "velocity": (-speed, speed),
            "goal": middle,
            "tolerance": 0.02,
            "cost": {
                "position": 1.0,
                "velocity": 0.1,
                "command": 0.004 if by_position else 0.004 / speed**2,
            },
            "start": {"position": (middle - 0.6 * half, middle + 0.6 * half)},
        }
    keys = {"rate": RATE, "interface": interface, "joints": joints}
    return load_task(keys | {"simulation": {"urdf": URDF, **simulation}})
