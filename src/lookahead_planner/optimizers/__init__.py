"""Optimisers improve plans through a `Rollout`. `OPTIMIZERS` has them by their task-file names."""

from lookahead_planner.optimizers.base import Optimizer
from lookahead_planner.optimizers.cem import CrossEntropy
from lookahead_planner.optimizers.gradient import Gradient
from lookahead_planner.optimizers.ilqr import IterativeLqr
from lookahead_planner.optimizers.mppi import PathIntegral

__all__ = ["OPTIMIZERS", "Optimizer"]

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "ilqr": IterativeLqr,
    "gradient": Gradient,
    "mppi": PathIntegral,
    "cem": CrossEntropy,
}
