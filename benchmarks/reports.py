"""Time `lookahead report` and `repair` as whole processes, on a short run and on long ones."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.first_run import LOOKAHEAD
from benchmarks.timing import Row
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.writer import BagWriter
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.tasks.file import load_task

RATE, SPIKE = 500, 77.125
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*words: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes. A child starts out with its parent's peak."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, LOOKAHEAD, *map(str, words)])
    seconds, kilobytes = map(float, printed.split())
    return seconds, kilobytes / 1024


def lengthen(short: Path, long: Path, seconds: int) -> None:
    """Repeat a lockstep run of 1,000 steps, as if at `RATE`, with one spike in a position."""
    with open_bag(short) as bag:
        messages = sorted(bag.messages(bag.topics), key=lambda message: message[1])
        first = next(m for m in messages if m[2].name == "/joint_states")[3]
        position = bag.decode(first, "sensor_msgs/msg/JointState").position[:1].tobytes()
    by_topic = {}
    for _, _, topic, data in messages:
        by_topic.setdefault(topic.name, (topic, []))[1].append(data)
    writer, epoch = BagWriter(long), 1_800_000_000 * 10**9

    def each(name: str, index: int, time: int, data: bytes | None = None) -> tuple:
        topic, known = by_topic[name]
        return time, time, topic, data or known[index % min(len(known), 1000)]

    writer.write([each(name, 0, epoch) for name in ("/planner/description", "/goal")])
    header = by_topic["/planner/decisions"][1][0]
    size = len(bag.decode(header, "std_msgs/msg/Float64MultiArray").data)
    for step in range(RATE * seconds):
        now = epoch + step * 10**9 // RATE
        stamp = np.array(divmod(now, 10**9), "<u4").tobytes()
        state = by_topic["/joint_states"][1][step % 1000]
        if step == RATE * seconds // 3:
            state = first.replace(position, np.float64(SPIKE).tobytes())
        batch = [each("/joint_states", 0, now, state[:4] + stamp + state[12:])]
        batch += [each("/commands", step, now + 200_000), each("/reward", step, now + 900_000)]
        if step % 20 == 0:
            plan = by_topic["/plan"][1][step % 1000 // 20]
            batch.append(each("/plan", 0, now + 900_001, plan[:4] + stamp + plan[12:]))
        if (step + 1) % (size // 4) == 0:
            rows = np.tile([0, 5e-5, 0, 0.01], (size // 4, 1))
            rows[:, 0] = (now + 100_000) / 1e9 - np.arange(size // 4)[::-1] / RATE
            data = header[: -8 * size] + rows.tobytes()
            batch.append(each("/planner/decisions", 0, now + 900_002, data))
        writer.write(batch)
        if step % (RATE // 4) == 0:
            writer.flush()
    writer.close()


def fast_arm(folder: Path) -> Path:
    """A run of the shipped arm at `RATE`. That its model is then wrong does not alter the work."""
    arm, file = load_task("arm"), folder / "fast.safetensors"
    model = load_model(arm.model, arm)
    save_model(replace(model, robot=model.robot | {"time_step": 1 / RATE}), file)
    keys = arm.model_dump(mode="json", exclude_unset=True) | {"rate": RATE, "model": file.name}
    (task := folder / "fast.yaml").write_text(json.dumps(keys))
    measure("run", task, "--lockstep", "--steps", 1000, "--bag", folder / "fast")
    return folder / "fast"


def reports() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder, page = Path(name), Path(name, "page.html")
        out = ["--out", page, "--overwrite"]
        for task in ("swingup", "arm", "blockworld"):
            measure("run", task, "--lockstep", "--bag", folder / task)
            seconds = np.median([measure("report", folder / task, *out)[0] for _ in range(3)])
            yield Row(f"report of a run of `{task}`", "2 s", f"{seconds:.1f} s", seconds < 2)
        short = fast_arm(folder)
        for minutes in (6, 60):
            lengthen(short, long := folder / str(minutes), 60 * minutes)
            (seconds, peak), size = measure("report", long, *out), page.stat().st_size / 1e6
            yield Row(
                f"report of {minutes} minutes of seven joints at {RATE} Hz",
                "60 s, 1 GB, a page of 10 MB",
                f"{seconds:.1f} s, {peak:.0f} MB, a page of {size:.1f} MB",
                seconds < 60 and peak < 1000 and size < 10 and str(SPIKE) in page.read_text(),
            )
        for what, words in (
            ("the same with `--csv`", ["report", long, *out, "--csv", folder / "table"]),
            ("`repair` of that bag", ["repair", long, "--out", folder / "whole"]),
        ):
            yield Row(what, "", "{:.1f} s, {:.0f} MB".format(*measure(*words)))
