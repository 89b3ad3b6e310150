"""How well a model, given the recorded commands, predicts what a run did next."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, shortest
from lookahead_planner.blocks.model import GridModel, read_cells
from lookahead_planner.dynamics.turns import Turns
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.resampling import step_starts
from lookahead_planner.learning.unwinding import unwound
from lookahead_planner.model import DRIFT_STEPS, Model, how_far_off
from lookahead_planner.model_file.contents import AnyModel
from lookahead_planner.model_file.file import MAX_BYTES, file_hash, load_model
from lookahead_planner.recording import Recording
from lookahead_planner.report.run import Run, Series
from lookahead_planner.report.verdict import sentence
from lookahead_planner.tasks.base import Task
from lookahead_planner.tasks.file import SHIPPED
from lookahead_planner.tasks.grid import GridTask
from lookahead_planner.tasks.gym import ContinuousTask, GymTask
from lookahead_planner.tasks.robot import RobotTask

AHEAD, STARTS = 25, 2000


class Score(NamedTuple):
    """errors: (AHEAD,), from one step ahead on; NaN past the longest stretch that there is.

    motion: the same for a guess that nothing moves. drift: as in `ModelCheck`,
    from each start, on the run's clock.
    """

    label: str
    errors: Doubles
    motion: Doubles | None = None
    drift: Series | None = None


def own_model(run: Run) -> Path | None:
    """The file with the recorded hash: where it was, here, beside the bag, or among ours."""
    if run.about and run.about.model and not run.asked("learn"):
        recorded = Path(run.about.model)
        for folder in (recorded.parent, Path(), run.path.resolve().parent, SHIPPED):
            with suppress(OSError, ValueError):
                file = folder / recorded.name
                usable = file.is_file() and file.stat().st_size < MAX_BYTES
                if usable and file_hash(file) == run.about.model_sha256:
                    return file
    return None


def score_models(run: Run, files: dict[str, Path]) -> list[Score]:
    """files: by label. A run that is too short or too thin for it gets a note."""
    if not run.task or (run.robot and not run.recording):
        raise LookaheadError(" ".join([f"no model can be scored on {run.path}.", *run.notes]))
    models: dict[str, AnyModel] = {name: load_model(file, run.task) for name, file in files.items()}
    try:
        recording, scores = run.recording() if run.recording else None, []
    except LookaheadError as error:
        run.notes.append(sentence(str(error).replace("to control with", "to score a model on")))
        return []
    with np.errstate(all="ignore"):
        for label, model in models.items():
            if isinstance(model, GridModel):
                scores.append(Score(label, _grid_errors(run, model)))
            elif not isinstance(run.task, GridTask):
                depth = model.dynamics.depth
                if isinstance(run.task, GymTask):
                    stretches = _environment_stretches(run, run.task, depth, model.hold)
                else:
                    assert recording
                    stretches = _joint_stretches(
                        run, run.task, unwound(recording, run.task), model, depth
                    )
                scores.append(_unroll(label, model, run.task, depth, *stretches))
    return scores


def score_plans(run: Run) -> Score | None:
    """Later decisions change a plan, so this is an upper bound on the model's error."""
    if not (run.plans and run.robot):
        return None
    squares, counts = np.zeros((2, AHEAD))
    for name, joint in run.robot.joints.items():
        series = run.positions[name]
        actual = Series(run.clock.at(series.times), series.values)
        for plan in (plan for plan in run.plans if name in plan.positions):
            times = plan.times[1 : AHEAD + 1]
            miss = actual.at(times + 1e-6) - plan.positions[name][1 : AHEAD + 1]
            known = np.flatnonzero(np.isfinite(miss) & (times < actual.times[-1] + 1e-6))
            squares[known] += shortest(miss[known], joint.continuous) ** 2
            counts[known] += 1
    return Score("the plans", np.sqrt(squares / np.where(counts, counts, np.nan)))


