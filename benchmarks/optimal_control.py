"""A Panda's pose goals under efforts, beside Crocoddyl with the same cost and the true model."""

import math
from collections.abc import Iterator
from contextlib import closing
from xml.etree import ElementTree

import numpy as np

from benchmarks.timing import Row, Timed
from lookahead_planner import Planner
from lookahead_planner.control.search import TAIL_SECONDS
from lookahead_planner.episodes import JointEpisode
from lookahead_planner.kinematics.body import body_for
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from pendulum_sim.description import Description

HORIZON, STEPS, GOALS, SEED = 32, 150, 20, 1
WEIGHTS = {"position": 1.0, "velocity": 0.3, "command": 1e-3}
TOOL = {"tool_position": 100.0, "tool_orientation": 5.0}
# Crocoddyl iterates this often for a new goal, and then once a decision.
FIRST_ITERATIONS = 5
CREEP = 0.02
HOME, SPREAD = np.array([0, -0.3, 0, -2.0, 0, 1.9, 0.7]), 0.5


def optimal_control(shipped: RobotTask | None = None, model: str | None = None) -> Iterator[Row]:
    shipped = shipped or load_task("panda_effort")
    model = model or shipped.model
    pose = PoseError(shipped)
    poses = HOME + np.random.default_rng(SEED).uniform(-SPREAD, SPREAD, (GOALS, 2, len(HOME)))
    settings = {"model": model, "horizon": HORIZON, "deadline": math.inf}
    task = _with_the_cost_alone(shipped)
    terms = [pose.tool_position, pose.tool_orientation]
    plain = Planner.load(task, terms=terms, **settings)
    plain.set_weights(TOOL)
    whole = Planner.load(shipped.model_copy(update={"obstacles": {}}), **settings)
    peer, threaded = (Crocoddyl(task, shipped.tool.link, threads) for threads in (1, 2))

    ours, routed, costs = Timed(plain.act), Timed(whole.act), np.zeros(2)
    with closing(make_simulator(task)) as simulator:
        for start, goal in poses:
            plain.reset(), plain.set_goal(goal), peer.set_goal(goal), threaded.set_goal(goal)
            whole.reset(), whole.set_tool_goal(*whole.tool_pose(goal))
            acts = ours, peer.act, threaded.act, routed
            runs = [_run(simulator, task, start, act) for act in acts]
            costs += [peer.cost_of(*run) for run in runs[:2]]
    ratio, excess = peer.solve.median / ours.median, costs[0] / costs[1] - 1
    yield Row("Crocoddyl's Box-FDDP, a decision", "", str(peer.solve))
    yield Row("the same on two cores; all others have one", "", str(threaded.solve))
    yield Row(
        "ours, with the same cost", "3 times", f"{ours}: {peer.solve.times(ours)}", ratio >= 3
    )
    yield Row("its closed-loop cost against theirs", "+2%", f"{excess:+.1%}", excess <= 0.02)
    yield Row(
        "`set_tool_goal`: with a route, limits, contacts and the guard as well",
        "",
        f"{routed}: {peer.solve.times(routed)}",
    )


def _with_the_cost_alone(task: RobotTask) -> RobotTask:
    """With limits on the efforts only, and not planned in space."""
    joints = {n: {"command": j.command, "cost": WEIGHTS} for n, j in task.joints.items()}
    scene = task.simulation.model_dump(exclude_defaults=True)
    return load_task({"rate": task.rate, "joints": joints, "simulation": scene})


def _run(simulator, task: RobotTask, start: np.ndarray, act) -> tuple[np.ndarray, np.ndarray]:
    """The states after each action, and the actions."""
    joints = {
        name: joint.model_dump(exclude_none=True) | {"start": {"position": (x, x)}}
        for (name, joint), x in zip(task.joints.items(), start, strict=True)
    }
    episode = JointEpisode(simulator, load_task(task.model_dump() | {"joints": joints}), 0, STEPS)
    states, actions = [], []
    for _ in range(STEPS):
        actions.append(act(episode.state))
        episode.step(actions[-1])
        states.append(episode.state)
    return np.array(states), np.array(actions)


class PoseError:
    """Terms for the tool's distance from where the reference puts it, as Crocoddyl measures it."""

    def __init__(self, task: RobotTask) -> None:
        self._tree = body_for(task).tree
        self._link = self._tree.index(task.tool.link)

    def _frames(self, step):
        return (self._tree.frames(x.position)[self._link] for x in (step, step.reference))

    def tool_position(self, step):
        frame, wanted = self._frames(step)
        return frame.translation - wanted.translation

    def tool_orientation(self, step):
        """The rotation vector."""
        frame, wanted = self._frames(step)
        turn = wanted.rotation.T @ frame.rotation
        axis = (turn - turn.T)[(2, 0, 1), (1, 2, 0)] / 2
        sine = np.sqrt(axis @ axis + 1e-12)
        return axis * (np.arctan2(sine, (turn.trace() - 1) / 2) / sine)


