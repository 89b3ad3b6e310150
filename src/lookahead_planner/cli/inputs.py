"""The files behind a command's arguments, each with what it is, for `protect_inputs`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.file import task_path
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import locate


def of_task(name: str, task: Task | None) -> dict[Path, str]:
    """The task file and its URDF and SRDF, as far as they are on this machine."""
    inputs = {}
    with suppress(ValueError):
        if name and (path := task_path(name)):
            inputs[path] = "the task file"
    with suppress(ValueError):
        if isinstance(task, RobotTask) and task.simulation and task.simulation.urdf:
            inputs[locate(task.simulation.urdf)] = "the task's URDF"
    if isinstance(task, RobotTask):
        for kind, file in (("URDF", task.urdf), ("SRDF", task.srdf)):
            with suppress(ValueError):
                inputs |= {locate(file): f"the task's {kind}"} if file else {}
    return inputs


def of_models(*models: str | Path | None) -> dict[Path, str]:
    """Those that are named."""
    return {Path(model): "a model file" for model in models if model and os.path.isfile(model)}


def of_bags(bags: Iterable[Path]) -> dict[Path, str]:
    """A file of a rosbag2 folder stands for that bag's other files too."""
    from lookahead_planner.bags.reader import SPLIT

    paths = []
    for bag in bags:
        paths.append(bag.parent if bag.name == "metadata.yaml" else bag)
        if named := SPLIT.fullmatch(bag.name):
            paths += [bag.with_name("metadata.yaml"), Path(f"{bag}-wal")]
            with suppress(OSError):
                others = map(SPLIT.fullmatch, os.listdir(bag.parent))
                paths += [bag.with_name(it[0]) for it in others if it and it[1] == named[1]]
    return dict.fromkeys(paths, "a bag")
