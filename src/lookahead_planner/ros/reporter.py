"""What the planner says of itself: its description, each decision's figures, and diagnostics."""

import json
import math
from array import array
from collections.abc import Callable
from time import monotonic, time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, String

from lookahead_planner.bags.description import DECISION, Description
from lookahead_planner.planner import Planner
from lookahead_planner.ros import topics
from lookahead_planner.ros.diagnostics import Diagnostics
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.supervision.supervisor import Supervisor

SILENCE_SECONDS = 4.0
BATCHES_PER_REPORT = 4
# The least time between two log lines for refusals that differ.
NEWS_SECONDS = 0.1


class Reporter:
    """Publishes diagnostics each second, and at each fault.

    explain: given whether states have stopped coming, why the robot is not being controlled.
    heard: when the last whole state came. started: from when on silence counts.
    changed_weights: since the node began.
    more: gives further warnings, which it does not log, and figures.
    """

    def __init__(
        self,
        node: BaseNode,
        planner: Planner,
        supervisor: Supervisor,
        explain: Callable[[bool], str],
        description: Description,
    ) -> None:
        self._node, self._planner, self._explain = node, planner, explain
        self._supervisor = supervisor
        self.heard, self.started = math.inf, monotonic()
        self._model_error: float | None = None
        self._logged, self._rows = "", array("d")
        self._slowest = self.total_time = 0.0
        self._missed = self._ticks = self._stops = self._refusals = 0
        self._refusal, self._refusal_logged = "", -math.inf
        self.changed_weights: dict[str, float] = {}
        self.more: Callable[[], tuple[list[str], dict[str, Any]]] = lambda: ([], {})
        self._diagnostics = Diagnostics(node, "planner")
        self._decisions = node.publish_on(topics.DECISIONS, 100)
        self._description = node.publish_on(topics.DESCRIPTION, topics.LATCHED)
        self._about = description
        self.describe({})
        node.every(1 / BATCHES_PER_REPORT, self._tick)

    def describe(self, names: dict[str, str]) -> None:
        """Publish the description, with these topics' names in place of those that it had."""
        self._about = self._about.model_copy(update={"topics": self._about.topics | names})
        self._description.publish(String(data=self._about.model_dump_json()))

    def count_decision(self) -> None:
        """Call this just before its command goes out."""
        seconds, missed = self._planner.decision_time, self._planner.missed_deadlines
        self._rows.extend((time(), seconds, missed - self._missed, math.nan))
        self._slowest, self._missed = max(self._slowest, seconds), missed
        self.total_time += seconds

    def count_error(self) -> None:
        """The model's, up to the last decision."""
        if check := self._supervisor.pilot.monitor.current:
            self._rows[-1], self._model_error = check.drift, check.error

    def count_refusal(self, words: str) -> None:
        """Of a goal, a trajectory or an obstacle. One that is repeated is logged once a second."""
        news = words != self._refusal
        self._refusals, self._refusal = self._refusals + 1, words
        if monotonic() - self._refusal_logged > (NEWS_SECONDS if news else 1.0):
            self._refusal_logged = monotonic()
            self._node.get_logger().error(words)

    def tell_of_faults(self) -> None:
        """Log and publish a new one at once."""
        supervisor = self._supervisor
        if supervisor.stops != self._stops:
            self._stops = supervisor.stops
            self._report()
            again = f"{self._node.resolve_service_name(self._node.service('enable'))} is set again"
            until = "a good state comes" if supervisor.enabled else again
            self._node.get_logger().error(f"stopped until {until}: {supervisor.fault}")

    def close(self) -> None:
        self._send_decisions()
        self._report()
        self._decisions.wait_for_all_acked(DELIVERY_TIME)

    def _tick(self) -> None:
        self._ticks += 1
        if self._rows:
            self._send_decisions()
        if self._ticks % BATCHES_PER_REPORT == 0:
            self._report()

    def _send_decisions(self) -> None:
        message, self._rows = Float64MultiArray(data=self._rows), array("d")
        count, width = len(message.data), len(DECISION)
        message.layout.dim = [
            MultiArrayDimension(label="decisions", size=count // width, stride=count),
            MultiArrayDimension(label=" ".join(DECISION), size=width, stride=width),
        ]
        self._decisions.publish(message)

    def _report(self) -> None:
        supervisor, planner = self._supervisor, self._planner
        fault, locks = supervisor.fault, supervisor.interlocks
        message = str(fault or ("enabled" if supervisor.enabled else "disabled"))
        level = DiagnosticStatus.ERROR if fault else DiagnosticStatus.OK
        watchdogs = locks and sum(each.ready for each in locks.watchdogs(monotonic()).values())
        settled = monotonic() - self.started > SILENCE_SECONDS  # discovery takes its time
        if cause := settled and self._explain(monotonic() - self.heard > SILENCE_SECONDS):
            level, message = max(level, DiagnosticStatus.WARN), f"{message}; {cause}"
            if cause != self._logged:
                self._node.get_logger().warning(cause)
        self._logged = cause or ""
        warnings, more = self.more()
        if warnings:
            level, message = max(level, DiagnosticStatus.WARN), "; ".join([message, *warnings])
        figures = {
            "mode": supervisor.mode.value,
            "fault": fault and fault.kind.value,
            "decisions": planner.decisions,
            "missed_deadlines": planner.missed_deadlines,
            "deadline": planner.deadline,
            "decision_time": planner.decision_time,
            "slowest_decision_time": self._slowest,
            "delay": planner.delay,
            "model_error": self._model_error,
            "stops": supervisor.stops,
            "refused_goals": self._refusals,
            "last_refusal": self._refusal or None,
            "weights": json.dumps(self.changed_weights) if self.changed_weights else None,
            "watchdogs": watchdogs,
            "uncertainty": planner.uncertainty,
        }
        if learner := planner.learner:
            counts = ("swaps", "dropped", "failures")
            figures |= {name: getattr(learner, name) for name in counts}
        self._diagnostics.publish(level, message, figures | more)
        self._slowest = 0.0
