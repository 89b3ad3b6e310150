"""Goals and paths of the tool, as the supervisor takes them."""

import math

import numpy as np
import pytest
from crane import AHEAD, LEFT, RIGHT, crane, tip
from machines import NAMES, POSE, arm
from rig import Rig

from lookahead_planner import LookaheadError
from lookahead_planner.supervision.supervisor import Mode
from lookahead_planner.supervision.trajectory import ToolWaypoints
from lookahead_planner.tasks.space import Pose

TIMES = np.linspace(0, 2, 41)
# From LEFT to AHEAD, starting and ending at rest.
ARC = np.add(LEFT, np.outer(0.5 - 0.5 * np.cos(TIMES * math.pi / 2), np.subtract(AHEAD, LEFT)))


def reach(rig, joints):
    rig.supervisor.send_tool_goal(Pose(position=tip(joints)))


def trace(rig, lead=None, **changes):
    rig.supervisor.send_tool_path(
        rig.now, ToolWaypoints(TIMES, tip(ARC), None, lead)._replace(**changes)
    )


def away(rig, joints):
    return math.dist(tip(rig.machine.position), tip(joints))


def arrive(rig, joints):
    rig.until(lambda: away(rig, joints) < 0.003 and rig.machine.speed < 0.01)


@pytest.mark.parametrize("controller", ["forward", "trajectory"])
def test_a_goal_that_comes_while_disabled_is_reached_round_an_obstacle(controller):
    rig = Rig(crane(controller), LEFT)
    rig.planner.set_obstacles({"ball": {"sphere": 0.1, "position": tip(AHEAD)}})
    reach(rig, RIGHT)
    rig.run(0.3)
    assert not rig.sent
    rig.drive(seconds=0.3)
    assert tip(rig.supervisor.pilot.goal) == pytest.approx(tip(RIGHT), abs=0.005)
    arrive(rig, RIGHT)
    assert np.linalg.norm(tip(rig.machine.path) - tip(AHEAD), axis=1).min() > 0.14
    assert rig.supervisor.stops == 0


def test_a_stop_drops_the_goal_and_the_tasks_own_is_gone_to_or_else_the_robot_holds():
    for goal in (None, {"position": tip(LEFT)}):
        rig = Rig(crane(tool={"link": "tip", "goal": goal}), AHEAD)
        rig.drive(seconds=0)
        rig.run(0.5)
        arrive(rig, LEFT if goal else AHEAD)
        reach(rig, RIGHT)
        rig.run(0.5)
        rig.disable()
        rig.run(1.5)
        stopped = rig.machine.position
        assert min(away(rig, place) for place in (LEFT, RIGHT)) > 0.05
        rig.drive(seconds=2)
        assert away(rig, LEFT if goal else stopped) < 0.005


def test_the_same_goal_again_is_not_passed_on_but_one_at_the_end_of_a_path_is(monkeypatch):
    rig, told = Rig(crane(), LEFT), []
    tell = rig.planner.set_tool_goal
    monkeypatch.setattr(rig.planner, "set_tool_goal", lambda *pose: told.append(tell(*pose)))
    rig.drive()
    for _ in range(3):
        reach(rig, LEFT)
        rig.run(0.1)
    assert len(told) == 1
    trace(rig)
    rig.run(2.2)
    reach(rig, ARC[-1])
    assert len(told) == 2


def test_joints_that_a_goal_leaves_out_stay_where_the_tool_took_them():
    rig, there = Rig(crane(), LEFT), [0.5, -0.2, 0.9]
    reach(rig, there)
    rig.drive()
    arrive(rig, there)
    taken = rig.machine.position
    rig.supervisor.send_goal(NAMES[:1], [0.0])
    rig.run(2)
    assert rig.machine.position == pytest.approx([0, *taken[1:]], abs=0.01)
    assert rig.supervisor.pilot.tool_goal is None


@pytest.mark.parametrize(("lead", "loss"), [(None, 0), (0.5, 0), (-0.2, 0), (None, 0.05)])
def test_a_path_keeps_to_its_stamp_whatever_states_are_lost(lead, loss):
    rig = Rig(crane(timeout=0.5), LEFT)
    rig.drive()
    rig.loss = loss
    trace(rig, lead)
    rig.run(1 + (lead or 0))
    assert away(rig, ARC[20]) < 0.04
    rig.run(1.5)
    assert away(rig, AHEAD) < 0.005 and rig.mode == Mode.DRIVING


def test_what_is_refused_leaves_the_old_goal():
    rig = Rig(crane(), LEFT)
    with pytest.raises(LookaheadError, match="not enabled"):
        trace(rig)
    reach(rig, RIGHT)
    rig.drive()
    for changes, words in (
        ({"times": 0 * TIMES}, "must rise"),
        ({"positions": tip(ARC) * math.nan}, "position of point 0"),
        ({"orientations": np.zeros((len(TIMES), 4))}, "zero quaternion"),
        ({"lead": -3.0}, "ended 1 s ago"),
    ):
        with pytest.raises(LookaheadError, match=words):
            trace(rig, **changes)
    arrive(rig, RIGHT)
    with pytest.raises(LookaheadError, match="no 'tool'"):
        reach(Rig(arm(), POSE), LEFT)


def test_the_last_goal_of_any_kind_is_the_one_that_is_reached():
    rig, random = Rig(crane(), LEFT), np.random.default_rng(0)
    rig.drive()
    for _ in range(8):
        for kind in random.integers(4, size=3):
            rig.run(random.uniform(0, 0.3))
            last = np.add(AHEAD, random.uniform(-0.2, 0.2, 3))
            if kind == 0:
                rig.aim(last)
            elif kind == 1:
                rig.follow([1.5], [last])
            elif kind == 2:
                reach(rig, last)
            else:
                trace(rig, times=np.array([1.5]), positions=tip([last]))
        rig.run(2.5)
        assert away(rig, last) < 0.005 and rig.supervisor.stops == 0
