"""Rigs that have to swing, each explored and learned with a URDF that is wrong."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.runs import ours, trained
from benchmarks.timing import Row, Timed, duration
from benchmarks.uptime import uptime
from lookahead_planner.planner import DEADLINE_SHARE
from lookahead_planner.rollout.cores import available_cores
from lookahead_planner.tasks.file import SHIPPED, load_task
from lookahead_planner.tasks.robot import Simulation

# Ours, and the best on RealAIGym's leaderboard.
UPTIMES = {"acrobot": (0.78, 0.658), "pendubot": (0.82, 0.799)}
# What `lookahead train` finds in DFKI's recordings of the real rig, with the longest likely delay.
REAL_RIG = Simulation(
    friction={"shoulder": 0.27, "elbow": 0.16},
    damping={"elbow": 0.002},
    delay=0.008,
    position_noise=0.00012,
    position_step=0.000381,
    velocity_noise=0.14,
)


def records(seeds: int | None, models: int | None) -> Iterator[Row]:
    """The seeds are shared among the models, each of which comes of its own exploring."""
    for name, (target, record) in UPTIMES.items():
        task, scores, timed = load_task(name), [], Timed(lambda act, state: act(state))
        for number, group in _groups(seeds or 20, models or 4):
            planner = trained(task, number)
            for seed in group:
                planner.reset()
                scores.append(uptime(task, partial(timed, planner.act), seed))
        mean, deadline = np.mean(scores), DEADLINE_SHARE / task.rate
        measured = f"{mean:.3f} ({min(scores):.3f} to {max(scores):.3f})"
        what = f"`{name}`: uptime, mean of {len(scores)} seeds"
        yield Row(what, f"{target} (record {record})", measured, mean >= target)
        late = np.greater(timed.seconds, deadline)
        yield Row(
            f"`{name}`: a decision",
            f"within {duration(deadline)}",
            f"{timed}; {late.sum()} of {len(late):,} took longer",
            not late.any(),
        )


def real_rig(seeds: int | None, models: int | None) -> Iterator[Row]:
    for name in UPTIMES:
        task = load_task(name).model_copy(update={"simulation": REAL_RIG})
        groups = _groups(seeds or 20, models or 4)
        results = [ours(task, trained(task, number), group) for number, group in groups]
        settling = np.concatenate([result.each("settling") for result in results])
        good, count = sum(result.good for result in results), len(settling)
        yield Row(
            f"`{name}` with the real rig's friction, delay and noise",
            f"{count} of {count}",
            f"{good} of {count}, up in {np.median(settling):.1f} s at the median",
            good == count,
        )


def furuta(urdf: Path | None, seeds: int | None, models: int | None) -> Iterator[Row]:
    """By the commands that a user types. Each seed draws other masses too."""
    written, count = _lookahead("init", (urdf or SHIPPED / "furuta.urdf").resolve()), seeds or 50
    for what, differs in (("as `init` writes it", False), ("unlike its URDF", True)):
        with ThreadPoolExecutor(available_cores()) as pool:
            runs = list(pool.map(partial(_learned, written, differs, count), range(models or 5)))
        good = [sum(run["success"]) for run in runs]
        crossed = sum(not inside for run in runs for inside in run["inside_limits"])
        measured = f"{', '.join(map(str, good))}; {crossed} crossed a limit"
        yield Row(f"Furuta pendulum, {what}", f"{count} each", measured, min(good) == count)


def _learned(written: str, differs: bool, episodes: int, seed: int) -> dict:
    keys = yaml.safe_load(written)
    if differs:  # as the shipped one does
        names = dict(zip(load_task("furuta").joints, keys["joints"], strict=True))
        flaws = load_task("furuta").simulation.model_dump(exclude_defaults=True, exclude={"urdf"})
        for key in ("rotor", "friction"):
            flaws[key] = {names[name]: value for name, value in flaws[key].items()}
        keys["simulation"] |= flaws | {"seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        task, model = Path(folder, "task.yaml"), Path(folder, "model.safetensors")
        task.write_text(yaml.safe_dump(keys, sort_keys=False) if differs else written)
        _lookahead("train", task, "--seed", seed, "--out", model)
        chosen = f"{seed * episodes}:{(seed + 1) * episodes}"
        return json.loads(_lookahead("eval", task, "--model", model, "--seeds", chosen, "--json"))


def _lookahead(*arguments: object) -> str:
    command = [str(Path(sys.executable).with_name("lookahead")), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def _groups(seeds: int, models: int) -> Iterator[tuple[int, list[int]]]:
    return enumerate(group.tolist() for group in np.array_split(range(seeds), min(models, seeds)))
