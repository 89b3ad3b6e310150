"""Whether a run ended at its goal, by the rule that `lookahead run` has, and how it missed."""

from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.episodes import settled_steps
from lookahead_planner.report.run import Run
from lookahead_planner.report.space import reported_miss, tool_errors
from lookahead_planner.tasks.grid import Grid

# An error is still closing if it has shrunk over this many steps, by this share in all.
CLOSING_STEPS, CLOSING_SHARE = 4, 0.05


class Ending(NamedTuple):
    """reached: None if that cannot be told. miss: in words, if it was not.

    worst: the joint that was furthest out of its tolerance. hurried: more time would have helped.
    """

    reached: bool | None = None
    miss: str = ""
    worst: str = ""
    hurried: bool = False


class _Errors(NamedTuple):
    """values: (steps,), from a goal."""

    name: str
    values: Doubles
    tolerance: float
    unit: str


def blocks_of(images: np.ndarray) -> np.ndarray:
    """Which cells hold a block: only a block fills its cell's first corner."""
    return images[..., :: Grid.CELL, :: Grid.CELL]


def distances(run: Run, name: str, times: Doubles) -> Doubles:
    """A joint's, from its goal."""
    wraps = bool(run.robot and run.robot.joints[name].continuous)
    return np.asarray(shortest(run.positions[name].at(times) - run.goals[name].at(times), wraps))


def judged_times(run: Run) -> Doubles:
    """When the state that each step of the last episode led to had come.

    A goal that moves is not known for after the last step, so the states before them then serve.
    """
    steps, received = run.steps[run.episodes[-1] :], next(iter(run.positions.values())).times
    after = received[received.searchsorted(steps[-1], "right") :][:1]
    goals = [*run.goals.values(), run.tool_goals]
    moving = len(steps) > 1 and any(np.ptp(goal.rows(steps[-2:])) for goal in goals)
    return steps if moving or not len(after) else np.append(steps[1:], after)


def ending_of(run: Run) -> Ending:
    if len(run.images.times) and len(run.targets.times):
        last, target = blocks_of(run.images.values[-1]), blocks_of(run.targets.values[-1])
        missing = int((target & ~last).sum()) if last.shape == target.shape else 1
        words = f"Control ended with {missing} of the target's cells empty."
        return Ending(not missing, words if missing else "")
    if not (run.robot and run.goals and run.commands and len(run.steps)):
        return Ending()
    needed, tool = settled_steps(run.robot), run.robot.tool
    times, told = judged_times(run)[-needed:], reported_miss(run)
    joints = [
        _Errors(name, np.abs(distances(run, name, times)), joint.tolerance, run.unit(name))
        for name, joint in run.robot.joints.items()
        if joint.cost.position
    ]
    ending = _settling(joints, needed)
    if told:
        return ending._replace(reached=False, miss=told)
    apart, turned = tool_errors(run, times)
    if tool and np.isfinite(apart[-1]):
        parts = [_Errors(tool.link, np.nan_to_num(apart, nan=np.inf), tool.tolerance.position, "m")]
        parts += [_Errors(tool.link, np.nan_to_num(turned), tool.tolerance.orientation, "rad")]
        return _settling(parts, needed)._replace(worst=ending.worst)
    return ending if told is None else Ending(True, worst=ending.worst)


def _settling(parts: list[_Errors], needed: int) -> Ending:
    shares = np.array([part.values / part.tolerance for part in parts])
    if not parts or np.isnan(shares).any():
        return Ending()
    inside = shares.max(0) <= 1
    name, errors, _, unit = parts[(shares.max(1) if inside[-1] else shares[:, -1]).argmax()]
    stayed = int(np.append(inside[::-1], False).argmin())
    if stayed >= needed:
        return Ending(True, worst=name)
    if stayed == inside.sum() > 0:
        words = f"It was at its goal for the last {stayed} steps, and success takes {needed}."
        return Ending(False, words, name, hurried=True)
    if inside[-1]:
        words = f"Near the end, '{name}' still strayed {errors.max():.3g} {unit} from its goal."
        return Ending(False, words, name)
    recent = errors[-CLOSING_STEPS - 1 :]
    closing = bool((np.diff(recent) < 0).all() and recent[-1] < (1 - CLOSING_SHARE) * recent[0])
    words = f"'{name}' ended {errors[-1]:.3g} {unit} from its goal"
    return Ending(False, f"{words}, and still closing." if closing else f"{words}.", name, closing)
