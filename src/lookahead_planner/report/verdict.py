"""Was it the sensors, the timing, the model or the plan?"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from lookahead_planner.faults import Kind
from lookahead_planner.report.outcome import Outcome
from lookahead_planner.report.run import Run, Series

# The timing is at fault if this share of the decisions, and at least this many, were late.
LATE_SHARE, FEWEST_LATE = 0.05, 3
# The model is at fault if it is this far off, as `how_far_off` counts, in this share of a stretch.
OFF, OFF_SHARE, STRETCH = 0.25, 0.4, 25
# A stop this soon after a stale spell follows from it.
AFTERMATH_SECONDS = 1.0
# The cause that a kind of fault is listed under; any other is just a stop.
CAUSES = {
    Kind.SENSOR: "sensor",
    Kind.CLOCK: "sensor",
    Kind.TIMING: "timing",
    Kind.MODEL: "model",
    Kind.CONTROLLER: "controller",
    Kind.RIVAL: "rival",
    Kind.LIMIT: "limit",
    Kind.COLLISION: "collision",
}
BLAMED = ("sensor", "timing", "model", "controller", "plan")
HEADLINES = {"rival": "Something else used the robot's topics.", "limit": "A limit was crossed."}
HEADLINES |= {"collision": "The robot was stopped for a collision."}


class Finding(NamedTuple):
    """cause: one of `CAUSES`, or `plan`, or `stop`."""

    cause: str
    words: str


class Verdict(NamedTuple):
    """findings: none for a good run. remarks: what was found in order, or could not be judged."""

    headline: str
    findings: list[Finding]
    remarks: list[str]


def judge(run: Run, outcome: Outcome, drift: Series | None) -> Verdict:
    """drift: the model's errors on the run's clock, if they are known."""
    if not len(run.steps):
        words = f"The planner's last status was: {sentence(run.status or 'none')}"
        return Verdict("The planner never acted.", [Finding("stop", words)], [])
    stops: dict[str, list[str]] = defaultdict(list)
    for when, kind, words in run.stops:
        time, cause = run.clock.at(np.array([when])), CAUSES.get(kind, "stop") if kind else "stop"
        # A planner that is held up, or has a rival, sees bad states for that reason.
        stale = cause not in ("timing", "rival") and run.in_stale_span(time, AFTERMATH_SECONDS)[0]
        stops["sensor" if stale else cause].append(f"Stopped at {time[0]:.2f} s: {sentence(words)}")
    misled = stops["rival"] or stops["controller"]  # the model was not given the true commands
    checks = {
        "sensor": _sensor(run),
        "timing": _timing(run),
        "model": _model(run, None if misled else drift),
        "controller": (False, ""),
        "rival": (False, ""),
        "limit": _limit(outcome),
        "collision": (False, ""),
        "stop": (False, ""),
    }
    findings, remarks = [], []
    for cause, (bad, words) in checks.items():
        if bad or stops[cause]:
            more = [f"There were {len(stops[cause])} such stops."] * (len(stops[cause]) > 1)
            findings.append(Finding(cause, " ".join([words] * bad + stops[cause][:1] + more)))
        elif words:
            remarks.append(words)
    stopped = "The robot was stopped."
    if run.unfinished and run.about and run.status.split(";")[0] in ("enabled", ""):
        words = "The bag ends in mid-control: the process was killed, or the power or disk failed."
        findings.append(Finding("stop", words))
        stopped = stopped if run.stops else "The recording breaks off."
    bad, words = _plan(run, outcome, bool(findings))
    findings += [Finding("plan", words)] * bad
    remarks = [words] * bool(words and not bad) + remarks
    causes = [finding.cause for finding in findings]
    blamed = " and ".join(f"the {cause}" for cause in causes if cause in BLAMED)
    parts = [HEADLINES[cause] for cause in causes if cause in HEADLINES]
    headline = " ".join([*parts, f"It was {blamed}."] if blamed else parts)
    return Verdict(headline or (stopped if findings else "No fault found."), findings, remarks)


def sentence(words: str) -> str:
    return words if words.endswith((".", "?")) else f"{words}."


def duration(seconds: float) -> str:
    size, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * size:.3g} {unit}" if seconds < 1000 else f"{seconds:,.0f} s"


def _sensor(run: Run) -> tuple[bool, str]:
    if not len(run.stale):
        return False, ""
    start, end = max(run.stale, key=lambda span: span[1] - span[0])
    others = f", the longest of {len(run.stale):,} such spells" * (len(run.stale) > 1)
    return True, (
        f"The states were stale for {duration(end - start)} from {start:.2f} s on{others}. "
        "Check their driver and the network."
    )


def _limit(outcome: Outcome) -> tuple[bool, str]:
    return (True, f"At its worst, {outcome.crossing}.") if outcome.crossing else (False, "")


def late_decisions(run: Run) -> tuple[int, int]:
    """How many missed their deadline or, in real time, their period; and out of how many."""
    if not (timed := np.isfinite(run.missed)).any():
        return run.counted
    paced = run.robot and not run.asked("lockstep")
    slow = run.decision_times[timed] > (1 / run.task.rate if run.task and paced else np.inf)
    return int(np.count_nonzero(run.missed[timed] + slow)), int(timed.sum())


def _timing(run: Run) -> tuple[bool, str]:
    (count, total), deadline = late_decisions(run), run.deadline or np.inf
    if not total:
        return False, "The bag has no decision times to judge."
    limit = f"a deadline of {duration(deadline)}" if deadline < np.inf else "no deadline"
    words = f"{count:,} of {total:,} decisions were late, with {limit}."
    if np.isfinite(run.decision_times).any():
        words += f" One takes {duration(float(np.nanmedian(run.decision_times)))}."
    if count < max(FEWEST_LATE, LATE_SHARE * total):
        return False, words
    return (
        True,
        f"{words} Allow more time, lower the rate, or use fewer samples or a shorter horizon.",
    )


def _model(run: Run, drift: Series | None) -> tuple[bool, str]:
    if drift is None:
        return False, ""
    errors = drift.values[~run.in_stale_span(drift.times, AFTERMATH_SECONDS)]
    if run.asked("learn"):  # it is bound to be off at first
        errors = errors[len(errors) * 3 // 4 :]
    if len(errors) < STRETCH // 2:
        return False, "The run is too short to judge the model by."
    off = errors > OFF
    if np.convolve(off, np.ones(STRETCH), "same").max() < OFF_SHARE * STRETCH:
        return False, f"The model predicted {1 - off.mean():.0%} of the steps well."
    return True, (
        f"The model's predictions were well off in {off.mean():.0%} of the steps. The robot is "
        "blocked, or is not the one that it learned; if so, train again with this bag."
    )


def _plan(run: Run, outcome: Outcome, explained: bool) -> tuple[bool, str]:
    if outcome.crossing:
        return False, ""
    if outcome.reached is None or outcome.reached:
        return False, "Control ended at its goal." if outcome.reached else ""
    if outcome.miss:
        return not explained, sentence(outcome.miss)
    words = f"Control ended with {outcome.distance:.0f} of the target's cells empty."
    if outcome.worst:
        words = f"At the end, '{outcome.worst}' was up to {outcome.distance:.3g} from its goal."
    if explained:
        return False, words
    advice = "It may need more time, a longer horizon, or a model trained for this goal and cost."
    if (outcome.saturated or 0) > 0.5:
        advice += f" A command was at its limit in {outcome.saturated:.0%} of the steps."
    return True, f"{words} {advice if outcome.worst else 'It may need more steps or a wider beam.'}"
