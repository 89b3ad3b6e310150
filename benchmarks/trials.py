"""Run long trials on all cores, and keep each result as it comes."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from lookahead_planner.rollout.cores import available_cores


def run_trials(jobs: dict[str, tuple], path: Path | None) -> dict[str, dict]:
    """jobs: a function and its arguments, by name. Those that the file has are not run again."""
    results = json.loads(path.read_text()) if path and path.exists() else {}
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as pool:
        running = {pool.submit(*job): key for key, job in jobs.items() if key not in results}
        for done in as_completed(running):
            results[running[done]] = result = done.result()
            print(running[done], {k: v for k, v in result.items() if k != "curve"}, file=sys.stderr)
            if path:
                path.write_text(json.dumps(results))
    return results
