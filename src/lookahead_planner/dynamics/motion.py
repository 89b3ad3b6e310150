"""How a mechanism moves under its commands, for one state of numbers or tracing symbols."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lookahead_planner.dynamics import newton_euler
from lookahead_planner.dynamics.linkage import Linkage
from lookahead_planner.dynamics.parameters import Parameters
from lookahead_planner.tracing.symbols import held, surrogate, symbols

STAGES = (1, 2, 4)
# Keeps the mass matrix invertible where a joint moves nothing.
LEAST_INERTIA = 1e-12


def inverse_dynamics(linkage: Linkage, parameters: Parameters, motion: Any) -> Any:
    """(joints,): the commands for a motion's positions, velocities and accelerations."""
    efforts = _inertial(linkage, parameters, motion) + parameters.friction(motion[1])
    return (efforts - parameters.offset) / parameters.gain


def mass_matrix(linkage: Linkage, parameters: Parameters, positions: Any) -> Any:
    """(joints, joints), with the rotors."""
    rotors = np.eye(len(positions)) * parameters.rotor
    return newton_euler.mass_matrix(linkage, parameters.inertias, positions) + rotors


def drive(parameters: Parameters, driven: Sequence[int], commands: Any) -> Any:
    """(joints,): the efforts that the commands for these joints give."""
    placed = commands @ np.eye(len(parameters.gain))[list(driven)]
    return parameters.gain * placed + parameters.offset


def advance(
    linkage: Linkage, parameters: Parameters, state: Any, efforts: Any, seconds: Any, stages: int
) -> Any:
    """The state after so long under constant efforts.

    stages: evaluations of the dynamics: by the leapfrog, the midpoint, or Runge and Kutta's method.
    """
    position, velocity = state[: len(efforts)], state[len(efforts) :]

    def at(share: float, before: Any) -> Any:
        """The accelerations part of the way through the step, after these."""
        time = share * seconds
        guess = position + time * (velocity + time / 2 * before), velocity + time * before
        return _accelerations(linkage, parameters, guess, efforts, velocity, seconds)

    still = np.zeros(len(efforts))
    if stages == 1:
        moving = speeding = at(0.5, still)
    elif stages == 2:
        moving = speeding = at(0.5, at(0.0, still))
    else:  # in Nystrom's form, for equations of the second order
        third = at(0.5, second := at(0.5, first := at(0.0, still)))
        moving = (first + second + third) / 3
        speeding = (first + 2 * (second + third) + at(1.0, third)) / 6
    moved = seconds * (velocity + seconds / 2 * moving)
    return np.concatenate([position + moved, velocity + seconds * speeding])


def _inertial(linkage: Linkage, parameters: Parameters, motion: Any) -> Any:
    efforts = newton_euler.efforts(linkage, parameters.inertias, parameters.carried, motion)
    return efforts + parameters.rotor * motion[2]


def _accelerations(
    linkage: Linkage, parameters: Parameters, state: Any, efforts: Any, start: Any, seconds: Any
) -> Any:
    """In a state, with the friction of a whole step that begins at the velocities `start`.

    The slopes are those of the inverse dynamics at the answer, which take a fraction of the
    arithmetic that the mass matrix's own would (Carpentier and Mansard, 2018).
    """
    fixed, (position, velocity) = Parameters(*map(held, parameters)), map(held, state)
    mass = mass_matrix(linkage, fixed, position)
    free = held(efforts) - _inertial(linkage, fixed, (position, velocity, np.zeros(len(start))))
    answer = _against_friction(fixed, mass, free, held(start), held(seconds))
    free = surrogate(free, efforts - _inertial(linkage, parameters, (*state, answer)))
    return _against_friction(parameters, mass, free, start, seconds)


def _against_friction(
    parameters: Parameters, mass: Any, free: Any, start: Any, seconds: Any
) -> Any:
    """The accelerations under the efforts `free`. Friction is implicit, so no step is too long.

    Dry friction acts as the damping that it amounts to at the step's end, which a first answer
    tells. Viscous friction acts at the middle, or later if it would stop the joint sooner.
    """
    stiffness = parameters.viscous * seconds / (mass.diagonal() + LEAST_INERTIA)
    viscous, end = parameters.viscous * (3 + stiffness) / (6 + stiffness), start
    for _ in range(2):
        dry = parameters.dry / np.hypot(end, parameters.creep)
        damped = mass + np.eye(len(start)) * (seconds * (viscous + dry) + LEAST_INERTIA)
        accelerations = _solve(damped, free - (parameters.viscous + dry) * start)
        end = start + seconds * accelerations
    return accelerations


def _solve(matrix: Any, vector: Any) -> Any:
    """For a positive definite matrix. From the last joint inwards, a tree's zeros stay zeros."""
    matrix, vector, count = symbols(np.array(matrix)), symbols(np.array(vector)), len(vector)
    for k in range(count - 1, -1, -1):
        inverse = 1 / matrix[k, k]
        row = matrix[k, :k] * inverse
        for i in range(k):
            matrix[i, : i + 1] -= matrix[k, i] * row[: i + 1]
        vector[:k] -= row * vector[k]
        matrix[k, :k], vector[k] = row, vector[k] * inverse
    for k in range(1, count):
        vector[k] -= matrix[k, :k] @ vector[:k]
    return vector
