"""Commands work with the libraries that the package requires, without those of the tests."""

import os
from importlib import metadata
from pathlib import Path

import pytest
import trimesh
import yaml
from builders import urdf
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from processes import lookahead


def required(name, found):
    found.add(canonicalize_name(name))
    for wanted in map(Requirement, metadata.requires(name) or ()):
        applies = not wanted.marker or wanted.marker.evaluate({"extra": ""})
        if applies and canonicalize_name(wanted.name) not in found:
            required(wanted.name, found)
    return found


@pytest.fixture(autouse=True)
def nothing_else(monkeypatch):
    wanted = required("lookahead_planner", set())
    hidden = [
        module
        for module, owners in metadata.packages_distributions().items()
        if wanted.isdisjoint(map(canonicalize_name, owners))
    ]
    assert "torch" in hidden
    Path("sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)


@pytest.mark.parametrize("kind", ["stl", "obj", "dae"])
def test_init_reads_a_mesh_with_texture_coordinates(kind):
    mesh = trimesh.creation.box([0.1, 0.1, 0.1])
    mesh.visual = trimesh.visual.TextureVisuals(uv=mesh.vertices[:, :2])
    mesh.export(f"tool.{kind}")
    shape = f'<collision><geometry><mesh filename="tool.{kind}"/></geometry></collision>'
    Path("r.urdf").write_text(urdf().replace('"tool"/>', f'"tool">{shape}</link>', 1))
    result = lookahead("init", "r.urdf")
    assert "cannot read" not in result.stderr and "urdf" in yaml.safe_load(result.stdout)


def test_a_shipped_task_is_evaluated():
    assert lookahead("eval", "swingup", "--seeds", 0).stdout.startswith("1 of 1")
