"""Read arrays and networks with their shapes checked: the kernel has no bounds checks."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Floats
from lookahead_planner.networks import Network

Tensors = dict[str, Floats]
Facts = dict[str, Any]


def read_tensor(tensors: Tensors, key: str, *shape: int) -> Floats:
    array = tensors[key]
    if array.shape != shape or array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError(f"{key} is not {shape} finite float32 numbers")
    return array


def read_network(
    tensors: Tensors, facts: Facts, name: str, inputs: int, outputs: int, skip: bool = False
) -> Network:
    count = sum(key.startswith(f"{name}.") and key.endswith(".bias") for key in tensors)
    layers = range(max(1 + skip, count))
    widths = [inputs, *(len(tensors[f"{name}.{i}.bias"]) for i in layers[:-1]), outputs]
    reads = [*widths[:-2], widths[-2] + inputs * skip]
    activation = facts["activations"][name]
    if activation not in ("silu", "relu"):
        raise ValueError(f"unknown activation {activation!r}")
    return Network(
        tuple(read_tensor(tensors, f"{name}.{i}.weight", widths[i + 1], reads[i]) for i in layers),
        tuple(read_tensor(tensors, f"{name}.{i}.bias", widths[i + 1]) for i in layers),
        activation,
        skip,
    )
