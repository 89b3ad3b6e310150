"""The search for pytorch_mppi's settings. It goes on until no neighbouring setting is better."""

import sys
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from benchmarks.peer import PeerSettings

SAMPLES = (100, 300, 1000, 3000)
HORIZONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50, 60, 75, 100, 150, 200)
NOISE_FACTOR, TEMPERATURE_FACTOR = 2.0, 10**0.5
# A setting is dropped early once it is this many standard errors behind, on the same seeds.
BEHIND, LEAST_SEEDS = 2.5, 5


def search(
    cost: Callable[[PeerSettings, int], float],
    start: PeerSettings,
    seeds: Sequence[int],
    most_samples: int,
) -> tuple[PeerSettings, float]:
    """The settings that beat each of their neighbours, and their mean cost.

    cost: of one episode, given its seed. Only the samples have an upper bound.
    """
    cost = cache(cost)

    def beats(candidate: PeerSettings, best: PeerSettings) -> bool:
        losses = []
        for seed in seeds:
            losses.append(cost(candidate, seed) - cost(best, seed))
            if len(losses) >= LEAST_SEEDS and _clearly_positive(losses):
                break
        print(f"{candidate}: {np.mean(losses):+.2f} on {len(losses)} seeds", file=sys.stderr)
        return np.mean(losses) < 0

    best, before = start, None
    while best != before:
        before = best
        for key in ("horizon", "noise", "temperature", "samples"):
            for way in (1, -1):
                while (candidate := _next(best, key, way, most_samples)) and beats(candidate, best):
                    best = candidate
    return best, float(np.mean([cost(best, seed) for seed in seeds]))


def _clearly_positive(numbers: list[float]) -> bool:
    return np.mean(numbers) > BEHIND * np.std(numbers, ddof=1) / len(numbers) ** 0.5


def _next(settings: PeerSettings, key: str, way: int, most_samples: int) -> PeerSettings | None:
    """The neighbour one rung up (1) or down (-1), if there is one."""
    value = getattr(settings, key)
    if key in ("noise", "temperature"):
        factor = NOISE_FACTOR if key == "noise" else TEMPERATURE_FACTOR
        rung = round(np.log(value) / np.log(factor)) + way
        return settings._replace(**{key: float(f"{factor**rung:.2g}")})
    ladder = HORIZONS if key == "horizon" else [n for n in SAMPLES if n <= most_samples]
    rung = ladder.index(value) + way
    return settings._replace(**{key: ladder[rung]}) if 0 <= rung < len(ladder) else None
