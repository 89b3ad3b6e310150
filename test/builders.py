"""Networks, tasks, robots and episodes for the tests."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np

from lookahead_planner import Planner
from lookahead_planner.costs.objective import Objective
from lookahead_planner.costs.user import with_terms
from lookahead_planner.dynamics import NetworkDynamics
from lookahead_planner.guidance.parts import Guidance, Lqr
from lookahead_planner.networks import Network
from lookahead_planner.rollout.interface import Batch
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import Simulation
from pendulum_sim.gym_pendulum import GymPendulum


def random_network(rng, widths, activation="silu", scale=1.0):
    weights = [rng.normal(0, m**-0.5, (n, m)).astype("f4") for m, n in pairwise(widths)]
    weights[-1] *= scale
    biases = [rng.normal(0, 0.1, n).astype("f4") for n in widths[1:]]
    return Network(tuple(weights), tuple(biases), activation)


def random_task(rng, count):
    joints = {}
    for i in range(count):
        terms = ("position", "velocity", "command", "command_rate")
        joint = {"goal": rng.uniform(-0.5, 0.5), "continuous": bool(rng.random() < 0.5)}
        joint["cost"] = dict(zip(terms, rng.random(4) * [1, 1, 1, 0.01], strict=True))
        if i == 0 or rng.random() < 0.7:
            joint["command"] = [-rng.uniform(0.5, 2), rng.uniform(0.5, 2)]
            joint["command_rate"] = rng.uniform(2, 20) if rng.random() < 0.3 else None
        if rng.random() < 0.2:
            joint["velocity"] = [-2, 2]
        if not joint["continuous"] and rng.random() < 0.2:
            joint["position"] = [-2, 1.5]
        if rng.random() < 0.1:
            joint |= {"acceleration": rng.uniform(2, 20), "jerk": rng.uniform(20, 200)}
        joints[f"j{i}"] = joint
    return load_task({"rate": 10, "joints": joints})


def random_dynamics(rng, task, hidden, activation="silu", scale=0.2):
    size, actions = len(task.wraps), len(task.commanded)
    widths = [size + int(task.wraps.sum()) + actions, *hidden, size]
    return NetworkDynamics(random_network(rng, widths, activation, scale), task.wraps)


def random_problem(rng, joints, hidden, activation="silu", guided=True, terms=()):
    """(dynamics, objective, guidance): what a rollout is built from."""
    task, own = with_terms(random_task(rng, joints), terms)
    dynamics, objective = random_dynamics(rng, task, hidden, activation), Objective(task, own)
    size, actions = objective.size, objective.actions
    features = size + int(task.wraps.sum())
    if not guided:
        return dynamics, objective, None
    if guided == "inverse dynamics":
        policy = random_network(rng, [features + joints, 9, actions], activation)
        return dynamics, objective, Guidance(policy=policy, pace=3 * rng.random(joints, "f4"))
    arrays = [
        rng.normal(0, 0.3, size),
        rng.uniform(1, 3, size) * size**0.5,
        rng.normal(size=size),
        rng.normal(size=(size, size)),
        rng.normal(size=actions),
        rng.normal(0, 0.3, (actions, size)),
    ]
    value = random_network(rng, [features, *hidden[::-1], 1], activation)
    policy = random_network(rng, [features, 9, actions], activation)
    return dynamics, objective, Guidance(value, policy, Lqr(*(a.astype("f4") for a in arrays)), 5)


def random_batch(rng, rollout, rows, horizon, plans):
    batch = Batch.of(rollout, rows, horizon, plans, paths=True)
    for array in (batch.history, batch.plans):
        array[:] = rng.normal(size=array.shape)
    for array in (batch.disturbances, batch.reference):
        array += rng.normal(0, 0.1, array.shape)
    batch.weights[:] *= rng.random(batch.weights.shape)
    batch.handover[:] = rng.integers(0, horizon + 1, plans)
    return batch


class Cart:
    """A force-driven cart that carries a passive, damped pole: two joints, one command."""

    def __init__(self, time_step=0.05, gui=False):
        self.time_step = time_step

    def reset(self, seed, state=None):
        own = np.random.default_rng(seed).uniform([-1, -np.pi, -1, -1], [1, np.pi, 1, 1])
        self.state = own if state is None else np.array(state, float)
        return self.state.copy()

    def step(self, action):
        x, angle, speed, spin = self.state
        sine, cosine = np.sin(angle), np.cos(angle)
        push = (action[0] - speed + 0.05 * spin**2 * sine) / 1.1
        turn = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - cosine**2 / 11)) - 0.05 * spin
        speed += self.time_step * (push - 0.05 * turn * cosine / 1.1)
        spin += self.time_step * turn
        self.state = np.array(
            [x + self.time_step * speed, angle + self.time_step * spin, speed, spin]
        )
        return self.state.copy(), 0.0


CART = {
    "rate": 20,
    "joints": {
        "rail": {"command": [-10, 10], "position": [-2.4, 2.4], "cost": {"position": 0.3}},
        "pole": {"continuous": True, "cost": {"velocity": 0.02}},
    },
}


def two_link_network():
    """`two_link` with a network for its model, and the ideal robot that this was learned on."""
    task = load_task("two_link")
    model = Path(__file__).parent / "model_file/stored/format_3_two_link.safetensors"
    scene = Simulation(urdf=task.simulation.urdf)
    return task.model_copy(update={"simulation": scene, "model": model})


def pendulum_planner(joint=None, **settings):
    """The shipped model with no deadline, for a task whose hinge has these keys as well."""
    task = load_task("swingup").model_dump(exclude_unset=True)
    task["joints"]["hinge"] |= joint or {}
    planner = Planner.load(task, **settings)
    planner.deadline = math.inf
    return planner


def play(planner, starts, steps=200, simulator=GymPendulum):
    """Episodes side by side: states (steps, n, state), actions (steps, n, actions), returns (n,).

    A start is a seed or a state.
    """
    robots = [simulator(1 / planner.task.rate) for _ in starts]
    state = [
        r.reset(s) if np.isscalar(s) else r.reset(0, s) for r, s in zip(robots, starts, strict=True)
    ]
    states, actions, returns = [], [], np.zeros(len(robots))
    planner.reset()
    for _ in range(steps):
        actions.append(planner.act(state))
        state, rewards = zip(
            *(r.step(u) for r, u in zip(robots, actions[-1], strict=True)), strict=True
        )
        states.append(state)
        returns += rewards
    return np.array(states), np.array(actions), returns


def final_degrees(states, joint=0):
    """The furthest that any episode is from 0 over its last 20 steps."""
    return np.degrees(np.abs((states[-20:, :, joint] + math.pi) % math.tau - math.pi).max())


def urdf(extra=""):
    """A turntable with an arm of 2 kg, a bare tool frame, and a mesh that is not here."""
    inertia = '<inertia ixx="0.03" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/>'
    return f"""<robot name="turntable">
  <link name="base">
    <visual><geometry><mesh filename="package://n/a"/></geometry></visual></link>
  <link name="table"><inertial><mass value="3"/>{inertia}</inertial></link>
  <link name="arm"><inertial><origin xyz="0.2 0 0"/><mass value="2"/>{inertia}</inertial></link>
  <link name="tool"/>
  <joint name="yaw" type="revolute"><parent link="base"/><child link="table"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" effort="40" velocity="3"/></joint>
  <joint name="lift" type="revolute"><parent link="table"/><child link="arm"/><axis xyz="0 1 0"/>
    <limit lower="0.2" upper="1.2" effort="40" velocity="3"/></joint>
  <joint name="tip" type="fixed"><parent link="arm"/><child link="tool"/>
    <origin xyz="1 0 0"/></joint>
  {extra}
</robot>
"""


def turntable(interface="effort", lift=None, text=None, **simulation):
    """The task for `urdf`, which is written to the present folder."""
    Path("turntable.urdf").write_text(text or urdf())
    joints = {"yaw": {"position": [-2, 2]}, "lift": {"position": [0.2, 1.2]}}
    for joint in joints.values():
        limits = {"effort": [-40, 40], "velocity": [-3, 3], "position": joint["position"]}
        joint |= {"command": limits[interface], "velocity": [-3, 3], "cost": {"command": 1e-6}}
    joints["lift"] |= lift or {}
    keys = {"rate": 50 if interface == "effort" else 20, "interface": interface, "joints": joints}
    return load_task(keys | {"simulation": {"urdf": "turntable.urdf", **simulation}})
