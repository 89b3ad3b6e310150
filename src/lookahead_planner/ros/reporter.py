"""The planner's diagnostics."""

import math
from collections.abc import Callable
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.publisher import PublisherEventCallbacks

from lookahead_planner.planner import Planner
from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.ros.safety import Guard

SILENCE_SECONDS = 4.0


class Reporter:
    """Publishes each second, and at each fault.

    explain: given whether states have stopped coming, why the robot is not being controlled.
    heard: when the last whole state came. model_error: as in `ModelCheck`.
    watchdogs: counts those that hear the planner.
    """

    def __init__(
        self, node: BaseNode, planner: Planner, guard: Guard, explain: Callable[[bool], str]
    ) -> None:
        self._node, self._planner, self._guard, self._explain = node, planner, guard, explain
        self.heard, self._started = math.inf, monotonic()
        self.model_error: float | None = None
        self._logged = ""
        self.watchdogs: Callable[[], int | None] = lambda: None
        self._slowest = self.total_time = 0.0
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        self._publisher = node.create_publisher(*topics.DIAGNOSTICS, 10, event_callbacks=quiet)
        node.every(1.0, self.report)

    def count_decision(self) -> None:
        self._slowest = max(self._slowest, self._planner.decision_time)
        self.total_time += self._planner.decision_time

    def report(self) -> None:
        node, guard, planner = self._node, self._guard, self._planner
        status = DiagnosticStatus(name=node.get_fully_qualified_name(), hardware_id="planner")
        status.message = guard.fault or ("enabled" if guard.enabled else "disabled")
        status.level = DiagnosticStatus.ERROR if guard.fault else DiagnosticStatus.OK
        settled = monotonic() - self._started > SILENCE_SECONDS  # discovery takes its time
        if cause := settled and self._explain(monotonic() - self.heard > SILENCE_SECONDS):
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.message += f"; {cause}"
            if cause != self._logged:
                node.get_logger().warning(cause)
        self._logged = cause or ""
        figures = {
            "decisions": planner.decisions,
            "missed_deadlines": planner.missed_deadlines,
            "deadline": planner.deadline,
            "decision_time": planner.decision_time,
            "slowest_decision_time": self._slowest,
            "delay": planner.delay,
            "model_error": self.model_error,
            "watchdogs": self.watchdogs(),
            "uncertainty": planner.uncertainty,
        }
        if learner := planner.learner:
            counts = ("swaps", "dropped", "failures")
            figures |= {name: getattr(learner, name) for name in counts}
        status.values = [KeyValue(key=k, value=str(v)) for k, v in figures.items() if v is not None]
        report = DiagnosticArray(status=[status])
        report.header.stamp = node.get_clock().now().to_msg()
        self._publisher.publish(report)
        self._slowest = 0.0
