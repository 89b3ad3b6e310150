"""Was it the sensors, the timing, the model or the plan?"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from lookahead_planner.arrays import Doubles, Mask
from lookahead_planner.faults import Kind
from lookahead_planner.report.outcome import Outcome
from lookahead_planner.report.run import Run, Series

# The timing is at fault if this share of the decisions, and at least this many, were late.
LATE_SHARE, FEWEST_LATE = 0.05, 3
# The model is at fault if it is this far off, as `how_far_off` counts, in this share of a stretch.
OFF, OFF_SHARE, STRETCH = 0.25, 0.4, 25
# One that is off in less than this share of all steps, and recovers, is that of the right robot.
MOSTLY_RIGHT = 0.2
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
HEADLINES = {
    "sensor": "The robot's states were stale or bad {}.",
    "timing": "The planner was late {}.",
    "model": "The model's predictions were wrong {}.",
    "controller": "The robot's controller failed {}.",
    "rival": "Something else used the robot's topics {}.",
    "limit": "A limit was crossed {}.",
    "collision": "The robot was stopped for a collision {}.",
    "stop": "The robot was stopped {}.",
    "plan": "Control ended {}, and had not settled at its goal.",
}

# A start and an end on the run's clock.
Span = tuple[float, float]


class Check(NamedTuple):
    """span: when it went wrong; None if it did not."""

    words: str = ""
    span: Span | None = None


class Finding(NamedTuple):
    """cause: a key of `HEADLINES`."""

    cause: str
    words: str
    span: Span


class Verdict(NamedTuple):
    """findings: none for a good run. remarks: what was found in order, or could not be judged."""

    headline: str
    findings: list[Finding]
    remarks: list[str]


def judge(run: Run, outcome: Outcome, drift: Series | None) -> Verdict:
    """drift: the model's errors on the run's clock, if they are known."""
    if not len(run.steps):
        words = f"The planner's last status was: {sentence(run.status or 'none')}"
        return Verdict("The planner never acted.", [Finding("stop", words, (0, run.end))], [])
    stops = _stops(run)
    misled = stops["rival"] or stops["controller"]  # the model was not given the true commands
    checks = {"sensor": _sensor(run), "timing": _timing(run), "limit": _limit(run, outcome)}
    checks["model"] = _model(run, None if misled else drift)
    findings, remarks = [], []
    for cause in HEADLINES:
        check, own = checks.get(cause, Check()), stops[cause]
        if failed := [each for each in (check, *own[:1]) if each.span]:
            more = [f"There were {len(own)} such stops."] * (len(own) > 1)
            words = " ".join([each.words for each in failed] + more)
            findings.append(Finding(cause, words, failed[0].span or (0, 0)))
        elif check.words:
            remarks.append(check.words)
    headlines = [_headline(run, finding) for finding in findings]
    if run.unfinished and run.about and run.status.split(";")[0] in ("enabled", ""):
        words = "The bag ends in mid-control: the process was killed, or the power or disk failed."
        findings.append(Finding("stop", words, (run.end, run.end)))
        headlines.append(f"The recording breaks off at {run.when(run.end)}.")
    words, span = _plan(run, outcome, bool(findings))
    if span:
        findings.append(Finding("plan", words, span))
        headlines.append(_headline(run, findings[-1]))
    elif words:
        remarks.insert(0, words)
    return Verdict(" ".join(headlines) or "No fault found.", findings, remarks)


def _headline(run: Run, finding: Finding) -> str:
    start, end = map(run.when, finding.span)
    return HEADLINES[finding.cause].format(
        f"at {end}" if start == end else f"from {start} to {end}"
    )


def _stops(run: Run) -> dict[str, list[Check]]:
    """By cause."""
    stops: dict[str, list[Check]] = defaultdict(list)
    for received, kind, words in run.stops:
        time, cause = float(run.clock.at(received)), CAUSES.get(kind, "stop") if kind else "stop"
        # A planner that is held up, or has a rival, sees bad states for that reason.
        if cause not in ("timing", "rival") and run.in_stale_span(
            np.array(time), AFTERMATH_SECONDS
        ):
            cause = "sensor"
        stops[cause].append(Check(f"Stopped at {run.when(time)}: {sentence(words)}", (time, time)))
    return stops


def sentence(words: str) -> str:
    return words if words.endswith((".", "?")) else f"{words}."


def duration(seconds: float) -> str:
    size, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * size:.3g} {unit}" if seconds < 1000 else f"{seconds:,.0f} s"


def _sensor(run: Run) -> Check:
    if not len(run.stale):
        return Check()
    start, end = max(run.stale.tolist(), key=lambda span: span[1] - span[0])
    others = f", the longest of {len(run.stale):,} such spells" * (len(run.stale) > 1)
    words = f"The states were stale for {duration(end - start)} from {run.when(start)} on{others}."
    if start >= run.clock.times[-1]:
        words = f"No state came after {run.when(start)}."
    return Check(f"{words} Check their driver and the network.", (start, end))


def _limit(run: Run, outcome: Outcome) -> Check:
    """Its span is the stretch outside the limits that has the worst value."""
    if not (crossing := outcome.crossing):
        return Check()
    series = (run.positions if crossing.quantity == "position" else run.velocities)[crossing.joint]
    worst = np.nanargmin(np.abs(series.values - crossing.value))
    inside = np.flatnonzero(series.values.clip(*crossing.limits) == series.values)
    first = inside[inside < worst].max(initial=-1) + 1
    last = inside[inside > worst].min(initial=len(series.times)) - 1
    return Check(f"At its worst, {crossing}.", _span(run.clock.at(series.times[[first, last]])))


def _span(times: Doubles) -> Span:
    return float(times[0]), float(times[-1])


def _late(run: Run) -> Mask:
    """(steps,): whether a decision missed its deadline or, in real time, its period."""
    paced = run.robot and not run.asked("lockstep")
    slow = run.decision_times > (1 / run.task.rate if run.task and paced else np.inf)
    return np.asarray((run.missed > 0) | slow)


def late_decisions(run: Run) -> tuple[int, int]:
    """How many were late, and out of how many."""
    timed = int(np.isfinite(run.missed).sum())
    return (int(_late(run).sum()), timed) if timed else run.counted


def _timing(run: Run) -> Check:
    (count, total), deadline = late_decisions(run), run.deadline or np.inf
    if not total:
        return Check("The bag has no decision times to judge.")
    limit = f"a deadline of {duration(deadline)}" if deadline < np.inf else "no deadline"
    words = f"{count:,} of {total:,} decisions were late, with {limit}."
    if np.isfinite(run.decision_times).any():
        words += f" One takes {duration(float(np.nanmedian(run.decision_times)))}."
    if count < max(FEWEST_LATE, LATE_SHARE * total):
        return Check(words)
    advice = "Allow more time, lower the rate, or use fewer samples or a shorter horizon."
    late = run.steps[_late(run)]
    return Check(f"{words} {advice}", _span(run.clock.at(late if len(late) else run.steps)))


def _model(run: Run, drift: Series | None) -> Check:
    """Its span is the first in which the model was off."""
    if drift is None:
        return Check()
    rows = np.flatnonzero(~run.in_stale_span(drift.times, AFTERMATH_SECONDS))
    if run.asked("learn"):  # it is bound to be off at first
        rows = rows[len(rows) * 3 // 4 :]
    if len(rows) < STRETCH // 2:
        return Check("The run is too short to judge the model by.")
    times, off = drift.times[rows], drift.values[rows] > OFF
    crowded = np.convolve(off, np.ones(STRETCH))[STRETCH // 2 :][: len(off)] >= OFF_SHARE * STRETCH
    if not crowded.any():
        return Check(f"The model predicted {1 - off.mean():.0%} of the steps well.")
    first = int(crowded.argmax())
    last = first + int(np.append(crowded[first:], False).argmin())
    near = slice(max(0, first - STRETCH // 2), last + STRETCH // 2)
    words = f"The model's predictions were well off in {off.mean():.0%} of the steps"
    if off.mean() < MOSTLY_RIGHT and not off[-STRETCH // 2 :].any():
        words += (
            ", and good before and after. Look at those moments for a push, a contact or a joint's "
            "stop, which no model foresees. If there was none, it has seen too little of such "
            "moves: explore for longer, and train on both bags."
        )
    else:
        words += (
            ". The robot is blocked, or is not the one that it learned; "
            "if so, train again with this bag."
        )
    return Check(words, _span(times[near][off[near]]))


def _plan(run: Run, outcome: Outcome, explained: bool) -> Check:
    ending = outcome.ending
    if outcome.crossing or ending.reached is None:
        return Check()
    if ending.reached or explained:
        return Check(sentence(ending.miss or "Control ended at its goal"))
    advice = "It may need more time, a longer horizon, or a model trained for this goal and cost."
    if ending.hurried:
        advice = "Give it more steps."
    elif run.stepwise:
        advice = "It may need more steps or a wider beam."
    elif run.figures.get("obstruction"):
        advice = ""
    elif (outcome.saturated or 0) > 0.5:
        advice += f" A command was at its limit in {outcome.saturated:.0%} of the steps."
    return Check(f"{sentence(ending.miss)} {advice}".strip(), (run.end, run.end))
