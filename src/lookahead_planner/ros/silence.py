"""The likely cause of a silent topic, from what the ROS graph shows."""

from typing import Any

from lookahead_planner.ros import topics
from lookahead_planner.ros.listeners import OUR_NODES, outsiders
from lookahead_planner.ros.node import BaseNode

MAX_SHOWN = 5


def no_publisher(node: BaseNode, topic: topics.Topic) -> str:
    """Why nothing can arrive on a topic; empty if something of its type does publish there."""
    name, kind = node.resolve_topic_name(node.name_of(topic)), topics.type_name(topic)
    offered = {info.topic_type for info in node.get_publishers_info_by_topic(name)}
    if kind in offered:
        return ""
    if offered:
        return f"{name} carries {min(offered)}, not {kind}"
    return f"nothing publishes {name}; {_elsewhere(node, topic, node.count_publishers)}"


def no_listener(node: BaseNode, publisher: Any, topic: topics.Topic) -> str:
    """Why no controller gets the commands; empty if one does."""
    topic = (publisher.msg_type, topic[1])
    name, kind = publisher.topic_name, topics.type_name(topic)
    every = node.get_subscriptions_info_by_topic(name)
    others = outsiders(node, name)

    def listeners(other: str) -> int:
        return len(outsiders(node, other))

    if not others:
        return f"no controller listens to {name}; {_elsewhere(node, topic, listeners)}"
    if all(info.topic_type != kind for info in others):
        return f"the listener to {name} takes {others[0].topic_type}, not {kind}"
    if publisher.get_subscription_count() <= len(every) - len(others):
        return f"the listener to {name} asks for a QoS that a reliable, volatile publisher lacks"
    return ""


def alone(node: BaseNode) -> str:
    """What to do if the graph has only our nodes and command-line tools; empty if it has more."""
    others = (name for name in node.get_node_names() if not name.startswith("_"))
    if all(any(own in name for own in OUR_NODES) for name in others):
        return (
            f"no other node is in sight on domain {node.context.get_domain_id()}, so start the "
            "robot, or check ROS_DOMAIN_ID and ROS_AUTOMATIC_DISCOVERY_RANGE"
        )
    return ""


def _elsewhere(node: BaseNode, topic: topics.Topic, count: Any) -> str:
    ours = (topics.HEARTBEAT[1], topics.GOAL[1], topics.DECISIONS[1], topics.ACTIONS[1])
    own = node.resolve_topic_name(node.name_of(topic))
    alike = [
        name
        for name, kinds in node.get_topic_names_and_types()
        if topics.type_name(topic) in kinds and name != own and count(name)
        if not name.endswith(ours) and f"/{topics.SIMULATION}/" not in name
    ]
    if alike:
        return f"did you mean {' or '.join(alike[:MAX_SHOWN])}? Remap '{topic[1]}' to it"
    return alone(node) or "is its controller loaded and active?"
