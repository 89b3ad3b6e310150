"""The inverse dynamics of a linear model, which take no training."""

import numpy as np

from lookahead_planner.networks import Network


def linear_inverse(world: Network, joints: int) -> Network:
    """A linear model's: the action that gives the wanted velocities in one step."""
    weight, bias = world.weights[0][joints:].astype(float), world.biases[0][joints:]
    inverse = np.linalg.pinv(weight[:, -joints:])
    coasting = weight[:, :-joints] + np.eye(joints, weight.shape[1] - joints, joints)
    weights = inverse @ np.hstack([-coasting, np.eye(joints)])
    return Network((weights.astype(np.float32),), ((-inverse @ bias).astype(np.float32),))
