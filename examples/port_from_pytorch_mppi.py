"""A pytorch_mppi script, ported: learn a pendulum's dynamics in torch, then swing it up.

The model, the cost and the loop stay as they were. Only the controller changes:

    controller = MPPI(dynamics, running_cost, nx=3, noise_sigma=torch.tensor([[4.0]]),
                      num_samples=500, horizon=20, u_min=-limit, u_max=limit, device=device)
    action = controller.command(observation).cpu().numpy()
"""

import gymnasium
import numpy as np
import torch
from torch import nn

from lookahead_planner import Planner

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
env = gymnasium.make("Pendulum-v1")


class Dynamics(nn.Module):
    """Observations are (cosine, sine, velocity)."""

    def __init__(self):
        super().__init__()
        self.change = nn.Sequential(
            nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 3)
        )

    def forward(self, state, action):
        return state + self.change(torch.cat([state[:, :2], state[:, 2:] / 4, action], 1))


def running_cost(state, action):
    angle = torch.atan2(state[:, 1], state[:, 0])
    return angle**2 + 0.1 * state[:, 2] ** 2 + 0.001 * action[:, 0] ** 2


rows, rng = [], np.random.default_rng(0)
for seed in range(500):
    observation, _ = env.reset(seed=1000 + seed)
    for action in rng.uniform(-2, 2, (4, 1)).repeat(8, axis=0):
        rows.append([*observation, *action, *(observation := env.step(action)[0])])
data = torch.tensor(rows, dtype=torch.float32, device=device)

dynamics = Dynamics().to(device)
adam = torch.optim.Adam(dynamics.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.02, total_steps=3000)
for _ in range(schedule.total_steps):
    state, action, after = data[torch.randint(len(data), (256,))].split([3, 1, 3], 1)
    adam.zero_grad()
    nn.functional.mse_loss(dynamics(state, action), after).backward()
    adam.step()
    schedule.step()

controller = Planner.from_torch(
    dynamics, running_cost, state_size=3, command=[[-2, 2]], samples=500, horizon=20
)

observation, _ = env.reset(seed=0)
for _ in range(200):
    observation, *_ = env.step(controller.act(observation))
print(f"final angle: {np.degrees(np.arctan2(observation[1], observation[0])):.1f} degrees")
