"""What is worked out from a humanoid, and the two tasks that take one."""

import functools

import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf
from surefoot import learn
from surefoot.envs import make_task, make_torch
from surefoot.envs.robots.default_humanoid import default_humanoid
from surefoot.envs.robots.humanoid import Humanoid, load_humanoid
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.learn.symmetry import reflections

QUIET = {"randomisation": 0.0, "pushes": 0.0, "noise": 0.0, "action_delay": (0.0, 0.0)}


@functools.cache
def twin():
    return to_mujoco(default_humanoid(), 0.002)


def positions(q):
    data = mujoco.MjData(twin())
    data.qpos[:] = q
    mujoco.mj_kinematics(twin(), data)
    return {twin().body(k).name: place for k, place in enumerate(data.xpos)}


def stick_figure(tmp_path, right_shin=0.3, knee_axis="0 1 0"):
    """A URDF with fingers and no keyframe, whose right knee turns about −y."""

    def link(name, parent, at, axis, box):
        return f"""<link name="{name}"><inertial><mass value="1"/>
          <inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>
          <collision><geometry><box size="{box}"/></geometry></collision></link>""" + (
            f"""<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}"/>
          <origin xyz="{at}"/><axis xyz="{axis}"/>
          <limit lower="-2" upper="2" effort="80" velocity="20"/></joint>"""
            if parent
            else ""
        )

    parts, small = [link("base", None, "", "", ".1 .1 .1")], ".02 .02 .02"
    for s, y, shin, knee in (("l", 0.1, 0.3, knee_axis), ("r", -0.1, right_shin, "0 -1 0")):
        parts += [
            link(f"{s}1", "base", f"0 {y} -.1", "0 1 0", small),
            link(f"{s}2", f"{s}1", "0 0 -.3", knee, small),
            link(f"{s}3", f"{s}2", f"0 0 {-shin}", "0 1 0", ".2 .08 .04"),
            link(f"{s}_arm", "base", f"0 {2 * y} .3", "0 1 0", small),
            link(f"{s}_palm", f"{s}_arm", "0 0 -.3", "1 0 0", small),
            *(link(f"{s}_finger{x}", f"{s}_palm", f"{x}e-2 0 -.1", "0 1 0", small) for x in (0, 5)),
        ]
    (path := tmp_path / "figure.urdf").write_text(f'<robot name="figure">{"".join(parts)}</robot>')
    return path


def test_a_plain_urdf_gets_servos_limbs_and_a_level_crouch(tmp_path):
    body = Humanoid(load_humanoid(stick_figure(tmp_path)))
    assert body.limbs == ["l_palm", "r_palm", "l2", "r2", "l3", "r3"]
    pose = dict(zip(body.model.joint_names[1:], body.pose, strict=True))
    assert [pose[name] for name in ("l1", "l2", "l3", "r2")] == [-0.25, 0.5, -0.25, -0.5]
    assert body.height == pytest.approx(0.1 + 0.6 * np.cos(0.25) + 0.02)
    np.testing.assert_allclose(abs(body.footprint[:, [0, 2]]), [[0.1, 0]] * 8, atol=1e-12)
    assert body.stance_width == pytest.approx(0.2) and body.mirror is not None
    assert body.model.actuator_kp.min() > 10


def test_a_robot_whose_sides_differ_is_not_mirrored_and_one_without_knees_is_refused(tmp_path):
    assert not make_task("biped", robot=stick_figure(tmp_path, right_shin=0.32)).is_symmetric
    with pytest.raises(sf.ModelError, match="'l3' needs a hip, a knee and an ankle"):
        make_task("biped", robot=stick_figure(tmp_path, knee_axis="1 0 0"))
    with pytest.raises(sf.ModelError, match="a floating base"):
        make_task("track", robot=sf.load("cartpole"))
    with pytest.raises(sf.ModelError, match="needs a hip"):
        make_task("biped", robot="quadruped")


@pytest.mark.parametrize("name", ["actuator_kp", "actuator_kd", "actuator_effort", "joint_upper"])
def test_one_knee_that_differs_ends_the_symmetry(name):
    model, values = default_humanoid(), getattr(default_humanoid(), name).copy()
    values[model.joint("left_shin").v if "joint" in name else model.actuator("left_shin").ctrl] /= 2
    assert Humanoid(model).mirror and not Humanoid(model.replace(**{name: values})).mirror


