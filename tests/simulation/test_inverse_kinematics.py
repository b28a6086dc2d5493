"""Inverse kinematics, checked by MuJoCo's forward kinematics and by finite differences."""

import jax
import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf

AXES = ["0 0 1", "0 1 0", "0 0 1", "0 -1 0", "0 0 1", "0 1 0", "0 0 1"]
RANGES = ["-2.9 2.9", "-1.7 1.7", "-2.9 2.9", "-3 -.1", "-2.9 2.9", "-2 2", "-2.9 2.9"]
LINKS = "".join(
    f'<body pos="{0.05 * (k % 2)} 0 .15"><joint name="j{k}" axis="{axis}" range="{limits}"/>'
    '<geom size=".03" contype="0"/>'
    for k, (axis, limits) in enumerate(zip(AXES, RANGES, strict=True))
)
TEXT = f"""<mujoco><compiler angle="radian"/><worldbody>{LINKS}
<site name="tcp" pos="0 .02 .1" euler="1 0 0"/>{"</body>" * 7}</worldbody></mujoco>"""
MODEL, TWIN = sf.loads(TEXT), mujoco.MjModel.from_xml_string(TEXT)
SIM, DOUBLE = sf.Simulator(MODEL), sf.Simulator(MODEL, dtype="float64")
HOME = np.array([0, 0.3, 0, -1.5, 0, 1.0, 0])


def poses(q):
    data, found = mujoco.MjData(TWIN), np.zeros((len(q), 7))
    for own, pose in zip(q, found, strict=True):
        data.qpos = own
        mujoco.mj_kinematics(TWIN, data)
        pose[:3] = data.site_xpos[0]
        mujoco.mju_mat2Quat(pose[3:], data.site_xmat[0])
    return found


def random_targets(count):
    return poses(np.random.default_rng(0).uniform(MODEL.joint_lower, MODEL.joint_upper, (count, 7)))


def test_thousands_of_poses_from_the_whole_range_are_reached_within_the_limits():
    targets = random_targets(2000)
    found = SIM.inverse_kinematics(SIM.state(q=HOME), {"tcp": targets}, restarts=200)
    reached = poses(found.q)
    assert np.abs(reached[:, :3] - targets[:, :3]).max() < 1e-5
    assert np.abs(np.sum(reached[:, 3:] * targets[:, 3:], axis=1)).min() > 1 - 1e-10
    limits = np.float32([MODEL.joint_lower, MODEL.joint_upper])
    assert (found.q >= limits[0]).all() and (found.q <= limits[1]).all()
    assert max(found.outputs.position_error.max(), found.outputs.rotation_error.max()) < 1e-5
    some = SIM.inverse_kinematics(SIM.state(q=HOME), {"tcp": targets[5::97]}, restarts=200)
    assert np.array_equal(some.q, found.q[5::97])


def test_a_near_target_gives_a_near_answer_and_only_the_named_joints_move():
    target = poses([HOME])[0, :3] + [0.01, 0.02, -0.01]
    found = SIM.inverse_kinematics(SIM.state(q=HOME), {"tcp": target}, joints=["j0", "j1", "j3"])
    change = found.q[0] - np.float32(HOME)
    assert not change[[2, 4, 5, 6]].any() and 0 < np.abs(change).max() < 0.15
    np.testing.assert_allclose(poses(found.q)[0, :3], target, atol=1e-6)


def test_a_target_out_of_reach_gets_the_nearest_pose_and_its_error():
    found = DOUBLE.inverse_kinematics(DOUBLE.state(q=HOME), {"tcp": [1.0, 1.0, 0.8]})
    error = np.linalg.norm(poses(found.q)[0, :3] - [1.0, 1.0, 0.8])
    assert found.outputs.position_error[0, 0] == pytest.approx(error)
    assert error < np.linalg.norm(random_targets(20000)[:, :3] - [1.0, 1.0, 0.8], axis=1).min()


def test_the_gradient_equals_finite_differences_also_where_the_start_is_the_answer():
    targets, rng = np.r_[poses([HOME]), random_targets(7)], np.random.default_rng(1)
    given = {"q": np.tile(HOME, (8, 1)), "targets": targets, "offset": MODEL.site_offset}

    def solve(q, targets, offset):
        state, params = DOUBLE.state(q=q), {"site_offset": offset}
        return DOUBLE.inverse_kinematics(state, {"tcp": targets}, params=params).q

    for name, value in given.items():
        nudge, seed = 1e-6 * rng.normal(size=value.shape), rng.normal(size=(8, 7))
        leaf = torch.tensor(value, requires_grad=True)
        (solve(**given | {name: leaf}) * torch.tensor(seed)).sum().backward()
        ahead, behind = (solve(**given | {name: value + sign * nudge}) for sign in (1, -1))
        found, expected = leaf.grad.numpy() * nudge, seed * (ahead - behind) / 2
        axis = None if name == "offset" else 1
        np.testing.assert_allclose(found.sum(axis), expected.sum(axis), 1e-4, 1e-14)
        if name == "targets":  # the answer follows its target
            np.testing.assert_allclose(
                (poses(ahead) - poses(behind))[:, :3] / 2, nudge[:, :3], atol=1e-12
            )


