"""A policy for any reference, for a robot with no passive joint."""

import math

import numpy as np

from lookahead_planner.guidance.parts import Guidance
from lookahead_planner.networks import Network
from lookahead_planner.tasks.robot import RobotTask

FASTEST_PACE = 5.0
HORIZON = 5


def inverse_dynamics_policy(network: Network, task: RobotTask) -> Guidance:
    # With a free motor, this is how fast the cost would have each joint close on its goal.
    ideal = [math.sqrt(j.cost.position / (j.cost.velocity + 1e-12)) for j in task.joints.values()]
    pace = np.minimum(ideal, min(FASTEST_PACE, task.rate / 2), dtype=np.float32)
    return Guidance(policy=network, horizon=HORIZON, pace=pace)
