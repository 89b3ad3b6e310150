"""The cost's weights as a node's parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from lookahead_planner.errors import LookaheadError
from lookahead_planner.planner import Planner
from lookahead_planner.ros.node import BaseNode

PREFIX = "weights."
# With a fixed type, `ros2 param set` would refuse 2 where it takes 2.0.
ABOUT = ParameterDescriptor(description="A weight of the cost, 0 or more.", dynamic_typing=True)


class WeightParameters:
    """Gives the planner those that the node was started with, and raises if it refuses one.

    changed: called with the weights that are set after that.
    """

    def __init__(
        self, node: BaseNode, planner: Planner, changed: Callable[[dict[str, float]], None]
    ) -> None:
        self._planner, self._changed = planner, changed
        # Only here does rclpy show a parameter that is given but not declared, as a misspelt one.
        if given := _weights(node._parameter_overrides):
            planner.set_weights(given)
        for name, weight in planner.weights.items():
            node.declare_parameter(PREFIX + name, float(weight), ABOUT, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Any]) -> SetParametersResult:
        try:
            if weights := _weights({parameter.name: parameter for parameter in parameters}):
                self._planner.set_weights(weights)
                self._changed(weights)
        except LookaheadError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _weights(parameters: Mapping[str, Any]) -> dict[str, float]:
    values = {name: p.value for name, p in parameters.items() if name.startswith(PREFIX)}
    return {name.removeprefix(PREFIX): _number(name, value) for name, value in values.items()}


def _number(name: str, value: Any) -> float:
    """Text counts too: `ros2 param set` and launch read YAML 1.1, to which 1e-3 is no number."""
    try:
        if isinstance(value, int | float | str) and not isinstance(value, bool):
            return float(value)
    except ValueError:
        pass
    raise LookaheadError(f"{name} has to be a number, not {value!r:.40}")
