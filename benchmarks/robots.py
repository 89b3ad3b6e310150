"""The robots that are learned from bags, under us and under pytorch_mppi on the same model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.peer import PeerSettings, task_peer, terminal_value
from benchmarks.runs import SEEDS, Result, ours, play, trained, unguided
from benchmarks.search import search
from benchmarks.timing import Row
from lookahead_planner import Planner
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

# A peer needs a network, where the shipped model is of rigid bodies.
FILES = {name: Path(__file__).with_name(f"{name}.yaml") for name in ("cartpole", "two_link")}
TUNING_SEEDS = range(1000, 1010)
MOST_SAMPLES = 3000
# What `tune` finds, by task and by whether the peer has our value network.
PEER_SETTINGS = {
    ("cartpole", False): PeerSettings(3000, 22, 0.5, 0.32),
    ("cartpole", True): PeerSettings(300, 4, 0.5, 0.032),
    ("two_link", False): PeerSettings(3000, 15, 0.25, 0.1),
    ("arm", False): PeerSettings(3000, 8, 4.0, 1.0),
}
LATE_PENDULUM = {
    "rate": 20,
    "simulation": {
        "urdf": "package://pendulum_sim/pendulum.urdf",
        "delay": 0.1,
        "position_noise": 0.005,
        "velocity_noise": 0.05,
    },
    "joints": {
        "hinge": {
            "continuous": True,
            "command": [-2, 2],
            "start": {"position": [-3.14, 3.14], "velocity": [-1, 1]},
        }
    },
}


def theirs(name: str, valued: bool, settings: PeerSettings, seeds: Sequence[int]) -> Result:
    task = load_task(FILES.get(name, name))
    model = load_model(task.model, task)
    terminal = terminal_value(model, task) if valued else None

    def begin(goal):
        aimed = task if goal is None else task.with_goal(goal)
        return task_peer(model.dynamics.network, aimed, settings, terminal)

    return play(task, seeds, begin)


def robots() -> Iterator[Row]:
    for name in dict.fromkeys(name for name, _ in PEER_SETTINGS):
        task = load_task(source := FILES.get(name, name))
        mine, bare = ours(task, Planner.load(source, threads=1)), ours(task, unguided(source))
        rival = theirs(name, False, PEER_SETTINGS[name, False], SEEDS)
        yield Row(f"`{name}`", "50 of 50", str(mine), mine.perfect)
        yield Row(
            f"`{name}` under pytorch_mppi",
            "dearer, and 5 times as slow",
            f"{rival}: {rival.timed.times(mine.timed)}",
            mine.cost < rival.cost and rival.timed.median >= 5 * mine.timed.median,
        )
        yield Row(
            f"`{name}` with no policy or value, like the peer",
            "",
            f"{bare}; the peer takes {rival.timed.times(bare.timed)} as long",
        )
        if settings := PEER_SETTINGS.get((name, True)):
            helped = theirs(name, True, settings, SEEDS)
            what = f"`{name}` under pytorch_mppi with our value network"
            yield Row(what, "", f"{helped}: {helped.timed.times(mine.timed)}")


def no_guidance() -> Iterator[Row]:
    for name in ("two_link", "cartpole"):
        source = FILES.get(name, name)
        result = ours(load_task(source), unguided(source))
        what = f"`{name}` with no policy or value network"
        yield Row(what, "50 of 50", str(result), result.perfect)


def delay() -> Iterator[Row]:
    task = load_task(LATE_PENDULUM)
    planner = trained(task)
    result = ours(task, planner)
    found = f"{result}; delay found: {planner.delay * 1000:.0f} ms"
    yield Row("pendulum, 100 ms of delay and noise", "50 of 50", found, result.perfect)


def tune() -> Iterator[Row]:
    """Search the peer's settings for the least cost, on seeds that are not reported."""
    for (name, valued), start in PEER_SETTINGS.items():

        def cost(settings, seed, name=name, valued=valued):
            return theirs(name, valued, settings, [seed]).cost

        settings, mean = search(cost, start, TUNING_SEEDS, MOST_SAMPLES)
        what = "pytorch_mppi with our value network" if valued else "pytorch_mppi"
        yield Row(f"{what} on `{name}`", "", f"{settings}: cost {mean:.1f}")
