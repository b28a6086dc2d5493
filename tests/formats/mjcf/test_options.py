"""What `load`'s options keep of an MJCF file."""

import numpy as np
import pytest

import surefoot as sf


def written(folder, bodies, rest=""):
    path = folder / "model.xml"
    path.write_text(f"<mujoco><worldbody>{bodies}</worldbody>{rest}</mujoco>")
    return path


def test_each_keyframe_is_raised_out_of_a_new_ground(tmp_path):
    keys = "".join(f'<key name="k{z}" qpos="0 0 {z} 1 0 0 0"/>' for z in (0.05, 2))
    path = written(
        tmp_path, '<body><freejoint/><geom size=".2"/></body>', f"<keyframe>{keys}</keyframe>"
    )
    model = sf.load(path, ground=True)
    assert model.keyframe_q[:, 2] == pytest.approx([0.2, 2])
    assert any("keyframe 'k0.05' is raised by 0.15" in entry.message for entry in model.report)


@pytest.mark.parametrize(
    ("cap", "actuator", "effort"),
    [
        ('actuatorfrcrange="-5 5"', "", 5),
        ("", '<general joint="j" gainprm="10" ctrlrange="-1 1" gear="2"/>', 20),
        ('actuatorfrcrange="-5 5"', '<motor joint="j"/><motor joint="j"/>', 5),
        ("", '<general joint="j" dyntype="integrator" ctrlrange="-1 1" actrange="-3 2"/>', 3),
        ("", '<position joint="j" ctrlrange="-1 1"/>', np.inf),
    ],
)
def test_another_control_keeps_the_most_force(cap, actuator, effort, tmp_path):
    body = f'<body><joint name="j" {cap}/><geom size=".1"/></body>'
    path = written(tmp_path, body, f"<actuator>{actuator}</actuator>")
    assert sf.load(path, control="torque").actuator_effort.tolist() == [effort]
