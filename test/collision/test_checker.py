import copy
import pickle

import numpy as np
import pytest
from bodies import FLOOR, arm, random_body, random_obstacles

from lookahead_planner.collision.checker import Checker
from lookahead_planner.collision.scene import Scene
from lookahead_planner.errors import LookaheadError
from lookahead_planner.kinematics.poses import matrix_of
from lookahead_planner.tasks.space import MAX_OBSTACLES, Obstacle

ARM = arm()
UPRIGHT = np.zeros(6)
LEVEL = np.array([0, np.pi / 2, 0, 0, 0, 0])  # along x, 0.15 above the floor
TURN = np.array([1.0, 0, 0, 0, 0, 0])


def signed_distance(obstacle, points):
    local = (points - obstacle.position) @ matrix_of(obstacle.orientation)
    if obstacle.sphere:
        return np.linalg.norm(local, axis=-1) - obstacle.sphere
    if obstacle.box:
        beyond = abs(local) - np.divide(obstacle.box, 2)
    else:
        sides = np.linalg.norm(local[..., :2], axis=-1), abs(local[..., 2])
        beyond = np.stack(sides, -1) - (obstacle.cylinder.radius, obstacle.cylinder.length / 2)
    return np.where(beyond.max(-1) > 0, np.linalg.norm(beyond.clip(0), axis=-1), beyond.max(-1))


def plain_distances(body, obstacles, positions):
    centres, radii, moving = body.centres(positions), body.spheres[:, 3], body.moving[body.owners]
    found = [(signed_distance(o, centres) - radii)[:, moving] for o in obstacles.values()]
    for a, b in body.pairs:
        for i in np.flatnonzero(body.owners == a):
            apart = np.linalg.norm(centres - centres[:, i, None], axis=-1) - radii - radii[i]
            found.append(apart[:, body.owners == b])
    return np.hstack(found).min(1)


@pytest.fixture(scope="module", params=range(4))
def jumble(request):
    random = np.random.default_rng(request.param)
    return Checker(random_body(random), Scene(random_obstacles(random, 21)), 0.005), random


def test_distances_are_those_of_plain_geometry(jumble):
    checker, random = jumble
    positions = random.uniform(-1, 1, (201, 5))
    expected = plain_distances(checker.body, checker.scene.obstacles, positions)
    assert expected.min() < 0 < expected.max()
    assert checker.distances(positions) == pytest.approx(expected, abs=1e-5)


def test_a_line_is_blocked_exactly_if_some_point_of_it_is_too_close(jumble):
    checker, random = jumble
    poses, verdicts = random.uniform(-1, 1, (4000, 5)), []
    for start in poses[checker.distances(poses) > checker.clearance][:150]:
        end = start + random.normal(size=5) * random.choice([0.03, 0.3])
        room = checker.distances(np.linspace(start, end, 1000)).min() - checker.clearance
        verdicts.append(checker.first_blocked([start, end]))
        if not -3e-5 < room < 2e-4:
            assert verdicts[-1] == (-1 if room > 0 else 0)
            assert (checker.first_blocked(np.linspace(start, end, 19)) < 0) == (room > 0)
    assert set(verdicts) == {0, -1}


def test_contacts_are_in_order_and_have_the_gradients_of_their_distances(jumble):
    checker, random = jumble
    positions, direction = random.uniform(-1, 1, (40, 5)), random.normal(size=5) * 3e-4
    distances, gradients = np.empty((3, 40, 4)), np.empty((3, 40, 4, 5))
    for i in range(3):
        checker.contacts(positions + (i - 1) * direction, None, 0.3, distances[i], gradients[i])
    assert (np.diff(distances) >= 0).all()
    nearest = checker.distances(positions).clip(None, 0.3)
    assert distances[1, :, 0] == pytest.approx(nearest, abs=1e-6)
    errors = (distances[2] - distances[0]) / 2 - gradients[1] @ direction
    assert np.percentile(abs(errors), 95) < 3e-6 < abs(gradients[1] @ direction).mean()


