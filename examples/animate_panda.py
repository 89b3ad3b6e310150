"""Reach into the shelves and save it as a GIF: `python examples/animate_panda.py FILE`."""

import math
import sys

import numpy as np
from PIL import Image

from lookahead_planner import Planner
from lookahead_planner.episodes import start_episode
from lookahead_planner.simulators import make_simulator
from lookahead_planner.urdf import locate
from pendulum_sim.bullet import connect
from pendulum_sim.scenery import Scenery

WIDTH, HEIGHT, STEPS_A_FRAME = 880, 720, 2
EYE, CENTRE = (-0.7, -1.25, 1.05), (0.35, 0.0, 0.35)
ORANGE, BLUE, GREY = (0.88, 0.48, 0.07, 1), (0.12, 0.38, 0.72, 1), (0.75, 0.77, 0.8, 1)

planner = Planner.load("panda", deadline=math.inf)
task, path = planner.task, []
episode = start_episode(make_simulator(task), task, seed=0)
while not episode.over and episode.summary()["tool_position_error"] > 0.0005:
    path.append(episode.state[: len(task.joints)])
    episode.step(planner.act(episode.state))

bullet = connect(gui=False)
robot, scenery = bullet.loadURDF(str(locate(task.urdf))), Scenery(bullet, visible=True)
scenery.show(task.obstacles)
for name, colour in (("table", GREY), ("can", BLUE), ("bottle", BLUE)):
    bullet.changeVisualShape(scenery.bodies[name], -1, rgbaColor=colour)
for finger in (9, 10):
    bullet.resetJointState(robot, finger, 0.02)
dot = bullet.createVisualShape(bullet.GEOM_SPHERE, radius=0.007, rgbaColor=ORANGE)
view = bullet.computeViewMatrix(EYE, CENTRE, (0, 0, 1))
lens = bullet.computeProjectionMatrixFOV(38, WIDTH / HEIGHT, 0.1, 5)

frames = []
for positions in path[::STEPS_A_FRAME]:
    bullet.resetJointStatesMultiDof(robot, range(len(positions)), positions[:, None].tolist())
    bullet.createMultiBody(0, -1, dot, planner.tool_pose(positions)[0])  # where the tool has been
    pixels = bullet.getCameraImage(WIDTH, HEIGHT, view, lens, lightDirection=(-2, -1, 3))[2]
    frames.append(Image.fromarray(np.uint8(pixels).reshape(HEIGHT, WIDTH, 4)[..., :3]).reduce(2))

palette = frames[-1].quantize(128)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
with open(sys.argv[1], "xb") as file:
    pauses = [600] + [1000 * STEPS_A_FRAME / task.rate] * (len(rest) - 1) + [1500]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)
