"""The links' masses as a URDF states them."""

from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.elements import numbers, origin_of
from lookahead_planner.kinematics.tree import Tree

GRAVITY = 9.81
# Makes a matrix of the last six `inertial_parameters`.
SYMMETRIC = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])


class Mass(NamedTuple):
    """centre: (3,). inertia: (3, 3), about that. Both are in the link's frame."""

    kilograms: float
    centre: Doubles
    inertia: Doubles


def read_masses(robot: Element, tree: Tree) -> dict[int, Mass]:
    """By their places in the tree, for the links that state one.

    A mass or an inertia that is no number, as CAD exports for a part with no material, is missing.
    """
    masses = {}
    for link in robot.findall("link"):
        if (inertial := link.find("inertial")) is None:
            continue
        owner, moments = f"link '{link.get('name')}'", inertial.find("inertia")
        keys = ["i" + "".join(sorted(a + b)) for a in "xyz" for b in "xyz"]
        kilograms, inertia, (turn, centre) = 0.0, np.zeros((3, 3)), (np.eye(3), np.zeros(3))
        with suppress(LookaheadError):
            turn, centre = origin_of(inertial, owner)
            (kilograms,) = numbers(inertial.find("mass"), "value", (0,), owner).tolist()
            inertia = np.reshape([numbers(moments, key, (0,), owner) for key in keys], (3, 3))
        masses[tree.index(link.get("name", ""))] = Mass(kilograms, centre, turn @ inertia @ turn.T)
    return masses


def inertial_parameters(mass: Mass) -> Doubles:
    """The ten numbers that efforts are linear in: the mass, the mass times its centre, and the
    inertia about the link's origin as xx, xy, yy, xz, yz, zz.
    """
    kilograms, centre, inertia = mass
    about_origin = inertia + kilograms * (centre @ centre * np.eye(3) - np.outer(centre, centre))
    return np.concatenate([[kilograms], kilograms * centre, about_origin[np.tril_indices(3)]])
