"""Fast Downward on the block world's true rules, written in PDDL."""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import numpy as np

from blockworld_sim.rules import BLOCK, EMPTY, HAND

SETTINGS = {
    "lama-first": (["--alias", "lama-first"], []),
    "lazy greedy FF": ([], ["--search", "let(h,ff(),lazy_greedy([h],preferred=[h]))"]),
    "seq-opt-lmcut": (["--alias", "seq-opt-lmcut"], []),
}

# An extra row lies under the grid, so that every cell has one below it. `low` is the bottom row.
DOMAIN = """
(define (domain blocks) (:requirements :strips :negative-preconditions)
  (:predicates (hand ?c) (block ?c) (cell ?c) (low ?c) (below ?c ?d) (beside ?c ?d) (next ?c ?d))
  (:action move :parameters (?from ?under ?to)
    :precondition (and (hand ?from) (below ?from ?under) (not (block ?under))
                       (next ?from ?to) (not (block ?to)))
    :effect (and (hand ?to) (not (hand ?from))))
  (:action move-off-low :parameters (?from ?under ?to)
    :precondition (and (hand ?from) (below ?from ?under) (low ?under)
                       (next ?from ?to) (not (block ?to)))
    :effect (and (hand ?to) (not (hand ?from))))
  (:action move-off-stack :parameters (?from ?under ?support ?to)
    :precondition (and (hand ?from) (below ?from ?under) (below ?under ?support) (block ?support)
                       (next ?from ?to) (not (block ?to)))
    :effect (and (hand ?to) (not (hand ?from))))
  (:action carry-sideways :parameters (?from ?load ?to ?place)
    :precondition (and (hand ?from) (below ?from ?load) (block ?load) (beside ?from ?to)
                       (below ?to ?place) (not (block ?to)) (not (block ?place)))
    :effect (and (hand ?to) (not (hand ?from)) (block ?place) (not (block ?load))))
  (:action carry-up :parameters (?from ?load ?to)
    :precondition (and (hand ?from) (below ?from ?load) (block ?load) (below ?to ?from)
                       (not (block ?to)))
    :effect (and (hand ?to) (not (hand ?from)) (block ?from) (not (block ?load))))
  (:action carry-down :parameters (?from ?load ?place)
    :precondition (and (hand ?from) (below ?from ?load) (block ?load) (below ?load ?place)
                       (cell ?place) (not (block ?place)))
    :effect (and (hand ?load) (not (hand ?from)) (block ?place) (not (block ?load)))))
"""


@dataclass
class Solution:
    """seconds: of the whole process. search_seconds: of its search alone, as it reports them."""

    steps: int
    seconds: float
    search_seconds: float


def problem(cells: np.ndarray, target: np.ndarray) -> str:
    rows, columns = cells.shape
    names = [[f"c{r}-{c}" for c in range(columns)] for r in range(rows + 1)]
    facts = []
    for (r, c), kind in np.ndenumerate(cells):
        here = names[r][c]
        facts += [f"(cell {here})", f"(below {here} {names[r + 1][c]})"]
        facts += [f"(low {here})"] * (r == rows - 1)
        facts += [f"({'hand' if kind == HAND else 'block'} {here})"] * int(kind != EMPTY)
        for i, j in ((r, c - 1), (r, c + 1), (r - 1, c), (r + 1, c)):
            if 0 <= i < rows and 0 <= j < columns:
                facts += [f"(next {here} {names[i][j]})"] + [f"(beside {here} {names[i][j]})"] * (
                    i == r
                )
    goal = " ".join(f"(block {names[r][c]})" for r, c in np.argwhere(target == BLOCK))
    return (
        f"(define (problem task) (:domain blocks) (:objects {' '.join(np.ravel(names))})"
        f" (:init {' '.join(facts)}) (:goal (and {goal})))"
    )


def solve(setting: str, cells: np.ndarray, target: np.ndarray, limit: int = 30) -> Solution | None:
    """None if the search takes more than `limit` seconds."""
    driver = Path(find_spec("up_fast_downward").origin).with_name("downward") / "fast-downward.py"
    before, after = SETTINGS[setting]
    command = [sys.executable, driver, "--search-time-limit", str(limit), *before]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "domain.pddl").write_text(DOMAIN)
        Path(folder, "problem.pddl").write_text(problem(cells, target))
        started = perf_counter()
        run = subprocess.run(
            [*command, "domain.pddl", "problem.pddl", *after],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        seconds = perf_counter() - started
    if run.returncode == 23:
        return None
    run.check_returncode()
    steps, search = (
        re.search(rf"{key}: ([\d.e-]+)", run.stdout)[1] for key in ("Plan length", "Search time")
    )
    return Solution(int(steps), seconds, float(search))
