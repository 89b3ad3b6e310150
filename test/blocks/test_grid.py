"""The block world through `Planner`."""

import math

import numpy as np
import pytest
import torch

from benchmarks.blocks_exact import shortest
from blockworld_sim import BlockWorld, layouts, rules
from blockworld_sim.simulator import Blocks
from lookahead_planner import LookaheadError, Planner, PlanningError
from lookahead_planner.learning.grid_world import count_errors, walk
from lookahead_planner.learning.train import train
from lookahead_planner.model_file.file import load_model
from lookahead_planner.tasks.file import load_task

TASK = load_task("blockworld")
IMAGE, TARGET = map(rules.picture, layouts.paper_layout())


def planner_for(task="blockworld", deadline=math.inf, **settings):
    planner = Planner.load(task, **settings)
    planner.deadline = deadline
    return planner


def solve(planner, env, seed=None, limit=100, meddle=lambda step: None, dropped=lambda: False):
    """The number of steps taken, or None."""
    planner.set_goal(env.reset(seed=seed)[1]["target"])
    for step in range(limit):
        meddle(step)
        action = planner.act(rules.picture(env.cells))
        if rules.solved(env.cells, env.target) or (not dropped() and env.step(action)[2]):
            return step + 1
    return None


def test_the_papers_layout_takes_the_optimal_42_steps_and_one_search():
    planner, env = planner_for(), BlockWorld(paper=True)
    planner.set_goal(env.reset()[1]["target"])
    first = planner.act(IMAGE)
    plan = planner.plan
    assert isinstance(first, int) and (len(plan.actions), plan.cost) == (42, 42)
    for step, action in enumerate(plan.actions):
        image, _, solved, *_ = env.step(action)
        np.testing.assert_array_equal(image, plan.states[step + 1])
        after = planner.act(image)
        assert planner.passes == 0 and (solved or after == plan.actions[step + 1])
    assert solved
    np.testing.assert_array_equal(env.step(after)[0], image)


def test_random_tasks_are_solved_within_one_percent_of_the_shortest():
    planner, env, ours, best = planner_for(), BlockWorld(), [], []
    for seed in range(20_000, 20_060):
        env.reset(seed=seed)
        best.append(shortest(env.cells, env.target))
        ours.append(solve(planner, env, seed))
    assert sum(best) <= sum(ours) <= 1.01 * sum(best)


def test_the_shipped_model_makes_no_error_in_100_000_new_transitions():
    model = load_model(TASK.model, TASK)
    walks = walk(Blocks(BlockWorld()), model.tiles, 100_000, np.random.default_rng(99))
    assert count_errors(model, walks, 1) == 0


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_moved_block_and_dropped_actions_only_cost_steps(seed):
    env, rng = BlockWorld(), np.random.default_rng(seed)

    def move_a_block(step):
        if step in (5, 12):
            heights, hand = (
                (env.cells == rules.BLOCK).sum(0),
                np.argwhere(env.cells == rules.HAND)[0, 1],
            )
            source = rng.choice([c for c in range(10) if heights[c] and c != hand])
            sink = rng.choice([c for c in range(10) if c not in (hand, source)])
            env.cells[10 - heights[source], source] = rules.EMPTY
            env.cells[9 - heights[sink], sink] = rules.BLOCK

    assert solve(planner_for(), env, seed, 200, move_a_block, lambda: rng.random() < 0.1)


@pytest.mark.parametrize(("rows", "columns", "blocks"), [(20, 20, 40), (4, 3, 2), (6, 14, 9)])
def test_the_shipped_model_solves_other_sizes(rows, columns, blocks):
    grid = {"rows": rows, "columns": columns, "blocks": blocks}
    planner = planner_for({"rate": 5, "grid": grid})
    assert all(solve(planner, BlockWorld(**grid), seed, 400) for seed in range(4))


def test_a_deadline_cuts_each_search_short_and_the_task_is_still_solved():
    planner = planner_for(deadline=1e-9)
    planner.set_goal(TARGET)
    planner.act(IMAGE)
    assert (planner.passes, planner.missed_deadlines) == (1, 1)
    assert all(solve(planner, BlockWorld(), seed, 300) for seed in range(5))