class Crocoddyl:
    """It is given the simulator's own masses and rotors. It has no friction or delay, so those are
    cancelled for it, also with the true numbers. Only its solver's call is timed.
    """

    def __init__(self, task: RobotTask, link: str, threads: int) -> None:
        import crocoddyl
        import pinocchio

        self._crocoddyl, self._pinocchio, self._task = crocoddyl, pinocchio, task
        self._threads = threads
        described, scene = Description(task), task.simulation
        full = pinocchio.buildModelFromXML(ElementTree.tostring(described.robot, "unicode"))
        held = [i for i, name in enumerate(full.names) if i and name not in task.joints]
        places = np.array([described.places[name] for name in list(full.names)[1:]])
        self._model = model = pinocchio.buildReducedModel(full, held, places)
        model.armature, dry, viscous = (
            np.array([numbers.get(name, 0.0) for name in task.joints])
            for numbers in (scene.rotor, scene.friction, scene.damping)
        )
        self._dry, self._viscous = dry + model.friction, viscous + model.damping
        if scene.gravity_compensation:
            model.gravity.linear = np.zeros(3)
        self._data, self._frame = model.createData(), model.getFrameId(link)
        self.solve = Timed(lambda *arguments: self._solver.solve(*arguments))

    def set_goal(self, goal: np.ndarray) -> None:
        crocoddyl, pinocchio, model, period = (
            self._crocoddyl,
            self._pinocchio,
            self._model,
            1 / self._task.rate,
        )
        pinocchio.framesForwardKinematics(model, self._data, goal)
        pose, state = self._data.oMf[self._frame].copy(), crocoddyl.StateMultibody(model)
        holding = pinocchio.computeGeneralizedGravity(model, self._data, goal).copy()
        count, rest = model.nv, np.append(goal, 0 * goal)

        def node(seconds: float, tail: float = 1.0):
            costs = crocoddyl.CostModelSum(state)
            weights = np.repeat([WEIGHTS["position"] * tail, WEIGHTS["velocity"]], count)
            joints = crocoddyl.ActivationModelWeightedQuad(weights)
            joints = joints, crocoddyl.ResidualModelState(state, rest)
            position = crocoddyl.ResidualModelFrameTranslation(state, self._frame, pose.translation)
            turn = crocoddyl.ResidualModelFrameRotation(state, self._frame, pose.rotation)
            terms = [(joints, 1.0), *zip(([position], [turn]), TOOL.values(), strict=True)]
            if seconds:
                terms += [([crocoddyl.ResidualModelControl(state, holding)], WEIGHTS["command"])]
            for i, (parts, weight) in enumerate(terms):  # it halves squares, and integrates them
                term = crocoddyl.CostModelResidual(state, *parts)
                costs.addCost(str(i), term, 2 * weight / (seconds or 1))
            motors = crocoddyl.ActuationModelFull(state)
            free = crocoddyl.DifferentialActionModelFreeFwdDynamics(state, motors, costs)
            step = crocoddyl.IntegratedActionModelEuler(free, seconds)
            step.u_lb, step.u_ub = self._task.command_limits
            return step

        self._running, last = node(period), node(0.0, 1 + TAIL_SECONDS / period)
        self._problem = crocoddyl.ShootingProblem(rest, [self._running] * HORIZON, last)
        self._problem.nthreads = self._threads
        self._solver, self._acting = crocoddyl.SolverBoxFDDP(self._problem), None

    def act(self, state: np.ndarray) -> np.ndarray:
        pinocchio, model, solver = self._pinocchio, self._model, self._solver
        (q, v), delay = np.split(state, 2), self._task.simulation.delay
        if self._acting is None:
            self._acting = pinocchio.computeGeneralizedGravity(model, self._data, q).copy()
            guess = [state] * (HORIZON + 1), [self._acting] * HORIZON, FIRST_ITERATIONS
        else:
            xs, us = list(solver.xs), list(solver.us)
            guess = [*xs[1:], xs[-1]], [*us[1:], us[-1]], 1
        gained = delay * pinocchio.aba(model, self._data, q, v, self._acting)
        self._problem.x0 = guess[0][0] = np.append(q + delay * (v + gained / 2), v + gained)
        self.solve(*guess)
        speed = (solver.xs[0] + solver.xs[1])[model.nv :] / 2
        friction = (self._viscous + self._dry / np.hypot(speed, CREEP)) * speed
        action = (solver.us[0] + friction).clip(*self._task.command_limits)
        self._acting = action - friction
        return action

    def cost_of(self, states: np.ndarray, actions: np.ndarray) -> float:
        """Of a run towards the present goal."""
        data, total = self._running.createData(), 0.0
        for state, action in zip(states, actions, strict=True):
            self._running.calc(data, state, action)
            total += data.cost
        return total
