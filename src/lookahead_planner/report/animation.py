"""What the page animates, as JSON values: a robot in space, a grid, or a gauge for each joint."""

from typing import Any

import numpy as np

from lookahead_planner.arrays import Doubles
from lookahead_planner.kinematics.poses import quaternion_of
from lookahead_planner.kinematics.sketch import Sketch
from lookahead_planner.kinematics.tree import Frame
from lookahead_planner.report.ending import blocks_of
from lookahead_planner.report.obstacles import MOST_CHANGES, Stay
from lookahead_planner.report.run import Run
from lookahead_planner.report.space import frames_at, tool_goals_at
from lookahead_planner.report.thinning import evenly, rounded, short
from lookahead_planner.tasks.grid import Grid
from lookahead_planner.tasks.space import Obstacle

# Numbers for all the bags of a page.
GAUGE_NUMBERS, POSE_NUMBERS, PLAN_NUMBERS, GRID_CELLS = 60_000, 130_000, 110_000, 700_000
MOST_FRAMES = 4000


def frames_of(run: Run, share: float) -> dict[str, Any]:
    """share: of the page's room."""
    if len(run.images.times):
        return _grid(run, share)
    received = next(iter(run.positions.values())).times
    if run.sketch:
        most = POSE_NUMBERS * share / (7 * sum(map(bool, run.sketch.solids)) + 7)
    else:
        most = GAUGE_NUMBERS * share / (len(run.positions) + 1)
    times = received[evenly(len(received), min(MOST_FRAMES, most))]
    frames = {"times": rounded(run.clock.at(times))}
    if run.sketch:
        return frames | _space(run, run.sketch, times, share)
    return frames | {"positions": [short(series.at(times), 4) for series in run.positions.values()]}


def plans_of(run: Run, share: float) -> list[dict[str, Any]]:
    """x: times. y: by joint. tip: its way through space, if that is drawn."""
    size = max((len(p.times) * (len(p.positions) + 4) for p in run.plans), default=np.inf)
    if size >= PLAN_NUMBERS * share:
        return []
    plans = []
    for row in evenly(len(run.plans), PLAN_NUMBERS * share / size):
        times, positions = run.plans[row]
        joints = {f":{name}": short(y, 4) for name, y in positions.items() if name in run.positions}
        plans.append({"x": rounded(times), "y": joints})
        if run.sketch and positions.keys() >= set(run.sketch.tree.joints):
            tree = run.sketch.tree
            frames = tree.frames(np.transpose([positions[name] for name in tree.joints]))
            plans[-1]["tip"] = rounded(_tip(run, run.sketch, frames))
    return plans


def _space(run: Run, sketch: Sketch, times: Doubles, share: float) -> dict[str, Any]:
    """A pose is a position and a quaternion. A goal is the tool's, or where the joints' puts it."""
    frames, goals = frames_at(run, run.positions, times), tool_goals_at(run, times)[:, :3]
    if run.goals.keys() >= set(sketch.tree.joints):
        by_joints = _tip(run, sketch, frames_at(run, run.goals, times))
        goals = np.where(np.isnan(goals), by_joints, goals)
    own = run.robot.obstacles.values() if run.robot else ()
    stays = [Stay(-np.inf, np.inf, obstacle) for obstacle in own] + run.obstacles
    return {
        "links": [
            {"solids": list(map(_solid, solids)), "poses": rounded(_poses(frame))}
            for solids, frame in zip(sketch.solids, frames, strict=True)
            if solids
        ],
        "tip": rounded(_tip(run, sketch, frames)),
        "goal": rounded(goals),
        "obstacles": [
            _solid(stay.obstacle) | {"frames": times.searchsorted(stay[:2]).tolist()}
            for stay in stays[: int(MOST_CHANGES * share)]
        ],
    }


def _poses(frame: Frame) -> Doubles:
    return np.hstack([frame.translation, quaternion_of(frame.rotation)])


def _solid(solid: Obstacle) -> dict[str, Any]:
    """size: along its own axes."""
    if solid.box:
        kind, size = "box", solid.box
    elif cylinder := solid.cylinder:
        kind, size = "cylinder", (2 * cylinder.radius, 2 * cylinder.radius, cylinder.length)
    else:
        kind, size = "sphere", (2 * (solid.sphere or 0),) * 3
    return {
        "kind": kind,
        "size": rounded(size),
        "pose": rounded(solid.position + solid.orientation),
    }


def _tip(run: Run, sketch: Sketch, frames: list[Frame]) -> Doubles:
    """(n, 3): the tool or, with none, the far end of the link that the most joints move."""
    tree, tool = sketch.tree, run.robot.tool if run.robot else None
    if tool and tool.link in tree.links:
        return np.asarray(frames[tree.index(tool.link)].translation)
    link, ends = np.lexsort([tree.moved_by.sum(1)])[-1], [np.zeros(3)]
    for solid in sketch.solids[link]:
        if not solid.sphere and (apart := np.linalg.norm(solid.position)):
            ends.append(np.multiply(solid.position, 1 + max(_solid(solid)["size"]) / 2 / apart))
    end = ends[np.linalg.norm(ends, axis=1).argmax()]
    return np.asarray(frames[link].place(end[None])[:, 0])


def _grid(run: Run, share: float) -> dict[str, Any]:
    """A cell is a digit: 1 for a block or else 2 for the hand, and 4 more if it is a target."""
    size = blocks_of(run.images.values[0]).shape
    rows = evenly(len(run.images.times), min(MOST_FRAMES, GRID_CELLS * share / np.prod(size)))
    times, images = run.images.times[rows], run.images.values[rows]
    middles = np.roll(images, (-1, -1), (1, 2))[:, :: Grid.CELL, :: Grid.CELL]
    cells = np.where(blocks_of(images), 1, 2 * middles)
    if run.targets.values.shape[1:] == images.shape[1:]:
        cells += 4 * blocks_of(run.targets.values[run.targets.rows(times).clip(0)])
    digits = [(frame + ord("0")).astype(np.uint8).tobytes().decode() for frame in cells]
    return {"times": run.steps.searchsorted(times).tolist(), "columns": size[1], "cells": digits}
