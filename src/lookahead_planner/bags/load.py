"""From a bag to a `Recording`: find its topics, share one clock, and mark what cannot be used."""

from pathlib import Path
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.bags.clocks import Clock
from lookahead_planner.bags.kinds import ARRAY, JOINT_STATE
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.selection import Topics, candidates, choose_commands, choose_states
from lookahead_planner.bags.streams import States, read_streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.recording import DERIVING_SHARE, INSTANT, Recording, Samples, Spans
from lookahead_planner.tasks.joint import Joint
from lookahead_planner.tasks.robot import SLACK, RobotTask

FEWEST_MESSAGES = 10
# States are kept this many to a control period; more would add nothing but memory.
SAMPLES_PER_PERIOD = 16
SLOWEST_STATES = 1.25  # control periods apart
Pair = tuple[Any, Any]


def load_recording(path: Path, task: RobotTask, topics: Topics | None = None) -> Recording:
    """Read a bag once, keeping only the task's joints and commands."""
    topics = topics or Topics()
    with open_bag(path) as bag:
        commands = candidates(bag, ARRAY, [topics.commands])
        states = candidates(bag, JOINT_STATE, topics.states)
        streams = read_streams(bag, task, states, commands, 1 / (SAMPLES_PER_PERIOD * task.rate))
    sent = choose_commands(bag, streams, task).table()
    chosen, resets = choose_states(bag, streams, task.joints), streams.resets
    del streams
    return make_recording(path, task, chosen, sent, resets)


def make_recording(
    path: Path,
    task: RobotTask,
    chosen: list[tuple[States, list[str]]],
    sent: Pair,
    starts: list[float],
) -> Recording:
    """chosen: from `choose_states`. sent: the commands' `table`. starts: of episodes."""
    fewest = min(len(sent[0]), *(len(stream.received) for stream, _ in chosen))
    if fewest < FEWEST_MESSAGES:
        raise LookaheadError(
            f"{path} is too thin to control with: it has only {fewest} states or commands"
        )
    first = chosen[0][0]
    clock = Clock(first.received, first.stamps, 1 / task.rate)
    resets = clock.at(np.array(starts))
    samples, derived = [], list[str]()
    blind: list[Pair] = [(resets, resets + 3 * INSTANT)]
    for stream, joints in chosen:
        times = clock.times if stream is first else clock.of(stream.received, stream.stamps)
        part, worked_out = _samples(path, stream, joints, times, task)
        blind += _blind(part, [task.joints[name] for name in joints], worked_out, 1 / task.rate)
        for name, position in zip(joints, part.positions.T, strict=True):
            if _at_limit(task.joints[name], position).all():
                raise LookaheadError(
                    f"{path} is too thin to control with: joint '{name}' never leaves its position "
                    "limit; if it is not to be controlled, take it out of the task"
                )
        samples.append(part)
        derived += [name for name, missing in zip(joints, worked_out, strict=True) if missing]

    times = np.maximum.accumulate(clock.at(sent[0]))
    broken = ~np.isfinite(sent[1]).all(1)
    commands = np.where(broken[:, None], 0, sent[1]) if broken.any() else sent[1]
    # A controller holds a command for ever, but a long wait is as likely to be lost messages.
    known = times + ~broken * max(1.5 * np.quantile(np.diff(times), 0.95), 1.5 / task.rate)
    following = np.append(times[1:], np.inf)
    unsure = Spans((-np.inf, times[0]), (known[known < following], following[known < following]))
    return Recording(samples, times, commands, Spans(*blind), unsure, tuple(derived), path)


def _samples(
    path: Path, stream: States, joints: list[str], times: Doubles, task: RobotTask
) -> tuple[Samples, Any]:
    """The stream's good samples, and which joints' velocities had to be worked out."""
    positions, velocities = stream.positions, stream.velocities
    if len(joints) < len(stream.joints):
        picked = [stream.joints.index(name) for name in joints]
        positions, velocities = positions[:, picked], velocities[:, picked]
    for name, known in zip(joints, np.isfinite(positions).sum(0), strict=True):
        if known < len(times) / 2:
            raise LookaheadError(f"{path} has no positions for joint '{name}' on {stream.topic}")
    # A driver with no velocity sensor sends NaN, nothing, or zeros.
    missing = (np.isnan(velocities).mean(0) > 0.5) | ~np.nan_to_num(velocities).any(0)
    good = np.isfinite(positions).all(1) & (np.isfinite(velocities) | missing).all(1)
    good[1:] &= times[1:] > np.maximum.accumulate(times)[:-1] + INSTANT
    if not good.all():
        times, positions, velocities = times[good], positions[good], velocities[good]
    wraps = np.array([task.joints[name].continuous for name in joints])
    part = Samples(
        [list(task.joints).index(n) for n in joints], wraps, times, positions, velocities
    )
    if len(times) < FEWEST_MESSAGES or part.interval * task.rate > SLOWEST_STATES:
        hertz = (len(times) - 1) / np.ptp(times) if len(times) > 1 else 0
        raise LookaheadError(
            f"{path} has good states for {joints} only {hertz:.3g} times a second, "
            f"and the task's rate is {task.rate:g}; lower the rate, or record faster"
        )
    earlier = (np.searchsorted(times, times - DERIVING_SHARE / task.rate, "right") - 1).clip(0)
    for i in np.flatnonzero(missing):
        moved = shortest(positions[:, i] - positions[earlier, i], wraps[i])
        velocities[:, i] = moved / np.maximum(times - times[earlier], INSTANT)
    return part, missing


def _blind(part: Samples, joints: list[Joint], derived: Any, period: float) -> list[Pair]:
    """When the samples do not show how the robot moves."""
    times, waits = part.times, np.diff(part.times)
    cut = waits > max(1.6 * part.interval, period / 4)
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
