"""From a bag to a `Recording`: find its topics, share one clock, and mark what cannot be used."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.bags.clocks import Clock
from lookahead_planner.bags.commands import CommandFinder, Commands
from lookahead_planner.bags.description import Description
from lookahead_planner.bags.kinds import TEXT
from lookahead_planner.bags.reader import Bag, open_bag
from lookahead_planner.bags.samples import FEWEST_MESSAGES, tidy
from lookahead_planner.bags.selection import Topics, choose_states, command_topics, state_topics
from lookahead_planner.bags.streams import States, read_streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.recording import DERIVING_SHARE, INSTANT, Curve, Recording, Samples, Spans
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import SLACK, RobotTask

# States are kept this many to a control period; more would add nothing but memory.
SAMPLES_PER_PERIOD = 16
# Position commands that come this many to a period, or more, are samples of a curve.
CURVED = 1.9
Pair = tuple[Any, Any]


def load_recording(path: Path, task: RobotTask, topics: Topics | None = None) -> Recording:
    """Read a bag once, keeping only the task's joints and commands."""
    topics, finest = topics or Topics(), 1 / (SAMPLES_PER_PERIOD * task.rate)
    with open_bag(path) as bag:
        states = state_topics(bag, topics)
        finder = CommandFinder(bag, task, command_topics(bag, topics, task, states))
        streams = read_streams(bag, task, states, finder.arrays, finest, finder.takers)
        chosen, resets = choose_states(bag, streams, task.joints), streams.resets
        sent = finder.commands(streams, chosen, _clock(chosen, task))
        about = read_descriptions(bag)[0]
    del streams, finder
    # A task's own simulator takes plain actions, and makes a trajectory controller's spline itself.
    if about and about.parameters.get("simulated") and about.task.get("controller") == "trajectory":
        sent = sent._replace(smoothed=True)
    explored = bool(about and about.parameters.get("explore"))
    return replace(make_recording(path, task, chosen, sent, resets), explored=explored)


def read_descriptions(bag: Bag) -> tuple[Description | None, int]:
    """What the bag's first planner said of its run, and how many different things were said."""
    said = bag.messages(topics) if (topics := bag.named(TEXT, "planner/description")) else ()
    texts = list(dict.fromkeys(bag.decode(message[3], TEXT).data for message in said))
    try:
        about = Description.model_validate_json(texts[0])
    except (ValidationError, IndexError):
        return None, 0
    with suppress(ValidationError, IndexError):  # it speaks again once it has found its controller
        found = Description.model_validate_json(texts[1])
        if found.model_copy(update={"topics": about.topics}) == about:
            return found, len(texts) - 1
    return about, len(texts)


def make_recording(
    path: Path,
    task: RobotTask,
    chosen: list[tuple[States, list[str]]],
    sent: Commands,
    starts: list[float],
) -> Recording:
    """chosen: from `choose_states`. starts: of episodes."""
    fewest = min(len(sent.received), *(len(stream.received) for stream, _ in chosen))
    if fewest < FEWEST_MESSAGES:
        raise LookaheadError(
            f"{path} is too thin to control with: it has only {fewest} states or commands"
        )
    first, clock = chosen[0][0], _clock(chosen, task)
    resets = clock.at(np.array(starts))
    samples, derived, notes = [], list[str](), list[str]()
    blind: list[Pair] = [(resets, resets + 3 * INSTANT)]
    for stream, joints in chosen:
        times = clock.times if stream is first else clock.of(stream.received, stream.stamps)
        part, worked_out, remarks = tidy(path, stream, joints, times, task)
        blind += _blind(part, [task.joints[name] for name in joints], worked_out, task)
        for name, position in zip(joints, part.positions.T, strict=True):
            if _at_limit(task.joints[name], position).all():
                raise LookaheadError(
                    f"{path} is too thin to control with: joint '{name}' never leaves its position "
                    "limit; if it is not to be controlled, take it out of the task"
                )
        samples.append(part)
        derived += [name for name, missing in zip(joints, worked_out, strict=True) if missing]
        notes += remarks

    times = np.maximum.accumulate(clock.at(sent.received) if sent.times is None else sent.times)
    commands, curve = sent.values, _curve(times, sent, task)
    if curve:
        times, commands = _control_points(curve, 1 / task.rate)
    broken = ~np.isfinite(commands).all(1)
    commands = np.where(broken[:, None], 0, commands) if broken.any() else commands
    smoothed = bool(curve) or sent.smoothed
    return Recording(
        samples,
        times,
        commands,
        Spans(*blind),
        _unsure(times, broken, 1 / task.rate),
        tuple(derived),
        path,
        smoothed,
        curve,
        notes=tuple(notes),
    )


