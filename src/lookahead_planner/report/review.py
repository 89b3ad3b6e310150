"""Everything that a report says of one bag."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lookahead_planner.bags.selection import Topics
from lookahead_planner.errors import LookaheadError
from lookahead_planner.model import DRIFT_STEPS
from lookahead_planner.model_file.file import task_of_model
from lookahead_planner.report.load import load_run
from lookahead_planner.report.outcome import Outcome, outcome_of
from lookahead_planner.report.run import Run, Series
from lookahead_planner.report.scoring import Score, own_model, score_models, score_plans
from lookahead_planner.report.verdict import Verdict, duration, judge, late_decisions, sentence
from lookahead_planner.tasks.keys import AnyTask

OWN = "the run's model"
SHOWN_AHEAD = 10


@dataclass(frozen=True)
class Review:
    """drift: the model's error at each step, on the run's clock."""

    run: Run
    outcome: Outcome
    scores: list[Score]
    drift: Series | None
    verdict: Verdict

    def figures(self) -> dict[str, str]:
        """In words, by name. What is not known is left out."""
        run, outcome = self.run, self.outcome
        steps = f"{len(run.steps):,} step{'s' * (len(run.steps) != 1)}"
        rows = {"length": steps if run.stepwise else f"{steps} in {duration(run.end)}"}
        if np.isfinite(outcome.episode_costs).any():
            several = f", the mean of {len(run.episodes):,} episodes" * (len(run.episodes) > 1)
            rows["cost"] = f"{outcome.episode_costs.mean():,.2f}{several}"
        if outcome.ending.reached is not None:
            rows["ends at its goal"] = "yes" if outcome.ending.reached else "no"
        if run.clearance:
            rows["least clearance"] = f"{run.clearance[0] * 1e3:.1f} mm, between {run.clearance[1]}"
        if outcome.saturated is not None:
            rows["steps with a command at a limit"] = f"{outcome.saturated:.0%}"
        if np.isfinite(run.decision_times).any():
            usual, worst = np.nanquantile(run.decision_times, [0.5, 1])
            rows["a decision"] = f"{duration(usual)}, at worst {duration(worst)}"
        if (late := late_decisions(run))[1]:
            rows["late decisions"] = "{:,} of {:,}".format(*late)
        for score in self.scores:
            if np.isfinite(error := score.errors[SHOWN_AHEAD - 1]):
                rows[f"error of {score.label}, {SHOWN_AHEAD} steps ahead"] = f"{error:.3g}"
        rows["safety stops"] = f"{len(run.stops):,}"
        if run.about:
            rows["dropped messages"] = f"{run.dropped:,}"
            if run.about.model:
                rows["model"] = (
                    f"{Path(run.about.model).name}, SHA-256 {run.about.model_sha256[:12]}"
                )
        return rows


def review(path: Path, topics: Topics, task: AnyTask | None, model: Path | None) -> Review:
    """task: in place of the bag's own. model: one to score besides the run's."""
    run = load_run(path, topics, task, partial(task_of_model, model) if model else None)
    own = own_model(run) if len(run.steps) else None
    files = ({OWN: own} if own else {}) | ({model.name: model} if model else {})
    scores = []
    try:
        scores = score_models(run, files) if files else []
    except LookaheadError as error:
        if model:
            raise
        run.notes.append(f"Its model was not scored: {sentence(str(error))}")
    if (
        len(run.steps)
        and not files
        and (run.about is None or (run.about.model and not run.asked("learn")))
    ):
        run.notes.append("Its model is not at hand; name one with --model to have it scored.")
    run.notes[:] = [note.replace(str(path), run.name) for note in run.notes]  # no folders on a page
    checked = np.isfinite(run.drifts)
    drift = Series(run.clock.at(run.steps[checked]), run.drifts[checked])
    # What the planner measured counts. A model that is only on trial is not to blame for the run.
    judged = drift if checked.any() else scores[0].drift if scores and not run.about else None
    if own and scores and checked.any() and run.smoothed:
        judged = _borne_out(drift, scores[0].drift, run)
    outcome, plans = outcome_of(run), score_plans(run)
    return Review(
        run, outcome, [*scores, plans] if plans else scores, judged, judge(run, outcome, judged)
    )


def _borne_out(drift: Series, scored: Series | None, run: Run) -> Series:
    """The planner's misses, cut to those that the model makes on the same steps of the bag.

    A planner that is held up checks its model on states that are off the spline's knots.
    """
    if not (scored and len(scored.times) and run.task):
        return drift
    times = scored.times + DRIFT_STEPS / run.task.rate
    rows = times.searchsorted(drift.times).clip(max=len(times) - 1)
    near = np.abs(times[rows] - drift.times) < DRIFT_STEPS / run.task.rate
    return Series(
        drift.times, np.where(near, np.fmin(drift.values, scored.values[rows]), drift.values)
    )
