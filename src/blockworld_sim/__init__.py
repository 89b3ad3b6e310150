"""The block world of Ayunts and Panov, in Gymnasium and in PyBullet.

Importing this registers `BlockWorld-v0`, the paper's layout, and `BlockWorldRandom-v0`.
"""

import gymnasium

from blockworld_sim.env import BlockWorld
from blockworld_sim.simulator import gym_engine, pybullet_engine
from lookahead_planner.simulators import World

WORLD = World(engines={"gym": gym_engine, "pybullet": pybullet_engine})

for _name, _paper in (("BlockWorld-v0", True), ("BlockWorldRandom-v0", False)):
    gymnasium.register(
        _name, "blockworld_sim:BlockWorld", max_episode_steps=100, kwargs={"paper": _paper}
    )

__all__ = ["WORLD", "BlockWorld"]
