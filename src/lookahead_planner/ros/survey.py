"""The controllers in a node's namespace: what each takes, on which topic, and if it is active."""

from collections.abc import Iterator
from typing import Any

from lookahead_planner.ros import silence, topics
from lookahead_planner.ros.activity import Activity
from lookahead_planner.ros.listeners import OUR_NODES, UNNAMED, Question, full_name, outsiders
from lookahead_planner.ros.node import BaseNode
from lookahead_planner.supervision.choice import Candidate
from lookahead_planner.supervision.controller import Listener

KINDS = {
    topics.type_name(topics.COMMANDS): "forward",
    topics.type_name(topics.TRAJECTORY): "trajectory",
}
ENDINGS = ("/commands", "/joint_trajectory")
# DDS has been seen to take a second to show a node, and shows a process's topics one by one.
DISCOVERY_SECONDS, CHANGE_SECONDS = 2.0, 0.5
# Fast DDS announces a process every 3 s, so one whose first answer was lost shows that late.
EMPTY_SECONDS = 3.5
# A controller manager reports once a second.
REPORT_SECONDS = 3.0


class Survey:
    """own: the node's commands topic. What listens there counts, in whichever namespace it is.

    direct: the kinds of controller that listen there, which shows before any has answered.
    candidates: those that have answered, or failed to. settled: no more news is to be expected.
    """

    def __init__(self, node: BaseNode) -> None:
        self._node, self._activity = node, Activity(node)
        self._questions: dict[bytes, tuple[float, Question]] = {}
        self._unnamed: dict[bytes, float] = {}
        self._began: float | None = None
        self._elsewhere: list[str] = []
        self.own: str = node.resolve_topic_name(topics.COMMANDS[1])
        self.remapped = node.remapped(topics.COMMANDS[1])
        self.direct: set[str] = set()
        self.candidates: list[Candidate] = []
        self.settled = False

    @property
    def nothing(self) -> str:
        """Words for a survey that found no controller."""
        namespace = self._node.get_namespace()
        advice = silence.alone(self._node) or "is one loaded and active?"
        if self._elsewhere:
            options = " or ".join(f"__ns:={name}" for name in self._elsewhere[: silence.MAX_SHOWN])
            advice = f"for one in another namespace, add the remapping {options}"
        if self.remapped:
            return f"no controller listens to {self.own}; {advice}"
        return f"no controller is in sight in the namespace {namespace}; {advice}"

    def update(self, now: float) -> None:
        self._began = now if self._began is None else self._began
        self._activity.update(now)
        listening, namespace = list(self._listening()), self._node.get_namespace()
        named = [(topic, info) for topic, info in listening if info.node_name != UNNAMED]
        self._elsewhere = sorted({info.node_namespace for _, info in named} - {namespace})
        inside = namespace.rstrip("/") + "/"
        present = {
            bytes(info.endpoint_gid): (topic, info)
            for topic, info in named
            if topic == self.own or (info.node_namespace == namespace and topic.startswith(inside))
        }
        for gone in self._questions.keys() - present.keys():
            self._questions.pop(gone)[1].close()
        self.direct = {KINDS[i.topic_type] for topic, i in present.values() if topic == self.own}
        self.candidates = self._nameless(listening, now)
        self.direct |= {each.kind for each in self.candidates}
        self.settled = now - self._began >= (DISCOVERY_SECONDS if present else EMPTY_SECONDS)
        for key, (topic, info) in present.items():
            if key not in self._questions:
                self._questions[key] = now, Question(self._node, full_name(info), now)
            since, question = self._questions[key]
            listener, active = question.listener(now), self._activity.of(full_name(info), now)
            if listener:
                self.candidates.append(Candidate(listener, topic, KINDS[info.topic_type], active))
            untold = active is None and listener and listener.joints
            if not listener or now - since < (REPORT_SECONDS if untold else CHANGE_SECONDS):
                self.settled = False
        self.candidates.sort(key=lambda each: each.topic)

    def _nameless(self, listening: list[tuple[str, Any]], now: float) -> list[Candidate]:
        """Those on its own topic whose node's name, which comes late or never, has not come."""
        kinds = {
            bytes(info.endpoint_gid): KINDS[info.topic_type]
            for topic, info in listening
            if topic == self.own and info.node_name == UNNAMED
        }
        self._unnamed = {key: self._unnamed.get(key, now) for key in kinds}
        return [
            Candidate(Listener("with no name"), self.own, kinds[key])
            for key, since in self._unnamed.items()
            if now - since > DISCOVERY_SECONDS
        ]

    def _listening(self) -> Iterator[tuple[str, Any]]:
        """Subscriptions that may be a controller's, in any namespace, with their topics."""
        for topic, _ in self._node.get_topic_names_and_types():
            likely = topic.endswith(ENDINGS) and f"/{topics.SIMULATION}/" not in topic
            for info in outsiders(self._node, topic) if likely or topic == self.own else ():
                ours = info.node_name in OUR_NODES
                itself = full_name(info) == self._node.get_fully_qualified_name()
                if info.topic_type in KINDS and not (ours or itself):
                    yield topic, info

    def close(self) -> None:
        self._activity.close()
        while self._questions:
            self._questions.popitem()[1][1].close()
