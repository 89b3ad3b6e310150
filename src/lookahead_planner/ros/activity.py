"""Which of ros2_control's controllers are active.

An inactive one listens and answers as an active one does, and has no lifecycle service, so only
its controller manager can tell. From Iron on that reports on /diagnostics once a second, but does
not say which namespace it speaks for. Humble's reports nothing. Both answer `list_controllers`,
whose type comes with a ROS install that has ros2_control, and not with the `ros` extra.
"""

from collections import defaultdict, deque
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode

PACKAGE, SERVICE = "controller_manager_msgs", "/list_controllers"
REPORT = ": Controllers Activity"
MOST_REPORTS, ASK_EVERY = 100, 0.5
# What a manager said this long ago may be about a controller that has been switched since.
FRESH_SECONDS = 2.5


class Activity:
    """Listens to the managers' reports, and asks them as well if their types are installed."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._next = node, 0.0
        self._reports = node.queue_for(topics.DIAGNOSTICS, topics.subscribed(False, MOST_REPORTS))
        self._reported = defaultdict[str, deque[tuple[float, bool]]](
            lambda: deque(maxlen=MOST_REPORTS)
        )
        self._service: Any = find_spec(PACKAGE) and import_module(f"{PACKAGE}.srv").ListControllers
        self._clients: dict[str, Any] = {}
        self._asked: dict[str, Any] = {}
        self._listed: dict[str, tuple[float, bool]] = {}
        self._managed, self._nodes = False, list[str]()

    def update(self, now: float) -> None:
        self._nodes = self._node.get_node_names()
        services = [n for n, _ in self._node.get_service_names_and_types() if n.endswith(SERVICE)]
        self._managed = bool(services) or "controller_manager" in self._nodes
        for report, _ in self._node.taken(self._reports):
            for status in report.status:
                for entry in status.values if status.name.endswith(REPORT) else ():
                    said = now, entry.value == "active"
                    self._reported[entry.key.removesuffix(".state")].append(said)
        if self._service:
            self._ask(services, now)

    def of(self, name: str, now: float) -> bool | None:
        """Whether the node of this full name is active; None if nothing tells."""
        time, active = self._listed.get(name, (-FRESH_SECONDS, False))
        if name in self._listed and now - time < FRESH_SECONDS:
            return active
        short = name.rpartition("/")[2]
        said = [active for time, active in self._reported[short] if now - time < FRESH_SECONDS]
        if not said and not self._managed:
            return True  # only a manager can make a listener inactive
        # Managers that have a controller of this name take turns, so all have to agree.
        needed = 2 * max(self._nodes.count(short), 1) - 1
        agreed = len(said) >= needed and len(set(said[-needed:])) == 1
        return said[-1] if agreed else None

    def _ask(self, services: list[str], now: float) -> None:
        for service, reply in list(self._asked.items()):
            if reply.done():
                namespace = service.rsplit("/", 2)[0]
                for each in self._asked.pop(service).result().controller:
                    self._listed[f"{namespace}/{each.name}"] = now, each.state == "active"
        if now < self._next:
            return
        for service in services:
            if service.rsplit("/", 2)[0] != self._node.get_namespace().rstrip("/"):
                continue
            if service not in self._clients:
                self._clients[service] = self._node.create_client(self._service, service)
            client = self._clients[service]
            if client.service_is_ready():
                if service in self._asked:  # the request or its answer was lost
                    client.remove_pending_request(self._asked[service])
                self._asked[service] = client.call_async(self._service.Request())
                self._next = now + ASK_EVERY

    def close(self) -> None:
        self._node.destroy_subscription(self._reports)
        while self._clients:
            self._node.destroy_client(self._clients.popitem()[1])
