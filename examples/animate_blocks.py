"""Solve the paper's layout and save it as a GIF: `python examples/animate_blocks.py FILE`."""

import sys

import gymnasium
from PIL import Image

from lookahead_planner import Planner

env = gymnasium.make("blockworld_sim:BlockWorld-v0", render_mode="rgb_array")
planner = Planner.load("blockworld")
image, info = env.reset()
planner.set_goal(info["target"])

frames, solved, out_of_steps = [env.render()], False, False
while not (solved or out_of_steps):
    image, _, solved, out_of_steps, _ = env.step(planner.act(image))
    frames.append(env.render())

first, *rest = (Image.fromarray(frame[len(frame) // 5 :]) for frame in frames)
with open(sys.argv[1], "xb") as file:
    pauses = [600] + [130] * (len(rest) - 1) + [1500]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
