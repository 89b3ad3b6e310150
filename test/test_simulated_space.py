"""Contacts in the simulator, and episodes of spatial tasks."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from builders import urdf
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import lookahead

from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.episodes import start_episode
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.model_file.file import load_model
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.space import Obstacle, Pose

pytest.importorskip("pybullet")
BALL = '<sphere radius="0.05"/>'
# The tool goes round at 1 m from the base. With `lift` at 0.7 it is here, for a `yaw` of 0.
AHEAD = (np.cos(0.7), 0, -np.sin(0.7))
WALL = {"box": [1, 0.002, 2], "position": [1, 0.3, 0]}


def shape(geometry, at="0 0 0", tag="collision"):
    return f'<{tag}><origin xyz="{at}"/><geometry>{geometry}</geometry></{tag}>'


def turntable(tip=None, base="", yaw=None, **keys):
    """builders' turntable under position commands, with shapes on its tool and its base."""
    text = urdf().replace('<link name="tool"/>', f'<link name="tool">{tip or shape(BALL)}</link>')
    if base:  # with no shape between them, the base and the tool would count as adjacent
        text = text.replace('<link name="arm">', f'<link name="arm">{shape(BALL)}')
    path = Path("shaped.urdf").resolve()
    path.write_text(text.replace('<link name="base">', f'<link name="base">{base}'))
    joints = {
        "yaw": {"command": [-2, 2], "position": [-2, 2]} | (yaw or {}),
        "lift": {"command": [0.2, 1.2], "position": [0.2, 1.2]},
    }
    given = {"rate": 20, "interface": "position", "urdf": str(path), "joints": joints}
    return load_task(given | {"tool": {"link": "tool"}} | keys)


def held(episode, command, steps=40):
    for _ in range(steps):
        episode.step(command)
    return episode.summary()


def test_it_touches_whatever_is_nearer_than_zero_as_obstacles_come_move_and_go():
    task = turntable()
    geometry, checker = make_simulator(task).geometry, Checker(body_for(task), Scene({}), 0.0)

    @settings(max_examples=200)
    @given(st.integers(0, 2**32))
    def check(seed):
        rng = np.random.default_rng(seed)
        pose, scale = rng.uniform([-2, 0.2], [2, 1.2]), rng.choice([1, 2])
        tool = geometry.link_pose("tool", pose)[0]
        assert tool == pytest.approx(checker.body.centres(pose)[0], abs=1e-6)
        sizes = {"box": [0.05, 0.1, 0.2], "cylinder": {"radius": 0.03, "length": 0.1 * scale}}
        obstacles = {
            kind: Obstacle(
                **{kind: size}, position=rng.normal(tool, 0.08), orientation=rng.normal(size=4)
            )
            for kind, size in (sizes | {"sphere": 0.02 * scale}).items()
            if rng.random() < 0.6
        }
        geometry.set_obstacles(obstacles)
        checker.scene.set(obstacles)
        touch, distance = geometry.contact(pose), checker.distances([pose])[0]
        assert abs(distance) < 1e-4 or bool(touch) == (distance < 0)

    check()


@pytest.mark.parametrize("kind", ["obj", "stl", "stl_ascii", "dae"])
@pytest.mark.parametrize("gap", [-3e-4, 3e-4])
def test_a_mesh_is_judged_on_its_own_surface(kind, gap):
    import trimesh

    trimesh.creation.box([1, 2, 4]).export(name := f"brick.{kind[:3]}", kind)
    mesh = f'<mesh filename="{name}" scale="0.1 0.1 0.1"/>'
    roof = {"box": [4, 4, 0.1], "position": [0, 0, 0.25 + gap]}
    task = turntable(shape(mesh, tag="visual"), obstacles={"roof": roof})
    assert make_simulator(task).geometry.contact(np.zeros(2)) == (
        ("tool", "roof") if gap < 0 else None
    )


def test_a_link_touches_another_unless_they_always_do_or_the_srdf_excuses_them():
    post, pose = shape(BALL, " ".join(map(str, AHEAD))), np.array([0, 0.7])
    geometry = make_simulator(turntable(base=post)).geometry
    assert geometry.contact(pose) == ("tool", "base") and not geometry.contact(pose + 0.2)
    assert not make_simulator(turntable(base=shape('<sphere radius="2"/>'))).geometry.contact(pose)
    Path("t.srdf").write_text('<robot><disable_collisions link1="base" link2="tool"/></robot>')
    assert not make_simulator(turntable(base=post, srdf="t.srdf")).geometry.contact(pose)


def test_a_link_that_never_moves_may_stand_in_an_obstacle():
    floor = {"floor": {"box": [0.3, 0.3, 0.3], "position": [0, 0, 1]}}
    assert not make_simulator(
        turntable(base=shape(BALL, "0 0 1"), obstacles=floor)
    ).geometry.contact(np.array([0, 0.7]))


