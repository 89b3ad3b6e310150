import copy
import pickle
from itertools import islice, pairwise
from time import perf_counter

import numpy as np
import pytest
from bodies import FLOOR, X, arm, random_body, random_obstacles

from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.kinematics.poses import angle_between, quaternion_of
from lookahead_planner.routes import search as search_module
from lookahead_planner.routes.inverse_kinematics import InverseKinematics
from lookahead_planner.routes.search import RouteSearch
from lookahead_planner.routes.timing import Limits, straight_route
from lookahead_planner.tasks.space import Obstacle

ARM, PERIOD, TOLERANCE = arm(), 0.01, (0.005, 0.05)
LIMITS = Limits(*np.outer([-2.9, 2.9, 2.0, 10.0, 100.0], np.ones(6)))
LEFT, RIGHT = np.array([[side, 1.1, 0.6, 0, 0.3, 0] for side in (1.0, -1.0)])
WALL = Obstacle(box=(0.7, 0.002, 0.6), position=(0.65, 0, 0.3))


def searcher(obstacles, limits=LIMITS):
    """The shoulder is always inside the clearance of the floor."""
    checker = Checker(ARM, Scene({"floor": FLOOR}), 0.01)
    checker.scene.set(obstacles)
    kinematics = InverseKinematics(ARM.tree, "tool", limits.low, limits.high)
    return checker, RouteSearch(checker, limits, PERIOD, kinematics)


def tool_pose(position):
    rotation, origin = ARM.tree.frames(position)[-1]
    return origin, quaternion_of(rotation)


def assert_inside(limits, route, start):
    assert (route.positions[0] == start).all() and not route.velocities[[0, -1]].any()
    assert (limits.low <= route.positions).all() and (route.positions <= limits.high).all()
    resting = np.pad(route.positions, ((3, 3), (0, 0)), "edge")
    for order, limit in enumerate(limits[2:], 1):
        assert (abs(np.diff(resting, order, 0)) / route.period**order <= limit * 1.00001).all()
    slopes = np.gradient(resting, route.period, axis=0)[3:-3]
    assert (abs(route.velocities - slopes) <= limits.acceleration * route.period).all()


def assert_free(checker, limits, route):
    checker.start_from(route.positions[0])
    assert checker.first_blocked(route.positions) == -1
    for position, velocity in zip(route.positions, route.velocities, strict=True):
        stop = position + velocity * (abs(velocity) / limits.acceleration).max() / 2
        assert checker.first_blocked([position, stop], 0.99) == -1


@pytest.mark.parametrize("seed", range(6))
def test_routes_of_any_tree_keep_every_limit_and_can_always_brake(seed):
    random = np.random.default_rng(seed)
    checker = Checker(random_body(random), Scene(random_obstacles(random, 15)), 0.005)
    speeds, rates, jerks = random.uniform(0.3, 1, (3, 5)) * [
        [3],
        [20],
        [[60, 600, np.inf][seed % 3]],
    ]
    limits = Limits(np.full(5, -1.5), np.full(5, 1.5), speeds, rates, jerks)
    search, poses = RouteSearch(checker, limits, 0.02), random.uniform(-1.5, 1.5, (2000, 5))
    free, detours = poses[checker.distances(poses) > 0.005], 0
    for start, goal in islice((p for p in pairwise(free) if checker.first_blocked(p) == 0), 10):
        search.to_joints(start, goal)
        for _ in range(500):  # such a robot may have no route
            if route := search.advance(0.0):
                assert (route.positions[-1] == goal).all()
                assert_inside(limits, route, start)
                assert_free(checker, limits, route)
                detours += 1
    assert detours


@pytest.mark.parametrize(
    ("distance", "seconds"), [(3, 1.8), (0.2, 0.4), (0.025, 0.2), (0.4, 0.52), (0, 0)]
)
def test_a_straight_motion_takes_the_least_time_that_its_limits_allow(distance, seconds):
    path = np.outer([0, distance], [1, -0.5, 0, 0, 0.1, 0]) - 1
    route = straight_route(path, LIMITS, PERIOD)
    assert route.duration == pytest.approx(seconds, abs=1.01 * PERIOD)
    assert_inside(LIMITS, route, path[0])


def test_a_route_over_a_thin_wall_is_nearly_as_quick_as_a_line_and_leaves_room():
    checker, search = searcher({"wall": WALL})
    search.to_joints(LEFT, RIGHT)
    route = search.advance()
    assert_inside(LIMITS, route, LEFT)
    assert_free(checker, LIMITS, route)
    assert route.duration < 1.15 * straight_route(np.array([LEFT, RIGHT]), LIMITS, PERIOD).duration
    assert Checker(ARM, Scene({"wall": WALL}), 0).distances(route.positions).min() > 0.025
    assert not search.searching and not search.failure and (search.goal == RIGHT).all()


def test_a_free_line_that_skims_an_obstacle_is_bent_away_from_it():
    above = ARM.centres((LEFT + RIGHT) / 2)[-1] + 0.092 * X
    ball = {"ball": Obstacle(sphere=0.05, position=above)}
    alone, (_, search) = Checker(ARM, Scene(ball), 0.01), searcher(ball)
    assert 0.01 < alone.distances(np.linspace(LEFT, RIGHT, 200)).min() < 0.015
    search.to_joints(LEFT, RIGHT)
    assert alone.distances(search.advance().positions).min() > 0.025


