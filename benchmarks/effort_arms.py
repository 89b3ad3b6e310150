"""Arms under effort that differ from their URDFs: explored for a minute, trained, sent goals."""

from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from sysconfig import get_path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import yaml

from lookahead_planner.cli.init import Interface, init
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask

ROBOTS = Path(get_path("purelib"), "cmeel.prefix/share/example-robot-data/robots")
# Each joint's friction and rotor are up to this share from the arm's usual ones.
SPREAD = 0.3
SENSORS = {"delay": 0.004, "position_noise": 2e-5, "position_step": 2e-5, "velocity_noise": 0.005}


class Arm(NamedTuple):
    """By joint, on top of the URDF's: dry friction in N m, damping in N m s, rotors in kg m^2."""

    urdf: str
    friction: tuple[float, ...]
    damping: tuple[float, ...]
    rotor: tuple[float, ...]


ARMS = {
    "panda": Arm(
        "package://pybullet_data/franka_panda/panda.urdf",
        (0.9, 1.0, 0.8, 1.1, 0.6, 0.3, 0.4),
        (0.5, 0.5, 0.4, 0.5, 0.2, 0.2, 0.15),
        (0.6, 0.6, 0.45, 0.45, 0.2, 0.2, 0.2),
    ),
    "ur5": Arm(
        f"{ROBOTS}/ur_description/urdf/ur5_robot.urdf",
        (7.0, 8.0, 7.0, 2.0, 2.0, 2.0),
        (6.0, 6.0, 6.0, 1.5, 1.5, 1.5),
        (1.8, 1.8, 1.8, 0.25, 0.25, 0.25),
    ),
    "xarm6": Arm(
        "package://pybullet_data/xarm/xarm6_robot.urdf",
        (2.5, 2.5, 1.5, 0.5, 0.5, 0.3),
        (2.5, 2.5, 1.5, 0.3, 0.3, 0.2),
        (0.9, 0.9, 0.45, 0.15, 0.15, 0.1),
    ),
}


@cache
def _drafted(urdf: str) -> str:
    with redirect_stdout(StringIO()) as text:
        init(SimpleNamespace(obj=[]), urdf, Interface.effort)
    return text.getvalue()


def arm_task(name: str, seed: int) -> RobotTask:
    """The task that `lookahead init --interface effort` writes, with a robot of this seed's own.

    In odd seeds the Panda's drives cancel gravity, as Franka's do.
    """
    arm, rng = ARMS[name], np.random.default_rng(seed)
    keys = yaml.load(_drafted(arm.urdf), yaml.BaseLoader)
    keys["simulation"] |= SENSORS | {"mass_error": 0.25, "seed": seed}
    keys["simulation"]["gravity_compensation"] = name == "panda" and seed % 2 == 1
    for key in ("friction", "damping", "rotor"):
        drawn = getattr(arm, key) * rng.uniform(1 - SPREAD, 1 + SPREAD, len(arm.rotor))
        keys["simulation"][key] = dict(zip(keys["joints"], drawn.round(3).tolist(), strict=True))
    return load_task(keys)
