"""Each form of bag has to give the steps that the robot really took, or say why it cannot."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from recordings import KEYS, TASK, Form, advance, write_bag

from lookahead_planner import LookaheadError
from lookahead_planner.arrays import shortest
from lookahead_planner.bags.load import load_recording
from lookahead_planner.bags.selection import Topics
from lookahead_planner.learning.resampling import estimate_delay, resample
from lookahead_planner.tasks.file import load_task

PARTS = [("/joint_states", ["hinge"]), ("/joint_states", ["slide", "wheel"])]
FORMS = {
    "clean": Form(),
    "sqlite3": Form(storage="sqlite3"),
    "ROS 1": Form(storage="ros1"),
    "ROS 1, lz4": Form(storage="ros1", compression="LZ4"),
    "compressed chunks": Form(compression="STORAGE"),
    "compressed files": Form(storage="sqlite3", compression="FILE"),
    "compressed messages": Form(storage="sqlite3", compression="MESSAGE"),
    "other names": Form(
        state_topics=[("/r/state", ["hinge", "slide"])], command_topics=("/r/effort/in",)
    ),
    "1 kHz with jitter": Form(every=1, jitter=0.002),
    "states at the task's rate": Form(every=50),
    "states at 30 Hz": Form(every=33),
    "gaps": Form(gaps=True),
    "any order, extra joints": Form(
        shuffled=True, state_topics=[("/joint_states", ["hinge", "a", "slide", "finger"])]
    ),
    "partial publishers": Form(state_topics=PARTS),
    "partial publishers on two clocks": Form(state_topics=PARTS, stamps="own"),
    "partial topics": Form(state_topics=[("/a/s", ["slide"]), ("/b/s", ["hinge"])]),
    "a copy on another topic": Form(
        state_topics=[("/joint_states", ["hinge", "slide"]), ("/desired", ["slide", "hinge"])],
        command_topics=("/commands", "/debug"),
    ),
    "empty velocities": Form(velocity="empty", every=2),
    "NaN velocities": Form(velocity="nan"),
    "zero velocities": Form(velocity="zero", wrapped=False),
    "zero stamps": Form(stamps="zero", jitter=0.002),
    "stamps that start again": Form(stamps="restarting"),
    "slow simulated time": Form(every=2, speed=0.3),
    "unwrapped angles": Form(wrapped=False),
    "100 ms of delay": Form(delay=0.1),
    "delay of part of a step": Form(delay=0.07, every=2),
}


def steps_of(paths, topics=None, task=TASK):
    recordings, rng = [load_recording(p, task, topics) for p in paths], np.random.default_rng(0)
    delay = estimate_delay(recordings, task, rng)
    episodes = resample(recordings, task, delay, rng)
    parts = (episodes.states[:, :-1], episodes.actions, episodes.states[:, 1:])
    return delay, *(part[episodes.real] for part in parts)


def assert_true_steps(states, actions, after):
    """A full command changes a velocity by 0.3 in a step, and a reset by about 3."""
    errors = np.abs(shortest(advance(states, actions) - after, TASK.wraps))
    assert len(states) > 660
    assert errors.mean(0).max() < 0.025 and errors.max() < 0.25


@pytest.mark.parametrize("name", FORMS)
def test_a_bag_gives_the_true_steps_and_delay(name):
    form = FORMS[name]
    delay, *steps = steps_of([write_bag("b", form)])
    # A velocity worked out from positions is that of half its window ago.
    lag = 0 if form.velocity == "true" else 0.007 if form.every == 2 else 0.01
    assert delay == pytest.approx(form.delay + lag, abs=0.004)
    assert_true_steps(*steps)


def test_the_delay_is_found_through_noise():
    assert steps_of([write_bag("b", Form(delay=0.1, noise=0.05, every=50))])[0] == pytest.approx(
        0.1, abs=0.008
    )


@pytest.mark.parametrize(("storage", "suffix"), [("mcap", ".mcap"), ("sqlite3", ".db3")])
def test_a_split_bag_is_read_as_a_folder_or_as_bare_files(storage, suffix):
    for name, span in (("a", (0, 15)), ("b", (15, 40))):
        write_bag(name, Form(storage=storage, span=span))
    files = [Path(f"a/a{suffix}"), Path(shutil.move(f"b/b{suffix}", "a"))]
    about = yaml.safe_load(Path("a/metadata.yaml").read_text())
    about["rosbag2_bagfile_information"]["relative_file_paths"].append(files[1].name)
    Path("a/metadata.yaml").write_text(yaml.dump(about))
    before = [path.read_bytes() for path in files]
    assert_true_steps(*steps_of([Path("a")])[1:])
    assert_true_steps(*steps_of(files)[1:])
    assert [path.read_bytes() for path in files] == before


def test_broken_messages_are_left_out():
    def spoil(found):
        for k, (_, topic, message) in enumerate(found):
            if k % 200 == 0 and topic == "/joint_states":
                message.position[0] = np.nan
            if k % 250 == 1 and topic == "/commands":
                message.data = np.array([[np.nan, 0], [], [1, 1, 1]][k % 3], float)
        return found

    assert_true_steps(*steps_of([write_bag("b", change=spoil)])[1:])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (
            Form(command_topics=()),
            r"no commands .* topics are /joint_states \(sensor_msgs/JointState",
        ),
        (Form(state_topics=[]), r"no joint states .* topics are /commands"),
        (
            Form(state_topics=[("/s", ["hinge", "slider"])]),
            r"joint 'slide'; it has \['hinge', 'slider",
        ),
        (Form(command_topics=("/a", "/b")), "/a and /b.*--commands"),
        (Form(state_topics=[(t, ["hinge", "slide"]) for t in ("/a", "/b")]), "/a and /b.*--states"),
        (Form(every=200), "only 5 times a second"),
        (Form(span=(0, 0.2)), "too thin"),
    ],
)
def test_a_bag_that_cannot_be_used_says_why(form, message):
    with pytest.raises(LookaheadError, match=message):
        load_recording(write_bag("b", form), TASK)


def test_topics_can_be_named():
    both = [(topic, ["hinge", "slide"]) for topic in ("/a", "/b")]
    bag = write_bag("b", Form(state_topics=both, command_topics=("/c", "/d")))
    assert_true_steps(*steps_of([bag], Topics(("b",), "/d"))[1:])
    with pytest.raises(LookaheadError, match=r"on /e; its topics are /a"):
        load_recording(bag, TASK, Topics(("b",), "/e"))


def test_commands_of_another_length_are_named():
    task = load_task(KEYS | {"joints": KEYS["joints"] | {"slide": {}}})
    with pytest.raises(LookaheadError, match=r"1 numbers, for \['hinge'\]: /commands has 2"):
        load_recording(write_bag("b"), task)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_missing_or_damaged_bag_gives_a_message(storage):
    bag = write_bag("b", Form(storage=storage, span=(0, 5)))
    (file,) = [bag] if bag.is_file() else bag.glob("b.*")
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[::-1]):
        file.write_bytes(damaged)
        with pytest.raises(LookaheadError, match="cannot read the bag"):
            load_recording(bag, TASK)
    for path, message in (
        ("gone", "does not exist"),
        (".", "no metadata"),
        (__file__, "not a bag"),
    ):
        with pytest.raises(LookaheadError, match=message):
            load_recording(Path(path), TASK)