@pytest.mark.parametrize("whole", [True, False])
def test_a_pose_is_reached_by_another_solution_when_the_nearest_is_blocked(whole):
    elbow = Obstacle(sphere=0.04, position=ARM.tree.frames(RIGHT)[3].translation)
    checker, search = searcher({"elbow": elbow})
    position, orientation = tool_pose(RIGHT)
    search.to_pose(LEFT, position, orientation if whole else None, TOLERANCE)
    route = search.advance()
    assert_free(checker, LIMITS, route)
    reached, turned = tool_pose(route.positions[-1])
    assert np.linalg.norm(reached - position) < TOLERANCE[0]
    assert not whole or angle_between(turned, orientation) < TOLERANCE[1]


def test_part_of_the_tolerance_is_used_when_the_pose_itself_is_too_close():
    down = np.array([0, 0.6, 1.2, 0, np.pi - 1.8, 0])
    position, orientation = tool_pose(down)
    top = ARM.centres(down)[-1, 2] - 0.03 - 0.009
    _, search = searcher(
        {"block": Obstacle(box=(0.1, 0.1, 0.02), position=(*position[:2], top - 0.01))}
    )
    search.to_pose(LEFT, position, orientation, TOLERANCE)
    assert 0.001 < np.linalg.norm(tool_pose(search.advance().positions[-1])[0] - position) < 0.005


def test_it_says_why_it_gives_up(monkeypatch):
    monkeypatch.setattr(search_module, "PATIENCE", 50)
    limits = LIMITS._replace(low=np.array([-1.5, 1, 0, -3, -1, -3]))
    limits = limits._replace(high=np.array([1.5, 1.5, 1, 3, 1, 3]))
    _, search = searcher(
        {"wall": WALL, "ball": Obstacle(sphere=0.1, position=tool_pose(LEFT)[0])}, limits
    )
    for begin, why in (
        (lambda: search.to_pose(RIGHT, (2, 0, 0), None, TOLERANCE), "out of reach"),
        (lambda: search.to_pose(RIGHT, tool_pose(LEFT)[0], None, TOLERANCE), "would hit 'ball'"),
        (lambda: search.to_joints(RIGHT, (LEFT + RIGHT) / 2), "blocked: 'link"),
        (lambda: search.to_joints(RIGHT, RIGHT * np.nan), "not a finite number"),
        (lambda: search.to_joints(RIGHT, (1.4, 1.1, 0.6, 0, 0, 0)), "no route"),
    ):
        begin()
        assert search.searching and not search.failure
        assert search.advance() is None and why in search.failure and not search.searching


def test_deadlines_copies_and_later_obstacles_do_not_change_the_route():
    checker, search = searcher({"wall": WALL})
    search.to_pose(LEFT, *tool_pose(RIGHT), TOLERANCE)
    whole = search.advance()
    search.to_pose(LEFT, *tool_pose(RIGHT), TOLERANCE)
    checker.scene.set({})
    assert [search.advance(perf_counter()) for _ in range(5)] == [None] * 5
    for twin in (copy.deepcopy(search), pickle.loads(pickle.dumps(search)), search):
        while (route := twin.advance(perf_counter() + 1e-4)) is None:
            assert twin.searching
        assert np.array_equal(route.positions, whole.positions)


def test_a_route_avoids_where_an_obstacle_is_about_to_be():
    checker, search = searcher({})
    crossing = ARM.centres((LEFT + RIGHT) / 2)[-3]
    ball = Obstacle(sphere=0.05, position=crossing + 0.35 * X)
    checker.scene.set({"ball": ball}, {"ball": (-0.5, 0, 0)})
    checker.start_from(LEFT)
    line = straight_route(np.array([LEFT, RIGHT]), LIMITS, PERIOD).positions
    search.to_joints(LEFT, RIGHT)
    for path, free in ((line, False), (search.advance().positions, True)):
        assert (checker.first_blocked(path, times=np.arange(len(path)) * PERIOD) < 0) == free


def test_joints_that_are_held_unlimited_or_beyond_a_limit_do_not_spoil_a_route():
    low, high = np.array([[-np.inf, -1, -2, 0, 0.301, -2], [np.inf, 1.1, 2, 0, 2, 2]])
    limits = LIMITS._replace(low=low, high=high)
    checker, search = searcher({"wall": WALL}, limits)
    search.to_joints(LEFT, RIGHT)
    route = search.advance()
    assert_inside(limits._replace(low=np.minimum(low, LEFT)), route, LEFT)
    assert_free(checker, limits, route)
    assert route.duration < 1.6


def test_the_tool_is_threaded_into_a_tube_with_millimetres_to_spare():
    goal = np.array([0, 0.6, 1.2, 0, np.pi - 1.8, 0])
    centre, (x, y, z) = ARM.centres(goal)[-2], np.eye(3)
    sides = {
        f"side{i}": Obstacle(box=0.002 * abs(a) + 0.09 * (abs(b) + z), position=centre + 0.045 * a)
        for i, (a, b) in enumerate([(x, y), (-x, y), (y, x), (-y, x)])
    }
    checker, search = searcher(sides)
    search.to_joints(LEFT, goal)
    route = search.advance()
    assert_inside(LIMITS, route, LEFT)
    assert_free(checker, LIMITS, route)


def test_a_route_that_would_take_days_is_refused():
    _, search = searcher({}, LIMITS._replace(velocity=np.full(6, 1e-6)))
    search.to_joints(LEFT, RIGHT)
    assert search.advance() is None and search.failure == "the route would take over 1000 s"
