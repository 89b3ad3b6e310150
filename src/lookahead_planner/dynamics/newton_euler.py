"""The efforts and the mass matrix of rigid bodies, for one state of numbers or tracing symbols.

The algorithms are recursive Newton-Euler and composite rigid body (Featherstone, Rigid Body
Dynamics Algorithms, 2008). Each vector is in its own link's frame, where most rotations are sparse.

inertias: (bodies, 10), as `inertial_parameters` gives them.
"""

from typing import Any

import numpy as np

from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.kinematics.masses import GRAVITY, SYMMETRIC
from lookahead_planner.kinematics.tree import Frame, Tree
from lookahead_planner.tracing.symbols import symbols

NOTHING = np.zeros(3)
UPWARDS = np.array([0, 0, GRAVITY])  # the root accelerates so, in place of gravity


def efforts(linkage: Linkage, inertias: Any, carried: Any, motion: Any) -> Any:
    """(joints,), for a motion's positions, velocities and accelerations, each (joints,).

    carried: (bodies, 4), masses and first moments whose weight takes no effort.
    """
    tree, (positions, *rates) = linkage.tree, motion
    steps = tree.steps(positions)
    # Angular velocity and acceleration, the acceleration of the origin, and gravity's part in that.
    moving: list[Any] = [(NOTHING, NOTHING, UPWARDS, UPWARDS)]
    loads: list[Any] = [(NOTHING, NOTHING)]
    for link, (body, weightless) in enumerate(zip(inertias, carried, strict=True), 1):
        (rotation, shift), axis = steps[link], tree.multipliers[link] * tree.axes[link]
        spin, spinning, linear, up = moving[tree.parents[link]]
        linear = linear + _swept(spin, spinning, shift)
        spin, spinning, linear, up = (x @ rotation for x in (spin, spinning, linear, up))
        speed, gain = (axis * rate[tree.drivers[link]] for rate in rates)
        if tree.sliding[link]:
            linear = linear + gain + 2 * _cross(spin, speed)
        else:
            spin, spinning = spin + speed, spinning + gain + _cross(spin, speed)
        moving.append((spin, spinning, linear, up))
        mass, moment, inertia = body[0], body[1:4], body[4:][SYMMETRIC]
        force = mass * linear + _swept(spin, spinning, moment) - weightless[0] * up
        torque = inertia @ spinning + _cross(spin, inertia @ spin) + _cross(moment, linear)
        loads.append((force, torque - _cross(weightless[1:], up)))

    found = symbols(np.zeros(len(tree.joints)))
    for link in range(len(loads) - 1, 0, -1):
        found[tree.drivers[link]] += _about_joint(tree, link, loads[link])
        if parent := tree.parents[link]:
            passed = _in_parent(steps[link], loads[link])
            loads[parent] = tuple(a + b for a, b in zip(loads[parent], passed, strict=True))
    return found


def mass_matrix(linkage: Linkage, inertias: Any, positions: Any) -> Any:
    """(joints, joints)"""
    tree = linkage.tree
    steps, found = tree.steps(positions), symbols(np.zeros((len(tree.joints),) * 2))
    # Of each body with all that it carries.
    composite: list[Any] = [None, *((body[0], body[1:4], body[4:][SYMMETRIC]) for body in inertias)]
    for link in range(len(steps) - 1, 0, -1):
        mass, moment, inertia = whole = composite[link]
        axis, joint = tree.multipliers[link] * tree.axes[link], tree.drivers[link]
        if tree.sliding[link]:
            load = mass * axis, _cross(moment, axis)
        else:
            load = _cross(axis, moment), inertia @ axis
        found[joint, joint] += _about_joint(tree, link, load)
        inner = link
        while tree.parents[inner]:
            load, inner = _in_parent(steps[inner], load), tree.parents[inner]
            coupling = _about_joint(tree, inner, load)
            found[joint, tree.drivers[inner]] += coupling
            found[tree.drivers[inner], joint] += coupling
        if parent := tree.parents[link]:
            pairs = zip(composite[parent], _moved(steps[link], *whole), strict=True)
            composite[parent] = tuple(a + b for a, b in pairs)
    return found


def _moved(step: Frame, mass: Any, moment: Any, inertia: Any) -> tuple[Any, Any, Any]:
    """A body's mass, first moment and inertia in its parent's frame."""
    rotation, shift = step
    moment = rotation @ moment
    spread = shift[:, None] * (moment + mass * shift / 2)
    spread = spread + spread.T
    inertia = rotation @ inertia @ rotation.T + np.eye(3) * spread.trace() - spread
    return mass, moment + mass * shift, inertia[np.tril_indices(3)][SYMMETRIC]


def _about_joint(tree: Tree, link: int, load: Any) -> Any:
    """The part of a force and a torque that a link's joint has to give."""
    return load[0 if tree.sliding[link] else 1] @ (tree.multipliers[link] * tree.axes[link])


def _in_parent(step: Frame, load: Any) -> tuple[Any, Any]:
    force = step.rotation @ load[0]
    return force, step.rotation @ load[1] + _cross(step.translation, force)


def _swept(spin: Any, spinning: Any, arm: Any) -> Any:
    """The acceleration that turning gives to a point this far from a link's origin."""
    return _cross(spinning, arm) + _cross(spin, _cross(spin, arm))


def _cross(a: Any, b: Any) -> Any:
    """NumPy's own takes no symbols."""
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]
