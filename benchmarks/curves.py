"""The table and the curves of learning the small tasks."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import learning, model_free
from benchmarks.timing import Row
from benchmarks.trials import run_trials

SEEDS = range(10, 20)  # the defaults were chosen on others
OURS = ["swingup", "cartpole", *learning.ENVIRONMENTS]


def jobs() -> dict[str, tuple]:
    """By "name seed", or "name peer". The peer takes minutes for a seed, so it gets one."""
    peers = {
        f"{n} peer": (model_free.trial, n, 0, learning.ENVIRONMENTS[n][1]) for n in model_free.ZOO
    }
    return peers | {f"{n} {seed}": (learning.trial, n, seed) for seed in SEEDS for n in OURS}


def curves(plot: Path | None, path: Path | None) -> Iterator[Row]:
    results = run_trials(jobs(), path)

    def row(what, target, name, key, met, form="g"):
        values = [results[f"{name} {seed}"][key] for seed in SEEDS]
        words = "{0:{3}} ({1:{3}} to {2:{3}})".format(
            np.median(values), min(values), max(values), form
        )
        if key == "return" and (peer := results.get(f"{name} peer")):
            kind, steps, _ = model_free.ZOO[name]
            words += f"; {kind.__name__}: {peer['return']:.1f} after {steps:,}"
        return Row(what, target, words, met(np.median(values), max(values)))

    sac = results["Pendulum-v1 peer"]["return"]
    yield row(
        "`swingup`: step from which it stays up",
        "90; all by 200",
        "swingup",
        "upright",
        lambda m, worst: m <= 90 and worst <= 200,
    )
    yield row(
        "its regret after 1,000 steps",
        "under 3%",
        "swingup",
        "regret",
        lambda m, _: m < 0.03,
        ".1%",
    )
    yield row(
        "steps to hold again, knocked down and half as heavy again",
        "150",
        "swingup",
        "again",
        lambda m, _: m <= 150,
    )
    yield row(
        "`cartpole` after 15 s: successes in 10",
        "holds",
        "cartpole",
        "successes",
        lambda m, _: m >= 9,
    )
    for name, target, key, met in [
        ("Pendulum-v1", "over SAC's", "return", lambda m, _: m > sac),
        ("MountainCarContinuous-v0", "over 90", "return", lambda m, _: m > 90),
        ("CartPole-v1", "500", "return", lambda m, _: m >= 500),
        ("CartPole-v1", "20,000 steps", "endless", lambda m, _: m >= 20_000),
        ("Acrobot-v1", "over -100", "return", lambda m, _: m > -100),
        ("RollingBall-v0", "95 of 100", "successes", lambda m, _: m >= 95),
        ("PendulumAngle-v0", "95 of 100", "successes", lambda m, _: m >= 95),
    ]:
        what = {"endless": "with no time limit"}.get(key, key)
        steps = learning.ENVIRONMENTS[name][0]
        yield row(
            f"`{name}` after {steps:,} steps: {what}",
            target,
            name,
            key,
            met,
            ".1f" if key == "return" else "g",
        )
    longest = max(results[f"{name} {seed}"]["seconds"] for name in OURS for seed in SEEDS)
    yield Row(
        "longest run, with its test, on one core", "10 minutes", f"{longest:.0f} s", longest < 600
    )
    if plot:
        draw(plot, results)


def draw(path: Path, results: dict[str, dict]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 6), layout="constrained")
    for axes, (name, (steps, _)) in zip(
        figure.subplots(2, 3).flat, learning.ENVIRONMENTS.items(), strict=True
    ):
        grid = np.geomspace(200, steps, 40)
        ours = [learning.smoothed(results[f"{name} {seed}"]["curve"], grid) for seed in SEEDS]
        low, middle, high = np.quantile(ours, [0.1, 0.5, 0.9], axis=0)
        axes.fill_between(grid, low, high, alpha=0.25, linewidth=0)
        axes.plot(grid, middle, label="Lookahead Planner")
        if peer := results.get(f"{name} peer"):
            kind, steps, _ = model_free.ZOO[name]
            grid = np.geomspace(200, steps, 80)
            axes.plot(grid, learning.smoothed(peer["curve"], grid), "tab:red", label=kind.__name__)
        axes.set(title=name, xscale="log", xlabel="steps", ylabel="return while learning")
        axes.grid(alpha=0.3)
        axes.minorticks_off()
        axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=90)


def live() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("lookahead"), "run", "swingup", "--learn"]
        words = ["--steps", "1200", "--bag", f"{folder}/bag", "--json"]
        result = json.loads(subprocess.check_output([*command, *words], stderr=subprocess.DEVNULL))
    missed, decisions = result["missed_deadlines"], result["decisions"]
    yield Row(
        "deadlines missed, learning in real time at 20 Hz",
        "under 1%",
        f"{missed} of {decisions:,}, with {result['swaps']} new models",
        missed < decisions / 100 and result["success"],
    )
