"""Any URDF in PyBullet, commanded as ros2_control would command it."""

import math

import numpy as np

from lookahead_planner.arrays import shortest
from lookahead_planner.errors import LookaheadError
from lookahead_planner.simulators import State
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.urdf import UNLIMITED
from pendulum_sim.bullet import check_open, connect, disconnect
from pendulum_sim.command_path import CommandPath
from pendulum_sim.description import Description
from pendulum_sim.deviations import check_keys, deviate
from pendulum_sim.geared import GearedJoints
from pendulum_sim.urdf_loader import load_body

PHYSICS_RATES = (240, 10_000)
GEARED_RATE = 500
# Steps of the physics are shortened until the delay is a whole number of them, within this share.
DELAY_ERROR = 0.03
GRAVITY = 9.81
# A position command is followed by a velocity motor, with this time constant.
SERVO_SECONDS = 0.04
SETTLING_SECONDS = 10
# To settle, a joint starts at this speed, or at this share of half its range in a second if less.
NUDGE = 0.01
# Dry friction would keep a pendulum upright after that nudge, so it starts so many radians off.
TILT = 0.5
# A pull of gravity under this, in N m or N, is rounding error.
LEAST_PULL = 1e-9
# The share of a mimic joint's distance from its place that one step of the physics takes away.
MIMIC_STIFFNESS = 0.8