def test_units_that_are_wrong_are_refused():
    standing = Humanoid(default_humanoid()).model.default_q
    with pytest.raises(sf.ArgumentError, match="outside its limits"):
        make_task("biped", pose=np.degrees(standing[7:]))
    for height in (0.0, 100 * standing[2]):
        with pytest.raises(sf.ArgumentError, match="positions must be in m"):
            make_task("track", clip=np.tile(np.r_[0, 0, height, standing[3:]], (9, 1)))


def test_mirrored_joints_give_mirrored_bodies():
    body = Humanoid(default_humanoid())
    offsets, base = np.random.default_rng(0).uniform(-0.3, 0.3, 21), body.model.default_q[:7]
    one, other = (positions(np.r_[base, body.pose + x]) for x in (offsets, body.mirror(offsets)))
    for name in (name for name in one if name.startswith("left")):
        np.testing.assert_allclose(
            one[name] * [1, -1, 1], other[name.replace("left", "right")], atol=1e-12
        )


@pytest.mark.slow
def test_a_mirrored_walk_has_mirrored_observations_and_the_same_reward():
    env = make_torch("biped", 4, **QUIET, standing_share=0.0, dtype="float64")
    env.reset(0)
    start, body = env.snapshot(), env.task.body
    actions = 0.2 * torch.randn(10, 4, 21, generator=torch.Generator().manual_seed(0)).double()
    seen = [env.step(action) for action in actions]

    parts = env.runner.traced.state.split(start["state"])
    parts["q"][:, 7:] = [body.pose + body.mirror(row - body.pose) for row in parts["q"][:, 7:]]
    parts["memory/command"] *= [1, -1, -1]
    parts["memory/phase"][:] = (parts["memory/phase"] + 0.5) % 1
    env.restore(start)
    observation, privileged, action = reflections(env.runner, env.device)
    for taken, expected in zip(actions, seen, strict=True):
        step = env.step(action(taken))
        is_same = step.observation[:, 7] == -expected.observation[:, 7]  # no new command yet
        np.testing.assert_allclose(
            step.observation[is_same], observation(expected.observation)[is_same], atol=1e-3
        )
        np.testing.assert_allclose(
            step.privileged[is_same], privileged(expected.privileged)[is_same], atol=1e-3
        )
        np.testing.assert_allclose(step.reward[is_same], expected.reward[is_same], atol=1e-3)
    assert is_same.sum() >= 2


def test_the_graded_terrain_is_flat_at_one_edge_and_whole_in_the_other_half():
    task = make_task("biped", terrain="rough")
    whole, graded = task.course.terrain.heights, task.for_training().course.terrain.heights
    half = len(whole) // 2 + 1
    assert not graded[0].any() and abs(graded[: half // 4]).max() < 0.3 * abs(whole).max()
    np.testing.assert_array_equal(graded[half:], whole[half:])


@pytest.mark.slow
def test_the_limb_error_is_that_of_mujocos_kinematics_and_a_long_clip_compiles():
    task = make_task("track")
    clip = np.vstack([np.array(task.constants()["clip_q"])[:-1]] * 15)
    env = make_torch("track", 3, clip=clip, fps=50, random_starts=False, **QUIET)
    assert env.task.episode_steps == 2999
    env.reset(0)
    for _ in range(20):
        step = env.step(torch.full((3, 21), 0.1))
    wanted = positions(clip[20])
    for state, found in zip(
        env.snapshot()["state"], env.info(step.report)["metric/limb_error"], strict=True
    ):
        got = positions(state[:28])
        errors = [
            got[name] - got["pelvis"] - wanted[name] + wanted["pelvis"] for name in task.body.limbs
        ]
        assert found > 0.02 and found == pytest.approx(
            np.linalg.norm(errors, axis=1).mean(), abs=1e-5
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"fps": 0}, "fps"), ({"fps": 1e-3}, "must last from"), ({"quaternion": "zyx"}, "xyzw")],
)
def test_bad_options_of_a_clip_are_refused(options, message):
    with pytest.raises(sf.ArgumentError, match=message):
        make_task("track", clip=np.tile(default_humanoid().default_q, (9, 1)), **options)


@pytest.mark.slow
def test_it_learns_a_clip_that_then_runs_in_mujoco_without_its_file(tmp_path):
    np.savetxt(tmp_path / "clip.csv", make_task("track").constants()["clip_q"], delimiter=",")
    options = {"clip": tmp_path / "clip.csv", "fps": 50}
    learn.train("track", tmp_path / "run", options=options, settings={"samples": 400_000})
    (tmp_path / "clip.csv").unlink()
    scores = learn.evaluate(tmp_path / "run", engine="mujoco", episodes=16)
    assert (
        scores["fall_rate"] <= 0.125
        and scores["limb_error"] < 0.04
        and not scores["cut_short_rate"]
    )
