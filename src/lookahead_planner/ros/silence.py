"""The likely cause of a silent topic, from what the ROS graph shows."""

from typing import Any

from rclpy.node import Node

from lookahead_planner.ros import topics

MAX_SHOWN = 5
OUR_NODES = ("planner", "logger", "watchdog")


def no_publisher(node: Node, topic: tuple[Any, str]) -> str:
    """Why nothing can arrive on a topic; empty if something of its type does publish there."""
    name, kind = node.resolve_topic_name(topic[1]), topics.type_name(topic)
    offered = {info.topic_type for info in node.get_publishers_info_by_topic(name)}
    if kind in offered:
        return ""
    if offered:
        return f"{name} carries {min(offered)}, not {kind}"
    return f"nothing publishes {name}; {_elsewhere(node, topic, node.count_publishers)}"


def no_listener(node: Node, publisher: Any, topic: tuple[Any, str]) -> str:
    """Why no controller gets the commands; empty if one does."""
    name, kind = publisher.topic_name, topics.type_name(topic)
    every = node.get_subscriptions_info_by_topic(name)
    others = [info for info in every if info.node_name != "logger"]

    def listeners(other: str) -> int:
        return sum(i.node_name != "logger" for i in node.get_subscriptions_info_by_topic(other))

    if not others:
        return f"no controller listens to {name}; {_elsewhere(node, topic, listeners)}"
    if all(info.topic_type != kind for info in others):
        return f"the listener to {name} takes {others[0].topic_type}, not {kind}"
    if publisher.get_subscription_count() <= len(every) - len(others):
        return f"the listener to {name} asks for a QoS that a reliable, volatile publisher lacks"
    return ""


def _elsewhere(node: Node, topic: tuple[Any, str], count: Any) -> str:
    ours = {node.resolve_topic_name(name) for _, name in (topic, topics.HEARTBEAT, topics.GOAL)}
    alike = [
        name
        for name, kinds in node.get_topic_names_and_types()
        if topics.type_name(topic) in kinds and name not in ours and count(name)
    ]
    if alike:
        return f"did you mean {' or '.join(alike[:MAX_SHOWN])}? Remap '{topic[1]}' to it"
    if all(any(own in name for own in OUR_NODES) for name in node.get_node_names()):
        return (
            f"no other node is in sight on domain {node.context.get_domain_id()}, so start the "
            "robot, or check ROS_DOMAIN_ID and ROS_AUTOMATIC_DISCOVERY_RANGE"
        )
    return "is its controller loaded and active?"
