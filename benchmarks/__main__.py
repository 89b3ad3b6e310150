"""Print the table of docs/performance.md. Run it with nothing else running."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

# Either makes BLAS slower than it can be, which would flatter us.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = "17"

import torch
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_limits

from benchmarks import (
    ablation,
    bags,
    blocks,
    changes,
    control,
    curves,
    disturbances,
    dodging,
    effort_arms,
    effort_reaching,
    exploring,
    first_run,
    holding,
    interfaces,
    logger,
    optimal_control,
    payload,
    reaching,
    reaching_meshes,
    real_rig,
    reports,
    robots,
    routes,
    settling,
    speed,
    spheres,
    stops,
    suite,
    swinging,
    tool_circle,
    topics,
    tracking,
    weights,
)
from lookahead_planner.rollout.cores import available_cores
from lookahead_planner.rollout.lanes import LANES


def main() -> None:
    parts = {
        "control": lambda: control.control(given.plot, given.optimum),
        "mppi": speed.mppi,
        "thesis": speed.thesis,
        "flops": speed.flops,
        "cores": speed.cores,
        "scaling": speed.scaling,
        "blocks": blocks.blocks,
        "large_blocks": blocks.large_blocks,
        "robots": robots.robots,
        "delay": robots.delay,
        "tracking": tracking.tracking,
        "settling": settling.settling,
        "sag": disturbances.sag,
        "friction": disturbances.friction,
        "payload": lambda: payload.payload(given.seeds),
        "weights": weights.weights,
        "spheres": lambda: spheres.spheres(given.robots, given.problems),
        "exploring": lambda: exploring.exploring(given.robots),
        "exploring_effort": lambda: exploring.under_effort(given.seeds),
        "routes": lambda: routes.routes(given.problems),
        "reaching": lambda: reaching.reaching(given.problems) if given.problems else (),
        "reaching_velocity": lambda: (
            reaching.reaching(given.problems, "velocity") if given.problems else ()
        ),
        "tool_circle": lambda: tool_circle.tool_circle(given.problems) if given.problems else (),
        "reaching_meshes": lambda: (
            reaching_meshes.reaching_meshes(given.problems) if given.problems else ()
        ),
        "dodging": lambda: dodging.dodging(given.problems) if given.problems else (),
        "effort_arms": lambda: effort_arms.effort_arms(given.arms, given.goals, given.rate),
        "effort_reaching": lambda: (
            effort_reaching.effort_reaching(given.problems) if given.problems else ()
        ),
        "effort_dodging": lambda: (
            effort_reaching.effort_dodging(given.problems) if given.problems else ()
        ),
        "recorded_rig": lambda: real_rig.real_rig(given.recordings) if given.recordings else (),
        "optimal_control": optimal_control.optimal_control,
        "uptime": lambda: swinging.records(given.seeds, given.models),
        "real_rig": lambda: swinging.real_rig(given.seeds, given.models),
        "furuta": lambda: swinging.furuta(given.furuta, given.seeds, given.models),
        "no_guidance": robots.no_guidance,
        "changes": changes.changes,
        "own_term": changes.own_term,
        "first_run": first_run.first_run,
        "long_bag": bags.long_bag,
        "logger": logger.logger,
        "reports": reports.reports,
        "interfaces": interfaces.interfaces,
        "learning": lambda: curves.curves(given.curves, given.trials),
        "suite": lambda: suite.suite(given.tasks, given.suite_curves, given.trials),
        "ablation": lambda: ablation.ablation(given.tasks, given.trials),
        "learning_live": curves.live,
        "latency": topics.latency,
        "soak": topics.soak,
        "startup": topics.startup,
        "arm_soak": holding.arm_soak,
        "holding": lambda: holding.holding(given.seeds),
        "kills": stops.kills,
        "starts": stops.starts,
    }
    everything = parts | {"tune": control.tune, "tune_robots": robots.tune}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"from {', '.join(everything)}; all but the last two if none"
    )
    parser.add_argument("--plot", type=Path, help="image of regret against time to write")
    parser.add_argument("--curves", type=Path, help="image of the learning curves to write")
    parser.add_argument("--suite-curves", type=Path, help="the same for `suite`")
    parser.add_argument("--tasks", nargs="+", help="suite, ablation: the tasks to run, if not all")
    parser.add_argument("--trials", type=Path, help="JSON of learning trials, to add to or resume")
    parser.add_argument("--optimum", type=Path, help="JSON of best returns by seed, if not our own")
    parser.add_argument("--robots", type=Path, help="the `robots` folder of example-robot-data")
    parser.add_argument("--problems", type=Path, help="folder of MotionBenchMaker's problems")
    parser.add_argument("--arms", type=int, default=2, help="effort_arms: robots of each kind")
    parser.add_argument("--goals", type=int, default=25, help="effort_arms: goals for each robot")
    parser.add_argument("--rate", type=float, default=100, help="effort_arms: decisions a second")
    parser.add_argument("--recordings", type=Path, help="folder of a real double pendulum's CSVs")
    parser.add_argument("--furuta", type=Path, help="URDF of a Furuta pendulum, if not our own")
    parser.add_argument("--seeds", type=int, help="episodes or runs, if not a part's usual number")
    parser.add_argument("--models", type=int, help="times to explore and train, likewise")
    given = parser.parse_args()
    if unknown := set(given.tasks or ()) - {*suite.STEPS, *ablation.TASKS}:
        parser.error(f"no task {', '.join(unknown)}; there are {', '.join(suite.STEPS)}")
    if unknown := set(given.parts) - everything.keys():
        parser.error(f"no part {', '.join(unknown)}")

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "torch", "pytorch_mppi"))
    print(
        f"{platform.machine()} {get_host_cpu_name()}, {available_cores()} cores, {LANES} lanes; "
        f"Python {platform.python_version()}, {libraries}\n\n"
        "| what | target | measured | met |\n|---|---|---|---|"
    )
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in given.parts or parts:
            for row in everything[name]():
                print(row, flush=True)


main()
