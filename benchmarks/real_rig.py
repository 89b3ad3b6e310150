"""DFKI's real double pendulum: trained on its hanging runs, and judged on its swing-ups.

The recordings are CSV files, with the time, both positions, both velocities and both commands.
They are written as bags, and `lookahead train` gets those and a URDF that is a quarter wrong.
"""

from pathlib import Path

import numpy as np
import yaml
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from lookahead_planner.bags.kinds import ARRAY, JOINT_STATE

JOINTS = ("shoulder", "elbow")
# As published: the mass, the distance to its centre, and the inertia about the joint.
LINKS = ((0.52346023, 0.2, 0.03188720), (0.62556772, 0.25569305, 0.05086985))
UPPER_LENGTH, MASS_ERROR = 0.2, 0.25
RATE, AHEAD_SECONDS = 50, 0.2


def write_task(folder: Path, seed: int) -> Path:
    """One link's mass and inertia are a quarter too large, and the other's too small."""
    parts, factors = [], 1 + MASS_ERROR * np.array([1, -1]) * (-1) ** seed
    for k, (name, (mass, centre, inertia)) in enumerate(zip(JOINTS, LINKS, strict=True)):
        own = factors[k] * (inertia - mass * centre**2)
        parts.append(
            f'<link name="link{k + 1}"><inertial><origin xyz="0 0 {-centre}"/>'
            f'<mass value="{factors[k] * mass}"/><inertia ixx="{own}" iyy="{own}" izz="1e-4" '
            f'ixy="0" ixz="0" iyz="0"/></inertial></link><joint name="{name}" type="continuous">'
            f'<parent link="link{k}"/><child link="link{k + 1}"/>'
            f'<origin xyz="0 0 {-k * UPPER_LENGTH}"/><axis xyz="1 0 0"/></joint>'
        )
    (folder / "rig.urdf").write_text(
        f'<robot name="rig"><link name="link0"/>{"".join(parts)}</robot>'
    )
    joint = {"command": [-6, 6], "continuous": True}
    joints = {"shoulder": joint | {"goal": float(np.pi)}, "elbow": joint | {"goal": 0.0}}
    keys = {"rate": RATE, "simulation": {"urdf": "rig.urdf"}, "joints": joints}
    (path := folder / "rig.yaml").write_text(
        yaml.safe_dump(yaml.safe_load(str(keys)), sort_keys=False)
    )
    return path


def write_bag(path: Path, table: np.ndarray) -> Path:
    store = get_typestore(Stores.ROS2_JAZZY)
    types, none = store.types, np.zeros(0)
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    with Writer(path, version=8) as bag:
        states = bag.add_connection("/joint_states", JOINT_STATE, typestore=store)
        commands = bag.add_connection("/commands", ARRAY, typestore=store)
        for row in table:
            now = 10**18 + round(row[0] * 1e9)
            stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
            header = types["std_msgs/msg/Header"](stamp, "")
            state = types[JOINT_STATE](header, list(JOINTS), row[1:3], row[3:5], none)
            bag.write(states, now, store.serialize_cdr(state, JOINT_STATE))
            bag.write(commands, now, store.serialize_cdr(types[ARRAY](layout, row[5:]), ARRAY))
    return path
