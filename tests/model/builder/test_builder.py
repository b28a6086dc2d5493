import pickle

import mujoco
import numpy as np
import pytest

import surefoot as sf
from robots import menagerie, quadruped, rotation


def test_bodies_and_joints_run_depth_first():
    builder = sf.Builder()
    for name, parent, joint in [
        ("a", "world", "free"),
        ("b", "world", "prismatic"),
        ("a1", "a", "ball"),
        ("a2", "a", "fixed"),
        ("a11", "a1", "continuous"),
    ]:
        builder.add_joint(builder.add_body(name, parent, mass=1, inertia=(1, 1, 1)), joint)
    model = builder.build()
    assert model.body_names == ("world", "a", "a1", "a11", "a2", "b")
    assert model.joint_names == ("a", "a1", "a11", "b")
    assert model.joint_q_start.tolist() == [0, 7, 11, 12]
    assert model.joint_v_start.tolist() == [0, 6, 9, 10]
    assert (model.nq, model.nv, model.nu) == (13, 11, 0)


def test_mass_from_shapes_matches_mujoco():
    corners = np.random.default_rng(0).uniform(-0.2, 0.2, (30, 3)).round(3)
    shapes = [("sphere", [0.1]), ("capsule", [0.05, 0.2]), ("cylinder", [0.07, 0.1])]
    shapes += [("box", [0.1, 0.2, 0.05]), ("hull", [])]
    builder, spec = sf.Builder(), mujoco.MjSpec()
    builder.add_body("body")
    body = spec.worldbody.add_body()
    spec.add_mesh(name="hull", uservert=corners.ravel())
    for k, (kind, size) in enumerate(shapes):
        position, turn = [0.1 * k, -0.2, 0.05 * k * k], [1, k, -1, 0.5]
        vertices = corners if kind == "hull" else None
        builder.add_shape("body", kind, size, vertices=vertices, position=position, rotation=turn)
        own = {"meshname": "hull"} if kind == "hull" else {"size": [*size, 0, 0][:3]}
        geom = getattr(mujoco.mjtGeom, "mjGEOM_" + kind.replace("hull", "mesh").upper())
        body.add_geom(type=geom, pos=position, quat=turn, **own)
    ours, theirs = builder.build(), spec.compile()
    axes = rotation(theirs.body_iquat[1]).as_matrix()
    assert ours.body_mass[1] == pytest.approx(theirs.body_mass[1], rel=1e-6)
    np.testing.assert_allclose(ours.body_com[1], theirs.body_ipos[1], atol=1e-6)
    np.testing.assert_allclose(
        ours.body_inertia[1], axes * theirs.body_inertia[1] @ axes.T, atol=1e-4
    )


def test_files_and_builders_are_added_at_a_pose():
    inner, scene = sf.Builder(), sf.Builder()
    inner.add_file("quadruped", floating=True, position=(1, 0, 0.5))
    scene.add_builder(inner, prefix="left/", position=(0, 2, 0), rotation=(1, 0, 0, 1))
    scene.add_file("cartpole", control="velocity", kd=3.0)
    model = scene.build()
    np.testing.assert_allclose(
        model.default_q[:7], [0, 3, 0.5, 0.5**0.5, 0, 0, 0.5**0.5], atol=1e-15
    )
    assert model.actuator_names[::12] == ("left/FR_hip_joint", "slider")
    assert model.actuator_dof[::12].tolist() == [6, 18]
    with pytest.raises(sf.ModelError, match="give a prefix"):
        scene.add_file("cartpole")
    assert scene.build().digest == model.digest


def test_a_model_never_changes():
    model = menagerie()
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert copy.digest == model.digest
        with pytest.raises(ValueError, match="read-only"):
            copy.body_mass[1] = 3
    with pytest.raises(AttributeError):
        model.gravity = 0
    damping = np.ones(model.nv)
    changed = model.replace(joint_damping=damping, shape_friction=0.25)
    damping[:] = 7
    assert (changed.joint_damping == 1).all() and (changed.shape_friction == 0.25).all()
    assert changed.digest != model.digest == menagerie().digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"body_mas": 1}, "did you mean 'body_mass'"),
        ({"gravity": [0, -9.8]}, r"gravity must have shape \(3,\)"),
        ({"gravity": "down"}, "gravity must hold real numbers"),
        ({"joint_damping": -1}, "joint_damping of joint 'root' must not be negative"),
        ({"body_mass": np.nan}, "body_mass of body 'world' must be finite"),
        ({"body_inertia": np.tile(np.tri(3), (18, 1, 1))}, "must be symmetric"),
        ({"joint_lower": 9}, "FR_hip_joint' must not exceed joint_upper"),
        ({"default_q": 0}, "quaternions must not be zero"),
    ],
)
def test_replace_names_what_is_wrong(change, message):
    with pytest.raises(sf.SurefootError, match=message):
        quadruped().replace(**change)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add_body("arm"), "already a body named 'arm'"),
        (lambda b: b.add_body("x", "arn"), "did you mean 'arm'"),
        (lambda b: b.add_body("x", rotation=(0, 0, 0, 0)), "rotation must not be zero"),
        (lambda b: b.add_body("x", mass=1, inertia=(1, 1, 3)), "principal moments"),
        (lambda b: b.add_joint("arm", "free", name="second"), "has a joint"),
        (lambda b: b.add_joint("hand", "free"), "child of the world"),
        (lambda b: b.add_joint("hand", "hinge"), "unknown joint type"),
        (lambda b: b.add_joint("hand", "revolute", limits=(1, 0)), "in order"),
        (lambda b: b.add_joint(b.add_body("stone"), "free", limits=(0, 1)), "has no limits"),
        (lambda b: b.add_joint("hand", "revolute", limits=(0, 1), default=5), "outside its limits"),
        (lambda b: b.add_joint("hand", "fixed", damping=5), "takes no damping"),
        (lambda b: b.add_file("cartpole", prefix=None), "prefix must be a string"),
        (lambda b: b.add_shape("arm", "capsule", 0.1), r"\(radius, half-length\)"),
        (lambda b: b.add_shape("arm", "hull", vertices=[1, 2, 3]), r"shape \(count, 3\)"),
        (lambda b: b.add_actuator("arm", "position"), "the argument kp"),
        (lambda b: b.add_actuator("arm", effort=-1), "effort must be positive"),
        (lambda b: b.add_file("cartpole", floatng=True), "did you mean 'floating'"),
        (lambda b: (b.add_joint("hand", "revolute"), b.build()), "'hand' can move without"),
    ],
)
def test_the_builder_names_what_is_wrong(mistake, message):
    builder = sf.Builder()
    builder.add_joint(builder.add_body("arm", mass=1, inertia=(1, 1, 1)), "revolute")
    builder.add_body("hand", "arm")
    with pytest.raises(sf.SurefootError, match=message):
        mistake(builder)


def test_files_share_one_ground():
    builder = sf.Builder()
    for k in (1, 2):
        builder.add_file(
            "quadruped", floating=True, ground=True, position=(0, k, k), prefix=f"{k}/"
        )
    model = builder.build()
    assert model.shape_types.count("plane") == 1 and not model.shape_offset[0].any()
