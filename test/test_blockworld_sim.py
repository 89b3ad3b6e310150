import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.blocks_exact import shortest
from blockworld_sim import BlockWorld, layouts, rules
from blockworld_sim.gantry import Gantry
from lookahead_planner import LookaheadError
from lookahead_planner.tasks.grid import Grid

LEFT, DOWN, RIGHT, UP, CARRY = range(5)


def cells(text):
    return layouts.typed(text.split())


@pytest.mark.parametrize("name", ["BlockWorld-v0", "BlockWorldRandom-v0"])
def test_registered_environments_pass_check_env(name):
    env = gymnasium.make(name)
    check_env(env.unwrapped, skip_render_check=True)
    image, info = env.reset(seed=0)
    assert image.shape == (30, 30) and (image.sum(), info["target"].sum()) == (11 * 9 + 5, 11 * 9)
    assert [env.step(UP)[3] for _ in range(100)] == [False] * 99 + [True]


def test_the_papers_layout_takes_42_steps_at_best():
    start, target = layouts.paper_layout()
    assert rules.picture(start)[9:12, 12:15].tolist() == [[0, 1, 0], [0, 1, 0], [1, 1, 1]]
    assert shortest(start, target) == 42


@pytest.mark.parametrize(
    ("before", "action", "after"),
    [
        ("... .H. .X.", LEFT, "... H.. .X."),
        ("... .H. .X.", UP, ".H. ... .X."),
        ("... .H. .X.", CARRY + RIGHT, "... ..H ..X"),
        ("... .H. .X.", CARRY + UP, ".H. .X. ..."),
        (".H. .X. ...", CARRY + DOWN, "... .H. .X."),
        (".H. .X. ..X", CARRY + RIGHT, "..H ..X ..X"),
        ("... .H. .X.", DOWN, None),
        ("... .H. .X.", CARRY + DOWN, None),
        ("... .H. .XX", CARRY + RIGHT, None),
        ("... ..H ..X", RIGHT, None),
        (".H. .X. .X.", CARRY + UP, None),
        (".H. ... .X.", CARRY + LEFT, None),
        (".H. .X. ...", LEFT, None),
    ],
)
def test_each_rule(before, action, after):
    result = rules.step(cells(before)[None], np.array([action]))[0]
    np.testing.assert_array_equal(result, cells(after or before))


@given(seed=st.integers(0, 2**32), rows=st.integers(3, 12), columns=st.integers(3, 12))
def test_play_keeps_the_blocks_and_leaves_none_floating_but_the_held_one(seed, rows, columns):
    rng = np.random.default_rng(seed)
    grid = Grid(
        rows=rows, columns=columns, blocks=int(rng.integers(1, (rows - 2) * columns // 2 + 1))
    )
    world = np.array(
        [make(rng, grid)[0] for make in [layouts.random_layout, layouts.varied_layout] * 4]
    )
    blocks = (world == rules.BLOCK).sum((1, 2))
    for actions in rng.integers(8, size=(30, len(world))):
        world = rules.step(world, actions)
        floating = (world[:, 1:-1] == rules.BLOCK) & (world[:, 2:] != rules.BLOCK)
        assert (world[:, :-2][floating] == rules.HAND).all()
    assert ((world == rules.BLOCK).sum((1, 2)) == blocks).all()
    assert ((world == rules.HAND).sum((1, 2)) == 1).all()


@pytest.mark.parametrize(
    ("reward", "expected"),
    [("overlap", [0.5, 0, 0.5, 1]), ("distance", [1 - 2 / 5, 0, 1 - 1 / 5, 1])],
)
def test_both_rewards_and_zero_for_a_refusal(reward, expected):
    env = BlockWorld(layout="H...\n....\nX..X", target="....\n....\n..XX", reward=reward)
    env.reset()
    steps = [env.step(action) for action in (DOWN, DOWN, CARRY + RIGHT, CARRY + RIGHT)]
    assert [step[1] for step in steps] == pytest.approx(expected)
    assert [step[2] for step in steps] == [False, False, False, True]


@pytest.mark.parametrize("action", [8, -1, 1.5, None])
def test_a_bad_action_is_rejected_and_the_world_goes_on(action):
    env = BlockWorld(paper=True)
    env.reset()
    with pytest.raises(LookaheadError, match="0 to 7"):
        env.step(action)
    assert env.step(DOWN)[1] > 0


def test_the_gantrys_cubes_follow_the_rules_and_its_image_follows_the_cubes():
    pytest.importorskip("pybullet")
    plain, gantry, rng = BlockWorld(), Gantry(), np.random.default_rng(0)
    np.testing.assert_array_equal(gantry.reset(seed=4)[0], plain.reset(seed=4)[0])
    for action in rng.choice([0, 1, 1, 1, 2, 4, 4, 5, 6, 6, 7], 400):
        np.testing.assert_array_equal(gantry.step(action)[0], plain.step(action)[0])
    gantry.reset(options={"layout": layouts.paper_layout()})
    gantry.bullet.resetBasePositionAndOrientation(gantry.cubes[0], [0.15, 0, 0.2], [0, 0, 0, 1])
    gantry.step(UP)
    assert gantry.cells[9, 1] == rules.BLOCK