@pytest.mark.parametrize("engine", ["pybullet", "mock", "mock without PyBullet"])
def test_a_contact_between_steps_fails_an_episode_that_reaches_its_goal(engine, monkeypatch):
    if "without" in engine:
        monkeypatch.setitem(sys.modules, "pybullet", None)
    task = turntable(yaw={"goal": 1.0}, obstacles={"wall": WALL})
    result = held(start_episode(make_simulator(task, engine.split()[0]), task, 0), [1, 0.7])
    assert result["final_error"] < 1e-3 and not result["success"]
    assert result["contact"].startswith("link 'tool' touched 'wall' at 0.")


def test_obstacles_that_are_set_count_until_the_next_episode():
    task, ball = turntable(), {"ball": Obstacle(sphere=0.1, position=AHEAD)}
    episode = start_episode(simulator := make_simulator(task), task, 0)
    assert held(episode, [0, 0.7])["success"]
    episode.set_obstacles(ball)
    assert held(episode, [0, 0.7], 1)["contact"] == "link 'tool' touched 'ball' at 2.05 s"
    assert held(start_episode(simulator, task, 0), [0, 0.7])["success"]


def test_starts_and_goals_are_drawn_where_they_are_free_and_repeat_for_a_seed():
    block = {"block": {"box": [2, 1, 4], "position": [1, 0, 0]}}
    task = turntable(yaw={"start": {"position": [-1, 1], "goal": [-1, 1]}}, obstacles=block)
    simulator = make_simulator(task)
    checker = Checker(body_for(task), Scene(task.obstacles), task.clearance)
    episodes = [start_episode(simulator, task, seed) for seed in (0, 0, 1, 2, 3, 4)]
    poses = np.array([[episode.state[:2], episode.goal] for episode in episodes])
    assert checker.distances(poses.reshape(-1, 2)).min() >= task.clearance
    assert (poses[0] == poses[1]).all() and len(np.unique(poses[:, :, 0])) == 10


def test_a_robot_at_rest_starts_at_a_free_pose_nearby_and_is_to_hold_it():
    task = turntable(obstacles={"ball": {"sphere": 0.1, "position": AHEAD}})
    episode = start_episode(make_simulator(task), task, 0)
    assert 0.15 < np.linalg.norm(episode.state[:2] - [0, 0.7]) < 0.4
    assert held(episode, episode.state[:2])["success"]


@pytest.mark.parametrize(
    ("yaw", "turn", "success"), [(0.006, 0.7, True), (0.007, 0.7, False), (0, 0.76, False)]
)
def test_a_tool_goal_is_judged_by_its_tolerance_in_place_of_the_joints_goals(yaw, turn, success):
    goal = {"position": AHEAD, "orientation": [0, np.sin(turn / 2), 0, np.cos(turn / 2)]}
    joint = {"goal": 1.0, "start": {"goal": [-1, 1]}}
    task = turntable(yaw=joint, tool={"link": "tool", "goal": goal})
    episode = start_episode(make_simulator(task), task, 0)
    assert episode.goal is None
    result = held(episode, [yaw, 0.7])
    assert result["success"] == success
    assert result["tool_position_error"] == pytest.approx(yaw * AHEAD[0], abs=1e-4)
    episode.aim_tool(Pose(position=(0, 0, 0)))
    assert held(episode, [yaw, 0.7], 1)["tool_position_error"] == pytest.approx(1)
    episode.aim_tool(None)
    assert held(episode, [1, 0.232])["success"]


def test_a_blocked_goal_fails_an_evaluation_by_name_and_not_the_model():
    tool, ball = {"link": "tool", "goal": {"position": AHEAD}}, {"sphere": 0.1, "position": AHEAD}
    starts = {"start": {"position": [-0.1, 0.1]}}
    task = turntable(yaw=starts, tool=tool, obstacles={"ball": ball})
    keys = task.model_dump(mode="json", exclude_unset=True)
    keys["joints"]["lift"]["start"] = {"position": [0.7, 0.7]}
    Path("t.yaml").write_text(json.dumps(keys))
    assert "verdict: passed" in lookahead("train", "t.yaml", "--steps", "1200", "--out", "m").stdout
    model = load_model(Path("m"), task)
    assert model.guidance is None and len(model.body.spheres) == 1
    printed = lookahead("eval", "t.yaml", "--model", "m", "--seeds", "0").stdout
    assert printed.startswith("0 of 1") and "largest final error of the tool" in printed
    assert "failed by a contact\n  seed 0: link 'tool' touched 'ball' at 0.00 s" in printed
    assert "'ball'" in printed.split("ended obstructed")[1]
