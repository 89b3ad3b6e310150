"""Poses, paths and markers, between rclpy's bytes and the planner's values."""

import math

import numpy as np
import pytest
from bodies import random_obstacles
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

pytest.importorskip("visualization_msgs")
from rclpy.serialization import deserialize_message, serialize_message
from scenery import marker, path, pose
from visualization_msgs.msg import Marker, MarkerArray, UVCoordinate

from lookahead_planner import LookaheadError
from lookahead_planner.bags import markers
from lookahead_planner.bags.markers import obstacle_of
from lookahead_planner.kinematics.poses import angle_between
from lookahead_planner.kinematics.tree import NONE, Tree
from lookahead_planner.ros.space.frames import Frames
from lookahead_planner.ros.space.obstacle_table import ObstacleTable, marker_of
from lookahead_planner.ros.space.poses import read_path, read_pose
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle

TURN, SHIFT = Rotation.from_rotvec([0.3, -1.0, 2.0]), np.array([0.1, 0.2, 0.3])
# `base` is fixed to `world`. The task moves `arm`, and leaves the joint of `finger` out.
FRAMES = Frames(
    Tree(
        links=("world", "base", "arm", "finger", "tip"),
        joints=("waist",),
        parents=np.array([NONE, 0, 1, 1, 3]),
        rotations=np.array([np.eye(3), *[TURN.as_matrix()] * 4]),
        translations=np.array([0 * SHIFT, *[SHIFT] * 4]),
        drivers=np.array([NONE, NONE, 0, NONE, NONE]),
        axes=np.outer([0, 0, 1, 1, 0], [0, 0, 1.0]),
        sliding=np.zeros(5, bool),
        multipliers=np.array([0, 0, 1.0, 1.0, 0]),
    )
)
NOW = 1_800_000_000


def tell(table, *sent, now=0.0):
    for each in markers.read_markers(serialize_message(MarkerArray(markers=sent))):
        table.take(each, now)
    return sorted(table.obstacles)


@pytest.mark.parametrize("frame", ["", "world", "/world", "base"])
def test_a_pose_in_a_fixed_frame_is_brought_into_the_roots(frame):
    position, turn = [0.5, -0.4, 0.2], Rotation.from_rotvec([1, 0.5, 0])
    read = read_pose(pose(position, 3 * turn.as_quat(), frame), FRAMES)
    if frame == "base":
        position, turn = TURN.apply(position) + SHIFT, TURN * turn
    assert read.position == pytest.approx(position)
    assert angle_between(read.orientation, turn.as_quat()) < 1e-9


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        *[({"frame": name}, f"frame '{name}'.*'world'") for name in ("map", "arm", "tip")],
        ({"orientation": [0, 0, 0, 0], "frame": "base"}, "zero quaternion"),
        ({"orientation": [0, math.inf, 0, 1], "frame": "base"}, "orientation.*finite"),
        ({"position": [0, math.nan, 0]}, "position"),
    ],
)
def test_a_bad_pose_is_refused_by_name(keys, words):
    with pytest.raises(LookaheadError, match=words):
        read_pose(pose(**{"position": [0, 0, 1]} | keys), FRAMES)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("frames", [("", ""), ("base", ""), ("map", "base"), ("", "/world")])
@pytest.mark.parametrize(
    ("stamp", "first", "lead"), [(0, 0.5, None), (NOW + 2, 0.5, 2), (NOW, NOW - 1, -1)]
)
def test_a_paths_stamps_count_from_its_own_or_are_the_clocks(count, frames, stamp, first, lead):
    steps, positions = 0.25 * np.arange(count), np.random.default_rng(0).random((count, 3))
    sent = path(first + steps, positions, stamp, *frames)
    read = read_path(serialize_message(sent), FRAMES, NOW * 10**9)
    assert read.lead == lead and (read.times == steps + first % 1).all()
    wanted = TURN.apply(positions) + SHIFT if "base" in frames else positions
    assert read.positions == pytest.approx(wanted)


@pytest.mark.parametrize("other", ["", "arms", "a_much_longer_name"])
@pytest.mark.parametrize("place", [1, 3])
def test_a_path_in_two_frames_is_refused(other, place):
    sent = path(range(4), np.zeros((4, 3)), 0, "", "base")
    sent.poses[place].header.frame_id = other
    with pytest.raises(LookaheadError, match=f"pose {place} has '{other}'"):
        read_path(serialize_message(sent), FRAMES, NOW)


def test_an_empty_or_cut_message_is_refused():
    with pytest.raises(LookaheadError, match="no poses"):
        read_path(serialize_message(path([], [])), FRAMES, NOW)
    with pytest.raises(LookaheadError, match="cannot be decoded"):
        list(markers.read_markers(serialize_message(MarkerArray(markers=[marker(1)]))[:-30]))


