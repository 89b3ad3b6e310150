"""The planner that a node's parameters ask for. No ROS is needed here."""

import json
import logging
import math
import os
from importlib.metadata import version
from pathlib import Path

from lookahead_planner.bags.description import Description
from lookahead_planner.errors import LookaheadError
from lookahead_planner.exploration.blindness import check_sight
from lookahead_planner.files import check_destination
from lookahead_planner.kinematics.sketch import sketch_of
from lookahead_planner.model import Model
from lookahead_planner.model_file.file import file_hash
from lookahead_planner.planner import Planner
from lookahead_planner.ros.options import PlannerOptions
from lookahead_planner.supervision.envelope import with_headroom
from lookahead_planner.supervision.feeders import DECIDING
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.grid import GridTask
from lookahead_planner.tasks.keys import AnyTask
from lookahead_planner.tasks.robot import RobotTask

log = logging.getLogger(__name__)


def make_planner(task: AnyTask, options: PlannerOptions) -> Planner:
    """Raise for parameters that contradict each other, or would be unsafe."""
    if options.explore and (options.model or options.learn):
        raise LookaheadError(
            "exploring collects data with no model, so it neither uses nor learns one"
        )
    if options.out and not options.learn:
        raise LookaheadError("'out' saves what is learned, so it needs 'learn'")
    if options.out:
        check_destination(Path(os.path.expanduser(options.out)), False)
    robot = not (options.simulated or options.lockstep)
    smoothed = False
    if robot and isinstance(task, RobotTask) and task.smoothing:
        task, smoothed = with_headroom(task), True
    if options.explore:
        planner = Planner.explorer(task, options.seed)
        if isinstance(task, RobotTask) and planner.checker and not options.simulated:
            check_sight(task, planner.checker.body)
    elif options.learn:
        seed = task.planner.seed + options.seed
        planner = Planner.load(
            task, options.model or None, learn=True, smoothed=smoothed, seed=seed
        )
    else:
        planner = Planner.load(task, options.model or None, smoothed=smoothed)
    check_verdict(planner, robot)
    limited = isinstance(task, RobotTask) and any(j.position for j in task.joints.values())
    if robot and limited and planner.learner and planner.learner.from_nothing:
        raise LookaheadError(
            "learning from nothing would drive this robot past its position limits; "
            "explore and train first, and learn on from that model"
        )
    if smoothed and planner.task.interface == "position" and planner.task.controller == "forward":
        planner.deadline = task.planner.deadline or min(planner.deadline, DECIDING)
    if options.lockstep:
        planner.deadline = math.inf
    if planner.learner:
        planner.learner.background = not options.lockstep
    return planner


def check_verdict(planner: Planner, robot: bool) -> None:
    """Raise if a robot is to be driven by a model that failed at the end of its training."""
    verdict = planner.model.verdict if isinstance(planner.model, Model) else None
    if verdict is None or verdict.passed:
        return
    if robot:
        raise LookaheadError(
            f"{planner.model_file} failed the check that ends training, so it may not drive a "
            f"robot: {verdict}"
        )
    log.warning("%s failed the check that ends training: %s", planner.model_file, verdict)


def awaits_goal(task: Task, options: PlannerOptions) -> bool:
    """Whether there is nothing to plan for until a goal or a target has come."""
    if isinstance(task, RobotTask):
        return options.simulated and task.draws_goals and not options.explore
    return isinstance(task, GridTask) and not task.grid.target


def describe(
    task: Task, planner: Planner, options: PlannerOptions, node: str, topics: dict[str, str]
) -> Description:
    """task: as the user gave it; the planner's own may have narrower limits."""
    file = planner.model_file
    if isinstance(task, RobotTask) and planner.weights not in ({}, task.weights):
        task = task.with_weights(planner.weights)
    body = planner.checker.body if planner.checker else None
    sketch = sketch_of(task, body) if isinstance(task, RobotTask) else None
    return Description(
        version=version("lookahead_planner"),
        node=node,
        task=json.loads(task.model_dump_json(exclude_unset=True)),
        settings=json.loads(planner.settings.model_dump_json()),
        parameters=options.model_dump(),
        topics=topics,
        deadline=planner.deadline,
        delay=planner.delay,
        model=os.fsencode(file.resolve()).decode(errors="replace") if file else "",
        model_sha256=file_hash(file) if file else "",
        sketch=sketch.facts() if sketch else {},
    )
