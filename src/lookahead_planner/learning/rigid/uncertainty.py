"""How far a rigid-body model and its sensors can be trusted, in its data and beyond."""

import numpy as np

from lookahead_planner.arrays import Doubles, Floats
from lookahead_planner.dynamics.rigid_body import RigidBody
from lookahead_planner.learning.rigid.identify import Identified
from lookahead_planner.learning.rigid.shooting import white_noise
from lookahead_planner.model import PROPORTION
from lookahead_planner.tasks.robot import RobotTask

# A joint with no limit on its speed may be driven this many times as fast as in its data.
FASTER = 2.0


def anywhere(task: RobotTask, seen: Doubles, rng: np.random.Generator) -> Doubles:
    """As many states, from all over the task's limits."""
    joints, (positions, velocities) = task.joints.values(), np.split(seen, 2, 1)
    places = [
        (-np.pi, np.pi) if joint.continuous else joint.position or (path.min(), path.max())
        for joint, path in zip(joints, positions.T, strict=True)
    ]
    fastest = FASTER * np.abs(velocities).max(0)
    speeds = [joint.velocity or (-most, most) for joint, most in zip(joints, fastest, strict=True)]
    low, high = np.transpose(places + speeds)
    return np.asarray(rng.uniform(low, high, seen.shape))


def disagreement(
    dynamics: RigidBody, variants: list[RigidBody], states: Doubles, task: RobotTask
) -> Doubles:
    """(state,): by how much the variants' steps differ, beyond the share that any step may.

    That is most where large efforts cancel, so the commands are those for a steady speed.
    """
    positions, velocities = np.split(states, 2, 1)
    steady = dynamics.mechanism.efforts(positions, velocities, 0 * velocities)[:, task.driven]
    actions = steady.clip(*task.command_limits)
    expected = dynamics.change(states, actions)
    misses = np.abs([variant.change(states, actions) - expected for variant in variants])
    return np.asarray(np.nanquantile(misses - PROPORTION * np.abs(expected), 0.95, axis=(0, 1)))


def sensor_noise(found: Identified, period: float) -> Floats:
    """`Model.noise`."""
    positions, velocities = np.split(white_noise(found.misses), 2)
    differenced = (
        np.sqrt(2) * positions / np.min([r.windows(period) for r in found.windows.recordings], 0)
    )
    measured = np.split(found.windows.measured, 2)[1]
    return np.append(positions, np.where(measured, velocities, differenced)).astype(np.float32)


def process_noise(found: Identified, period: float) -> Floats:
    """`Model.process_noise`: the accelerations, new at each step, that would leave such misses.

    Once a line is taken out of it, the double integral of white noise of density S has a mean
    square of S T^3 / 420 over T seconds.
    """
    misses, count = found.misses, found.misses.shape[2] // 2
    lasting = np.square(misses).mean((0, 1)) - np.square(white_noise(misses))
    lasting = np.maximum(lasting, np.square(misses).mean((0, 1)) / misses.shape[1])[:count]
    seconds = found.windows.seconds.sum(1).mean()
    return np.asarray(np.sqrt(420 * lasting / seconds**3 / period), np.float32)
