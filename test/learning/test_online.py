"""Learning while running, through `Planner`."""

import math
import shutil
from pathlib import Path

import gymnasium
import gymnasium.utils.env_checker
import numpy as np
import pytest
from builders import final_degrees, play, two_link_network

from benchmarks.learning import frozen, score
from lookahead_planner import LookaheadError, Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.learning.online import replay
from lookahead_planner.learning.online.practice import practise
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from pendulum_sim import GymPendulum

HANGING = np.array([math.pi, 0.0])


def learn(planner, robot, steps):
    """From hanging. The angles on the way."""
    planner.deadline, state, angles = math.inf, robot.reset(0, HANGING), []
    for _ in range(steps):
        before, action = state, planner.act(state)
        state = robot.step(action)[0]
        planner.observe(before, action, state)
        angles.append(state[0])
    return np.degrees(np.abs(angles))


def practised(name, steps):
    planner = Planner.load(name, learn=True, seed=50)
    episode = start_episode(make_simulator(planner.task), planner.task, 50, steps)
    practise(planner, episode, steps)
    return planner, episode


class Corridor(gymnasium.Env):
    """Actions 5, 6 and 7 go left, nowhere and right. Only the far right end pays, and ends it."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1, 1))
    action_space = gymnasium.spaces.Discrete(3, start=5)

    def reset(self, seed=None, options=None):
        self.x = -0.9
        return np.float32([[self.x]]), {}

    def step(self, action):
        self.x = min(max(self.x + 0.06 * (action - 6), -1), 1)
        return np.float32([[self.x]]), float(self.x > 0.95), self.x > 0.95, False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=100)


def test_from_nothing_it_swings_up_saves_and_adapts_to_a_heavier_pendulum():
    planner, robot = Planner.load("swingup", learn=True, seed=50), GymPendulum(0.05)
    assert learn(planner, robot, 150)[90:].max() < 10
    assert 0 <= planner.uncertainty < 0.1
    planner.save("m")
    loaded = Planner.load("swingup", "m", deadline=math.inf)
    assert final_degrees(play(loaded, range(5))[0]) < 1

    robot._env.m *= 1.5
    resumed = Planner.load("swingup", "m", learn=True)
    assert learn(resumed, robot, 180)[150:].max() < 10
    change = resumed.predict([1, 2], [[2]])[1:] - [1, 2]
    assert change[0, 1] == pytest.approx(0.05 * (15 * math.sin(1) + 4), abs=0.02)


def test_what_is_learned_while_running_gets_gradients_a_delay_threads_and_other_goals():
    path = Path(__file__).parents[1] / "model_file/stored/format_2_learned_swingup.safetensors"

    class Late(GymPendulum):
        def reset(self, seed, state=None):
            self.sent = [np.zeros(1)] * 3
            return super().reset(seed, state)

        def step(self, action):
            self.sent.append(action)
            return super().step(self.sent.pop(0))

    def load(**settings):
        return Planner.load("swingup", path, deadline=math.inf, **settings)

    assert final_degrees(play(load(optimizer="gradient"), range(3))[0]) < 1
    aware, blind = (play(load(delay=d), [(0.1, 0)], simulator=Late)[0] for d in (0.15, 0))
    assert final_degrees(aware) < 1 < 5 < final_degrees(blind)
    np.testing.assert_equal(*(play(load(threads=n), range(40), 3)[1] for n in (1, 2)))
    (planner := load()).set_goal([0.2])
    np.testing.assert_allclose(play(planner, [(0, 0)])[0][-20:, 0, 0], 0.195, atol=0.01)


def test_a_trained_model_is_corrected_only_once_the_robot_has_changed():
    shutil.copy(load_task("swingup").model, "first")
    planner, robot = Planner.load("swingup", "first", learn=True), GymPendulum(0.05)
    assert learn(planner, robot, 100)[70:].max() < 10 and planner.learner.swaps == 0
    robot._env.m *= 1.5
    assert learn(planner, robot, 180)[150:].max() < 10
    change = planner.predict([1, 2], [[2]])[1:] - [1, 2]
    assert change[0, 1] == pytest.approx(0.05 * (15 * math.sin(1) + 4), abs=0.02)


def test_an_arms_model_is_corrected_for_a_payload():
    pytest.importorskip("pybullet")
    task = two_link_network()
    laden = task.model_copy(
        update={"simulation": task.simulation.model_copy(update={"payload": 0.3})}
    )
    planner, errors = Planner.load(task, task.model, learn=True, deadline=math.inf), []
    first, simulator = planner.model, make_simulator(laden)
    for seed in range(12):
        episode = start_episode(simulator, laden, seed)
        planner.reset()
        planner.set_goal(episode.goal)
        if seed < 8:
            practise(planner, episode, 80)
            planner.save("m", overwrite=True)
            models = first, Planner.load(task, "m").model
        while episode.steps < 80:  # on goals that it has not learned from
            before, action = episode.state, planner.act(episode.state)
            episode.step(action)
            change = episode.state - before
            errors.append([m.dynamics.network(np.append(before, action)) - change for m in models])
    old, new = np.abs(errors).mean((0, 2))
    assert new < old / 2


def test_a_linear_model_is_corrected_for_slower_motors_and_saved():
    task, rng = load_task("arm"), np.random.default_rng(0)
    planner = Planner.load(task, task.model, learn=True, deadline=math.inf)
    assert len(planner.model.dynamics.network.weights) == 1

    def step(state, action):
        return np.append(state[:7] + 0.6 * action / task.rate, 0.6 * action)

    state = np.zeros(14)
    for k in range(300):
        if k % 30 == 0:
            planner.set_goal(rng.uniform(-1.5, 1.5, 7))
        action = planner.act(state)
        planner.observe(state, action, state := step(state, action))
    planner.save("m")
    model, action = Planner.load(task, "m").model, rng.uniform(-1, 1, 7)
    after = step(state, action)
    assert planner.learner.failures == 0
    np.testing.assert_allclose(
        state + model.dynamics.network(np.append(state, action)), after, atol=0.02
    )
    np.testing.assert_allclose(
        model.inverse_dynamics(np.append(state, after[7:])), action, atol=0.04
    )


def test_it_repeats_for_a_seed():
    runs = [
        learn(Planner.load("swingup", learn=True, seed=s), GymPendulum(0.05), 30) for s in (1, 1, 2)
    ]
    assert (runs[0] == runs[1]).all() and (runs[0] != runs[2]).any()


def test_it_seeks_out_a_reward_that_chance_would_not_find():
    planner, episode = practised("Corridor-v0", 400)
    assert episode.returns[-3:] == [1, 1, 1]
    planner = frozen(planner)
    assert score(planner, 1)[0] == 1
    action = planner.act([[0.0]])
    assert action == 7 and isinstance(action, int) and planner.plan.actions[0] == 7


def test_it_remembers_the_past_only_where_the_observation_hides_something():
    planner, _ = practised("PendulumAngle-v0", 1200)
    planner.save("m")
    saved = Planner.load("pendulumangle-v0", "m")
    assert planner.model.dynamics.depth >= 1 and score(saved, 5)[0] > -400
    assert saved.act([1, 0]).dtype == np.float32
    with pytest.raises(
        LookaheadError, match="made for PendulumAngle-v0, but the task has Pendulum-v1"
    ):
        Planner.load("Pendulum-v1", "m")
    assert practised("Pendulum-v1", 100)[0].model.dynamics.depth == 0


@pytest.mark.parametrize("place", range(4))
def test_a_transition_that_is_not_finite_is_dropped_and_counted(place):
    planner, step = Planner.load("Pendulum-v1", learn=True), [[1, 0, 0], [0], [1, 0, 0], -1.0]
    step[place] = np.multiply(step[place], math.nan)
    planner.observe(*step)
    assert planner.learner.dropped == 1
    with pytest.raises(LookaheadError, match="nothing has been learned yet, from 0 steps"):
        planner.save("m")
    assert not Path("m").exists()


def test_a_fit_that_diverges_leaves_the_last_good_model_in_control(monkeypatch):
    planner, robot = Planner.load("swingup", learn=True, seed=50), GymPendulum(0.05)
    learn(planner, robot, 30)
    monkeypatch.setattr("lookahead_planner.learning.online.world.falling", lambda _, n: [1e30] * n)
    assert learn(planner, robot, 120)[100:].max() < 10
    assert planner.learner.failures > 0


def test_memory_is_bounded_and_keeps_the_newest_steps():
    kept = replay.Replay(1, 1, 8)
    for k in range(20):
        kept.add(k, -k, 1, 0, 0, k != 15, 1)
    steps = replay.with_past(kept.steps(), 1)
    assert steps.states[:, 0].tolist() == list(range(12, 20))
    assert steps.weights.tolist() == [0, 1, 1, 0, 1, 1, 1, 1]
    assert steps.states[-1].tolist() == [19, 1, -18]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Planner.load("Pendullum-v1"), "supported are a Box.*did you mean 'Pendulum-v1'"),
        (lambda: Planner.load("FrozenLake-v1"), r"observation Discrete\(16\); supported are a Box"),
        (lambda: Planner.load("nowhere:Thing-v0", learn=True), "cannot make the environment"),
        (lambda: Planner.load("CartPole-v1"), "names no model file"),
        (lambda: Planner.load("blockworld", learn=True), "not for a grid"),
        (lambda: Planner.load("CartPole-v1", learn=True, optimizer="ilqr"), "cost of residuals"),
        (lambda: Planner.load("swingup").observe([0, 0], [0], [0, 0]), "does not learn"),
        (lambda: Planner.load("swingup", learn=True).observe([0], [0], [0, 0]), "2 numbers"),
        (
            lambda: Planner.load("CartPole-v1", learn=True).observe([0] * 4, 2, [0] * 4, 1),
            "one of 2",
        ),
        (lambda: Planner.load("CartPole-v1", learn=True).observe([0] * 4, 1, [0] * 4), "reward"),
    ],
)
def test_bad_input_names_what_is_supported(make, message):
    with pytest.raises(LookaheadError, match=message):
        make()


def test_a_task_file_may_name_an_environment_but_not_a_module():
    Path("t.yaml").write_text("rate: 50\nenvironment: CartPole-v1\nplanner: {optimizer: mppi}")
    assert Planner.load("t.yaml", learn=True).act(np.zeros((3, 4))).shape == (3,)
    assert Planner.load("t.yaml", learn=True).act(np.zeros((1, 4))).shape == (1,)
    Path("t.yaml").write_text("rate: 50\nenvironment: os:CartPole-v1")
    with pytest.raises(LookaheadError, match=r"line 2: .* not name a module"):
        load_task("t.yaml")


def test_the_rolling_ball_has_to_be_met_and_can_be():
    env = gymnasium.make("RollingBall-v0")
    gymnasium.utils.env_checker.check_env(env.unwrapped)

    def caught(seed, steer):
        (seen, _), over = env.reset(seed=seed), False
        while not over:
            seen, _, ended, cut, info = env.step(steer(seen))
            over = ended or cut
        return info["is_success"]

    def towards(seen):
        bearings = seen[:2].cumsum()
        links = np.array([-np.sin(bearings), np.cos(bearings)])
        turn = np.linalg.lstsq(
            links[:, ::-1].cumsum(1)[:, ::-1], 30 * np.array([0, seen[5]]), rcond=None
        )[0]
        return np.float32(turn.clip(-1, 1))

    assert sum(caught(seed, towards) for seed in range(20)) == 20
    assert sum(caught(seed, lambda _: np.float32([0, 0])) for seed in range(20)) < 5
