"""From any bag to a `Run`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.bags import kinds
from lookahead_planner.bags.clocks import Clock, stamps_or_arrivals
from lookahead_planner.bags.commands import CommandFinder, Commands
from lookahead_planner.bags.description import Description
from lookahead_planner.bags.kinds import seconds_of
from lookahead_planner.bags.load import make_recording, read_descriptions
from lookahead_planner.bags.reader import Bag, open_bag
from lookahead_planner.bags.samples import mismatch, slopes
from lookahead_planner.bags.selection import (
    Topics,
    choose_array,
    choose_states,
    command_topics,
    state_topics,
)
from lookahead_planner.bags.streams import States, Streams, read_streams
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.sketch import read_sketch, sketch_of
from lookahead_planner.recording import INSTANT
from lookahead_planner.report.extras import Extras, find
from lookahead_planner.report.run import Forecast, Run, Series, Stop
from lookahead_planner.report.staleness import stale_spans
from lookahead_planner.supervision.states import OTHER_CLOCK
from lookahead_planner.tasks.environments import Ending
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.joint import Cost
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.velocities import summary

# A plan's state is looked for among this many that came before the plan.
RECENT_STATES = 1000


def load_run(
    path: Path, topics: Topics, task: AnyTask | None, fallback: Callable[[], AnyTask] | None
) -> Run:
    """task: in place of the bag's own. fallback: gives one, if the bag has none."""
    with open_bag(path) as bag:
        about, notes = _description(bag)
        given = task
        task = task or (load_task(about.task) if about else fallback() if fallback else None)
        robot = task if isinstance(task, RobotTask) else None
        jointed = bool(robot) if task else not _without_joints(bag)
        grid = not jointed and bool(find(bag, about, kinds.IMAGE, "blocks/image"))
        if about and not topics.states:
            topics = replace(
                topics, states=tuple(find(bag, about, kinds.JOINT_STATE, "joint_states"))
            )
        states = state_topics(bag, topics, needed=not about) if jointed else []
        commands = command_topics(bag, topics, robot, states, needed=False)
        if about and not topics.commands:
            forms = (
                (kinds.JOINT_STATE, kinds.ACTIONS),
                (kinds.ARRAY, "commands"),
                (kinds.TRAJECTORY, "commands"),
            )
            commands = [topic for form in forms for topic in find(bag, about, *form)]
        finder = CommandFinder(bag, robot, commands)
        extras, simulated = (
            Extras(bag, about, robot, grid),
            about and about.parameters.get("simulated"),
        )
        streams = read_streams(
            bag,
            robot,
            states,
            finder.arrays,
            INSTANT,
            extras.takers | finder.takers,
            bool(simulated),
        )
        if jointed:
            run = _joints(bag, about, robot, streams, extras, finder)
        else:
            run = (_grid if grid else _environment)(bag, about, task, streams, extras)
    _number_steps(run, extras, streams)
    _place_in_space(run, extras, given)
    run.stops, run.dropped, figures = _merged(extras.stops), extras.dropped, extras.figures
    run.deadline = about.deadline if about else float(figures.get("deadline", 0)) or None
    run.counted = int(figures.get("missed_deadlines", 0)), int(figures.get("decisions", 0))
    run.simulator = extras.simulator
    run.status, run.unfinished = extras.status, "end" in bag.lost
    run.figures, run.clearance = figures, min(extras.clearances, default=None)
    broken = sum(int(np.isnan(series.values).sum()) for series in run.commands.values())
    refused = extras.refused + int(figures.get("refused_goals", 0))
    weights = figures.get("weights")
    remarks = {
        "The recording did not finish, so its last second may be missing.": run.unfinished,
        "The bag was repaired, and has gaps where it was damaged.": "parts" in bag.lost,
        f"The logger dropped {run.dropped:,} messages, so there are gaps.": run.dropped,
        f"Goals and trajectories that were refused are left out: {refused:,}.": refused,
        f"Weights were changed during the run, in the end to {weights}.": weights,
        f"Numbers in commands that are missing or not finite: {broken:,}.": broken,
    }
    run.notes += notes + [words for words, applies in remarks.items() if applies]
    return run


def _description(bag: Bag) -> tuple[Description | None, list[str]]:
    """The first, and a note if there are others."""
    about, count = read_descriptions(bag)
    if not about:
        return None, []
    if name := about.task.get("environment"):  # PACKAGE:ID would import a package
        about.task["environment"] = str(name).rpartition(":")[2]
    joints = about.task.get("joints")
    for joint in joints.values() if isinstance(joints, dict) else ():
        # Release 0.2 did not scale the weights that a task left out, and did not record them.
        if isinstance(joint, dict) and isinstance(cost := joint.get("cost") or {}, dict):
            joint["cost"] = Cost().model_dump() | cost
    others = "The bag has several planners, or one that was restarted. It is read as the first's."
    return about, [others] * (count > 1)


