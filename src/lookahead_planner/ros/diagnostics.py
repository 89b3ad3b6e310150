"""One node's status on /diagnostics."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode


class Diagnostics:
    """kind: what the node is, whatever it is named."""

    def __init__(self, node: BaseNode, kind: str) -> None:
        self._node, self._kind = node, kind
        self._publisher = node.publish_on(topics.DIAGNOSTICS, 10)

    def publish(self, level: bytes, message: str, figures: dict[str, Any]) -> None:
        """Figures that are None are left out."""
        status = DiagnosticStatus(level=level, message=message, hardware_id=self._kind)
        status.name = self._node.get_fully_qualified_name()
        status.values = [KeyValue(key=k, value=str(v)) for k, v in figures.items() if v is not None]
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
