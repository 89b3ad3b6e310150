import json

import pytest
from processes import lookahead


@pytest.fixture(scope="session")
def good(tmp_path_factory):
    """Gives the bag of a shipped task's run, and what that run printed."""
    pytest.importorskip("rclpy")
    folder, made = tmp_path_factory.mktemp("runs"), {}

    def bag(task):
        if task == "arm":
            pytest.importorskip("pybullet")
        if task not in made:
            made[task] = lookahead("run", task, "--lockstep", "--bag", folder / task, "--json")
            assert made[task].returncode == 0, made[task].stderr
        return folder / task, json.loads(made[task].stdout)

    return bag