def test_it_works_under_jit_and_vmap():
    targets, start = random_targets(3).astype(np.float32), SIM.state(q=HOME)
    solve = jax.jit(jax.vmap(lambda pose: SIM.inverse_kinematics(start.squeeze(), {"tcp": pose}).q))
    assert np.array_equal(solve(targets), SIM.inverse_kinematics(start, {"tcp": targets}).q)


def test_couplings_and_a_ball_joints_limit_hold_even_out_of_reach():
    model = sf.loads("""<mujoco><worldbody><body name="base"><joint type="ball" range="0 20"/>
        <geom size=".02"/><body pos=".1 0 0"><joint name="a"/><geom size=".02"/><body pos=".1 0 0">
        <joint name="b"/><geom size=".02"/><site name="tip" pos=".1 0 0"/></body></body></body>
        </worldbody><equality><joint joint1="b" joint2="a" polycoef="0 .5 0 0 0"/></equality>
        </mujoco>""")
    sim = sf.Simulator(model, dtype="float64")
    start = sim.state(q=[1, 0, 0, 0, 0.4, 0.2])
    found = sim.inverse_kinematics(start, {"tip": [[0.2, 0.15, 0.03], [0, 0, 1]]})
    assert found.outputs.position_error[0] < 1e-8 and found.outputs.position_error[1] > 0.5
    np.testing.assert_allclose(found.q[:, 5], found.q[:, 4] / 2, atol=1e-8)
    assert np.degrees(2 * np.arccos(found.q[:, 0])).max() == pytest.approx(20)


def test_a_floating_robot_puts_its_trunk_and_feet_at_their_targets():
    from robots import STANDING, quadruped

    sim = sf.Simulator(model := quadruped())
    start, names = sim.state(q=STANDING), [n for n in model.body_names if "foot" in n]
    before = sim.body_poses(start)[0]
    targets = {name: before[model.body(name).id, :3] for name in names}
    targets[model.body_names[1]] = trunk = before[1] + [0.03, 0, -0.04, 0, 0.05, 0, 0]
    after = sim.body_poses(sim.inverse_kinematics(start, targets))[0]
    feet = [model.body(name).id for name in names]
    assert len(feet) == 4 and np.abs(after - before)[feet, :3].max() < 1e-5
    np.testing.assert_allclose(
        after[1], np.r_[trunk[:3], trunk[3:] / np.linalg.norm(trunk[3:])], atol=1e-5
    )


def test_a_straight_arm_bends_a_little_to_come_nearer():
    sim = sf.Simulator(MODEL.replace(body_offset=MODEL.body_offset * [0, 0, 1], joint_upper=3.0))
    start, name = sim.state(q=np.zeros(7)), MODEL.body_names[-1]
    found = sim.inverse_kinematics(start, {name: sim.body_poses(start)[0, -1] - np.eye(7)[2] / 100})
    assert found.outputs.position_error.max() < 1e-5 and np.abs(found.q).max() < 1


def test_a_bad_target_flags_its_world_which_stays_where_it_was():
    targets = random_targets(3)
    targets[0, 1], targets[2, 3:] = np.nan, 0
    with pytest.warns(sf.SurefootWarning, match="2 of 3 worlds"):
        found = DOUBLE.inverse_kinematics(DOUBLE.state(q=HOME), {"tcp": targets})
    assert (found.q[::2] == HOME).all()
    assert (found.outputs.position_error[:, 0] < 1e-5).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        ({}, {}, "targets must map"),
        ({"tpc": [0, 0, 1]}, {}, "site or body 'tpc'.*tcp"),
        ({"tcp": np.eye(4)[:, :2]}, {}, r"targets\['tcp'\] must have shape"),
        ({"tcp": np.ones((2, 3)), "world": np.ones((3, 3))}, {}, "one number of worlds"),
        ({"tcp": [0, 0, 1]}, {"joints": ["j9"]}, "joint 'j9'"),
        ({"tcp": [0, 0, 1]}, {"restarts": 10**6}, "restarts"),
    ],
)
def test_bad_arguments_are_refused(targets, options, message):
    with pytest.raises(sf.ArgumentError, match=message):
        SIM.inverse_kinematics(SIM.state(), targets, **options)
