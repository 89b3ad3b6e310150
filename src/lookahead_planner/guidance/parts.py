"""A starting plan and a terminal cost. No optimiser depends on having them."""

from dataclasses import dataclass

from lookahead_planner.arrays import Floats
from lookahead_planner.networks import Network

# Inverse dynamics are asked for no more than this share of a velocity limit.
SPEED_SHARE = 0.96
# With no policy network, LQR proposes where it has this share, which is out to five or six radii.
PROPOSING = 1e-3


@dataclass(frozen=True)
class Lqr:
    """The model's cheapest state of rest, and the exact linear-quadratic control near it.

    With `e` the wrapped distance from `state`, the cost to go is `slope @ e + e @ curvature @ e`
    and the best action is `action - gain @ e`. These have the share `1 / (1 + r**2)` of the value
    and of the proposed action, with `r = sum((e / radius)**2)`; the networks have the rest.

    state, radius, slope: (state,). curvature: (state, state). action: (actions,).
    gain: (actions, state).
    """

    state: Floats
    radius: Floats
    slope: Floats
    curvature: Floats
    action: Floats
    gain: Floats


@dataclass(frozen=True)
class Guidance:
    """value: the square root of the cost to go, less `floor`. policy: the best first action.

    horizon: the length of plan that they need to control well.
    pace: (joints,), in 1/s. If given, `policy` is the inverse dynamics: after the features, it
        reads each joint's wanted velocity, which is the reference's less `pace` times the error.
    lqr_alone: wherever the LQR proposes an action, the policy network has no share in it.
    tether: what a plan pays for each action that is half its range from the policy's plan, in
        shares of that plan's cost. A search would else find the value's errors.
    """

    value: Network | None = None
    policy: Network | None = None
    lqr: Lqr | None = None
    horizon: int | None = None
    pace: Floats | None = None
    floor: float = 0.0
    lqr_alone: bool = False
    tether: float = 0.0
