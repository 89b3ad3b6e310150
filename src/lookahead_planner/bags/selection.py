"""Choose the topics that hold a task's states and commands, or say why there are none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lookahead_planner.bags.kinds import ARRAY
from lookahead_planner.bags.reader import Bag
from lookahead_planner.bags.streams import Arrays, States, Streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.tasks.robot import RobotTask

MAX_NAMES_SHOWN = 30
NEVER = ("goal", "heartbeat", "observation", "decisions")


@dataclass(frozen=True)
class Topics:
    """Those that the user named; the others are found by their types and contents."""

    states: tuple[str, ...] = ()
    commands: str = ""


def candidates(bag: Bag, kind: str, named: Sequence[str], needed: bool = True) -> list[str]:
    """The topics of a type that are worth reading, for states or for commands."""
    offered, wanted = bag.named(kind), {name.strip("/") for name in named if name}
    chosen = [topic for topic in offered if _last_word(topic) not in NEVER]
    if wanted:
        chosen = [topic for topic in offered if topic.strip("/") in wanted]
    if len(chosen) < max(needed, len(wanted)):
        what = "commands" if kind == ARRAY else "joint states"
        where = f" on {', '.join(named)}" * bool(wanted)
        raise LookaheadError(
            f"{bag.path} has no {what} ({kind.replace('/msg/', '/')}){where}; {bag.listing()}"
        )
    return chosen


def choose_commands(bag: Bag, streams: Streams, task: RobotTask | None) -> Arrays:
    """Of the arrays that have the length that a task needs, the one that is named like commands."""
    heard = {topic: sent for topic, sent in streams.commands.items() if sent.lengths}
    if not heard:
        raise LookaheadError(f"{bag.path} has no commands: no array was recorded; {bag.listing()}")
    fitting = [t for t, sent in heard.items() if not task or sent.width == len(task.commanded)]
    if task and not fitting:
        lengths = ", ".join(f"{topic} has {sent.width}" for topic, sent in heard.items())
        raise LookaheadError(
            f"{bag.path} has no commands of {len(task.commanded)} numbers, "
            f"for {list(task.commanded)}: {lengths}"
        )
    named = _only(fitting, lambda word: word in ("command", "commands", "cmd"))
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