def _without_joints(bag: Bag) -> bool:
    others = bag.named(kinds.IMAGE, "blocks/image") + bag.named(kinds.ARRAY, "observation")
    return bool(others) and not bag.named(kinds.JOINT_STATE, "joint_states")


def _joints(
    bag: Bag,
    about: Description | None,
    task: RobotTask | None,
    streams: Streams,
    extras: Extras,
    finder: CommandFinder,
) -> Run:
    if not streams.names:
        said = f" (the planner said: {extras.status})" * bool(extras.status)
        raise LookaheadError(f"{bag.path} has no joint states{said}; {bag.listing()}")
    notes, sent = [], None
    try:
        chosen = choose_states(bag, streams, task.joints if task else sorted(streams.names))
    except LookaheadError as error:  # two robots of one kind, perhaps
        first = max(streams.states, key=lambda stream: len(stream.received), default=None)
        if not first or (task and len(first.joints) < len(task.joints)):
            raise
        chosen = [(first, list(first.joints))]
        notes.append(f"{error}. This is {first.topic}.")
    main = chosen[0][0]
    period = 1 / task.rate if task else _interval(main.stamps)
    clock = Clock(main.received, main.stamps, period)
    try:
        sent = finder.commands(streams, chosen, clock)
    except LookaheadError as error:
        several = finder.heard or any(arrays.lengths for arrays in streams.commands.values())
        none = "There are no commands" + ", so a step is a state" * (not about)
        notes.append(f"{error if several else none}.")
    streams.commands.clear()
    steps = _steps(sent, period) if sent else main.received[: 0 if about else None]
    if sent and sent.smoothed:
        steps = _decided(steps, extras, streams.origin)
    run = Run(bag.path, about, task, clock, steps, notes=notes)
    where = {name: (s, s.joints.index(name)) for s, joints in chosen for name in joints}
    for name in task.joints if task else sorted(where):
        stream, column = where[name]
        run.positions[name] = Series(stream.received, stream.positions[:, column])
        if np.isfinite(stream.velocities[:, column]).any():
            run.velocities[name] = Series(stream.received, stream.velocities[:, column])
    _check_velocities(run, period)
    if sent:
        run.smoothed = sent.smoothed
        known = np.isfinite(sent.values).any(1) if sent.curved else slice(None)
        _name_commands(run, Series(sent.received[known], sent.values[known]), sent.joints)
        if task:
            run.recording = partial(make_recording, bag.path, task, chosen, sent, streams.resets)
    # Trajectories that somebody else sent were not bound for the task's goal.
    aimless = sent and sent.curved and not (about or extras.goals)
    if not (run.asked("explore") or aimless):
        _set_goals(run, extras)
    run.plans = [plan for pair in extras.plans if (plan := _forecast(*pair, main, clock))]
    drops = None if "parts" in bag.lost else np.array(extras.drops)
    run.stops = _merged(extras.stops)
    run.stale = np.vstack([stale_spans(run, stream, joints, drops) for stream, joints in chosen])
    return run


def _place_in_space(run: Run, extras: Extras, given: AnyTask | None) -> None:
    """given: a task of the reader's own. No file is opened because a bag names it."""
    sketch = read_sketch(run.about.sketch) if run.about else None
    if not sketch and isinstance(given, RobotTask):
        sketch = sketch_of(given)
    if sketch and any(sketch.solids) and set(sketch.tree.joints) == run.positions.keys():
        run.sketch = sketch
    run.tool_goals, run.obstacles = extras.series("tool_goals"), extras.obstacles.stays()
    run.clearances = extras.series("clearances")


def _check_velocities(run: Run, period: float) -> None:
    """Where the reported ones are wrong, say so, and show those that the positions give."""
    findings = {}
    for name, joint in run.robot.joints.items() if run.robot else ():
        if name in run.velocities:
            (received, reported), positions = run.velocities[name], run.positions[name].values
            times = run.clock.at(received)
            if found := mismatch(times, positions, reported, joint):
                worked_out = slopes(times, positions, joint.continuous, period)
                findings[name], run.velocities[name] = found, Series(received, worked_out)
    run.notes += [f"As {words}, positions stand in for them." for words in summary(findings)]