@pytest.mark.parametrize(
    "convert", [lambda a: a * 255, lambda a: a > 0, np.float32, np.ndarray.tolist, torch.tensor]
)
def test_every_kind_of_binary_image_means_the_same(convert):
    plain, other = planner_for(), planner_for()
    plain.set_goal(TARGET), other.set_goal(convert(TARGET))
    plain.act(IMAGE), other.act(convert(IMAGE))
    np.testing.assert_array_equal(plain.plan.actions, other.plan.actions)


def painted(image, tile):
    image = image.astype(float)
    image[:3, 3:6] = tile
    return image


@pytest.mark.parametrize(
    ("image", "target", "message"),
    [
        (IMAGE[:27], TARGET, r"shape \(30, 30\), not \(27, 30\)"),
        (np.dstack([IMAGE] * 3), TARGET, "shape"),
        (IMAGE * 128, TARGET, "0 and 255; it has 0, 128"),
        (painted(IMAGE, math.nan), TARGET, "nan"),
        (TARGET, TARGET, "exactly one hand, but has 0"),
        (painted(IMAGE, rules.SPRITES[rules.HAND]), TARGET, "exactly one hand, but has 2"),
        (painted(IMAGE, np.eye(3)), TARGET, "row 0, column 1"),
        (IMAGE, IMAGE, "target must show blocks only"),
        (IMAGE, painted(TARGET, 1), "has 11 blocks, but the target has 12"),
        (IMAGE, None, "no target yet"),
    ],
)
def test_a_bad_image_is_named_and_gives_no_action(image, target, message):
    planner = planner_for()
    with pytest.raises(LookaheadError, match=message):
        target is None or planner.set_goal(target)
        planner.act(image)
    assert planner.plan is None


@pytest.mark.parametrize("deadline", [math.inf, 0.01])
def test_an_unreachable_target_ends_at_the_search_limit(deadline):
    planner, env = planner_for(deadline=deadline, search_limit=20_000), BlockWorld()
    start, target = layouts.paper_layout()
    env.reset = lambda seed: BlockWorld.reset(env, options={"layout": (start, target[::-1])})
    with pytest.raises(PlanningError, match="search limit of 20,000"):
        solve(planner, env, limit=20_000)


def test_a_small_world_is_searched_to_its_end():
    grid = {"layout": "H..\n...\nX.X", "target": "...\nX.X\n..."}
    with pytest.raises(PlanningError, match="every reachable state"):
        solve(planner_for({"rate": 5, "grid": grid}), BlockWorld(**grid))


def test_a_model_for_the_other_kind_of_task_is_refused():
    with pytest.raises(LookaheadError, match=r"for joints \['hinge'\], but the task has a grid"):
        Planner.load("blockworld", load_task("swingup").model)
    with pytest.raises(LookaheadError, match="made for a grid"):
        Planner.load("swingup", TASK.model)


class OtherRules(BlockWorld):
    """Two actions are swapped, and the hand on its own goes up two cells at once, or not at all."""

    def step_many(self, cells, actions):
        actions = np.array([6, 1, 2, 3, 4, 5, 0, 7])[actions]
        once = rules.step(cells, actions)
        twice = rules.step(once, actions)
        return np.where(
            (actions == 3)[:, None, None],
            np.where((once != twice).any((1, 2), keepdims=True), twice, cells),
            once,
        )


def test_after_retraining_the_same_planner_solves_a_world_with_other_rules():
    torch.set_num_threads(1)
    grid = {"rows": 7, "columns": 6, "blocks": 5}
    task = load_task({"rate": 5, "grid": grid, "training": {"transitions": 150_000, "rounds": 3}})
    trained = train(task, Blocks(OtherRules(**grid)))
    assert list(trained.errors.values()) == [[0, 0, 0]]
    planner = Planner(task, trained.model)
    assert all(solve(planner, OtherRules(**grid), seed) for seed in range(20))
    assert not all(solve(planner_for(task), OtherRules(**grid), seed) for seed in range(5))


def test_a_typed_target_is_the_first_goal():
    grid = {"layout": "H..\n...\nX..", "target": "...\n...\n..X"}
    planner = planner_for({"rate": 5, "grid": grid})
    planner.act(BlockWorld(**grid).reset()[0])
    assert planner.plan.actions.tolist() == [1, 6, 6]
