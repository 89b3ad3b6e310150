"""A connection to PyBullet, for every simulator that uses it."""

from typing import Any

from lookahead_planner.errors import LookaheadError, require


def connect(gui: bool) -> Any:
    """A client with a physics engine of its own."""
    pybullet = require("pybullet", "pybullet")
    from pybullet_utils.bullet_client import BulletClient

    bullet = BulletClient(pybullet.GUI if gui else pybullet.DIRECT)
    bullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, False)
    return bullet


def check_open(bullet: Any) -> None:
    if not bullet.isConnected():
        raise LookaheadError("the simulator's window was closed")


def disconnect(bullet: Any) -> None:
    if bullet.isConnected():
        bullet.disconnect()
