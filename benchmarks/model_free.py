"""Stable-Baselines3's SAC and DQN, with the settings of rl-baselines3-zoo."""

from time import perf_counter

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.monitor import Monitor

WIDE = {"policy_kwargs": {"net_arch": [256, 256]}}
ZOO = {
    "Pendulum-v1": (SAC, 20_000, {"learning_rate": 1e-3}),
    "MountainCarContinuous-v0": (SAC, 50_000, {
        "learning_rate": 3e-4, "buffer_size": 50_000, "batch_size": 512, "ent_coef": 0.1,
        "train_freq": 32, "gradient_steps": 32, "gamma": 0.9999, "tau": 0.01, "learning_starts": 0,
        "use_sde": True, "policy_kwargs": {"log_std_init": -3.67, "net_arch": [64, 64]},
    }),
    "CartPole-v1": (DQN, 50_000, WIDE | {
        "learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000,
        "gamma": 0.99, "target_update_interval": 10, "train_freq": 256, "gradient_steps": 128,
        "exploration_fraction": 0.16, "exploration_final_eps": 0.04,
    }),
    "Acrobot-v1": (DQN, 100_000, WIDE | {
        "learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0,
        "gamma": 0.99, "target_update_interval": 250, "train_freq": 4, "gradient_steps": -1,
        "exploration_fraction": 0.12, "exploration_final_eps": 0.1,
    }),
}  # fmt: skip


def trial(name: str, seed: int, episodes: int) -> dict:
    """The return of each episode of learning, and then the mean on the seeds that judge us."""
    torch.set_num_threads(1)
    (kind, steps, settings), env, started = ZOO[name], Monitor(gymnasium.make(name)), perf_counter()
    agent = kind("MlpPolicy", env, seed=seed, device="cpu", **settings).learn(steps)
    ends = np.cumsum(env.get_episode_lengths()).tolist()
    result = {"curve": list(zip(ends, env.get_episode_rewards(), strict=True))}
    for episode in range(episodes):
        (state, _), over = env.reset(seed=episode), False
        while not over:
            state, _, ended, cut, _ = env.step(agent.predict(state, deterministic=True)[0])
            over = ended or cut
    mean = float(np.mean(env.get_episode_rewards()[-episodes:]))
    return result | {"return": mean, "seconds": perf_counter() - started}
