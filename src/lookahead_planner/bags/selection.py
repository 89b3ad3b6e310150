"""Choose the topics that hold a task's states and commands, or say why there are none."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lookahead_planner.bags.kinds import ACTIONS, ARRAY, CONTROLLER_STATE, JOINT_STATE, TRAJECTORY
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.streams import Arrays, States, Streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

MAX_NAMES_SHOWN = 30
NEVER = ("goal", "heartbeat", "observation", "decisions", "plan")
# Words in the name of a topic that show it to hold commands, whatever its type.
COMMAND_WORDS = {"command", "commands", "cmd", "target", "targets", "setpoint", "setpoints"}
COMMAND_WORDS |= {"desired", "reference"}
USUAL_NAMES = ("command", "commands", "cmd", "controller_state", "joint_trajectory")


@dataclass(frozen=True)
class Topics:
    """Those that the user named; the others are found by their types and contents.

    commands: one topic, or several with commas between.
    """

    states: tuple[str, ...] = ()
    commands: str = ""


def state_topics(bag: Bag, topics: Topics, needed: bool = True) -> list[str]:
    """Those that are worth reading for states."""
    offered = bag.named(JOINT_STATE)
    if topics.states:
        return _named(bag, offered, topics.states, "joint states (sensor_msgs/JointState)")
    taken = {name.strip("/ ") for name in topics.commands.split(",")}
    offered = [t for t in offered if _last_word(t) not in NEVER and t.strip("/") not in taken]
    offered = [topic for topic in offered if not is_actions(topic)]
    if needed and not offered:
        raise LookaheadError(
            f"{bag.path} has no joint states (sensor_msgs/JointState); {bag.listing()}"
        )
    return [topic for topic in offered if not _tells_of_commands(topic)] or offered


def command_topics(
    bag: Bag, topics: Topics, task: RobotTask | None, states: Sequence[str], needed: bool = True
) -> list[str]:
    """Those that are worth reading for commands. states: the `state_topics`."""
    kinds = [ARRAY, JOINT_STATE]
    kinds += [TRAJECTORY, CONTROLLER_STATE] * (not task or task.interface == "position")
    offered = [topic for kind in kinds for topic in bag.named(kind) if topic not in states]
    what = f"commands ({' or '.join(kind.replace('/msg/', '/') for kind in kinds)})"
    if topics.commands:
        return _named(bag, offered, topics.commands.split(","), what)
    chosen = [
        topic
        for topic in offered
        if _last_word(topic) not in NEVER
        and (bag.topics[topic] != JOINT_STATE or is_actions(topic) or _tells_of_commands(topic))
    ]
    if needed and not chosen:
        raise LookaheadError(f"{bag.path} has no {what}{_hint(bag, task)}; {bag.listing()}")
    return chosen


def is_actions(topic: str) -> bool:
    """Whether it is a planner's `ACTIONS`, in any namespace."""
    return f"/{topic}".endswith(f"/{ACTIONS}")


def named_like_commands(topic: str) -> bool:
    return _last_word(topic) in USUAL_NAMES


def named_array(streams: Streams, task: RobotTask | None) -> bool:
    """Whether some array that fits the task is named like commands."""
    return any(map(named_like_commands, _fitting(streams, task)))


def choose_array(bag: Bag, streams: Streams, task: RobotTask | None) -> Arrays:
    """Of the arrays that have the length that a task needs, the one that is named like commands."""
    heard = {topic: sent for topic, sent in streams.commands.items() if sent.lengths}
    if not heard:
        whose = f" for {list(task.commanded)}" if task else ""
        raise LookaheadError(
            f"{bag.path} has no commands{whose}{_hint(bag, task)}; {bag.listing()}"
        )
    fitting = _fitting(streams, task)
    if task and not fitting:
        lengths = ", ".join(f"{topic} has {sent.width}" for topic, sent in heard.items())
        raise LookaheadError(
            f"{bag.path} has no commands of {len(task.commanded)} numbers, "
            f"for {list(task.commanded)}: {lengths}"
        )
    named = _only(fitting, named_like_commands)
    if not named:
        raise LookaheadError(
            f"{bag.path} has {' and '.join(fitting)}, which could each be the commands; "
            "choose one with --commands"
        )
    return heard[named]


def choose_states(
    bag: Bag, streams: Streams, joints: Iterable[str]
) -> list[tuple[States, list[str]]]:
    """The streams to take joints from, each with those joints. The first has the first joint."""
    chosen: dict[int, tuple[States, list[str]]] = {}
    for joint in joints:
        having = [stream for stream in streams.states if joint in stream.joints]
        if not having:
            names = sorted(streams.names)[:MAX_NAMES_SHOWN]
            raise LookaheadError(f"{bag.path} has no state for joint '{joint}'; it has {names}")
        topics = sorted({stream.topic for stream in having})
        topic = _only(topics, lambda topic: _last_word(topic) == "joint_states")
        if not topic:
            raise LookaheadError(
                f"{bag.path} has joint '{joint}' on {' and '.join(topics)}; choose with --states"
            )
        best = max((s for s in having if s.topic == topic), key=lambda s: len(s.received))
        chosen.setdefault(id(best), (best, []))[1].append(joint)
    return list(chosen.values())


def _named(bag: Bag, offered: list[str], named: Sequence[str], what: str) -> list[str]:
    wanted = {name.strip("/ ") for name in named}
    chosen = [topic for topic in offered if topic.strip("/") in wanted]
    if len(chosen) < len(wanted):
        raise LookaheadError(f"{bag.path} has no {what} on {', '.join(named)}; {bag.listing()}")
    return chosen


def _hint(bag: Bag, task: RobotTask | None) -> str:
    """What to do about a bag in which no commands were found."""
    if not task:
        return ""
    if task.interface != "position" and bag.named(TRAJECTORY) + bag.named(CONTROLLER_STATE):
        return "; its trajectories are commands only for a task with 'interface: position'"
    if len(bag.named(JOINT_STATE)) > 1:
        return "; if some joint states are the commands, name them with --commands"
    if task.interface == "position":
        return "; if they are sent by an action, as MoveIt does, record the controller_state too"
    return ""


def _fitting(streams: Streams, task: RobotTask | None) -> list[str]:
    heard = {topic: sent for topic, sent in streams.commands.items() if sent.lengths}
    return [t for t, sent in heard.items() if not task or sent.width == len(task.commanded)]


def _tells_of_commands(topic: str) -> bool:
    words = re.split(r"[/_]", topic.lower())
    return not COMMAND_WORDS.isdisjoint(words)


def _only(topics: list[str], usual: Callable[[str], bool]) -> str:
    """The one topic, or the one with a usual name; empty if that leaves a doubt."""
    likely = topics if len(topics) == 1 else [t for t in topics if usual(t)]
    return likely[0] if len(likely) == 1 else ""


def _last_word(topic: str) -> str:
    return topic.split("/")[-1].lower()
