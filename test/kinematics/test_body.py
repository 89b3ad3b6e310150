import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from lookahead_planner import LookaheadError
from lookahead_planner.kinematics.body import body_facts, body_for, read_body
from lookahead_planner.model_file.file import load_model, save_model, with_body
from lookahead_planner.tasks.file import load_task
from pendulum_sim.bullet import connect

BRICK = trimesh.creation.box([0.03, 0.01, 0.01])


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def shape(geometry, xyz=(0, 0, 0), rpy=(0, 0, 0), tag="collision"):
    origin = '<origin xyz="{} {} {}" rpy="{} {} {}"/>'.format(*xyz, *rpy)
    return f"<{tag}>{origin}<geometry><{geometry}/></geometry></{tag}>"


def ball(radius, *xyz):
    return shape(f'sphere radius="{radius}"', xyz)


def chain(*links, length=0.3, limit=3.1, file="robot.urdf", **keys):
    """A planar arm whose links, from the base on, have these shapes."""
    text = "".join(f'<link name="l{i}">{shapes}</link>' for i, shapes in enumerate(links))
    for i in range(1, len(links)):
        text += (
            f'<joint name="j{i}" type="revolute"><parent link="l{i - 1}"/><child link="l{i}"/>'
            f'<origin xyz="{length * (i > 1)} 0 0"/><axis xyz="0 0 1"/>'
            f'<limit lower="{-limit}" upper="{limit}"/></joint>'
        )
    Path(file).write_text(f"<robot>{text}</robot>")
    joints = {f"j{i}": {"command": [-1, 1]} for i in range(1, len(links))}
    return load_task({"rate": 20, "urdf": file, "joints": joints} | keys)


def outside(points, spheres):
    return (np.linalg.norm(points[:, None] - spheres[:, :3], axis=2) - spheres[:, 3]).min(1)


def surface(mesh):
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 5000, seed=0)[0]])


def stand_out(spheres, points):
    """From the points' hull: the most by which the spheres reach further in any direction."""
    ways = Rotation.random(2000, 0).apply([0, 0, 1]).T
    return ((spheres[:, :3] @ ways + spheres[:, 3:]).max(0) - (points @ ways).max(0)).max()


def gaps(body, positions):
    centres, radii = body.centres(positions), body.spheres[:, 3]
    checked = np.zeros((len(body.tree.links),) * 2, bool)
    checked[tuple(body.pairs.T)] = True
    a, b = np.nonzero(checked[body.owners][:, body.owners])
    return (np.linalg.norm(centres[:, a] - centres[:, b], axis=2) - radii[a] - radii[b]).min(1)


def named_pairs(body):
    return {tuple(sorted(body.tree.links[link] for link in pair)) for pair in body.pairs}


@pytest.mark.parametrize("seed", range(4))
def test_spheres_cover_random_shapes_closely(seed):
    rng = np.random.default_rng(seed)
    size, xyz, rpy = rng.uniform(0.02, 0.2, 3), rng.uniform(0.5, 1, 3), rng.uniform(-3, 3, 3)
    mesh = trimesh.convex.convex_hull(rng.normal(size=(40, 3)))
    mesh.export("cloud.stl")
    round_one = f'radius="{size[0] / 2}" length="{size[1]}"'
    geometry, mesh = [
        ('box size="{} {} {}"'.format(*size), trimesh.creation.box(size)),
        (f"cylinder {round_one}", trimesh.creation.cylinder(size[0] / 2, size[1], 500)),
        (f"capsule {round_one}", trimesh.creation.capsule(size[1], size[0] / 2)),
        (
            'mesh filename="cloud.stl" scale="0.02 -0.03 0.04"',
            mesh.apply_scale([0.02, -0.03, 0.04]),
        ),
    ][seed]
    spheres = body_for(chain("", shape(geometry, xyz, rpy))).spheres
    points = Rotation.from_euler("xyz", rpy).apply(surface(mesh)) + xyz
    assert outside(points, spheres).max() <= 0
    assert stand_out(spheres, points) <= 0.015
    assert len(spheres) < 100


def test_a_small_arm_is_fitted_in_proportion():
    spheres = body_for(chain("", "", shape('box size="0.03 0.01 0.01"'), length=0.1)).spheres
    assert stand_out(spheres, trimesh.creation.box([0.03, 0.01, 0.01]).vertices) < 0.003


@pytest.mark.parametrize("size", [(0.02, 0.02, 0), (0.1, 0, 0), (3000, 2, 1)])
def test_flat_thin_and_huge_shapes_are_covered_by_a_bounded_count(size):
    spheres = body_for(chain(shape('box size="{} {} {}"'.format(*size)), ball(1, 9, 0, 0))).spheres
    points = np.random.default_rng(0).uniform(-0.6, 0.6, (2000, 3)).clip(-0.5, 0.5) * size
    on_faces = (abs(points) == np.divide(size, 2)).any(1)
    assert outside(points[on_faces], spheres[:-1]).max() <= 0
    assert len(spheres) <= 257


