"""World models, one file a kind. `KINDS` has them by the names that model files use."""

from lookahead_planner.dynamics.base import Dynamics
from lookahead_planner.dynamics.ensemble import Ensemble
from lookahead_planner.dynamics.network import NetworkDynamics
from lookahead_planner.dynamics.rigid_body import RigidBody

__all__ = ["KINDS", "Dynamics", "Ensemble", "NetworkDynamics", "RigidBody"]

KINDS: dict[str, type[Dynamics]] = {
    "network": NetworkDynamics,
    "ensemble": Ensemble,
    "rigid_body": RigidBody,
}