def test_a_sheet_between_two_free_points_blocks_its_segment_by_name():
    sheet = Obstacle(box=(0.3, 1e-4, 0.3), position=(0.7, 0, 0.15))
    checker = Checker(ARM, Scene({"sheet": sheet}), 0.0)
    path = LEVEL + np.outer([*np.linspace(-2, -0.4, 20), 0.7, 1], TURN)
    assert checker.distances(path).min() > 0
    assert checker.first_blocked(path) == 19
    assert checker.nearest(LEVEL).other == "sheet"


def test_a_link_inside_the_clearance_may_stay_or_leave_but_not_come_closer():
    ball = Obstacle(sphere=0.05, position=(0.6, 0.085, 0.14))
    checker = Checker(ARM, Scene({"floor": FLOOR, "ball": ball}), 0.01)
    assert checker.first_blocked([LEVEL, LEVEL - TURN]) == 0
    checker.start_from(LEVEL)
    assert checker.obstruction(LEVEL) is None
    assert checker.first_blocked([LEVEL, LEVEL - 3 * TURN]) == -1  # the shoulder skims the floor
    assert checker.first_blocked([LEVEL, LEVEL + 0.001 * TURN]) == 0
    assert checker.obstruction(LEVEL + 0.001 * TURN)[1:] == ("link4", "ball")
    distances, gradients = np.empty((1, 3)), np.empty((1, 3, 6))
    checker.contacts([LEVEL], None, 0.1, distances, gradients)
    assert distances[0, 0] == pytest.approx(0.01, abs=1e-6)


def test_an_excuse_follows_its_obstacle_and_passes_to_no_other():
    checker, far = Checker(ARM, Scene({}), 0.01), Obstacle(sphere=0.1, position=(3, 0, 0))
    checker.scene.set({"floor": FLOOR})
    checker.start_from(UPRIGHT)
    checker.scene.set({"far": far, "floor": FLOOR})
    for twin in (checker, copy.deepcopy(checker), pickle.loads(pickle.dumps(checker))):
        assert twin.first_blocked([UPRIGHT]) == -1
    checker.scene.set({"far": far, "table": FLOOR})
    assert checker.first_blocked([UPRIGHT]) == 0
    assert checker.first_blocked([UPRIGHT], share=0.4) == -1


def test_a_ball_that_flies_through_a_still_arm_blocks_it_at_that_time():
    scene, swept = Scene({}), Scene({})
    scene.set({"ball": Obstacle(sphere=0.01, position=(-1, -1, 0.6))}, {"ball": (2, 2, 0)})
    checker = Checker(ARM, scene, 0.01)
    assert checker.first_blocked([UPRIGHT] * 4) == -1
    assert checker.first_blocked([UPRIGHT] * 4, times=[0, 0.2, 0.9, 1]) == 1
    hit, missed = checker.distances([UPRIGHT] * 2, [0.5, 1e6])
    assert hit < 0 and missed == Checker(ARM, Scene({}), 0.01).nearest(UPRIGHT).distance
    for seconds, blocked in ((0.45, -1), (1.0, 0)):
        swept.sweep(scene, seconds)
        assert Checker(ARM, swept, 0.01).first_blocked([UPRIGHT]) == blocked


def test_the_last_of_the_most_obstacles_is_seen_and_one_more_is_refused():
    far = Obstacle(sphere=0.1, position=(3, 0, 0))
    obstacles = {f"far{i}": far for i in range(MAX_OBSTACLES - 1)} | {"floor": FLOOR}
    checker = Checker(ARM, Scene({}), 0.01)
    checker.scene.set(obstacles)
    assert checker.nearest(UPRIGHT) == (pytest.approx(0.005, abs=1e-6), "link1", "floor")
    with pytest.raises(LookaheadError, match="up to 4,096 obstacles"):
        checker.scene.set(obstacles | {"more": far})


def test_a_position_that_is_not_a_number_is_blocked():
    assert Checker(ARM, Scene({}), 0.01).first_blocked([UPRIGHT, UPRIGHT, UPRIGHT * np.nan]) == 1
