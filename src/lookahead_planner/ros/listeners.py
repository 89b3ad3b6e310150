"""Ask the nodes that listen to the commands what they are, by the standard parameter service."""

from dataclasses import replace
from typing import Any

from rcl_interfaces.srv import GetParameters

from lookahead_planner.ros import topics
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.supervision.controller import Listener

# One undeclared name would empty a whole reply, so each is asked for alone.
JOINTS, INTERFACES = (
    ("joints", "joint"),
    ("interface_name", "command_interfaces", "interface_names"),
)
ASK_EVERY, MOST_UNANSWERED = 0.25, 100
# A node cannot be asked if it has not answered in this time: with no service, or with one.
NO_SERVICE_SECONDS, NO_ANSWER_SECONDS = 2.0, 10.0
# The graph is read this often, and whenever the number of listeners has changed.
LOOK_EVERY, LOOK_SOON = 1.0, 0.03
UNNAMED = "_NODE_NAME_UNKNOWN_"
OUR_NODES = ("planner", "logger", "watchdog")


def full_name(info: Any) -> str:
    return f"{info.node_namespace.rstrip('/')}/{info.node_name}"


def outsiders(node: BaseNode, topic: str) -> list[Any]:
    """A topic's subscriptions, less those of planners, recorders and command-line tools.

    Planners and recorders are known by listening to the watchdog as well.
    """
    theirs = (f"{topic}/{name}" for _, name in (topics.ANSWER, topics.ALARM))
    ours = {full_name(i) for name in theirs for i in node.get_subscriptions_info_by_topic(name)}
    return [
        info
        for info in node.get_subscriptions_info_by_topic(topic)
        if info.node_name == UNNAMED
        or not (full_name(info) in ours or info.node_name.startswith("_"))
    ]


class Question:
    """To one node, asked until it answers.

    Its client is made after the commands' publisher, and DDS announces them in that order. So an
    answer also shows that the node's process knows that publisher, and takes its messages.
    """

    def __init__(self, node: BaseNode, name: str, now: float) -> None:
        self._node, self._name, self._since, self._next = node, name, now, now
        self._client = node.create_client(GetParameters, f"{name}/get_parameters")
        self._asked: list[tuple[str, Any]] = []
        self._values: dict[str, tuple[str, ...]] = {}

    def listener(self, now: float) -> Listener | None:
        """None while an answer may yet come."""
        for key, reply in self._asked:
            if reply.done() and (result := reply.result()):
                texts = [(value.string_value, *value.string_array_value) for value in result.values]
                self._values[key] = tuple(text for each in texts for text in each if text)
        missing = [key for key in JOINTS + INTERFACES if key not in self._values]
        if not missing:
            self.close()
            return Listener(self._name, True, self._first(JOINTS), self._first(INTERFACES))
        if self._client.service_is_ready() and now >= self._next:
            self._next = now + ASK_EVERY
            for key in missing:
                request = GetParameters.Request(names=[key])
                self._asked.append((key, self._client.call_async(request)))
            while len(self._asked) > MOST_UNANSWERED:
                self._client.remove_pending_request(self._asked.pop(0)[1])
        waited = now - self._since
        given_up = waited > NO_ANSWER_SECONDS or (
            waited > NO_SERVICE_SECONDS and not self._offered()
        )
        return Listener(self._name) if given_up else None

    def _first(self, keys: tuple[str, ...]) -> tuple[str, ...]:
        return next(filter(None, map(self._values.get, keys)), ())

    def _offered(self) -> bool:
        """Whether the node has the service, which shows long before a lossy link can call it."""
        namespace, _, name = self._name.rpartition("/")
        try:
            services = self._node.get_service_names_and_types_by_node(name, namespace or "/")
        except RuntimeError:  # it has just gone
            return False
        return any(service == self._client.srv_name for service, _ in services)

    def close(self) -> None:
        self._asked = []
        self._node.destroy_client(self._client)


class Listeners:
    """known: those that have answered, or failed to. asking: there are others."""

    def __init__(self, node: BaseNode, publisher: Any) -> None:
        self._node, self._publisher = node, publisher
        self._questions: dict[bytes, Question] = {}
        self._first_seen: dict[bytes, float] = {}
        self._count, self._next = -1, 0.0
        self.known: list[Listener] = []
        self.asking = True

    def update(self, now: float) -> None:
        count = self._publisher.get_subscription_count()
        if now < self._next and count == self._count:
            return
        kind = topics.type_name((self._publisher.msg_type, self._publisher.topic_name))
        found = list[Listener | None]()
        infos = outsiders(self._node, self._publisher.topic_name)
        present = {bytes(info.endpoint_gid): info for info in infos if info.topic_type == kind}
        for gone in self._questions.keys() - present.keys():
            self._questions.pop(gone).close()
        self._first_seen = {key: self._first_seen.get(key, now) for key in present}
        for key, info in present.items():
            waited = now - self._first_seen[key]
            if info.node_name == UNNAMED:  # a node's name comes after its topics, or never
                found.append(Listener("with no name") if waited > NO_ANSWER_SECONDS else None)
                continue
            if key not in self._questions:
                self._questions[key] = Question(self._node, full_name(info), now)
            answer = self._questions[key].listener(now)
            # One that was given up on stays in the list while it is asked again.
            listed = any(each.endpoint == key for each in self.known)
            found.append(answer or (Listener(full_name(info)) if listed else None))
        pairs = zip(found, present, strict=True)
        self.known = sorted((replace(each, endpoint=key) for each, key in pairs if each), key=str)
        self.asking = None in found
        self._count, self._next = count, now + (LOOK_SOON if self.asking else LOOK_EVERY)