@pytest.mark.parametrize(
    "name",
    [
        "../meshes/brick.STL",
        "package://arm/meshes/brick.obj",
        "package://meshes/brick.dae",
        "file://{}/arm/meshes/brick.stl",
    ],
)
def test_meshes_are_found_and_read_in_metres(name):
    for folder in ("arm/urdf", "arm/meshes"):
        Path(folder).mkdir(parents=True)
    file = Path("arm/meshes", Path(name).name)
    if file.suffix == ".dae":
        text = BRICK.copy().apply_scale(1000).export(file_type="dae").decode()
        file.write_text(text.replace("<asset>", '<asset><unit name="mm" meter="0.001"/>'))
    else:
        BRICK.export(file)
    mesh = shape(f'mesh filename="{name.format(Path.cwd())}"')
    body = body_for(chain("", mesh, file="arm/urdf/robot.urdf"))
    assert outside(surface(BRICK), body.spheres).max() <= 1e-7
    assert stand_out(body.spheres, BRICK.vertices) < 0.005


def test_each_object_of_an_obj_file_has_its_own_hull():
    corners = "v {0} 0 0\nv {0} 0.05 0\nv {0} 0 0.05\nv {0}.05 0 0\n"
    Path("two.obj").write_text(
        f"o a\n{corners.format(0)}f 1 2 3\nf 1 2 4\no b\n{corners.format(1)}f 5 6 7\nf 5 6 8\n"
    )
    spheres = body_for(chain("", shape('mesh filename="two.obj"'))).spheres
    distances = outside(np.array([[0.05, 0, 0], [1.05, 0, 0], [0.5, 0, 0]]), spheres)
    assert distances[:2].max() < 1e-7 and distances[2] > 0.4


def test_own_spheres_stay_visuals_stand_in_and_missing_meshes_are_named():
    drawn, lost = shape('sphere radius="0.2"', tag="visual"), shape('mesh filename="package://n/a"')
    body = body_for(chain(ball(0.1, 1, 2, 3) + drawn, drawn, lost + ball(0.3, 0, 0, 0), lost))
    assert body.spheres.tolist() == [[1, 2, 3, 0.1], [0, 0, 0, 0.2], [0, 0, 0, 0.3]]
    assert body.owners.tolist() == [0, 1, 2]
    assert body.moving.tolist() == [False, True, True, True]
    assert body.uncovered == ("l2", "l3")


def test_pairs_are_those_that_can_both_touch_and_part():
    tip, hub = ball(0.05, 0.3, 0, 0), ball(0.05, 0, 0, 0)
    assert named_pairs(body_for(chain(hub, tip, tip))) == {("l0", "l2")}
    assert not named_pairs(body_for(chain(hub, tip, tip, limit=2)))
    assert not named_pairs(body_for(chain(ball(0.3, 0, 0, 0), tip, hub)))
    assert not named_pairs(body_for(chain(ball(0.248, 0, 0, 0), tip, hub)))


def test_an_srdf_disables_pairs():
    links = ball(0.05, 0, 0, 0), *[ball(0.05, 0.3, 0, 0)] * 3
    Path("robot.srdf").write_text(
        '<robot><disable_collisions link1="l2" link2="l0"/>'
        '<disable_collisions link1="gripper" link2="l0"/>'
        '<disable_default_collisions link="l3"/><enable_collisions link1="l3" link2="l0"/></robot>'
    )
    assert named_pairs(body_for(chain(*links))) == {("l0", "l2"), ("l0", "l3"), ("l1", "l3")}
    assert named_pairs(body_for(chain(*links, srdf="robot.srdf"))) == {("l0", "l3")}


def test_links_that_keep_a_small_gap_collide_only_where_they_can():
    """An arm swings 4 mm above a plate, and into a post that stands on it."""
    plate = shape('cylinder radius="0.1" length="0.02"', (0, 0, -0.034))
    post = shape('box size="0.04 0.04 0.1"', (-0.4, 0, 0))
    arm = shape('box size="0.5 0.04 0.04"', (0.25, 0, 0))
    body = body_for(chain(plate + post, ball(0.01, 0, 0, 0), arm, length=0))
    free, hit = gaps(body, [[0.3, 0.5], [1.5, 1.6]])
    assert free > 0.01 and hit < 0


def test_a_pandas_collisions_are_found_and_its_ready_pose_is_free():
    bullet = pytest.importorskip("pybullet") and connect(gui=False)
    urdf = str(Path(pytest.importorskip("pybullet_data").getDataPath(), "franka_panda/panda.urdf"))
    joints = {f"panda_joint{i}": {"command": [-1, 1]} for i in range(1, 8)}
    body = body_for(load_task({"rate": 20, "urdf": urdf, "joints": joints}))
    assert gaps(body, [[0, -0.785, 0, -2.356, 0, 1.571, 0.785]]) > 0.02
    robot, touching = bullet.loadURDF(urdf, useFixedBase=True), []
    limits = np.transpose([bullet.getJointInfo(robot, i)[8:10] for i in range(7)])
    positions = np.random.default_rng(0).uniform(*limits, (200, 7))
    pairs = [(a, b) for b in range(1, 11) for a in range(-1, min(b - 1, 5))]
    for position in positions:
        for joint, value in zip([*range(7), 9, 10], [*position, 0.02, 0.02], strict=True):
            bullet.resetJointState(robot, joint, value)
        # PyBullet thickens each mesh by a millimetre.
        touching.append(any(bullet.getClosestPoints(robot, robot, -0.002, *p) for p in pairs))
    bullet.disconnect()
    found, touching = gaps(body, positions) < 0, np.array(touching)
    assert touching.sum() > 10 and found[touching].all()
    assert found[~touching].mean() < 0.2