def _steps(sent: Commands, period: float) -> Doubles:
    """When each command but those of a stop came; for a curve, one time in each period."""
    if not sent.curved:
        return sent.received[~np.isin(sent.received, sent.stops)]
    times = sent.received[np.isfinite(sent.values).any(1)]
    return np.asarray(times[np.diff(times // period, prepend=-np.inf) > 0])


def _decided(steps: Doubles, extras: Extras, origin: float) -> Doubles:
    """The times of decisions, where they are known. An action is told only once it has gone out."""
    times = extras.decided - origin
    if not len(times) or abs(times[0] - steps[0]) > OTHER_CLOCK:
        return steps
    return np.append(times, steps[steps > max(extras.reported, times[-1])])


def _grid(
    bag: Bag, about: Description | None, task: AnyTask | None, streams: Streams, extras: Extras
) -> Run:
    times, images, stamps = extras.columns("images")
    stamps, actions = stamps_or_arrivals(stamps, times), extras.series("actions")
    run = Run(bag.path, about, task, Clock(times, stamps, _interval(stamps)), actions.times)
    run.images, run.targets = Series(times, images), extras.series("targets")
    run.commands["action"] = actions
    return run


def _environment(
    bag: Bag, about: Description | None, task: AnyTask | None, streams: Streams, extras: Extras
) -> Run:
    if not extras.observations.lengths or extras.observations.width <= 3:
        raise LookaheadError(f"{bag.path} has no joint states or observations; {bag.listing()}")
    times, table = extras.observations.table()
    period = 1 / task.rate if task else 1.0
    clock = Clock(times, np.linspace(0, period * (len(times) - 1), len(times)), period)
    sent = Series(*choose_array(bag, streams, None).table())
    # The answer to an episode's last observation is not carried out.
    endings = Series(times, table[:, 1]).at(sent.times)
    run = Run(
        bag.path, about, task, clock, sent.times[np.isin(endings, (Ending.GOING, Ending.FIRST))]
    )
    run.positions = {str(i): Series(times, column) for i, column in enumerate(table.T[3:])}
    streams.resets = times[table[:, 1] == Ending.FIRST].tolist()
    _name_commands(run, sent)
    return run


def _interval(stamps: Doubles) -> float:
    return max(float(np.median(np.diff(stamps))), INSTANT) if len(stamps) > 1 else 1.0


def _name_commands(run: Run, sent: Series, joints: Sequence[str] = ()) -> None:
    """With no task, nothing in an array says which joint a command is for."""
    names = list(run.robot.commanded) if run.robot else joints
    for i, column in enumerate(sent.values.T):
        run.commands[names[i] if names else str(i)] = Series(sent.times, column)


def _set_goals(run: Run, extras: Extras) -> None:
    for name in run.positions:
        joint, heard = run.robot and run.robot.joints[name], sorted(extras.goals.get(name, []))
        if joint:
            early = heard and len(run.steps) and heard[0][0] <= run.steps[0]
            heard = [(-math.inf, heard[0][1] if early else joint.target), *heard]
        if heard:
            run.goals[name] = Series(*np.transpose(heard))


def _forecast(time: float, plan: Any, states: States, clock: Clock) -> Forecast | None:
    if {len(point.positions) for point in plan.points} != {len(plan.joint_names)}:
        return None
    end = int(np.searchsorted(states.received, time, "right"))
    stamp = seconds_of(plan.header.stamp)
    same = np.flatnonzero(
        np.abs(states.stamps[max(0, end - RECENT_STATES) : end] - stamp) < INSTANT
    )
    start = clock.times[max(0, end - RECENT_STATES) + same[-1] if len(same) else max(0, end - 1)]
    ahead = [seconds_of(p.time_from_start) for p in plan.points]
    positions = np.transpose([point.positions for point in plan.points])
    return Forecast(start + np.array(ahead), dict(zip(plan.joint_names, positions, strict=True)))


def _number_steps(run: Run, extras: Extras, streams: Streams) -> None:
    """Leave out stop commands, and give each step its decision's figures and its reward."""
    figures: Any = np.full((3, len(run.steps)), np.nan, np.float32)
    if (decisions := extras.columns("decisions")) and len(run.steps):
        # A time since 1970 is only good to a microsecond.
        rows = np.searchsorted(run.steps, decisions[0] - streams.origin - 1e-6)
        known = rows < len(run.steps)
        for figure, column in zip(figures, decisions[1:], strict=True):
            figure[rows[known]] = column[known]
        decided = np.isfinite(figures[0])
        if 2 * decided.sum() > known.sum():  # or else the recorder has another clock
            kept = decided | (run.steps > extras.reported)
            run.steps, figures = run.steps[kept], figures[:, kept]
        else:
            figures[:] = np.nan
    rewards, count = extras.series("rewards"), len(run.steps)
    run.rewards = np.full(count, np.nan)
    # A free-running simulator pays at its own rate, for its own goal, and while nobody drives.
    free = run.about and run.robot and not run.asked("simulated")
    if len(rewards.times) and count and not free:
        rows = (np.searchsorted(run.steps, rewards.times, "right") - 1).clip(0)
        run.rewards = np.bincount(rows, rewards.values).astype(float)
        count = len(run.rewards)  # any later commands went to a simulator that had ended
    run.steps = run.steps[:count]
    run.decision_times, run.missed, run.drifts = figures[:, :count]
    firsts = np.unique(np.append(0, np.searchsorted(run.steps, streams.resets)))
    run.episodes = firsts[firsts < len(run.steps)]


def _merged(stops: list[Stop]) -> list[Stop]:
    """The planner repeats a watchdog's alarm as its own fault."""
    stops = sorted(stops, key=lambda stop: stop.time)
    pairs = zip([Stop(-math.inf, None, ""), *stops], stops, strict=False)
    return [new for old, new in pairs if old.words != new.words or new.time - old.time >= 0.05]
