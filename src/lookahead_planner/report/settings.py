"""What each run was made with, and where runs differ."""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from lookahead_planner.report.run import Run

FILES = ("model", "urdf", "srdf")
PARAMETERS = ("seed", "explore", "learn", "lockstep", "simulated")


def settings_of(run: Run) -> dict[str, str]:
    """By dotted key. A page gets passed around, so this names none of a host's folders."""
    if not (about := run.about):
        return {}
    parts = {
        "version": about.version,
        "model_sha256": about.model_sha256[:12],
        "delay": about.delay,
        "simulator": run.simulator,
        "node": {key: about.parameters.get(key) for key in PARAMETERS},
        "planner": about.settings,
        "task": {key: value for key, value in about.task.items() if key != "planner"},
    }
    return dict(_flat(parts, ""))


def differences(runs: list[Run]) -> dict[str, list[str]]:
    """Each run's value, for the keys at which those that describe themselves do not agree."""
    each = [settings_of(run) for run in runs]
    keys = dict.fromkeys(key for own in each for key in own)
    differing = [key for key in keys if len({own.get(key) for own in each if own}) > 1]
    return {key: [own.get(key, "") for own in each] for key in differing}


def _flat(parts: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in parts.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield prefix + key, PurePath(value).name if key in FILES else value
        elif value is not None:
            yield prefix + key, json.dumps(value, ensure_ascii=False)
