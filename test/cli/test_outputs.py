"""Outputs never replace an input or each other, and are never left half made."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from builders import urdf
from processes import assert_one_line_error, lookahead, read_bag
from recordings import KEYS, Form, write_bag

from lookahead_planner import LookaheadError, files
from lookahead_planner.bags import writer
from lookahead_planner.bags.kinds import TEXT, Topic
from lookahead_planner.bags.reader import open_bag
from lookahead_planner.bags.repair import repair_bag
from lookahead_planner.model_file.file import file_hash
from lookahead_planner.tasks.file import SHIPPED

# The command line, with a statement that runs each time that one function has returned.
HOOKED = """
import importlib, os, pathlib, signal
from lookahead_planner.cli.main import main
module = importlib.import_module("{module}")
original = module.{function}
def hooked(*given, **named):
    result = original(*given, **named)
    {statement}
    return result
module.{function} = hooked
main()
"""
FLUSH = "lookahead_planner.bags.writer:BagWriter.flush"


def hooked(where, statement, command, before=()):
    module, function = where.split(":")
    script = HOOKED.format(module=module, function=function, statement=statement)
    words = ["env", "--default-signal", *before, sys.executable, "-c", script, *command.split()]
    return subprocess.run(words, capture_output=True, text=True, timeout=300)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def inputs(scratch_folder, monkeypatch):
    """A bag, a task with a URDF and a model, and other names for them."""
    write_bag("b", Form(span=(0, 1)))
    Path("r.urdf").write_text(urdf())
    shutil.copy(SHIPPED / "pendulum.safetensors", "m")
    Path("t.yaml").write_text(yaml.dump(KEYS | {"model": "m", "simulation": {"urdf": "r.urdf"}}))
    os.symlink("t.yaml", "soft"), os.link("t.yaml", "hard"), os.symlink("b", "door")
    os.link("b/b.mcap", "twin"), os.mkdir("tmp"), os.mkdir("empty")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))


@pytest.mark.parametrize(
    ("command", "what"),
    [
        ("train t.yaml b --out t.yaml", "the task file"),
        ("train soft b --out b/../t.yaml", "the task file"),
        ("train ~/t.yaml b --out hard", "the task file"),
        ("train t.yaml b --out=~/soft", "the task file"),
        ("train t.yaml --out r.urdf", "the task's URDF"),
        ("train t.yaml b --out door/b.mcap", "a bag"),
        ("train t.yaml ~/b --out twin", "a bag"),
        ("train t.yaml b/metadata.yaml --out b/new", "a bag"),
        ("train t.yaml b/b.mcap --out b/metadata.yaml", "a bag"),
        ("train t.yaml b/b.mcap --out b/b.mcap", "a bag"),
        ("report b --task t.yaml --csv t.yaml", "the task file"),
        ("report b --task t.yaml --out r.urdf", "the task's URDF"),
        ("report b --task t.yaml --out m", "a model file"),
        ("report b --model ~/m --csv m", "a model file"),
        ("report door --csv twin", "a bag"),
    ],
)
def test_no_output_replaces_an_input(command, what, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    before = contents()
    assert_one_line_error(lookahead(*command.split(), "--overwrite"), f"would change {what}")
    assert contents() == before


@pytest.mark.parametrize("name", ["cartpole.yaml", "cartpole.urdf", "cartpole.safetensors"])
def test_a_shipped_tasks_files_are_inputs_too(name):
    os.symlink(SHIPPED / name, "link")  # if the check fails, only this link is lost
    result = lookahead("report", "b", "--task", "cartpole", "--out", "link", "--overwrite")
    assert_one_line_error(result, "would change")


@pytest.mark.parametrize("out", ["m", "t.yaml"])
def test_files_that_a_bag_names_are_not_replaced(out):
    about = {"version": "0", "node": "planner", "task": KEYS, "settings": {}, "topics": {}}
    about |= {"parameters": {"task": "t.yaml"}, "deadline": 1, "delay": 0}
    about |= {"model": "/moved/m", "model_sha256": file_hash(Path("m"))}
    text, copy = json.dumps(about).encode() + b"\0", writer.BagWriter(Path("own"))
    data = b"\0\1\0\0" + len(text).to_bytes(4, "little") + text
    with open_bag(Path("b")) as bag:
        messages = list(bag.messages(bag.topics))
    copy.write([(*messages[0][:2], Topic("/planner/description", TEXT), data), *messages])
    copy.close()
    before = contents()
    assert_one_line_error(lookahead("report", "own", "--csv", out, "--overwrite"), "would change")
    assert contents() == before


def test_a_task_is_retrained_onto_its_own_model():
    training = {"updates": 10, "rounds": 0, "transitions": 1000}
    joints = {"hinge": {"continuous": True, "command": [-2, 2]}}
    Path("q.yaml").write_text(
        json.dumps(KEYS | {"joints": joints, "model": "m", "training": training})
    )
    before = file_hash(Path("m"))
    result = lookahead("train", "q.yaml", "--out", "m", "--overwrite")
    assert result.returncode == 1 and "m is written, but" in result.stderr  # after ten updates
    assert file_hash(Path("m")) != before


@pytest.mark.parametrize(
    ("command", "where", "name"),
    [
        ("repair b --out new/deep/copy", FLUSH, "SIGINT"),
        ("repair b --out empty", FLUSH, "SIGTERM"),
        ("repair b --out copy", FLUSH, "SIGHUP"),
        ("report b --csv table", "os:fsync", "SIGINT"),
        ("report b --csv table --out m --overwrite", "os:fsync", "SIGTERM"),
        ("train cartpole", "lookahead_planner.bags.writer:BagWriter.write", "SIGINT"),
        ("train cartpole", "xml.etree.ElementTree:ElementTree.write", "SIGHUP"),
    ],
)
def test_a_signal_leaves_nothing_half_made(command, where, name):
    if "train" in command:
        pytest.importorskip("pybullet")
    before = contents()
    result = hooked(where, f"signal.raise_signal(signal.{name})", command)
    assert contents() == before
    assert (result.returncode, "Traceback" in result.stderr) == (128 + signal.Signals[name], False)


def test_a_signal_leaves_no_unpacked_copy_of_a_bag():
    write_bag("packed", Form(span=(0, 1), compression="FILE"))
    before = contents()
    result = hooked(FLUSH, "signal.raise_signal(signal.SIGINT)", "repair packed --out copy")
    assert (result.returncode, contents()) == (130, before)


def test_under_nohup_a_hangup_stops_nothing():
    hooked(FLUSH, "signal.raise_signal(signal.SIGHUP)", "repair b --out copy", ["nohup"])
    assert len(read_bag("copy")["/joint_states"]) == 100


@pytest.mark.parametrize("out", ["empty", "new/deep/copy"])
def test_a_repaired_bag_is_all_that_its_folder_has(out):
    repair_bag(Path("b"), Path(out))
    assert set(os.listdir(out)) == {f"{Path(out).name}_0.mcap", "metadata.yaml"}
    assert not list(Path().rglob("*.part"))


def test_runs_that_start_in_one_second_each_get_a_bag(monkeypatch):
    monkeypatch.setattr(writer.time, "strftime", lambda _: "now")
    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(writer.new_bag_path, ["swingup"] * 8))
    for path in paths:
        writer.BagWriter(path).close()
    assert len(list(Path("bags").glob("swingup_now*/metadata.yaml"))) == 8


@pytest.mark.parametrize("task", ["swingup", "x" * 300], ids=["full disk", "long name"])
def test_a_bag_that_cannot_be_begun_leaves_no_folder(task):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(LookaheadError, match="cannot write the bag"):
            writer.BagWriter(writer.new_bag_path(task))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not Path("bags").exists()


def test_a_page_whose_name_is_taken_meanwhile_gets_the_next():
    result = hooked("os:fsync", "pathlib.Path('b.html').write_text('theirs')", "report b --json")
    assert json.loads(result.stdout)["page"] == "b_2.html"
    assert Path("b.html").read_text() == "theirs" and "<html" in Path("b_2.html").read_text()


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_file_that_appears_after_the_last_check_is_kept(monkeypatch, hard_links):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(os, "link", unsupported)
    monkeypatch.setattr(files, "check_destination", lambda *_: Path("late").write_text("theirs"))
    with files.whole_file(Path("free")) as file:
        file.write(b"ours")
    with pytest.raises(LookaheadError, match="exists already"), files.whole_file(Path("late")):
        pass
    assert (Path("free").read_text(), Path("late").read_text()) == ("ours", "theirs")
