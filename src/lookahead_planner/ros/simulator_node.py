"""The simulator node: any `Simulator` behind a robot's topics, in real time or in lockstep."""

import json
import socket
from math import ceil
from time import monotonic
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from zlib import crc32

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64, Int32, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from lookahead_planner.bags.kinds import seconds_of
from lookahead_planner.episodes import JointEpisode, SpatialEpisode, from_rest, start_episode
from lookahead_planner.errors import LookaheadError
from lookahead_planner.ros import topics
from lookahead_planner.ros.links import EnvironmentLink, GridLink, link_for
from lookahead_planner.ros.node import DELIVERY_TIME, BaseNode
from lookahead_planner.ros.options import SimulatorOptions
from lookahead_planner.simulators import engine_for, make_simulator
from lookahead_planner.tasks.file import load_task
from lookahead_planner.tasks.robot import RobotTask
from lookahead_planner.trajectory_controller import Point, Trajectory, TrajectoryController
from lookahead_planner.urdf import locate, read_urdf

if TYPE_CHECKING:
    from lookahead_planner.ros.space.stage import Stage

REPEAT_SECONDS = 2.0
# A robot that is further behind the wall clock than this lets its own clock slip.
CATCH_UP_SECONDS = 1.0
# It catches up by this much at a time, and takes its commands in between.
BURST_SECONDS = 0.05
READ_ONLY = ParameterDescriptor(read_only=True)


