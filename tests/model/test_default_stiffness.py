"""The default stiffness that a model records beside the one that it has."""

import dataclasses

import numpy as np
import pytest

import surefoot as sf
from surefoot.model.builder.merging import with_shapes_of

NAMES = "shape_{}", "joint_{}limit_", "tendon_{}limit_", "constraint_{}"


def machine(stiffness=None):
    builder = sf.Builder()
    builder.add_ground(stiffness=stiffness)
    for name, parent, kind, mass in [
        ("arm", "world", "revolute", 3.0),
        ("hand", "arm", "revolute", 0.1),
        ("cart", "world", "prismatic", 0.02),
    ]:
        builder.add_body(name, parent, position=(0.2, 0, 1), mass=mass)
        builder.add_joint(name, kind, limits=(-1, 1), limit_stiffness=stiffness)
        builder.add_shape(name, "sphere", 0.05, position=(0.1, 0, 0), stiffness=stiffness)
    for name, joints in {"a": {"arm": 2, "cart": 0.1}, "b": {"cart": 3}}.items():
        builder.add_tendon(name, joints, limit_stiffness=stiffness)
    builder.add_coupling("cart", "arm", stiffness=stiffness)
    builder.add_coupling("b", "a", type="tendon", stiffness=stiffness)
    builder.add_weld("hand", "cart", stiffness=stiffness)
    builder.add_connect("hand", "world", stiffness=stiffness)
    return builder.build()


def actual_and_default(model, name):
    return (getattr(model, f"{name.format(word)}stiffness") for word in ("", "default_"))


def through_version_3(model):
    header, arrays = model.pack()
    older = {name: table for name, table in arrays.items() if "_default_" not in name}
    return sf.Model.unpack(header | {"version": 3}, older)


@pytest.mark.parametrize("name", NAMES)
def test_a_default_does_not_depend_on_what_was_given(name):
    (usual, default), (given, same) = (actual_and_default(machine(k), name) for k in (None, 7.0))
    assert (usual == default).all() and (same == default).all() and (given == 7).all()


@pytest.mark.parametrize("name", NAMES)
def test_an_earlier_models_defaults_stay_defaults_and_its_soft_parts_soft(name):
    np.testing.assert_array_equal(*actual_and_default(through_version_3(machine()), name))
    given, default = actual_and_default(through_version_3(machine(7.0)), name)
    assert (default > 5 * given).all()


def test_a_shape_gives_under_its_own_trees_weight_and_a_static_one_is_rigid():
    builder = sf.Builder()
    for material in ({}, {"firmness": 0.5}, {"dissipation": 1.0}):
        builder.add_ground(**material)
    builder.add_particle("pea", (0, 0, 1), mass=0.01)
    builder.add_particle("crate", (5, 0, 1), mass=50, firmness=2)
    model, per_kg = builder.build(), 9.81 / 5e-5
    expected = np.r_[1e12, per_kg * np.array([0.5 * 50.01, 50.01, 0.01, 100])]
    np.testing.assert_allclose(model.shape_stiffness, expected)
    expected = np.r_[[1e12] * 3, per_kg * np.array([0.01, 50])]
    np.testing.assert_allclose(model.shape_default_stiffness, expected)


def test_borrowed_shapes_get_the_defaults_of_their_new_bodies():
    model, donor = machine(), sf.Builder()
    for _ in range(model.nshape):
        donor.add_shape("world", "sphere", 0.05, solref=(0.02, 1))
    moved = with_shapes_of(model, donor.build(), model.shape_body)
    np.testing.assert_array_equal(moved.shape_default_stiffness, model.shape_default_stiffness)
    assert moved.shape_inverse_mass[0] == 0 and (moved.shape_inverse_mass[1:] > 0).all()


@pytest.mark.parametrize("name", ["shape_solimp", "shape_default_stiffness", "constraint_solref"])
def test_a_table_that_is_no_number_is_refused(name):
    with pytest.raises(sf.ModelError, match=name):
        dataclasses.replace(model := machine(), **{name: getattr(model, name) * np.nan})
