"""Choose the topics that hold a task's states and commands, or say why there are none."""

from collections.abc import Callable
from dataclasses import dataclass

from lookahead_planner.bags.reader import ARRAY, JOINT_STATE, Bag
from lookahead_planner.bags.streams import Commands, States, Streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.task import Task

MAX_NAMES_SHOWN = 30
NEVER = ("goal", "heartbeat", "observation")


@dataclass(frozen=True)
class Topics:
    """Those that the user named; the others are found by their types and contents."""

    states: tuple[str, ...] = ()
    commands: str = ""


def candidates(bag: Bag, topics: Topics) -> tuple[list[str], list[str]]:
    """The topics worth reading, for states and for commands."""
    found = []
    for what, kind, named in (
        ("commands", ARRAY, [topics.commands] * bool(topics.commands)),
        ("joint states", JOINT_STATE, list(topics.states)),
    ):
        offered = bag.named(kind)
        chosen = [topic for topic in offered if _last_word(topic) not in NEVER]
        if named:
            chosen = [t for t in offered if t.strip("/") in {name.strip("/") for name in named}]
        if len(chosen) < max(1, len(set(named))):
            where = f" on {', '.join(named)}" * bool(named)
            raise LookaheadError(
                f"{bag.path} has no {what} ({kind.replace('/msg/', '/')}){where}; {bag.listing()}"
            )
        found.append(chosen)
    return found[1], found[0]


def choose_commands(bag: Bag, streams: Streams, task: Task) -> Commands:
    """Of the arrays that have the right length, the one that is named like commands."""
    width, heard = len(task.commanded), {t: c for t, c in streams.commands.items() if c.lengths}
    if not heard:
        raise LookaheadError(f"{bag.path} has no commands: no array was recorded; {bag.listing()}")
    usual = {
        topic: max(sent.lengths, key=sent.lengths.__getitem__) for topic, sent in heard.items()
    }
    fitting = [topic for topic, length in usual.items() if length == width]
    if not fitting:
        lengths = ", ".join(f"{topic} has {length}" for topic, length in usual.items())
        raise LookaheadError(
            f"{bag.path} has no commands of {width} numbers, for {list(task.commanded)}: {lengths}"
        )
    named = _only(fitting, lambda word: word in ("command", "commands", "cmd"))
    if not named:
        raise LookaheadError(
            f"{bag.path} has {' and '.join(fitting)}, which could each be the commands; "
            "choose one with --commands"
        )
    return heard[named]


def choose_states(bag: Bag, streams: Streams, task: Task) -> list[tuple[States, list[str]]]:
    """The streams to take joints from, each with those joints. The first has the first joint."""
    chosen: dict[int, tuple[States, list[str]]] = {}
    for joint in task.joints:
        having = [stream for stream in streams.states if joint in stream.joints]
        if not having:
            names = sorted(streams.names)[:MAX_NAMES_SHOWN]
            raise LookaheadError(f"{bag.path} has no state for joint '{joint}'; it has {names}")
        topics = sorted({stream.topic for stream in having})
        topic = _only(topics, lambda word: word == "joint_states")
        if not topic:
            raise LookaheadError(
                f"{bag.path} has joint '{joint}' on {' and '.join(topics)}; choose with --states"
            )
        best = max((s for s in having if s.topic == topic), key=lambda s: len(s.received))
        chosen.setdefault(id(best), (best, []))[1].append(joint)
    return list(chosen.values())


def _only(topics: list[str], usual: Callable[[str], bool]) -> str:
    """The one topic, or the one with a usual name; empty if that leaves a doubt."""
    likely = topics if len(topics) == 1 else [t for t in topics if usual(_last_word(t))]
    return likely[0] if len(likely) == 1 else ""


def _last_word(topic: str) -> str:
    return topic.split("/")[-1].lower()
