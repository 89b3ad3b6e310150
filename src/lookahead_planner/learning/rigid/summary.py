"""What was found, beside what the URDF states."""

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.learning.rigid.posterior import Posterior
from lookahead_planner.tasks.robot import RobotTask

BY_JOINT = {
    "rotor": "rotor",
    "dry": "dry friction",
    "viscous": "viscous",
    "gain": "gain",
    "offset": "offset",
}


def summary(posterior: Posterior, task: RobotTask, pose: Doubles) -> list[str]:
    """Lines for a user. pose: the one that the joints' inertias are given in."""
    prior, found = posterior.prior, posterior.mechanism

    def of_joints(mechanism: Mechanism) -> Doubles:
        own = [getattr(mechanism.parameters, name) for name in BY_JOINT]
        return np.column_stack([mechanism.mass_matrix(pose).diagonal(), *own])

    def of_bodies(mechanism: Mechanism) -> Doubles:
        mass, moments = np.split(mechanism.parameters.inertias[:, :4], [1], 1)
        return np.hstack([mass, moments / np.where(mass, mass, 1)])

    lines = [
        f"the URDF gives link '{name}' {flaw}, so that was found from the data alone"
        for name, flaw in prior.flaws.items()
    ]
    for rows, names, heads, quantity in (
        ("joint", list(task.joints), ["inertia", *BY_JOINT.values()], of_joints),
        ("link", found.linkage.bodies, ["mass", "centre x", "centre y", "centre z"], of_bodies),
    ):
        cells = _cells(quantity(found), quantity(prior.guess), posterior.deviations(quantity)[1])
        lines += _table(
            [
                [f"{rows}: found (URDF)", *heads],
                *([name, *row] for name, row in zip(names, cells, strict=True)),
            ]
        )
    lines.append(
        "? marks what the data did not pin down by itself; it pins down "
        f"{posterior.pinned_directions.shape[1]} combinations of the {prior.size} parameters"
    )
    return lines + ["the drive cancels gravity by itself"] * prior.cancels


def _cells(found: Doubles, stated: Doubles, pinned: Mask) -> list[list[str]]:
    return [
        [f"{x:.3g}{'' if sure else '?'} ({y:.3g})" for x, y, sure in zip(*row, strict=True)]
        for row in zip(found.round(7) + 0.0, stated.round(7) + 0.0, pinned, strict=True)
    ]


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
