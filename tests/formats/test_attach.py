"""A file that is attached at a site is where MuJoCo's `MjSpec.attach` puts it."""

import mujoco
import numpy as np
import pytest

import surefoot as sf

ARM = """<mujoco><worldbody><body name="arm" pos="0 0 1" euler="10 20 30">
<joint axis="0 1 0"/><geom size=".1" pos=".2 0 0"/>
<site name="flange" pos=".4 .1 0" euler="50 0 20"/>
</body></worldbody></mujoco>"""
HAND = """<mujoco><worldbody><body name="palm" pos="0 .02 .1" euler="0 40 0"><geom size=".03"/>
<body name="finger" pos="0 0 .1"><joint type="slide"/><geom size=".01"/></body>
</body></worldbody></mujoco>"""


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    (tmp_path / "hand.xml").write_text(HAND)
    builder = sf.Builder()
    builder.add_file(tmp_path / "arm.xml")
    return builder


@pytest.mark.parametrize("through_builder", [False, True])
def test_poses_are_mujocos(arm, tmp_path, through_builder):
    place = {"site": "flange", "position": (0.01, 0.02, 0.03), "rotation": (0.8, 0.2, -0.4, 0.4)}
    if through_builder:
        (hand := sf.Builder()).add_file(tmp_path / "hand.xml")
        arm.add_builder(hand, prefix="hand/", **place)
    else:
        arm.add_file(tmp_path / "hand.xml", prefix="hand/", **place)
    framed = HAND.replace("<worldbody>", '<worldbody><frame pos=".01 .02 .03" quat=".8 .2 -.4 .4">')
    child = mujoco.MjSpec.from_string(framed.replace("</worldbody>", "</frame></worldbody>"))
    spec = mujoco.MjSpec.from_string(ARM)
    spec.attach(child, prefix="hand/", site="flange")
    data = mujoco.MjData(twin := spec.compile())
    data.qpos[:] = 0.7, 0.05
    mujoco.mj_kinematics(twin, data)

    sim = sf.Simulator(arm.build(), dtype="float64")
    poses = sim.body_poses(sim.state(q=data.qpos))[0]
    for name in ("hand/palm", "hand/finger"):
        pose, theirs = poses[sim.model.body(name).id], data.body(name)
        np.testing.assert_allclose(pose[:3], theirs.xpos, atol=1e-12)
        assert abs(pose[3:] @ theirs.xquat) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("place", "message"),
    [({"site": "flang"}, "did you mean 'flange'"), ({"site": "flange", "parent": "arm"}, "both")],
)
def test_a_bad_site_is_named_and_adds_nothing(arm, tmp_path, place, message):
    with pytest.raises(sf.SurefootError, match=message):
        arm.add_file(tmp_path / "hand.xml", **place)
    assert arm.build().body_names == ("world", "arm")
