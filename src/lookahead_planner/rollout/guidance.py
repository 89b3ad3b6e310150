"""The policy and the terminal value in the kernel, each blended with LQR; see `Guidance`."""

from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Floats, Mask
from lookahead_planner.costs.objective import Objective
from lookahead_planner.guidance.parts import PROPOSING, SPEED_SHARE, Guidance
from lookahead_planner.rollout.compiler import part
from lookahead_planner.rollout.frames import Work, World, decode, encode, sizes
from lookahead_planner.rollout.functions import Lanes, Pointer, clip, wrap
from lookahead_planner.rollout.lanes import above, skip, where
from lookahead_planner.rollout.layers import Packed, backward, forward

# The rows of `PackedGuidance.lqr`. Those of the curvature follow, and then those of the gain.
STATE, RADIUS, SLOPE, CURVATURE = range(4)


class PackedGuidance(NamedTuple):
    """What it lacks is empty.

    lqr: (rows, state). action: LQR's.
    paces: (joints, 4), each with its lowest and highest velocity, and 1 if its angle wraps.
    """

    value: Packed
    policy: Packed
    lqr: Floats
    action: Floats
    paces: Floats
    floor: float
    lqr_alone: bool

    @classmethod
    def of(cls, guidance: Guidance | None, objective: Objective, lanes: int) -> "PackedGuidance":
        guidance = guidance or Guidance()
        table: Any = np.zeros((0, 0))
        action: Any = np.zeros(0)
        paces: Any = np.zeros((0, 4))
        if lqr := guidance.lqr:
            curvature, action = (lqr.curvature + lqr.curvature.T) / 2, lqr.action
            table = np.vstack([lqr.state, lqr.radius, lqr.slope, curvature, lqr.gain])
        if guidance.pace is not None:
            wraps = objective.wraps[: len(guidance.pace)]
            paces = np.column_stack([guidance.pace, SPEED_SHARE * objective.speeds, wraps])
        value, policy = Packed.of(guidance.value, lanes), Packed.of(guidance.policy, lanes)
        table, action, paces = (np.array(a, "f4", order="C") for a in (table, action, paces))
        return cls(value, policy, table, action, paces, float(guidance.floor), guidance.lqr_alone)


@part
def near_lqr(lqr: Floats, wraps: Mask, state: Pointer, error: Pointer) -> tuple[Lanes, Lanes]:
    """Write the distance from LQR's state; return it squared, in radii, and LQR's share."""
    distance = 0.0
    for i in range(lqr.shape[1]):
        e = state[i] - lqr[STATE, i]
        error[i] = wrap(e) if wraps[i] else e
        distance += error[i] * error[i] * (1 / lqr[RADIUS, i] ** 2)
    return distance, (1.0 if len(lqr) else 0.0) / (1 + distance * distance)


@part
def follow_policy(
    guidance: PackedGuidance,
    world: World,
    features: Pointer,
    wanted: Pointer,
    disturbance: Pointer,
    chosen: Lanes,
    frame: Pointer,
    work: Work,
) -> None:
    """Replace a frame's action by the policy's, where `chosen` is 1. wanted: a state."""
    actions, _, stride = sizes(world)
    wraps, state = world.wraps, skip(frame, actions - stride)
    lqr, paces, learned = guidance.lqr, guidance.paces, len(guidance.policy.layers) > 0
    _, share = near_lqr(lqr, wraps, state, work.error)
    for i in range(len(paces)):
        error = wrap(state[i] - wanted[i]) if paces[i, 3] else state[i] - wanted[i]
        speed = clip(wanted[len(paces) + i] - paces[i, 0] * error, paces[i, 1], paces[i, 2])
        features[guidance.policy.layers[0, 0] - len(paces) + i] = speed
    if guidance.lqr_alone or not learned:
        share = above(share, PROPOSING)
    if learned:
        forward(guidance.policy, features, work.pull, work.guidance_slopes, work.one, work.two)
    else:
        chosen *= share
    for a in range(actions):
        proposed = guidance.action[a] if len(lqr) else 0.0
        for i in range(lqr.shape[1]):
            proposed -= lqr[CURVATURE + len(wraps) + a, i] * work.error[i]
        if learned:
            proposed = share * proposed + (1 - share) * work.pull[a]
        frame[a] = where(chosen, proposed - disturbance[a], frame[a])


@part
def value(
    guidance: PackedGuidance,
    wraps: Mask,
    state: Pointer,
    features: Pointer,
    gradients: bool,
    adjoint: Pointer,
    work: Work,
) -> Lanes:
    """The cost to go from a state. Its gradient, if asked for, is added to `adjoint`."""
    lqr, error, exact = guidance.lqr, work.error, 0.0
    distance, share = near_lqr(lqr, wraps, state, error)
    for i in range(lqr.shape[1]):
        bent = 0.0
        for j in range(lqr.shape[1]):
            bent += lqr[CURVATURE + i, j] * error[j]
        exact += (lqr[SLOPE, i] + bent) * error[i]
        adjoint[i] += share * (lqr[SLOPE, i] + 2 * bent)
    encode(wraps, state, features)
    forward(guidance.value, features, work.pull, work.guidance_slopes, work.one, work.two)
    root = work.pull[0]
    if gradients:
        fading = (root * root - exact) * share * share * distance
        for i in range(lqr.shape[1]):
            adjoint[i] += fading * error[i] * (4 / lqr[RADIUS, i] ** 2)
        work.pull[0] = 2 * (1 - share) * root
        backward(guidance.value, work.pull, work.guidance_slopes, work.one, work.two)
        decode(wraps, features, work.pull, adjoint)
    return guidance.floor + share * exact + (1 - share) * root * root
