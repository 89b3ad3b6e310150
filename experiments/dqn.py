"""Ayunts and Panov's four Q-networks on their layout, with both rewards, beside our planner.

What the paper leaves open is Stable-Baselines3's default, or is named in a constant here.
"""

import math
from time import perf_counter

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from blockworld_sim.rewards import REWARDS, overlap
from experiments.sheet import spread
from lookahead_planner import Planner

INPUTS, STEPS, FILTERS, DROPOUT = 1800, 100, 14, 0.25
EPISODES = {"dense": 300, "convolutional": 300, "one LSTM": 100, "two LSTMs": 100}
# The paper replays after every 50 steps. The rest is our choice.
SETTINGS = {
    "train_freq": 50, "gradient_steps": 1, "batch_size": 32, "learning_rate": 1e-3,
    "target_update_interval": 500, "exploration_fraction": 0.7, "exploration_final_eps": 0.1,
}  # fmt: skip


class WithTarget(gymnasium.Wrapper):
    """The observation is the image and the target, flat. placed: most blocks in place at once."""

    def __init__(self, reward):
        super().__init__(gymnasium.make("BlockWorld-v0", reward=reward))
        self.observation_space = gymnasium.spaces.MultiBinary(INPUTS)
        self.placed = self.solved = 0

    def reset(self, **options):
        image, info = self.env.reset(**options)
        return np.append(image, info["target"]).astype(np.int8), info

    def step(self, action):
        image, reward, solved, cut, info = self.env.step(int(action))
        world = self.unwrapped
        self.placed = max(
            self.placed, round(world.grid.blocks * overlap(world.cells, world.target))
        )
        self.solved += solved
        return np.append(image, info["target"]).astype(np.int8), reward, solved, cut, info


class Network(BaseFeaturesExtractor):
    """All but the last layer. The paper's input has the shape (1, 1800): a sequence of one."""

    def __init__(self, space, kind, wide):
        super().__init__(space, 100)
        self.recurrent, tail = None, [nn.Dropout(DROPOUT), nn.Linear(wide, 100), nn.ReLU()]
        if kind == "dense":
            layers = [nn.Linear(INPUTS, wide), nn.ReLU(), *tail[1:]]
        elif kind == "convolutional":
            filters = nn.Unflatten(1, (INPUTS, 1)), nn.Conv1d(INPUTS, FILTERS, 1), nn.Flatten()
            layers = [*filters, nn.ReLU(), nn.Linear(FILTERS, wide), nn.ReLU(), *tail]
        else:
            self.recurrent = nn.LSTM(INPUTS, wide, 1 if kind == "one LSTM" else 2)
            layers = [nn.Linear(wide, wide), nn.ReLU(), *tail]
        self.layers = nn.Sequential(*layers)

    def forward(self, seen):
        return self.layers(self.recurrent(seen[None])[0][0] if self.recurrent else seen)


def trial(kind, reward, seed, quick):
    """Each episode's return; the episodes solved; the most blocks in place; the seconds taken."""
    env, started = WithTarget(reward), perf_counter()
    steps, monitor = STEPS * (2 if quick else EPISODES[kind]), Monitor(env)
    policy = {
        "features_extractor_class": Network,
        "features_extractor_kwargs": {"kind": kind, "wide": 20 if quick else 1000},
        "net_arch": [],
        "optimizer_kwargs": {"fused": True},
    }
    agent = DQN(
        "MlpPolicy", monitor, buffer_size=steps, policy_kwargs=policy, seed=seed, **SETTINGS
    )
    returns = agent.learn(steps) and monitor.get_episode_rewards()
    (seen, _), over = env.reset(), False
    while not over:  # one greedy episode: the layout and the network are deterministic
        seen, _, solved, cut, _ = env.step(agent.predict(seen, deterministic=True)[0])
        over = solved or cut
    return returns, env.solved, env.placed, perf_counter() - started


def ours():
    planner, env = Planner.load("blockworld", deadline=math.inf), WithTarget("overlap")
    (seen, info), steps, over = env.reset(), 0, False
    planner.set_goal(info["target"])
    started = perf_counter()
    while not over:
        seen, _, solved, cut, _ = env.step(planner.act(seen[: INPUTS // 2].reshape(30, 30)))
        steps, over = steps + 1, solved or cut
    outcome = f"{env.solved} of 1, in {steps} steps"
    return ["the product", "not used", outcome, env.placed, f"{perf_counter() - started:.2f}"]


def run(sheet, quick, seed):
    torch.backends.mkldnn.enabled = False  # it would copy an LSTM's weights for every step
    torch.set_flush_denormal(True)
    curves, seeds = {}, range(seed, seed + (1 if quick else 3))

    def rows():
        for kind in EPISODES:
            for reward in REWARDS:
                trials = [trial(kind, reward, number, quick) for number in seeds]
                curves[kind, reward], solved, placed, seconds = zip(*trials, strict=True)
                episodes = sum(len(returns) + 1 for returns in curves[kind, reward])
                outcome = f"{sum(solved)} of {episodes}"
                yield kind, reward, outcome, spread(placed, ".0f"), f"{np.median(seconds):.0f}"
        yield ours()

    header = ["network", "reward", "episodes solved", "most blocks in place, of 11", "seconds"]
    sheet.table("The paper's layout, where 7 blocks start in place", header, rows())
    with sheet.figure("dqn", 1, 2) as panels:
        for axes, reward in zip(panels, REWARDS, strict=True):
            for k, kind in enumerate(EPISODES):
                for n, returns in enumerate(curves[kind, reward]):
                    mean = np.convolve(returns, np.ones(10) / 10, "valid")
                    axes.plot(mean, f"C{k}", lw=0.8, label=None if n else kind)
            axes.set(title=f"reward: {reward}", xlabel="episode", ylabel="return, mean of ten")
