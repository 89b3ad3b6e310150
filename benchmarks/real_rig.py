"""DFKI's real double pendulum: trained on its hanging runs, and judged on its swing-ups.

The recordings are CSV files, with the time, both positions, both velocities and both commands.
They are written as bags, and `lookahead train` gets those and a URDF that is a quarter wrong.
"""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.signal import lfilter, savgol_filter

from benchmarks.first_run import LOOKAHEAD
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.arrays import shortest
from lookahead_planner.bags.kinds import ARRAY, JOINT_STATE

JOINTS = ("shoulder", "elbow")
# As published: the mass, the distance to its centre, and the inertia about the joint.
LINKS = ((0.52346023, 0.2, 0.03188720), (0.62556772, 0.25569305, 0.05086985))
UPPER_LENGTH, MASS_ERROR = 0.2, 0.25
RATE, AHEAD = 50, 10
# A start is a moving one if a joint is this fast, in rad/s.
MOVING = 1.0
TARGET = 0.06


def write_task(folder: Path, seed: int) -> Path:
    """One link's mass and inertia are a quarter too large, and the other's too small."""
    parts, factors = [], 1 + MASS_ERROR * np.array([1, -1]) * (-1) ** seed
    for k, (name, (mass, centre, inertia)) in enumerate(zip(JOINTS, LINKS, strict=True)):
        own = factors[k] * (inertia - mass * centre**2)
        parts.append(
            f'<link name="link{k + 1}"><inertial><origin xyz="0 0 {-centre}"/>'
            f'<mass value="{factors[k] * mass}"/><inertia ixx="{own}" iyy="{own}" izz="1e-4" '
            f'ixy="0" ixz="0" iyz="0"/></inertial></link><joint name="{name}" type="continuous">'
            f'<parent link="link{k}"/><child link="link{k + 1}"/>'
            f'<origin xyz="0 0 {-k * UPPER_LENGTH}"/><axis xyz="1 0 0"/></joint>'
        )
    (folder / "rig.urdf").write_text(
        f'<robot name="rig"><link name="link0"/>{"".join(parts)}</robot>'
    )
    joint = {"command": [-6, 6], "continuous": True}
    joints = {"shoulder": joint | {"goal": float(np.pi)}, "elbow": joint | {"goal": 0.0}}
    keys = {"rate": RATE, "simulation": {"urdf": "rig.urdf"}, "joints": joints}
    (path := folder / "rig.yaml").write_text(json.dumps(keys))
    return path


def write_bag(path: Path, table: np.ndarray) -> Path:
    store = get_typestore(Stores.ROS2_JAZZY)
    types, none = store.types, np.zeros(0)
    layout = types["std_msgs/msg/MultiArrayLayout"]([], 0)
    with Writer(path, version=8) as bag:
        states = bag.add_connection("/joint_states", JOINT_STATE, typestore=store)
        commands = bag.add_connection("/commands", ARRAY, typestore=store)
        for row in table:
            now = 10**18 + round(row[0] * 1e9)
            stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
            header = types["std_msgs/msg/Header"](stamp, "")
            state = types[JOINT_STATE](header, list(JOINTS), row[1:3], row[3:5], none)
            bag.write(states, now, store.serialize_cdr(state, JOINT_STATE))
            bag.write(commands, now, store.serialize_cdr(types[ARRAY](layout, row[5:]), ARRAY))
    return path


def smoothed(table: np.ndarray) -> np.ndarray:
    """With velocities from the nine nearest positions. The recorded ones are differences of two,
    and their noise would count as the model's error.
    """
    slopes = savgol_filter(table[:, :3], 9, 2, deriv=1, axis=0)
    return np.column_stack([table[:, :3], slopes[:, 1:] / slopes[:, :1], table[:, 5:]])


def misses(planner: Planner, table: np.ndarray) -> np.ndarray:
    """(starts, joints): of the angles, predicted from every fifth state that moves."""
    times, states, commands = table[:, 0], table[:, 1:5], table[:, 5:]
    moving = np.abs(states[:, 2:]).max(1) > MOVING
    rows = np.flatnonzero(moving & (times > 0.1) & (times < times[-1] - AHEAD / RATE))[::5]
    # The mean command in effect in each step, by way of a grid of milliseconds.
    model, grid = planner.model, np.arange(0, times[-1] + 0.01, 0.001)
    acting = commands[(np.searchsorted(times, grid - model.delay, "right") - 1).clip(0)]
    left = np.exp(-0.001 / model.lag) if model.lag else 0.0
    acting = lfilter([1 - left], [1, -left], acting, axis=0)
    ticks = np.searchsorted(grid, times[rows])[:, None] + np.arange(1000 * AHEAD // RATE)
    actions = acting[ticks].reshape(len(rows), AHEAD, -1, 2).mean(2)
    ends = [np.interp(times[rows] + AHEAD / RATE, times, np.unwrap(x)) for x in states.T[:2]]
    return shortest(planner.predict(states[rows], actions)[:, -1, :2] - np.transpose(ends), True)


def real_rig(recordings: Path) -> Iterator[Row]:
    hanging, swings = (
        {file.stem: np.loadtxt(file, delimiter=",", skiprows=1) for file in sorted(files)}
        for files in (recordings.glob("hanging_*.csv"), recordings.glob("swingup_*.csv"))
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        bags = [write_bag(folder / run, table) for run, table in hanging.items()]
        for seed in range(2):
            task, model, started = write_task(folder, seed), folder / f"model{seed}", perf_counter()
            command = [LOOKAHEAD, "train", task, *bags, "--out", model]
            lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
            seconds, planner = perf_counter() - started, Planner.load(task, model)
            printed = _rms([float(line.split()[3]) for line in lines[1:3]])
            each = [misses(planner, smoothed(table)) for table in swings.values()]
            raw = _rms(np.vstack([misses(planner, table) for table in swings.values()]))
            error, heavier = _rms(np.vstack(each)), ("n upper", " lower")[seed]
            yield Row(
                f"a real double pendulum whose URDF has too heavy a{heavier} link, trained on its "
                f"hanging runs: rms error {AHEAD / RATE} s ahead on its swing-ups",
                f"{TARGET} rad",
                f"{error:.3f} rad ({', '.join(f'{_rms(x):.3f}' for x in each)}); "
                f"{raw:.3f} from the raw velocities; training took {seconds:.0f} s",
                error <= TARGET,
            )
            close = 0.5 <= printed / error <= 2
            yield Row(
                "the error that training printed",
                "within a factor of 2",
                f"{printed:.3f} rad",
                close,
            )


def _rms(numbers: ArrayLike) -> float:
    return float(np.sqrt(np.square(numbers).mean()))
