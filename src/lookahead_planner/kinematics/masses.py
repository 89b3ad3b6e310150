"""The links' masses as a URDF states them, and the efforts that it takes to move them."""

from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.elements import numbers, origin_of
from lookahead_planner.kinematics.tree import NONE, Tree

GRAVITY = 9.81


class Mass(NamedTuple):
    """centre: (3,). inertia: (3, 3), about that. Both are in the link's frame."""

    kilograms: float
    centre: Doubles
    inertia: Doubles


def read_masses(robot: Element, tree: Tree) -> dict[int, Mass]:
    """By their places in the tree, for the links that state one."""
    masses = {}
    for link in robot.findall("link"):
        if (inertial := link.find("inertial")) is None:
            continue
        owner, moments = f"link '{link.get('name')}'", inertial.find("inertia")
        keys = ["i" + "".join(sorted(a + b)) for a in "xyz" for b in "xyz"]
        inertia = np.reshape([numbers(moments, key, (0,), owner) for key in keys], (3, 3))
        (kilograms,) = numbers(inertial.find("mass"), "value", (0,), owner).tolist()
        turn, centre = origin_of(inertial, owner)
        masses[tree.index(link.get("name", ""))] = Mass(kilograms, centre, turn @ inertia @ turn.T)
    return masses


def efforts(tree: Tree, masses: dict[int, Mass], motion: Any, gravity: float) -> list[Any]:
    """Each joint's, by the recursive Newton-Euler algorithm. Gravity is down the root's z.

    motion: positions, velocities and accelerations, each (joints,), numbers or tracing symbols.
    """
    frames, count = tree.frames(motion[0]), len(tree.links)
    # In the root's frame: angular velocity and acceleration, and the acceleration of the origin.
    moving: list[Any] = [(np.zeros(3), np.zeros(3), np.array([0, 0, gravity]))]
    axes = [rotation @ axis for (rotation, _), axis in zip(frames, tree.axes, strict=True)]
    for link in range(1, count):
        parent, driver = tree.parents[link], tree.drivers[link]
        spin, spinning, linear = moving[parent]
        linear = _carried(moving[parent], frames[link].translation - frames[parent].translation)
        if driver != NONE:
            speed, gain = (axes[link] * (tree.multipliers[link] * x[driver]) for x in motion[1:])
            if tree.sliding[link]:
                linear = linear + gain + 2 * _cross(spin, speed)
            else:
                spin, spinning = spin + speed, spinning + gain + _cross(spin, speed)
        moving.append((spin, spinning, linear))

    found: list[Any] = [0.0] * len(tree.joints)
    forces, moments = [np.zeros(3)] * count, [np.zeros(3)] * count  # about the root's origin
    for link in range(count - 1, 0, -1):
        (rotation, origin), (spin, spinning, _) = frames[link], moving[link]
        force, moment, parent = forces[link], moments[link], tree.parents[link]
        if mass := masses.get(link):
            arm, inertia = rotation @ mass.centre, rotation @ mass.inertia
            own = mass.kilograms * _carried(moving[link], arm)
            turning = inertia @ (spinning @ rotation) + _cross(spin, inertia @ (spin @ rotation))
            force, moment = force + own, moment + turning + _cross(origin + arm, own)
        forces[parent], moments[parent] = forces[parent] + force, moments[parent] + moment
        if (driver := tree.drivers[link]) != NONE:
            load = force if tree.sliding[link] else moment - _cross(origin, force)
            found[driver] = found[driver] + tree.multipliers[link] * (axes[link] @ load)
    return found


def _carried(moving: Any, arm: Any) -> Any:
    """The acceleration of a point that is fixed to a link, this far from its origin."""
    spin, spinning, linear = moving
    return linear + _cross(spinning, arm) + _cross(spin, _cross(spin, arm))


def _cross(a: Any, b: Any) -> Any:
    """NumPy's own takes no symbols."""
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]