@settings(max_examples=40)
@given(st.lists(st.tuples(st.text("aé/", max_size=9), st.integers(0, 3), st.integers(0, 9))))
def test_markers_are_read_whatever_else_they_hold(parts):
    sent = [marker(i - 2, (i, 2, 3), ns=text, frame=text[1:]) for i, (text, *_) in enumerate(parts)]
    for each, (text, count, size) in zip(sent, parts, strict=True):
        each.text = each.texture.format = each.mesh_file.filename = text
        each.points, each.colors = [each.pose.position] * count, [each.color] * (size % 3)
        each.uv_coordinates = [UVCoordinate()] * count
        each.texture.data, each.mesh_file.data = bytes(size), bytes(count)
    read = markers.read_markers(serialize_message(MarkerArray(markers=sent)))
    assert [(m.name, m.frame, m.pose) for m in read] == [
        (f"{text}/{i - 2}", text[1:], (i, 2, 3, 0, 0, 0, 1)) for i, (text, *_) in enumerate(parts)
    ]


def test_obstacles_that_are_written_come_back_through_rclpy():
    shapes = random_obstacles(np.random.default_rng(0), 12).values()
    named = {f"{'é' * i}/{i}": shape for i, shape in enumerate(shapes)}
    written = [
        markers.write_marker(marker_of(name, named[name], "b" * i), (0, 1, 0, 1), np.ones((i, 3)))
        for i, name in enumerate(named)
    ]
    array = deserialize_message(markers.write_array(written), MarkerArray)
    assert [(len(m.points), m.color.g) for m in array.markers] == [(i, 1) for i in range(12)]
    for read in markers.read_markers(serialize_message(array)):
        back, sent = obstacle_of(read), named.pop(read.name)
        assert back.orientation == pytest.approx(sent.orientation)
        assert back.model_copy(update={"orientation": sent.orientation}) == sent
    assert not named


def test_markers_are_added_changed_and_deleted_as_in_rviz():
    table = ObstacleTable(FRAMES, ())
    sent = [marker(1, ns="a"), marker(2, ns="a"), marker(1, ns="a/b"), marker(1, ns="c")]
    assert tell(table, *sent) == ["a/1", "a/2", "a/b/1", "c/1"]
    table.changed.clear()
    tell(table, *sent, marker(1, (0, 0, 2), ns="c"))
    assert table.changed == {"c/1"} and table.obstacles["c/1"].position == (0, 0, 2)
    gone = [Marker(ns="a", id=number, action=Marker.DELETE) for number in (2, 7)]
    assert tell(table, *gone) == ["a/1", "a/b/1", "c/1"]
    assert tell(table, Marker(ns="a", action=Marker.DELETEALL)) == ["a/b/1", "c/1"]
    assert tell(table, Marker(action=Marker.DELETEALL), sent[0]) == ["a/1"]


def test_a_lifetime_counts_from_the_last_time_that_a_marker_came():
    table = ObstacleTable(FRAMES, ())
    tell(table, *(marker(number, lifetime=1.5) for number in range(3)))
    tell(table, marker(1, lifetime=1.5), marker(2), now=1.0)
    for now, left in ((1.4, "012"), (1.6, "12"), (2.6, "2"), (1e9, "2")):
        table.expire(now)
        assert tell(table) == [f"/{number}" for number in left]


def test_unequal_diameters_are_covered_and_a_zero_quaternion_is_no_rotation():
    table, keys = ObstacleTable(FRAMES, ()), {"scale": (0.2, 0.4, 0.6), "orientation": [0] * 4}
    tell(table, *(marker(kind, (1, 2, 3), kind, **keys) for kind in (1, 2, 3)))
    shapes = {"box": (0.2, 0.4, 0.6)}, {"sphere": 0.3}, {"cylinder": {"radius": 0.2, "length": 0.6}}
    assert list(table.obstacles.values()) == [Obstacle(position=(1, 2, 3), **s) for s in shapes]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": Marker.MESH_RESOURCE}, "MESH_RESOURCE"),
        ({"kind": 99}, "type is 99"),
        ({"action": 1}, "action"),
        ({"scale": (0.1, -0.1, 0.1)}, "above 0"),
        ({"scale": (0.1, math.nan, 0.1)}, "above 0"),
        ({"scale": (0.1, math.inf, 0.1)}, "finite"),
        ({"position": (0, math.nan, 0)}, "position"),
        ({"frame": "camera"}, "frame 'camera'"),
    ],
)
def test_a_bad_marker_leaves_the_old_one_and_is_remembered_until_it_is_mended(keys, words):
    table = ObstacleTable(FRAMES, ())
    tell(table, marker(4, ns="can"))
    before = dict(table.obstacles)
    for mended in (marker(4, ns="can"), Marker(ns="can", action=Marker.DELETEALL)):
        with pytest.raises(LookaheadError, match=f"obstacle 'can/4' refused: .*{words}"):
            tell(table, marker(4, ns="can", **keys))
        assert table.obstacles == before and list(table.refused) == ["can/4"]
        tell(table, mended)
        assert not table.refused


def test_the_tasks_own_obstacles_keep_their_names_and_count_towards_the_limit():
    table = ObstacleTable(FRAMES, {f"own/{i}" for i in range(MAX_OBSTACLES - 1)})
    assert tell(table, marker(1), marker(1, (1, 1, 1))) == ["/1"]
    for sent, words in ((marker(2), "up to 4,096"), (marker(0, ns="own"), "of that name")):
        with pytest.raises(LookaheadError, match=words):
            tell(table, sent)
