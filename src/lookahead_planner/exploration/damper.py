"""A velocity damper: the nearer a contact, the slower the joints may close on it."""

import numpy as np
from scipy.optimize import nnls

from lookahead_planner.arrays import Doubles
from lookahead_planner.exploration.excitation import BRAKING_SECONDS

# The room to keep beyond the clearance, in seconds at the joints' top speeds. Sag and lag are
# errors of the joints, so a contact that they hardly move needs hardly any.
ROOM_SECONDS = 0.05
# A contact that top speed changes by less than this, in metres a second, has no clear direction.
FLAT = 1e-3
# How much more than the wanted velocity a contact counts, and a bound. Contacts may conflict.
CONTACT_WEIGHT, BOUND_WEIGHT = 1e2, 1e4


def damped(wanted: Doubles, bounds: Doubles, gaps: Doubles, gradients: Doubles) -> Doubles:
    """The nearest velocity that takes `BRAKING_SECONDS` or more to use up the room of each contact,
    or that makes room where there is too little. Velocities are shares of the top speeds.

    wanted: (joints,), inside the bounds, (2, joints).
    gaps: (contacts,), metres beyond the clearance. gradients: (contacts, joints), their rates.
    """
    rates = np.linalg.norm(gradients, axis=1)
    scales = np.maximum(rates, FLAT)
    normals, least = gradients / scales[:, None], (ROOM_SECONDS * rates - gaps) / scales
    least /= BRAKING_SECONDS
    if (normals @ wanted >= least).all():
        return wanted
    unit = np.eye(len(wanted))
    rows, least = np.vstack([normals, unit, -unit]), np.concatenate([least, bounds[0], -bounds[1]])
    weights = np.sqrt(np.repeat([CONTACT_WEIGHT, BOUND_WEIGHT], [len(gaps), 2 * len(unit)]))
    # The dual of least squares with a penalty on each shortfall has only signs for constraints.
    shortfalls = np.concatenate([0 * wanted, weights * (least - rows @ wanted)])
    pushes, _ = nnls(np.vstack([rows.T, np.diag(1 / weights)]), shortfalls, maxiter=50 * len(rows))
    return np.asarray((wanted + pushes @ rows).clip(*bounds))
