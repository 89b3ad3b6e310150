"""The pendulum of Gymnasium's Pendulum-v1, in Gymnasium itself and in PyBullet.

A uniform rod of 1 kg and 1 m turns about one end, `hinge`, under a gravity of 10 m/s^2. Its angle
is 0 when upright. Torque is limited to 2 N m and speed to 8 rad/s. A step's reward is
`-(angle**2 + 0.1 * velocity**2 + 0.001 * torque**2)`, of the state before the step.

The PyBullet pendulum is one case of `UrdfRobot`, which simulates any task that names a URDF.
`MockRobot` does that with no physics. `DoublePendulum` is RealAIGym's acrobot and pendubot.
Importing this also registers `PendulumAngle-v0` and `RollingBall-v0` with Gymnasium.
"""

import gymnasium

from lookahead_planner.simulators import World
from pendulum_sim.double_pendulum import FLAWS, JOINTS, DoublePendulum
from pendulum_sim.gym_pendulum import GymPendulum
from pendulum_sim.mock_robot import MockRobot
from pendulum_sim.pybullet_pendulum import PyBulletPendulum
from pendulum_sim.urdf_robot import UrdfRobot

ANY_URDF = World(engines={"pybullet": UrdfRobot, "mock": MockRobot})
WORLD = World(
    joints=("hinge",),
    commanded=("hinge",),
    interface="effort",
    engines={
        "gym": lambda task, gui: GymPendulum(1 / task.rate, gui),
        "pybullet": lambda task, gui: PyBulletPendulum(1 / task.rate, gui),
    },
)
ACROBOT = World({"rk4": DoublePendulum}, JOINTS, commanded=("elbow",), flaws=FLAWS)
PENDUBOT = World({"rk4": DoublePendulum}, JOINTS, commanded=("shoulder",), flaws=FLAWS)

gymnasium.register("PendulumAngle-v0", "pendulum_sim.angle_only:AngleOnly", max_episode_steps=200)
gymnasium.register("RollingBall-v0", "pendulum_sim.rolling_ball:RollingBall", max_episode_steps=60)
