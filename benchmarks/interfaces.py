"""Time each command and each Python call on a small input and a large one."""

import math
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.reports import measure
from benchmarks.timing import Row, Timed, duration
from lookahead_planner import Planner
from lookahead_planner.tasks.file import load_task


def chain(path: Path, joints: int) -> Path:
    limit = '<limit lower="-1" upper="1" effort="9" velocity="1"/>'
    parts = [
        f'<link name="l{k + 1}"/><joint name="j{k}" type="revolute">{limit}'
        f'<parent link="l{k}"/><child link="l{k + 1}"/></joint>'
        for k in range(joints)
    ]
    path.write_text(f'<robot name="r"><link name="l0"/>{"".join(parts)}</robot>')
    return path


def _commands(folder: Path) -> Iterator[Row]:
    def explored(steps: int) -> list:
        return [
            "run",
            "arm",
            "--explore",
            "--lockstep",
            "--steps",
            steps,
            "--bag",
            folder / str(steps),
        ]

    def run(steps: int) -> list:
        return ["run", "swingup", "--lockstep", "--steps", steps, "--bag", folder / f"r{steps}"]

    for what, sizes, words in (
        ("`init`, joints", (2, 256), lambda n: ["init", chain(folder / "r.urdf", n)]),
        ("`run swingup --lockstep`, steps", (200, 20_000), run),
        ("`run arm --explore --lockstep`, steps", (3600, 36_000), explored),
        ("`train arm BAG`, steps", (3600, 36_000),
            lambda n: ["train", "arm", folder / str(n), "--out", folder / f"m{n}"]),
        ("`eval swingup`, seeds", (10, 1000), lambda n: ["eval", "swingup", "--seeds", f"0:{n}"]),
        ("`eval blockworld`, seeds", (10, 100),
            lambda n: ["eval", "blockworld", "--seeds", f"0:{n}"]),
    ):  # fmt: skip
        each = ["{:,}: {:.1f} s, {:.0f} MB".format(n, *measure(*words(n))) for n in sizes]
        yield Row(what, "", "; ".join(each))


def _timed(function, count: int) -> str:
    timed = Timed(function)
    for k in range(count):
        timed(k)
    return f"{duration(timed.median)} (mean {duration(timed.mean)})"


def _calls() -> Iterator[Row]:
    for name in ("swingup", "arm"):
        planner, size = Planner.load(name, deadline=math.inf), len(load_task(name).wraps)
        one, many = np.full(size, 0.1), np.random.default_rng(0).uniform(-1, 1, (1000, size))
        calls = {
            "load": lambda k, name=name: Planner.load(name),
            "act on 1,000 states": lambda k, p=planner, x=many: p.act(x),
            "act": lambda k, p=planner, x=one: p.act(x),
            "act and plan": lambda k, p=planner, x=one: (p.act(x), p.plan),
            "reset": lambda k, p=planner: p.reset(),
            "set_goal": lambda k, p=planner, n=size // 2: p.set_goal([0.01 * k] * n),
        }
        words = [f"{what} {_timed(call, 21)}" for what, call in calls.items()]
        yield Row(f"`Planner` for `{name}`", "", "; ".join(words))


def interfaces() -> Iterator[Row]:
    yield from _calls()
    with TemporaryDirectory() as folder:
        yield from _commands(Path(folder))
