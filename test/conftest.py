import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# A domain of its own keeps the tests away from any robot or other test run on this host.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 70)
# The workers share the cores, and idle threads of these libraries would spin on them.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

COMPILED_FIRST = ("panda", "swingup", "blockworld", "two_link", "panda_effort")
# These use topics, whose timeouts would suffer beside realtime tests. The long ones come first.
LAST = ("cli", "report", "test_docs.py", "bags", "ros")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_sessionstart(session):
    """Compile the kernels before the whole suite, and not in each worker or against a clock."""
    config = session.config
    if config.args_source == config.ArgsSource.TESTPATHS and not hasattr(config, "workerinput"):
        load = "import sys, lookahead_planner; lookahead_planner.Planner.load(sys.argv[1])"
        commands = [[sys.executable, "-c", load, task] for task in COMPILED_FIRST]
        with ThreadPoolExecutor(2) as pool:
            pool.map(partial(subprocess.run, capture_output=True), commands)  # tests tell failures


def is_realtime(item):
    return bool(item.get_closest_marker("realtime"))


def turn(item):
    if is_realtime(item):
        return -2
    part = item.path.relative_to(Path(__file__).parent).parts[0]
    return LAST.index(part) if part in LAST else -1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker begins with all realtime tests. The others take a file at a time."""
    items.sort(key=turn)
    for item in items:
        group = "realtime" if is_realtime(item) else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    """Other tests get only the processor time that the realtime ones leave."""
    if not is_realtime(item):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
