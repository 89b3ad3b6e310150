"""Swing the pendulum up and save it as a GIF: `python examples/animate_swingup.py FILE`."""

import math
import sys

from PIL import Image, ImageDraw

from lookahead_planner import Planner
from pendulum_sim import GymPendulum

SIZE, STEPS = 720, 80


def tip(angle):
    return SIZE * (0.5 - 0.4 * math.sin(angle)), SIZE * (0.5 - 0.4 * math.cos(angle))


planner, pendulum = Planner.load("swingup", deadline=math.inf), GymPendulum(0.05)
state, frames = pendulum.reset(0, [math.pi, 0.0]), []
for _ in range(STEPS):
    torque = planner.act(state)
    pen = ImageDraw.Draw(frame := Image.new("RGB", (SIZE, SIZE), "#f5f5f5"))
    for angle, _ in planner.plan.states[1:]:  # where the plan leads
        pen.circle(tip(angle), 12, "#e07b12")
    pen.line([(SIZE / 2, SIZE / 2), tip(state[0])], "#1f62b8", 22)
    pen.circle(tip(state[0]), 26, "#1f62b8")
    pen.circle((SIZE / 2, SIZE / 2), 16, "#1c2430")
    frames.append(frame.reduce(3).quantize(16))
    state, _ = pendulum.step(torque)

with open(sys.argv[1], "xb") as file:
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=50, loop=0)
