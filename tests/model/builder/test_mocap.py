"""A model keeps its mocap bodies and its switched-off constraints, as MuJoCo's does."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.analysis.touching import Touching

WORLD = """<body name="first" mocap="true" pos="1 2 3" quat="1 1 0 0"/>
  <body name="ball"><freejoint/><geom size=".1"/></body>
  <body name="second" mocap="true" pos="0 0 1"><geom size=".1"/></body>"""
KEYS = """<keyframe><key name="moved" mpos="4 5 6 7 8 9" mquat="0 0 2 0 1 0 0 1"/>
  <key name="home"/></keyframe>"""


def scene():
    builder = sf.Builder()
    builder.add_body("hand", position=(0, 0, 1), mocap=True)
    builder.add_joint(builder.add_body("cube", mass=1.0, inertia=(1, 1, 1)), "revolute")
    builder.add_weld("hand", "cube", name="grip", active=False)
    builder.add_connect("hand", "cube", name="hook")
    builder.add_coupling("cube", name="lock", active=False)
    builder.add_keyframe("up", mocap={"hand": (1, 0, 2, 0, 3, 0, 0)})
    builder.add_keyframe("home")
    return builder


def test_mocap_bodies_and_their_keys_are_read_and_exported(tmp_path):
    model = sf.load(path := write_mjcf(tmp_path, WORLD, KEYS), strict=True)
    exported = to_mujoco(model, 0.002)
    for twin in (mujoco.MjModel.from_xml_path(str(path)), exported):
        assert model.nmocap == twin.nmocap
        assert model.mocap_bodies.tolist() == np.flatnonzero(twin.body_mocapid >= 0).tolist()
        assert model.body("second").mocap == twin.body("second").mocapid[0]
        for poses, name in zip(model.keyframe_mocap, model.keyframe_names, strict=True):
            np.testing.assert_allclose(poses[:, :3].ravel(), twin.key(name).mpos)
            np.testing.assert_allclose(poses[:, 3:].ravel(), twin.key(name).mquat)
    assert model.body("ball").mocap is None and not model.report


def test_a_mocap_body_touches_only_what_has_dofs(tmp_path):
    ball = '<geom size="1"/>'
    world = f"""{ball}<body mocap="true">{ball}</body><body><freejoint/>{ball}</body>
      <body mocap="true">{ball}<body>{ball}<body><joint/>{ball}</body></body></body>"""
    model = sf.load(write_mjcf(tmp_path, world))
    touching, shapes = Touching(model), np.arange(model.nshape)
    ours = np.argwhere(np.triu(touching.allows(shapes[:, None], shapes))).tolist()
    assert ours == [[0, 2], [0, 5], [1, 2], [1, 5], [2, 3], [2, 4], [2, 5]]
    assert touching.is_on_mocap.tolist() == [False, True, False, True, True, False]


def test_they_survive_merging_saving_and_export(tmp_path):
    whole = sf.Builder()
    whole.add_body("other", position=(5, 0, 0), mocap=True)
    whole.add_builder(scene(), position=(0, 0, 10), rotation=(0, 0, 0, 1), prefix="a/")
    whole.build().save(tmp_path / "model.npz")
    model = sf.Model.load(tmp_path / "model.npz")
    assert model.digest == whole.build().digest
    assert model.constraint_active.tolist() == [0, 1, 0]
    assert to_mujoco(model, 0.002).eq_active0.tolist() == [0, 1, 0]
    assert model.constraint("a/lock") == ("a/lock", 2, "joint")
    other = [5, 0, 0, 1, 0, 0, 0]
    expected = [[other, [-1, 0, 12, 0, 0, 1, 0]], [other, [0, 0, 11, 0, 0, 0, 1]]]
    np.testing.assert_allclose(model.keyframe_mocap, expected, atol=1e-15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.add_body("b", "cube", mocap=True), "only a child of the world"),
        (lambda b: b.add_body("b", mocap=1), "mocap must be True or False"),
        (lambda b: b.add_joint("hand", "free"), "can have no joint"),
        (lambda b: b.add_weld("hand", "cube", active="no"), "active must be True or False"),
        (lambda b: b.add_keyframe("k", mocap={"cube": np.ones(7)}), "mocap body 'cube'"),
        (lambda b: b.add_keyframe("k", mocap={"hand": np.zeros(7)}), "quaternion"),
        (lambda b: b.add_builder(scene(), parent="cube", prefix="a"), "cannot hang from"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sf.SurefootError, match=message):
        call(scene())


def test_geom_points_to_shape():
    with pytest.raises(AttributeError, match=r"use model\.shape"):
        scene().build().geom("floor")