class UrdfRobot:
    """A `Simulator`. Commands act after the task's delay and lag, inside the URDF's own limits.

    Joints that the task leaves out are held still, and its passive ones swing freely. Mimic
    joints are geared to those that they follow. It passes through whatever it touches.
    """

    def __init__(self, task: RobotTask, gui: bool = False, gravity: float = GRAVITY) -> None:
        self._description = description = Description(task)
        self._scene = scene = description.scene
        known = description.joints
        check_keys(task, scene)
        deviate(description.robot, scene)

        self._task, self._bullet = task, connect(gui)
        bullet = self._bullet
        bullet.setGravity(0, 0, -gravity)
        bullet.resetDebugVisualizerCamera(2.4, 0, -10, [0, 0, 0.9])
        self._body = body = load_body(bullet, description.robot, description.path, gui)
        every = range(bullet.getNumJoints(body))
        self._index = index = {bullet.getJointInfo(body, i)[1].decode(): i for i in every}
        self._joints, self._driven = (
            [index[n] for n in ns] for ns in (task.joints, task.commanded)
        )
        self._efforts, self._speeds, self._travel = (
            np.transpose([known[name].limits.get(kind, UNLIMITED) for name in task.commanded])
            for kind in ("effort", "velocity", "position")
        )
        self._wraps = task.wraps[task.driven]
        self._travel[:, self._wraps] = [[-math.inf], [math.inf]]
        for i in every:  # by default PyBullet damps every link, and caps every speed at 100
            bullet.changeDynamics(
                body, i, linearDamping=0, angularDamping=0, maxJointVelocity=UNLIMITED[1]
            )
        for name, place in description.places.items():
            bullet.resetJointState(body, index[name], place)
            if name in description.mimics:
                self._gear(name)
            elif name not in task.joints:
                bullet.setJointMotorControl2(body, index[name], bullet.POSITION_CONTROL, place)
        self._moving = sorted(index[name] for name in known)
        self._friction = [
            bullet.getJointInfo(body, index[name])[7] + scene.friction.get(name, 0.0)
            for name in task.joints
        ]
        self._last_link = bullet.getDynamicsInfo(body, self._joints[-1])
        self._geared: GearedJoints | None = None
        self._payload, self._first_payload = 0.0, 0.0 if scene.payload_at else scene.payload
        self._carry(self._first_payload)
        geared = bool(scene.rotor or scene.gravity_compensation)
        self._substeps = self._steps_in_a_period(GEARED_RATE if geared else self._physics_rate())
        self._tick = 1 / task.rate / self._substeps
        self._path = CommandPath(task, scene, self._substeps)
        bullet.setTimeStep(self._tick)
        self._zero, self._gui = self._state(), gui
        if geared:
            self._geared = GearedJoints(task, description, bullet, self._copy, index, self._tick)
            self._geared.carry(self._payload)
        self._rest: State | None = None
        self.geometry = None
        if task.spatial:
            from pendulum_sim.geometry import BulletGeometry

            self.geometry = BulletGeometry(task, bullet if gui else None)

    def reset(self, seed: int, state: State | None = None) -> State:
        """Its own start is where it comes to rest, or where its brakes hold it if it would fall."""
        if state is None:
            state = self._rest = self._own_start() if self._rest is None else self._rest
        self._carry(self._first_payload)
        late = self._scene.payload_at * self._task.rate
        self._steps_to_payload = max(round(late), 1) if late else 0
        count = len(self._joints)
        for joint, position, velocity in zip(self._joints, state, state[count:], strict=False):
            self._bullet.resetJointState(self._body, joint, position, velocity)
        for name, (leader, multiplier, offset) in self._description.mimics.items():
            position, velocity, *_ = self._bullet.getJointState(self._body, self._index[leader])
            self._bullet.resetJointState(
                self._body, self._index[name], multiplier * position + offset, multiplier * velocity
            )
        # A motor that aims for standstill with a small force is PyBullet's way to dry friction.
        self._motors(self._joints, np.zeros(count), self._friction)
        before = self._task.idle_command(state)
        if self._geared:
            self._geared.reset(state)
            if self._task.has_brakes:  # they let go as the first command takes effect
                before = self._geared.holding() / self._scene.gain
        self._path.reset(before)
        self._sag = self._scene.sag * self._downhill() if self._scene.sag else 0.0
        return self._state()

    def step(self, action: State) -> tuple[State, float | None]:
        check_open(self._bullet)
        for command in self._path.commands(action):
            self._drive(command)
        if self._geared and self._gui:
            for joint, position in zip(self._moving, self._geared.pose, strict=True):
                self._bullet.resetJointState(self._body, joint, position)
        self._steps_to_payload -= 1
        if not self._steps_to_payload:
            self.pick_up(self._scene.payload)
        return self._state(), None

    def pick_up(self, kilograms: float) -> None:
        """Add to the mass of the last joint's link until the next reset, or take from it."""
        if not 0 <= self._payload + kilograms < math.inf:
            raise LookaheadError(
                f"a robot that carries {self._payload:g} kg cannot pick up {kilograms:g} kg"
            )
        self._carry(self._payload + kilograms)

    def close(self) -> None:
        disconnect(self._bullet)
        if self.geometry:
            self.geometry.close()

    def _carry(self, kilograms: float) -> None:
        if kilograms != self._payload:
            self._payload = kilograms
            self._weigh_down(self._body, kilograms)
            if self._geared:
                self._geared.carry(kilograms)

    def _weigh_down(self, body: int, kilograms: float) -> None:
        """PyBullet works out another inertia for a new mass, so the URDF's is put back."""
        mass, _, inertia, *_ = self._last_link
        self._bullet.changeDynamics(body, self._joints[-1], mass=mass + kilograms)
        self._bullet.changeDynamics(body, self._joints[-1], localInertiaDiagonal=inertia)

    def _copy(self, kilograms: float) -> int:
        """Another body, unseen, with this payload."""
        body = load_body(self._bullet, self._description.robot, self._description.path, False)
        self._weigh_down(body, kilograms)
        return body

    def _steps_in_a_period(self, least_rate: float) -> int:
        rate, delay = self._task.rate, self._scene.delay
        steps = math.ceil(least_rate / rate - 1e-9)
        while (steps + 1) * rate <= PHYSICS_RATES[1] and not math.isclose(
            late := delay * rate * steps, round(late), rel_tol=DELAY_ERROR
        ):
            steps += 1
        return steps

    def _gear(self, name: str) -> None:
        """Tie a mimic joint to its leader, which then also bears its load."""
        bullet, body, joint = self._bullet, self._body, self._index[name]
        leader, multiplier, offset = self._description.mimics[name]
        self._motors([joint], np.zeros(1), [bullet.getJointInfo(body, joint)[7]])
        gear = bullet.createConstraint(
            body, joint, body, self._index[leader], bullet.JOINT_GEAR, [1, 0, 0], [0] * 3, [0] * 3
        )
        bullet.changeConstraint(
            gear,
            gearRatio=-multiplier,
            relativePositionTarget=offset,
            erp=MIMIC_STIFFNESS,
            maxForce=UNLIMITED[1],
        )

    def _downhill(self) -> State:
        """For each commanded joint, 1 if gravity now pulls it to higher positions, or else -1.

        It is kept for an episode: a sag that turned with the pull would make a hanging joint buzz.
        """
        pose = [joint[0] for joint in self._bullet.getJointStates(self._body, self._moving)]
        still = [0.0] * len(pose)
        holding = self._bullet.calculateInverseDynamics(self._body, pose, still, still)
        pulls = [-holding[self._moving.index(joint)] for joint in self._driven]
        return np.where(np.greater(pulls, LEAST_PULL), 1.0, -1.0)

    def _physics_rate(self) -> float:
        """PyBullet's joint damping blows up on a light link, unless its steps are short."""
        bullet, moving = self._bullet, self._moving
        pose = [joint[0] for joint in bullet.getJointStates(self._body, moving)]
        lightness = np.linalg.pinv(bullet.calculateMassMatrix(self._body, pose)).diagonal()
        free = set(self._joints) - set(self._driven if self._task.interface != "effort" else ())
        mimics = {self._index[name]: mimic for name, mimic in self._description.mimics.items()}
        free -= mimics.keys()
        free |= {joint for joint, mimic in mimics.items() if self._index[mimic.leader] in free}
        damping = [bullet.getJointInfo(self._body, i)[6] * (i in free) for i in moving]
        return float(np.clip(2 * (lightness * damping).max(), *PHYSICS_RATES))

    def _drive(self, command: State) -> None:
        """One step of the physics."""
        bullet, interface = self._bullet, self._task.interface
        if interface == "effort":
            efforts = self._scene.gain * command.clip(*self._efforts)
            if self._geared:
                self._geared.step(efforts)
                return
            bullet.setJointMotorControlArray(
                self._body, self._driven, bullet.TORQUE_CONTROL, forces=efforts.tolist()
            )
        else:
            if interface == "position":
                now = [joint[0] for joint in bullet.getJointStates(self._body, self._driven)]
                aim = (command.clip(*self._travel) + self._sag).clip(*self._travel)
                command = shortest(aim - now, self._wraps) / SERVO_SECONDS
            self._motors(self._driven, command.clip(*self._speeds), self._efforts[1].tolist())
        bullet.stepSimulation()

    def _motors(self, joints: list[int], speeds: State, forces: list[float]) -> None:
        mode = self._bullet.VELOCITY_CONTROL
        self._bullet.setJointMotorControlArray(
            self._body, joints, mode, targetVelocities=speeds.tolist(), forces=forces
        )

    def _own_start(self) -> State:
        """Brakes hold an arm that would sink past its limits, or that needs room to start."""
        task = self._task
        if task.has_brakes and (self._geared or task.spatial):
            return self._zero
        rest = self._settle()
        return self._zero if task.has_brakes and task.crossed(rest) else rest

    def _settle(self) -> State:
        """Nudge it off any balance, and take its speed away whenever it starts to slow down."""
        count = len(self._joints)
        halves = [np.ptp(joint.position or UNLIMITED) / 2 for joint in self._task.joints.values()]
        start = self._zero + np.pad(NUDGE * np.minimum(halves, 1.0), (count, 0))
        for i, joint in enumerate(self._task.joints.values()):
            start[i] += TILT * bool(joint.continuous and not joint.command and self._friction[i])
        self.reset(0, start)
        idle, before = self._task.idle_command(start), 0.0
        for _ in range(round(SETTLING_SECONDS / self._tick)):
            self._drive(idle)
            state = self._state()
            speed = float(np.abs(state[count:]).sum())
            if speed < before:
                self.reset(0, state * np.repeat([1, 0], count))
            before = speed if speed >= before else 0.0
        return np.asarray(self._state() * np.repeat([1, 0], count))

    def _state(self) -> State:
        if self._geared:
            states = self._geared.state.T.tolist()
        else:
            states = self._bullet.getJointStates(self._body, self._joints)
        pairs = zip(self._task.joints.values(), states, strict=True)
        positions = [joint.offset(state[0], 0.0) for joint, state in pairs]
        return np.array(positions + [state[1] for state in states])