def _clock(chosen: list[tuple[States, list[str]]], task: RobotTask) -> Clock:
    return Clock(chosen[0][0].received, chosen[0][0].stamps, 1 / task.rate)


def _curve(times: Doubles, sent: Commands, task: RobotTask) -> Curve | None:
    """None unless the commands are positions that change within a period."""
    if sent.times is not None:
        return Curve(times, sent.values) if sent.curved else None
    moves = times[1:][(sent.values[1:] != sent.values[:-1]).any(1)]
    if task.interface != "position" or len(moves) < FEWEST_MESSAGES:
        return None
    interval = np.median(np.diff(moves))
    if CURVED * interval * task.rate > 1:
        return None
    values = sent.values.astype(float)
    for column, name in zip(values.T, task.commanded, strict=True):
        if task.joints[name].continuous:
            column[np.isfinite(column)] = np.unwrap(column[np.isfinite(column)])
    values[1:][np.diff(times) > 1 / task.rate] = np.nan
    return Curve(times + interval / 2, values)  # each was held until the next


def _control_points(curve: Curve, period: float) -> Pair:
    """Times and actions of the quadratic B-spline that follows a curve.

    An action shows most in the period after its own, and is what a parabola there would have.
    """
    times = period * np.unique(curve.times // period)
    ahead = times + period * np.array([[1], [1.5], [2]])
    columns = [np.array([-0.5, 2, -0.5]) @ curve.at(ahead, k) for k in range(curve.values.shape[1])]
    return times, np.column_stack(columns)


def _unsure(times: Doubles, broken: Any, period: float) -> Spans:
    """A controller holds a command for ever, but a long wait is as likely to be lost messages."""
    waits = np.diff(times) if len(times) > 1 else np.zeros(1)
    known = times + ~broken * 1.5 * max(np.quantile(waits, 0.95), period)
    following = np.append(times[1:], np.inf)
    return Spans((-np.inf, times[0]), (known[known < following], following[known < following]))


def _blind(part: Samples, joints: list[Joint], derived: Any, task: RobotTask) -> list[Pair]:
    """When the samples do not show how the robot moves."""
    times, waits, period = part.times, np.diff(part.times), 1 / task.rate
    # Rigid bodies are fitted at the samples' own times, so a busy host's short gaps do no harm.
    bridged = period if task.interface == "effort" and task.drawing else period / 4
    cut = waits > max(1.6 * part.interval, bridged)
    for i, joint in enumerate(joints):
        position, velocity = part.positions[:, i], part.velocities[:, i]
        moved = shortest(np.diff(position), joint.continuous)
        if derived[i]:  # a jump is in these velocities too, so the neighbours have to tell
            slopes = np.pad(moved / waits, 1, "edge")
            before, after = slopes[:-2], slopes[2:]
            expected = slopes[1:-1].clip(np.minimum(before, after), np.maximum(before, after))
        else:
            before, after = velocity[:-1], velocity[1:]
            expected = (before + after) / 2
        miss = np.abs(moved - waits * expected)
        leeway = 0.3 * np.maximum(waits, period) * (np.abs(expected) + np.abs(after - before))
        usual = np.quantile(miss[moved != 0], 0.9) if moved.any() else 0.0
        cut |= miss > 6 * usual + leeway
        near = _at_limit(joint, position)
        cut |= near[:-1] | near[1:]
    lost = (DERIVING_SHARE * period + part.interval / 2) * derived.any()
    return [
        (-np.inf, times[0] + lost),
        (times[:-1][cut], times[1:][cut] + lost),
        (times[-1], np.inf),
    ]


def _at_limit(joint: Joint, position: Any) -> Any:
    """Where it may be touching a hard stop, which is not how it moves elsewhere."""
    low, high = joint.position or (np.nan, np.nan)
    return np.minimum(np.abs(position - low), np.abs(position - high)) < SLACK * (high - low)
