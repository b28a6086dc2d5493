"""Tendons, constraints, sites, sensors and keyframes in a builder."""

import dataclasses

import numpy as np
import pytest

import surefoot as sf
from machines import machine
from surefoot.geometry.pose import Pose
from surefoot.model.default_pose import body_poses


def arm():
    builder = sf.Builder()
    builder.add_body("upper", position=(0, 0, 1), mass=1, inertia=(0.1, 0.1, 0.1))
    builder.add_joint("upper", "prismatic", name="lift", default=0.2)
    builder.add_joint(
        "upper", "revolute", name="turn", anchor=(1, 0, 0), reference=-np.pi / 2, default=0
    )
    builder.add_joint(builder.add_body("hand", "upper", mass=1, inertia=(1, 1, 1)), "ball")
    builder.add_joint(builder.add_body("toy", position=(1, 0, 0), mass=1), "free")
    builder.add_shape("toy", "sphere", 0.1, name="toy")
    builder.add_shape("world", "sphere", 0.1, name="post")
    builder.add_tendon("cord", {"lift": 3.0, "turn": 1.0})
    builder.add_actuator("lift")
    builder.add_site("tip", "hand")
    return builder


def test_joints_of_one_body_act_in_order_about_their_anchors():
    model = arm().build()
    sim = sf.Simulator(model, 1e-9, "float64")
    simulated = sim.rollout(sim.state(), [[0.0]], outputs=["body_position"]).body_position[0, 0, 1]
    assert model.nbody == 4 and model.tendon_rest == pytest.approx([0.6])
    for position in (body_poses(model)[1].position, simulated):
        assert position == pytest.approx([1, -1, 1.2])


def test_a_builder_is_moved_with_all_that_is_fixed_to_its_world():
    inner, outer, pose = (
        arm(),
        sf.Builder(),
        Pose(np.array([1.0, 2, 3]), np.array([0.6, 0, 0.8, 0])),
    )
    given = {"second_anchor": (0.1, 0.2, 0.3), "rotation": (0.5, 0.5, 0.5, 0.5)}
    inner.add_weld("world", "toy", (1, 0, 0), **given)
    inner.add_weld("toy", "world", (1, 0, 0), **given)
    inner.add_coupling("lift", "turn")
    inner.add_pair("toy", "post")
    inner.add_sensor("seen", "position", "tip", reference=inner.add_site("eye", "world"))
    inner.add_keyframe("away", q={"toy": [0, 1, 0, 1, 0, 0, 0]}, v={"toy": [1, 0, 0, 1, 0, 0]})
    outer.add_builder(arm())
    outer.add_builder(inner, position=pose.position, rotation=pose.rotation, prefix="r/")
    model = outer.build()
    assert model.constraint_members.tolist() == [[0, 6], [6, 0], [4, 5]]
    assert [model.shape_names[k] for k in model.pair_shapes[0]] == ["r/toy", "r/post"]
    assert model.term_dof.tolist() == [0, 1, 11, 12]
    assert model.site_offset[model.sensor_reference[0]] == pytest.approx(pose.position)
    assert model.constraint_first_anchor[0] == pytest.approx(pose.apply(np.eye(3)[0]))
    assert model.constraint_second_anchor[1] == pytest.approx(pose.apply(np.array([0.1, 0.2, 0.3])))
    held = Pose(rotation=np.full(4, 0.5))
    turns = (pose @ held).rotation, (held @ pose.inverse).rotation
    np.testing.assert_allclose(model.constraint_rotation[:2], turns)
    assert model.keyframe_q[0, -7:] == pytest.approx([1, 3, 3, *pose.rotation])
    assert model.keyframe_v[0, -6:] == pytest.approx([*pose.matrix[:, 0], 1, 0, 0])
    assert (model.keyframe_q[0, :-7] == model.default_q[:-7]).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add_joint("toy", "revolute", name="more"), "must be the only one"),
        (lambda b: b.add_joint("hand", "ball", name="more", reference=1.0), "reference"),
        (lambda b: b.add_tendon("t", {}), "at least one"),
        (lambda b: b.add_tendon("t", {"hand": 1}), "not revolute or prismatic"),
        (lambda b: b.add_tendon("t", {"lift": np.nan}), "finite"),
        (lambda b: b.add_tendon("t", {"lift": 1}, limits=(1, 0)), "in order"),
        (lambda b: b.add_actuator("turn", tendon="cord"), "one of a joint, a tendon"),
        (lambda b: b.add_actuator(tendon="chord"), "did you mean 'cord'"),
        (lambda b: b.add_actuator("turn", "general"), "the argument gain"),
        (lambda b: b.add_actuator("turn", bias=1.0), "takes no bias"),
        (lambda b: b.add_actuator("turn", dynamics="filter"), "time_constant"),
        (lambda b: b.add_actuator("turn", act_limits=(0, 1)), "filter or an integrator"),
        (lambda b: b.add_coupling("lift", "lift"), "follow itself"),
        (lambda b: b.add_coupling("lift", "turn", [1] * 6), "up to 5"),
        (lambda b: b.add_coupling("lift", None, (0, 1)), "one coefficient"),
        (lambda b: b.add_coupling("lift", "turn", type="tendon"), "unknown tendon"),
        (lambda b: b.add_connect("toy", "toy"), "must differ"),
        (lambda b: b.add_weld("toy", "hand", stiffness=0.0), "positive"),
        (lambda b: b.add_pair("toy", "pots"), "did you mean 'post'"),
        (lambda b: b.add_pair("toy", "post", -1), "negative"),
        (lambda b: b.add_shape("hand", "sphere", 1, name="toy"), "already a shape"),
        (lambda b: b.add_shape("hand", "sphere", 1, condim=2), "1, 3, 4 or 6"),
        (lambda b: b.add_shape("hand", "sphere", 1, priority=2), "needs a condim"),
        (lambda b: b.add_site("s", "hand", type="box"), "half-extent"),
        (lambda b: b.add_sensor("s", "gyro", "hand"), "unknown site"),
        (lambda b: b.add_sensor("s", "gyro", "tip", reference="tip"), "no reference"),
        (lambda b: b.add_keyframe("k", q={"hand": 1.0}), "shape"),
        (lambda b: b.add_keyframe("k", act={"lift": 1.0}), "actuator with a state"),
        (lambda b: b.add_builder(arm()), "give a prefix"),
    ],
)
def test_a_mistake_is_named_and_adds_nothing(mistake, message):
    builder = arm()
    with pytest.raises(sf.SurefootError, match=message):
        mistake(builder)
    assert builder.build().digest == arm().build().digest


@pytest.mark.parametrize("shift", [99, -99])
def test_every_index_is_checked(shift):
    model, free = machine(), {"shape_group", "shape_mask", "shape_priority", "shape_grid"}
    for name, table in model.pack()[1].items():
        if table.dtype == np.int64 and table.size and name not in free:
            with pytest.raises(sf.ModelError, match="does not fit"):
                dataclasses.replace(model, **{name: table + shift})