class SimulatorNode(BaseNode):
    """Finishes when an episode is over.

    Joints hold their last command. Other worlds step only for an action. Joints that keep time, in
    no simulated run, stand in for a robot: they take commands as the task's `controller` does.
    """

    def __init__(self, defaults: SimulatorOptions) -> None:
        super().__init__("simulator")
        self.options = options = self.read_parameters(defaults)
        task = load_task(options.task)
        self._robot = robot = task if isinstance(task, RobotTask) else None
        task = from_rest(robot) if robot and options.rest else task
        self._stands_in = bool(robot) and not (options.lockstep or options.simulated)
        self._follows = self._stands_in and robot is not None and robot.controller == "trajectory"
        # Behind a trajectory controller, the simulator is the hardware and must not smooth again.
        hardware = {"controller": "forward"} if self._follows else {}
        self.task = task.model_copy(update={"rate": options.state_rate or task.rate, **hardware})
        self._claim_topics()
        engine = engine_for(self.task, options.sim)
        self._simulator = make_simulator(self.task, engine, options.gui)
        about = {"engine": engine} | options.model_dump(include={"seed", "steps", "state_rate"})
        self.publish_on(topics.SIMULATED_WITH, topics.LATCHED).publish(
            String(data=json.dumps(about))
        )
        self._link = link = link_for(self.task)
        self._number = self._ticks = self._origin = 0
        self._published = self._began = 0.0
        self._started = self._reset_wanted = False
        self._aim: tuple[list[float], list[float]] | None = None
        self._stage: Stage | None = None
        if robot and robot.spatial:
            from lookahead_planner.ros.space import stage

            self._stage = stage.Stage(self, options.simulated)
        self._restart()
        self._aims = None
        if robot and options.simulated:
            self._aims = self.queue_for(topics.GOAL_IN_FORCE, topics.latched(1))

        outputs = [link.states, topics.REWARD, topics.EPISODE]
        outputs += [link.goals] * (self.episode.goal is not None) + [topics.CLOCK] * options.clock
        self._outputs = {
            topic: self.publish_on(topic, topics.PUBLISHED, quiet=topic != link.states)
            for topic in outputs
        }
        if robot:
            self._describe(robot)
        quality = topics.subscribed(not self._stands_in, 1 if self._stands_in else 10)
        topic = topics.TRAJECTORY_COMMANDS if self._follows else link.actions
        callback = self._on_trajectory if self._follows else self._on_action
        self._actions = self.listen_to(topic, callback, quality, quiet=False)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.when_heard(options.wait_for, list(self._outputs.values()), self._start)

    def _describe(self, robot: RobotTask) -> None:
        """Give what the controller's parameters and robot_state_publisher would."""
        self.declare_parameter("joints", list(robot.commanded), READ_ONLY)
        if self._follows:
            self.declare_parameter("command_interfaces", [robot.interface], READ_ONLY)
        else:
            self.declare_parameter("interface_name", robot.interface, READ_ONLY)
        if self._stands_in and (urdf := (robot.simulation and robot.simulation.urdf) or robot.urdf):
            text = ElementTree.tostring(read_urdf(locate(urdf)), "unicode")
            self.publish_on(topics.ROBOT_DESCRIPTION, topics.LATCHED).publish(String(data=text))

    def _claim_topics(self) -> None:
        """Two runs on the same topics would each act on the other's states and commands.

        Discovery can take a second, so on this host a name that only one socket can have decides.
        """
        topic = self.resolve_topic_name(self.name_of(topics.REWARD))
        taken = LookaheadError(
            f"another simulator is publishing {topic}; stop it, or give this run "
            "another ROS_DOMAIN_ID or namespace"
        )
        self._claim = socket.socket(socket.AF_UNIX)
        try:
            self._claim.bind(f"\0lookahead {self.context.get_domain_id()} {crc32(topic.encode())}")
        except OSError:
            raise taken from None

        def check_other_hosts() -> None:
            if self.count_publishers(topic) > 1:
                raise taken

        self.every(0.5, check_other_hosts)

    def _start(self) -> None:
        self._started, self._began = True, monotonic()
        if not (self.options.lockstep or self.options.clock):
            self._origin = self.get_clock().now().nanoseconds
        self._outputs[topics.EPISODE].publish(Int32(data=0))
        self._publish_state()
        if not self.options.lockstep:
            on_wall_clock = self._stands_in and not self.options.clock
            self.every(1 / self.task.rate, self._catch_up if on_wall_clock else self._tick)

    def _catch_up(self) -> None:
        """A timer drops the periods that it misses, and a robot's stamps would fall behind."""
        rate = self.task.rate
        due = int((monotonic() - self._began) * rate) - self._ticks
        self._began += max(0, due - ceil(CATCH_UP_SECONDS * rate)) / rate
        if due > 1 and self._follows:  # a real controller would have had it in time
            for message, _ in self.taken(self._actions):
                self._on_trajectory(message)
        for _ in range(min(due, 1 + ceil(BURST_SECONDS * rate))):
            self._tick()

    def _restart(self) -> None:
        seed = self.options.seed + self._number
        sent = self._stage.obstacles if self._stage else None
        self.episode = start_episode(self._simulator, self.task, seed, self.options.steps, sent)
        self._active = True
        self._action: Any = self._robot.idle_command(self.episode.state) if self._robot else None
        if self._braked():
            self._action = None
        self._controller = None
        if self._follows and (robot := self._robot):
            wraps, held = robot.wraps[robot.driven], robot.idle_command(self.episode.state)
            self._controller = TrajectoryController(
                list(robot.commanded), wraps, 1 / self.task.rate, held
            )

    def _braked(self) -> JointEpisode | None:
        """The episode, if its robot has brakes and they are still on."""
        episode = self.episode
        return episode if isinstance(episode, JointEpisode) and episode.braked else None

    def _on_trajectory(self, message: JointTrajectory) -> None:
        if not (self._started and self._controller):
            return
        points = [
            Point(
                seconds_of(p.time_from_start), p.positions, p.velocities, p.accelerations, p.effort
            )
            for p in message.points
        ]
        stamp = message.header.stamp
        start = seconds_of(stamp, self._origin) if stamp.sec or stamp.nanosec else None
        try:
            self._controller.take(
                Trajectory(message.joint_names, points, start), self._ticks / self.task.rate
            )
        except LookaheadError as error:
            self.get_logger().error(f"rejected a trajectory: {error}")

    def _on_action(self, message: Any) -> None:
        action: Any = self._link.read_action(message)
        wanted = len(self._robot.commanded) if self._robot else 0
        if self._stands_in and not action:
            return
        if self._stands_in and self._active and len(action) != wanted:
            self._active = False
            self.get_logger().error(
                f"deactivated by a command of {len(action)} numbers, for "
                f"{wanted} joints; the last command holds until a reset"
            )
        if not self._active:
            return
        try:
            self.episode.check(action)
        except LookaheadError as error:
            self.get_logger().error(f"ignored: {error}", throttle_duration_sec=1)
            return
        if self._started:
            self._action = action
            if self.options.lockstep:
                self._tick()

    def _on_reset(self, request: Any, response: Any) -> Any:
        # In lockstep an action for the old state may be on its way, and must not move the new one.
        driven = self.options.lockstep and self.count_publishers(self._actions.topic_name)
        self._reset_wanted = response.success = self._started
        response.message = f"episode {self._number + 1}" if self._started else "not started yet"
        if self._started and not driven:
            self._tick()
        return response

    def _tick(self) -> None:
        if self.finished:
            return
        self._ticks += 1
        if self._reset_wanted:
            self._number, self._reset_wanted = self._number + 1, False
            self._restart()
            self._outputs[topics.EPISODE].publish(Int32(data=self._number))
        elif self._action is not None:
            self._follow_planner()
            self._outputs[topics.REWARD].publish(Float64(data=self.episode.step(self._action)))
            self._action = self._action if self._link.holds else None
        elif braked := self._braked():
            braked.wait()
        elif monotonic() - self._published < REPEAT_SECONDS:
            return  # an answer may be on its way, and a second image would get a second action
        self._publish_state()
        if self._controller and self._robot:
            positions, velocities = self.episode.state.reshape(2, -1)[:, self._robot.driven]
            self._action = self._controller.update(
                self._ticks / self.task.rate, positions, velocities
            )

    def _follow_planner(self) -> None:
        """The episode is judged by what the planner was asked for, as that will be after a step."""
        for message, _ in self.taken(self._aims) if self._aims else ():
            self._aim = list(message.position), list(message.velocity)
            if self._stage:
                self._stage.for_tool = bool(message.header.frame_id)
        if self._stage and isinstance(self.episode, SpatialEpisode):
            self._stage.update(self.episode)
        if self._aim and isinstance(self.episode, JointEpisode):
            self.episode.aim(*self._aim)

    def _publish_state(self) -> None:
        """Stamps count the steps, so a late timer does not look like a change in the physics."""
        now = Time(nanoseconds=self._origin + round(self._ticks / self.task.rate * 1e9)).to_msg()
        link, episode, self._published = self._link, self.episode, monotonic()
        if self.options.clock:
            self._outputs[topics.CLOCK].publish(Clock(clock=now))
        if isinstance(link, EnvironmentLink):
            self._outputs[link.states].publish(link.write_step(episode.steps, episode))
        else:
            messages = [(link.states, link.write_state(episode.state))]
            # A target goes out with every image, for planners that start late.
            if episode.goal is not None and (isinstance(link, GridLink) or not episode.steps):
                messages.insert(0, (link.goals, link.write_goal(episode.goal)))
            for topic, message in messages:
                message.header.stamp = now
                self._outputs[topic].publish(message)
        self.finished = episode.over

    def close(self) -> None:
        """Wait until the last state has arrived, and free the simulator."""
        for publisher in self._outputs.values():
            publisher.wait_for_all_acked(DELIVERY_TIME)
        self._simulator.close()
        self._claim.close()
