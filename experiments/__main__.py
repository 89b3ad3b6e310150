"""Run an experiment, and write its tables and figures."""

import argparse
from importlib import import_module
from pathlib import Path

EXPERIMENTS = {
    "thesis": "Schimmelpfennig's model and planner, with its figures and tables",
    "thrun": "Thrun, Möller and Linden's reward model, experience network and forward gradient",
    "ablation": "from the thesis's planner to ours, one change at a time; and the plan's length",
    "dqn": "Ayunts and Panov's four networks on their block world, beside our planner",
    "proposals": "the thesis's proposals for the optimiser, each against our default",
    "memory": "a window of past steps against a recurrent network",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("name", nargs="?", choices=EXPERIMENTS)
    choice.add_argument("--list", action="store_true", help="name the experiments")
    parser.add_argument("--quick", action="store_true", help="a few seconds, to see that it runs")
    parser.add_argument("--seed", type=int, default=0, help="the first seed of the models")
    parser.add_argument("--out", type=Path, help="a new folder; by default, under results/")
    given = parser.parse_args()
    if given.list:
        print(*(f"{name:10} {words}" for name, words in EXPERIMENTS.items()), sep="\n")
        return
    if given.seed not in range(1 << 30):
        parser.error("a seed is from 0 to 2**30")
    import torch

    from experiments.sheet import Sheet
    from lookahead_planner.files import free_name

    folder = given.out or free_name(f"results/{given.name}{'-quick' * given.quick}")
    try:
        folder.mkdir(parents=True, exist_ok=folder.is_dir() and not any(folder.iterdir()))
    except OSError as error:
        parser.error(f"cannot create {folder}: {error.strerror}")
    torch.set_num_threads(1)  # which also makes the results repeat
    import_module(f"experiments.{given.name}").run(Sheet(folder), given.quick, given.seed)
    print(f"results: {folder}")


main()
