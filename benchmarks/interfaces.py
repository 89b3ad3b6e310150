"""Time each command and each Python call on a small input and a large one."""

import math
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import gymnasium
import numpy as np
import rclpy
from sensor_msgs.msg import JointState

from benchmarks.first_run import LOOKAHEAD
from benchmarks.reports import measure
from benchmarks.timing import Row, Timed, duration
from benchmarks.topics import ros, running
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

    def explained(command: str, steps: int) -> list:
        return [command, folder / f"r{steps}", "--out", folder / f"{command}{steps}.html"]

    steps = {}
    measure("eval", "blockworld", "--seeds", 0)  # so that no row counts compiling
    for what, sizes, words in (
        ("`init`, joints", (2, 256), lambda n: ["init", chain(folder / "r.urdf", n)]),
        ("`run swingup --lockstep`, steps", (200, 20_000), run),
        ("`report` of that run", (200, 20_000), partial(explained, "report")),
        ("`repair` of that run", (200, 20_000), partial(explained, "repair")),
        ("`run arm --explore --lockstep`, steps", (3600, 36_000), explored),
        ("`train arm BAG`, steps", (3600, 36_000),
            lambda n: ["train", "arm", folder / str(n), "--out", folder / f"m{n}"]),
        ("`train Pendulum-v1`, steps", (500, 5000),
            lambda n: ["train", "Pendulum-v1", "--steps", n, "--out", folder / f"p{n}"]),
        ("`eval swingup`, seeds", (10, 1000), lambda n: ["eval", "swingup", "--seeds", f"0:{n}"]),
        ("`eval blockworld`, seeds", (10, 100),
            lambda n: ["eval", "blockworld", "--seeds", f"0:{n}"]),
    ):  # fmt: skip
        small, large = ((n, *measure(*words(n))) for n in sizes)
        steps[what] = (large[1] - small[1]) / (large[0] - small[0])
        yield Row(
            what, "", "; ".join("{:,}: {:.1f} s, {:.0f} MB".format(*x) for x in (small, large))
        )
    ours = steps["`run swingup --lockstep`, steps"]
    ratio = ours / steps["`eval swingup`, seeds"] * load_task("swingup").steps
    words = f"{ratio:.1f} times: {duration(ours)}"
    yield Row("a lockstep step over topics, against one in `eval`", "10 times", words, ratio <= 10)


def _beside_a_robot(folder: Path) -> Iterator[Row]:
    started, checked, task = [], [], folder / "robot.yaml"
    for joints in (2, 127):  # PyBullet takes 128 links
        urdf = chain(folder / "r.urdf", joints)
        task.write_bytes(subprocess.run([LOOKAHEAD, "init", urdf], capture_output=True).stdout)
        with ros(), running(LOOKAHEAD, "simulate", task, "--sim", "mock") as robot:
            start, node, states = perf_counter(), rclpy.create_node("listener"), []
            node.create_subscription(JointState, "joint_states", states.append, 1)
            while not states and robot.poll() is None:
                rclpy.spin_once(node, timeout_sec=0.1)
            started.append(f"{joints}: {perf_counter() - start:.1f} s")
            checked.append("{}: {:.1f} s, {:.0f} MB".format(joints, *measure("check", task)))
    yield Row("`simulate` to its first state, joints", "", "; ".join(started))
    yield Row("`check` of that robot", "", "; ".join(checked))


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
            "overrule": lambda k, p=planner, x=one: p.overrule(x[: len(x) // 2]),
            "reset": lambda k, p=planner: p.reset(),
            "set_goal": lambda k, p=planner, n=size // 2: p.set_goal([0.01 * k] * n),
        }
        words = [f"{what} {_timed(call, 101)}" for what, call in calls.items()]
        yield Row(f"`Planner` for `{name}`", "", "; ".join(words))


def _sized_calls() -> Iterator[Row]:
    arm, panda = (Planner.load(name, deadline=math.inf) for name in ("arm", "panda"))
    home = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785])
    rest, (place, _) = np.append(home, 0 * home), panda.tool_pose(home)

    def path(points: int, middle: np.ndarray) -> tuple:
        times = np.arange(points) / 10
        return times, middle + 0.05 * np.sin(times)[:, None]

    def balls(count: int) -> tuple:
        places = np.random.default_rng(0).uniform([1, -2, 0], [3, 2, 2], (count, 3)).tolist()
        return ({str(k): {"sphere": 0.02, "position": at} for k, at in enumerate(places)},)

    def then_act(call):
        return lambda *given: (call(*given), panda.act(rest))

    for what, sizes, call, arguments in (
        ("`predict`, steps", (10, 10_000), arm.predict, lambda n: (np.zeros(14), np.zeros((n, 7)))),
        ("`follow`, points", (20, 100_000), arm.follow, lambda n: path(n, np.zeros(7))),
        ("`set_weights`, steps", (1, 100), arm.set_weights,
            lambda n: ({"lbr_iiwa_joint_1.position": np.ones(n)},)),
        ("`tool_pose`, poses", (1, 100_000), panda.tool_pose, lambda n: path(n, home)[1:]),
        ("`checker.distances`, poses", (1, 100_000), panda.checker.distances,
            lambda n: path(n, home)[1:]),
        ("`set_tool_goal` and `act`, centimetres away", (1, 50), then_act(panda.set_tool_goal),
            lambda n: (place + np.array([0, n / 100, 0]),)),
        ("`follow_tool` and `act`, points", (20, 100_000), then_act(panda.follow_tool),
            lambda n: path(n, place)),
        ("`set_obstacles` and `act`, obstacles", (4, 4000), then_act(panda.set_obstacles), balls),
    ):  # fmt: skip
        calls = {n: partial(call, *arguments(n)) for n in sizes}
        each = [f"{n:,}: {_timed(lambda _, f=ready: f(), 5)}" for n, ready in calls.items()]
        yield Row(what, "", "; ".join(each))


def _learning_calls(folder: Path) -> Iterator[Row]:
    for steps in (500, 5000):
        world, planner = gymnasium.make("Pendulum-v1"), Planner.load("Pendulum-v1", learn=True)
        observe, save = Timed(planner.observe), Timed(planner.save)
        state, _ = world.reset(seed=0)
        for _ in range(steps):
            action = planner.act(state)
            following, reward, _, cut_short, _ = world.step(action)
            observe(state, action, following, reward)
            state = following
            if cut_short:
                state, _ = world.reset()
                planner.reset()
        save(folder / f"learned{steps}")
        words = f"observe {observe}; save {duration(save.median)}"
        yield Row(f"learning `Pendulum-v1` for {steps:,} steps", "", words)


def interfaces() -> Iterator[Row]:
    yield from _calls()
    yield from _sized_calls()
    with TemporaryDirectory() as folder:
        for rows in (_learning_calls, _beside_a_robot, _commands):
            yield from rows(Path(folder))