def _some(starts: Any) -> Any:
    return starts[:: len(starts) // STARTS + 1]


def _joint_stretches(run: Run, task: Task, recording: Recording, model: Model, depth: int) -> Any:
    """Times, (n, steps + 1); states; actions, (n, steps, actions); and which steps are known."""
    period, delay = 1 / task.rate, model.delay
    starts = _some(step_starts(recording, period, delay))
    times = starts[:, None] + period * np.arange(-depth, AHEAD + 1)
    known = recording.usable(times[:, :-1], period, delay)
    known &= ~run.in_stale_span(times[:, 1:], period)
    return times, recording.states(times), recording.mean_commands(times - delay, model.lag), known


def _environment_stretches(run: Run, task: GymTask, depth: int, hold: int) -> Any:
    """The same, in steps of a model that holds its action. In a run that never did, its mean."""
    rows, inside = _windows(run, depth * hold, AHEAD * hold)
    observed = next(iter(run.positions.values()))
    seen = observed.rows(run.steps[rows])
    seen = np.column_stack([seen[:, :1], seen + 1]).clip(0, len(observed.times) - 1)
    states = np.stack([series.values[seen] for series in run.positions.values()], -1)
    sent = np.stack([series.at(run.steps[rows]) for series in run.commands.values()], -1)
    if (first := task.spaces.first) is not None:
        sent = 1.0 * (sent == first + np.arange(task.spaces.limits.shape[1]))
    known = (inside & (np.diff(seen) == 1)).reshape(len(rows), -1, hold).all(2)
    sent = sent.reshape(*known.shape, hold, -1)
    held = known & ~np.ptp(sent, axis=2).any(-1)
    known = held if held[:, depth].any() else known
    return run.clock.times[seen[:, ::hold]], states[:, ::hold], sent.mean(2), known


def _windows(run: Run, before: int, after: int) -> Any:
    """Steps in a row from some starts, and whether each is in the same episode as its start."""
    starts = _some(np.arange(len(run.steps)))[:, None]
    rows = starts + np.arange(-before, after)
    first, others = (np.searchsorted(run.episodes, k, "right") for k in (starts, rows))
    return rows.clip(0, len(run.steps) - 1), (first == others) & (rows < len(run.steps))


def _unroll(label: str, model: Model, task: ContinuousTask, depth: int, *stretches: Any) -> Score:
    (times, states, actions, known), wraps, size = stretches, task.wraps, len(task.wraps)
    changes, known = shortest(np.diff(states, axis=1), wraps), np.cumprod(known, 1)[:, depth:] > 0
    past = [part[:, k] for k in reversed(range(depth)) for part in (changes, actions)]
    path = [np.hstack([states[:, depth], *past])]
    turns = Turns(task)
    for k in range(depth, depth + AHEAD):
        path.append(turns.step(model.dynamics.next_states, path[-1], actions[:, k]))
    moved = np.stack(path[1:], 1)[..., :size] - states[:, depth, None]
    true = changes[:, depth:].cumsum(1)
    judged = size // 2 if isinstance(task, RobotTask) else size  # positions, which have one unit

    def rms(misses: Doubles) -> Doubles:
        squares = np.square(shortest(misses, wraps)[..., :judged]).mean(-1)
        return np.asarray(np.sqrt(np.where(known, squares, 0).sum(0) / known.sum(0)))

    seen = known[:, DRIFT_STEPS - 1]
    mean, expected = (part[seen, DRIFT_STEPS - 1] / DRIFT_STEPS for part in (true, moved))
    drift = np.abs(how_far_off(mean - expected, expected, model.far)).max(1)
    return Score(label, rms(true - moved), rms(true), Series(times[seen, depth], drift))


def _grid_errors(run: Run, model: GridModel) -> Doubles:
    """The share of predicted grids that are wrong anywhere."""
    from lookahead_planner.blocks.rollout import GridRollout

    rows, inside = _windows(run, 0, AHEAD)
    seen = run.images.rows(run.steps[rows])
    actions = run.commands["action"].at(run.steps[rows]).astype(int)
    inside &= (seen + 1 < len(run.images.times)) & (actions >= 0) & (actions < model.actions)
    cells, known = read_cells("image", run.images.values, model.tiles), np.cumprod(inside, 1)
    rollout = GridRollout(model, cells.shape[1:])
    grids, wrong = rollout.pack(cells[seen[:, 0]]), np.zeros(AHEAD)
    for k in range(AHEAD):
        grids = rollout.step(grids, actions[:, k] * known[:, k])
        true = cells[(seen[:, k] + 1) * known[:, k]]
        wrong[k] = (rollout.unpack(grids) != true).any((1, 2)) @ known[:, k]
    return np.asarray(wrong / known.sum(0))
