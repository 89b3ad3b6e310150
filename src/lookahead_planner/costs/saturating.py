"""A cost that levels off away from the goal, as PILCO's does (Deisenroth and Rasmussen, 2011).

All that is far then costs about the same, so the cheapest plan is the one that arrives soonest. A
sum of squares would sooner stay half way, and move slowly.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

# The share of the cost that does not level off. With none, nothing would keep a rig that is far
# from its goal from spinning ever faster.
LEAK = 0.01


def saturated(residuals: Sequence[Any], weights: Sequence[float], most: float) -> list[Any]:
    """Residuals that cost about `x / (1 + x / most)` under these weights, where they cost `x`."""
    cost = sum(weight / most * r * r for r, weight in zip(residuals, weights, strict=True))
    scale = np.sqrt((1 - LEAK) / (1 + cost) + LEAK)
    return [scale * residual for residual in residuals]
