"""Names for kinds of array, and the one way to subtract angles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def shortest(change: Any, wraps: Any) -> Any:
    """A change of positions, with angles that wrap taken the short way round."""
    return change - 2 * np.pi * (np.rint(change / (2 * np.pi)) * wraps)
