import json

import pytest
from processes import lookahead


@pytest.fixture(scope="session")
def good(tmp_path_factory):
    """Gives the bag of a shipped task's run with these flags, and what that run printed."""
    pytest.importorskip("rclpy")
    folder, made = tmp_path_factory.mktemp("runs"), {}

    def bag(task, *flags):
        if task in ("arm", "cartpole", "panda") or "pybullet" in flags:
            pytest.importorskip("pybullet")
        path = folder / "".join(map(str, (task, *flags)))
        if path not in made:
            made[path] = lookahead("run", task, *flags, "--lockstep", "--bag", path, "--json")
            assert made[path].returncode == 0, made[path].stderr
        return path, json.loads(made[path].stdout)

    return bag
