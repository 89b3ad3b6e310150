import fcntl
import os

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# A domain of its own keeps the tests away from any robot or other test run on this host.
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 70)
# Two workers share the cores, and idle threads of these libraries would spin on them.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Workers take a file at a time. Realtime tests come last, so that they hold up no others."""
    items.sort(key=lambda item: bool(item.get_closest_marker("realtime")))
    for item in items:
        group = "realtime" if item.get_closest_marker("realtime") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Two files are the workers' locks: a door to queue at, and the machine itself."""
    alone = item.get_closest_marker("realtime")
    with open(item.config.inipath) as door, open(__file__) as machine:
        fcntl.flock(door, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        door.close()
        return (yield)
