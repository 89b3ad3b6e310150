"""What was found, beside what the URDF states."""

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.dynamics.inertias import sizes_of
from lookahead_planner.dynamics.mechanism import Mechanism
from lookahead_planner.learning.rigid.training import RigidFit
from lookahead_planner.tasks.robot import RobotTask

BY_JOINT = {
    "rotor": "rotor",
    "dry": "dry friction",
    "viscous": "viscous",
    "gain": "gain",
    "offset": "offset",
}
NOTABLE_ZEROS = 0.02
FINEST = 1e-7
DOUBTED = (
    "the URDF's inertias fit far worse than none, so they are set aside; are they in kg and m?"
)
# A centre of mass is misplaced if it is further than this share of its body's size from the URDF's.
MISPLACED = 0.5


def summary(fit: RigidFit, task: RobotTask) -> list[str]:
    """Lines for a user. The joints' inertias are those in the data's median pose."""
    posterior, pose = (
        fit.found.posterior,
        np.median(fit.found.windows.states[:, 0, : len(task.joints)], axis=0),
    )
    prior, found = posterior.prior, posterior.mechanism

    def of_joints(mechanism: Mechanism) -> Doubles:
        own = [getattr(mechanism.parameters, name) for name in BY_JOINT]
        return np.column_stack([mechanism.mass_matrix(pose).diagonal(), *own])

    def of_bodies(mechanism: Mechanism) -> Doubles:
        mass, moments = np.split(mechanism.parameters.inertias[:, :4], [1], 1)
        return np.hstack([mass, moments / np.where(mass, mass, 1)])

    lines = [DOUBTED] * prior.doubted
    for flaw in () if prior.doubted else dict.fromkeys(prior.flaws.values()):
        links = ", ".join(f"'{name}'" for name, its in prior.flaws.items() if its == flaw)
        lines.append(f"the URDF states {flaw} for {links}, so the fit goes by the data there")
    for rows, names, heads, quantity in (
        ("joint", list(task.joints), ["inertia", *BY_JOINT.values()], of_joints),
        ("link", found.linkage.bodies, ["mass", "centre x", "centre y", "centre z"], of_bodies),
    ):
        cells = _cells(quantity(found), quantity(prior.guess), *posterior.deviations(quantity))
        body = [[name, *row] for name, row in zip(names, cells, strict=True)]
        lines += _table([[f"{rows}: found (URDF)", *heads], *body])
    lines.append(
        "? marks what the data did not pin down by itself; it pins down "
        f"{posterior.pinned_directions.shape[1]} combinations of the {prior.size} parameters"
    )
    shifts = np.linalg.norm((of_bodies(found) - of_bodies(prior.guess))[:, 1:], axis=1)
    for name, share in zip(found.linkage.bodies, shifts / sizes_of(prior.guess), strict=True):
        if share > MISPLACED and name not in prior.flaws:
            lines.append(
                f"link '{name}' has its centre far from the URDF's; unless it bears a load, "
                "check its joint's zero, which tool goals and clearances go by"
            )
    if prior.cancels:
        lines.append("the drive cancels gravity by itself")
    if fit.model.dynamics.network.weights[0].any():
        lines.append("a network adds the efforts that these leave out, near the states of the data")
    if (apart := fit.found.zeros.max()) > NOTABLE_ZEROS:
        name = list(task.joints)[fit.found.zeros.argmax()]
        lines.append(f"joint '{name}' seems to have its zero up to {apart:.2g} apart in these bags")
    return lines


def _cells(found: Doubles, stated: Doubles, doubts: Doubles, pinned: Mask) -> list[list[str]]:
    """What is found has no digit that is much finer than its doubt."""
    steps = 10 ** np.floor(np.log10(np.maximum(doubts / 2, FINEST)))
    found, stated = (
        np.rint(x / step) * step + 0.0 for x, step in ((found, steps), (stated, FINEST))
    )
    return [
        [f"{x:.3g}{'' if sure else '?'} ({y:.3g})" for x, y, sure in zip(*row, strict=True)]
        for row in zip(found, stated, pinned, strict=True)
    ]


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
