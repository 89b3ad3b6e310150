"""`machines.arm` with a shape: a waist, and two links of spheres that pitch."""

from pathlib import Path

import numpy as np
from machines import NAMES, arm

from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.tasks.file import load_task

LENGTH = 0.4
LEFT, AHEAD, RIGHT = ([waist, 0.3, 0.5] for waist in (0.9, 0.0, -0.9))


def _link(name, places=()):
    ball = '<geometry><sphere radius="0.04"/></geometry>'
    balls = "".join(f'<collision><origin xyz="{x} 0 0"/>{ball}</collision>' for x in places)
    mass = '<mass value="0.2"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>'
    return f'<link name="{name}"><inertial>{mass}</inertial>{balls}</link>'


def _joint(name, parent, child, origin, axis=None):
    limit = f'<axis xyz="{axis}"/><limit lower="-2.6" upper="2.6" effort="100" velocity="3"/>'
    return (
        f'<joint name="{name}" type="{"revolute" if axis else "fixed"}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{origin}"/>{limit if axis else ""}</joint>'
    )


def crane(controller="forward", **keys):
    """Its task, which is also written to crane.yaml. `base` is 1 m above the root, `world`."""
    places = np.linspace(0.1, LENGTH, 6)
    parts = [_link("world"), _link("base"), _link("turret"), _link("tip")]
    parts += [_link("upper", places), _link("lower", places)]
    parts += [
        _joint("mount", "world", "base", "0 0 1"),
        _joint(NAMES[0], "base", "turret", "0 0 0", "0 0 1"),
        _joint(NAMES[1], "turret", "upper", "0 0 0", "0 1 0"),
        _joint(NAMES[2], "upper", "lower", f"{LENGTH} 0 0", "0 1 0"),
        _joint("flange", "lower", "tip", f"{LENGTH} 0 0"),
    ]
    (urdf := Path("crane.urdf").resolve()).write_text(f'<robot name="c">{"".join(parts)}</robot>')
    plain = arm("position", controller=controller, acceleration=8).model_dump(exclude_unset=True)
    task = load_task(plain | {"urdf": str(urdf), "tool": {"link": "tip"}} | keys)
    # Along a spline, a servo's speed at the end of a step is its mean over that step.
    model = load_model(task.model, task)
    weights = model.dynamics.network.weights[0]
    weights[3:] = task.rate * weights[:3] - np.eye(3, 9, 3)
    save_model(model, task.model, overwrite=True)
    Path("crane.yaml").write_text(task.model_dump_json(exclude_unset=True))
    return task


def tip(positions):
    """Its position in `world`, by hand: (..., 3) to (..., 3)."""
    waist, shoulder, elbow = np.moveaxis(np.asarray(positions, float), -1, 0)
    out, down = (LENGTH * (f(shoulder) + f(shoulder + elbow)) for f in (np.cos, np.sin))
    return np.stack([out * np.cos(waist), out * np.sin(waist), 1 - down], -1)
