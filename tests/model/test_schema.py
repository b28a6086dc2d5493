"""Everything about a table follows from its one declaration."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
import write_model_tables
from machines import machine
from surefoot.model.schema import SCHEMA

STORED = Path(__file__).parents[1] / "stored"
DIGESTS = {
    2: "e7f15b05cd09ba756a70a6c9913ed2e1cc2e9f57ba56bd7fc45cb949a97306fc",
    4: "dd15dab6e460b9231512533247c6c65862c19fa7e46d463aa4845f31f63277a7",
}
DECLARATIONS = """
    joint_example: Floats = parameter("nv", "N m", "Only a test has it", least=0)
    shape_example: Floats = parameter("nshape, 3", "m", "Likewise", default=(1, 2, 3))
"""
USES = f"""
import pickle, pytest, surefoot as sf

for version, digest in {DIGESTS}.items():
    stored = sf.Model.load({str(STORED)!r} + f"/model-{{version}}.npz")
    assert stored.digest == digest and stored.joint_example.tolist() == [0] * stored.nv
    assert stored.shape_example.tolist() == [[1, 2, 3]] * stored.nshape

inner, builder = sf.Builder(), sf.Builder()
inner.add_joint(inner.add_body("ball"), "ball", example=0.5)
inner.add_shape("ball", "sphere", 0.1, example=(4, 5, 6))
builder.add_ground()
builder.add_file("cartpole")
builder.add_builder(inner, prefix="inner/")
model = builder.build()
assert model.joint_example.tolist() == [0, 0, 0.5, 0.5, 0.5]
assert model.shape_example[[0, -1]].tolist() == [[1, 2, 3], [4, 5, 6]]

model.save("model.npz")
for copy in (sf.Model.load("model.npz"), pickle.loads(pickle.dumps(model))):
    assert copy.digest == model.digest != model.replace(joint_example=0).digest
assert "joint_example" in sf.PARAMETERS and "joint_example: (nv), in N m" in sf.Model.__doc__
with pytest.raises(sf.ModelError, match="joint_example of joint 'slider' must not be negative"):
    model.replace(joint_example=-1)
with pytest.raises(sf.ArgumentError, match="example must not be negative"):
    inner.add_joint("ball", "revolute", name="more", example=-1)
with pytest.raises(sf.ArgumentError, match="did you mean 'example'"):
    inner.add_joint("ball", "revolute", name="more", exampel=1)
"""


def test_one_declaration_adds_a_parameter(tmp_path):
    package = shutil.copytree(Path(sf.__file__).parent, tmp_path / "surefoot")
    schema, before = package / "model" / "schema" / "actuators.py", "    actuator_names: Strings"
    schema.write_text(schema.read_text("utf-8").replace(before, DECLARATIONS + before), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", USES], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("version", DIGESTS)
def test_a_stored_model_keeps_its_digest(version):
    assert sf.Model.load(STORED / f"model-{version}.npz").digest == DIGESTS[version]


def test_the_manual_is_current():
    """If this fails, run scripts/write_model_tables.py."""
    page = write_model_tables.PAGE.read_text("utf-8")
    assert page == write_model_tables.current_page()
    assert [name for name in SCHEMA if f"\n| `{name}` |" not in page] == []


def test_every_array_is_checked_for_its_shape_type_and_range():
    model = machine()
    for name, table in model.pack()[1].items():
        wrong = [table[..., None], table.astype(np.float32)]
        if table.size:
            wrong.append(table + (np.nan if table.dtype == float else 2**60))
        for value in wrong:
            with pytest.raises(sf.ModelError, match=name):
                dataclasses.replace(model, **{name: value})


def test_a_file_that_lacks_a_table_of_its_version_is_refused():
    header, arrays = machine().pack()
    del arrays["joint_damping"]
    with pytest.raises(ValueError, match="joint_damping is missing"):
        sf.Model.unpack(header, arrays)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_old_file_that_has_lost_any_of_its_arrays_is_damaged(version, tmp_path):
    with np.load(Path(__file__).parents[1] / f"stored/model-{version}.npz") as archive:
        content = dict(archive)
    for lost in content.keys() - {"header"}:
        np.savez(tmp_path / "model.npz", **{n: x for n, x in content.items() if n != lost})
        with pytest.raises(sf.FileError, match=f"damaged.*{lost} is missing"):
            sf.Model.load(tmp_path / "model.npz")


@pytest.mark.parametrize("option", ["dampng", "lower", "axis_"])
def test_the_builder_takes_no_option_that_is_no_new_parameter(option):
    builder = sf.Builder()
    with pytest.raises(sf.ArgumentError, match=f"unknown joint option '{option}'"):
        builder.add_joint(builder.add_body("arm"), "revolute", **{option: 1.0})


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("body_mass", [0, -1e-5, 1e15], [-1e-3, 1e16, np.inf, np.nan]),
        ("shape_stiffness", [1e-20], [0, -1e-5, np.inf]),
        ("joint_lower", [-np.inf, -1e15, 1], [np.inf, -1e16, np.nan]),
        ("actuator_effort", [np.inf, 0], [-np.inf, -1, np.nan]),
        ("body_orientation", [[0, 0, -1e-9, 0]], [[0, 0, 1e-20, 0], [1, 0, 0, np.nan]]),
        ("body_inertia", [np.eye(3) - 1], [np.diag([1, 1, -1]), np.diag([1, np.inf, 1])]),
    ],
)
def test_the_rules_for_an_override(name, valid, invalid):
    faults = sf.PARAMETERS[name].faults(np.array(valid + invalid, float))
    is_faulty = np.any([*faults.values()], axis=0).reshape(len(valid + invalid), -1).any(axis=1)
    assert is_faulty.tolist() == [False] * len(valid) + [True] * len(invalid)