@pytest.mark.parametrize(
    ("geometry", "keys", "message"),
    [
        ('box size="1 -1 1"', {}, "link 'l1' has a box with a negative size"),
        ('box size="1 1"', {}, "link 'l1' has <box size=\"1 1\">; expected 3 numbers"),
        ("cone", {}, "link 'l1' has a <cone>"),
        ('mesh filename="bad.stl"', {}, "the mesh .*bad.stl"),
        ('mesh filename="bad.dae"', {}, "the mesh .*bad.dae"),
        ('mesh filename="bad.step"', {}, "bad.step is not a kind of mesh that can be read"),
        ('sphere radius="1"', {"tool": {"link": "hand"}}, "tool.link: .* has no link 'hand'"),
        ('sphere radius="1"', {"srdf": "robot.urdf"}, "robot.urdf is a URDF, not an SRDF"),
        ('sphere radius="1"', {"srdf": "none.srdf"}, "cannot read none.srdf"),
    ],
)
def test_a_bad_shape_is_refused_by_name(geometry, keys, message):
    for kind in ("stl", "dae", "step"):
        Path(f"bad.{kind}").write_text("version 1 of a pointer to a large file")
    with pytest.raises(LookaheadError, match=message):
        body_for(chain("", shape(geometry), **keys))


def test_a_fit_is_repeatable_and_cached():
    task = chain("", shape('box size="0.02 0.01 0.01"'))
    facts = body_facts(body_for(task))
    (cached,) = Path("cache").rglob("*.json")
    cached.write_text(json.dumps(facts | {"uncovered": ["marked"]}))
    assert body_for(task).uncovered == ("marked",)
    cached.write_text("{")
    assert body_facts(body_for(task)) == facts


def test_a_stored_body_is_used_until_the_shape_changes():
    mesh = shape('mesh filename="brick.stl"')
    BRICK.export("brick.stl")
    stored = body_for(chain("", mesh))
    assert body_for(chain("<inertial/><!-- weighed -->", mesh), stored) is stored
    assert len(body_for(chain(ball(1, 0, 0, 0), mesh), stored).spheres) == len(stored.spheres) + 1
    BRICK.copy().apply_scale(1.2).export("brick.stl")
    assert outside(1.2 * BRICK.vertices, body_for(chain("", mesh), stored).spheres).max() < 1e-7
    Path("brick.stl").unlink()
    assert body_for(chain("", mesh), stored) is stored
    with pytest.raises(LookaheadError, match=r"has changed .* the mesh brick\.stl is missing"):
        body_for(chain(ball(1, 0, 0, 0), mesh), stored)


def test_a_model_file_keeps_the_body_and_needs_no_mesh_library():
    BRICK.export("brick.stl")
    chain("", shape('mesh filename="brick.stl"'))
    Path("robot.urdf").write_text(Path("robot.urdf").read_text().replace("j1", "hinge"))
    keys = load_task("swingup").model_dump(mode="json", exclude_unset=True)
    Path("task.yaml").write_text(json.dumps(keys | {"urdf": "robot.urdf"}))
    task = load_task("task.yaml")
    older = load_model(task.model, task)
    assert older.body is None
    save_model(model := with_body(older, task), Path("model"))
    assert body_facts(load_model(Path("model"), task).body) == body_facts(model.body)
    Path("brick.stl").unlink()
    code = (
        "import pathlib, sys; from lookahead_planner.model_file.file import body_for, load_model\n"
        "from lookahead_planner.tasks.file import load_task; task = load_task('task.yaml')\n"
        "body = body_for(task, load_model(pathlib.Path('model'), task).body)\n"
        "print(len(body.spheres), body.uncovered, 'trimesh' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == f"{len(model.body.spheres)} () False\n"
    save_model(replace(model, body=replace(model.body, pairs=np.array([[0, 2]]))), Path("bad"))
    with pytest.raises(LookaheadError, match=r"damaged .* its body's pairs are out of range"):
        load_model(Path("bad"), task)


@pytest.mark.parametrize(
    "change", [{"parents": [-1, 1]}, {"drivers": [-1, 1]}, {"owners": [1, 0]}, {"spheres": [[1]]}]
)
def test_a_stored_body_that_points_out_of_bounds_is_refused(change):
    facts = body_facts(body_for(chain(ball(1, 0, 0, 0), ball(1, 0, 0, 0))))
    with pytest.raises(ValueError, match=r"out of|reshape"):
        read_body(facts | change)
