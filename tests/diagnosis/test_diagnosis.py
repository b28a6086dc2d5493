"""The doctor, the reference scenes and their run on arm64."""

import itertools
import shutil
import subprocess
import sys

import numpy as np
import pytest

import surefoot as sf
from keyframed import motor_dog
from paths import ROOT
from robots import STANDING, loose_body, quadruped
from surefoot.compiler import Cpu, Target
from surefoot.diagnosis import selfcheck

HEALTHY = quadruped().replace(default_q=STANDING)


def test_a_healthy_robot_has_no_findings():
    assert sf.examine(sf.Simulator(HEALTHY)) == []


def test_healthy_springs_have_no_findings():
    assert sf.examine(sf.Simulator(two_balls(0.0, 100.0))) == []


def test_the_doctor_starts_in_the_first_keyframe(tmp_path):
    path = motor_dog(tmp_path)  # whose default pose is beyond its knees' limits
    assert sf.examine(sf.Simulator(sf.load(path))) == []
    path.write_text(path.read_text().replace('qpos="0 0 0.28', 'qpos="0 0 0.18'))
    (finding,) = sf.examine(sf.Simulator(sf.load(path)))
    assert "inside the ground" in finding.problem and "keyframe 'stand'" in finding.remedy


def with_body(name, **values):
    changes = {key: getattr(HEALTHY, key).copy() for key in values}
    for key, value in values.items():
        changes[key][[name in each for each in HEALTHY.body_names]] = value
    return HEALTHY.replace(**changes)


def with_q(entry, value):
    return HEALTHY.replace(default_q=np.where(np.arange(19) == entry, value, STANDING))


def two_balls(gap, stiffness):
    builder = sf.Builder()
    for name, x in [("a", 0), ("b", 0.2 + gap)]:
        builder.add_joint(builder.add_body(name, position=(x, 0, 1), mass=1), "free")
        builder.add_shape(name, "sphere", 0.1)
    builder.add_spring("a", "b", stiffness)
    return builder.build()


def long_chain():
    builder, parent = sf.Builder(), "world"
    for k in range(40):
        mass = 1e3 if k == 39 else 1e-3
        parent = builder.add_body(
            f"l{k}", parent, position=(0, 0, -0.5), mass=mass, inertia=[1e-4 * mass] * 3
        )
        builder.add_joint(parent, "ball")
    return builder.build()


@pytest.mark.parametrize(
    ("model", "check", "words"),
    [
        (with_body("trunk", body_inertia=np.diag([0.01, 0.01, 0.1])), "inertias", "no real body"),
        (with_body("FR_foot", body_inertia=np.eye(3)), "inertias", "'FR_foot' spreads"),
        (
            with_body("trunk", body_mass=1e4).replace(joint_armature=0),
            "mass ratios",
            "FR_calf_joint",
        ),
        (with_q(9, 0), "start pose", "'FR_calf_joint' start outside"),
        (with_q(2, 0.1), "start pose", "0.181 m inside"),
        (quadruped(), "start pose", "against a stop"),
        (HEALTHY.replace(actuator_effort=np.inf), "effort limits", "and 8 more"),
        (HEALTHY.replace(actuator_kp=3e3), "gains", "settle within one step"),
        (two_balls(-0.05, 10.0), "start pose", "'a' and 'b' start inside each other"),
        (two_balls(0.1, 1e6), "springs", "'a', 'b' settle within one step"),
        (with_q(0, 3e3), "precision", "far from the origin"),
        (long_chain(), "precision", "acceleration"),
        (
            loose_body("sphere", 0.1).replace(gravity=[0, 1e13, 0]),
            "shake test",
            "64 of 64 worlds failed",
        ),
    ],
)
def test_the_doctor_finds_each_trouble(model, check, words):
    findings = sf.examine(sf.Simulator(model))
    assert any(each.check == check and words in each.problem for each in findings), findings


@pytest.mark.skipif(not Target.host().triple.startswith("x86_64"), reason="needs x86-64")
@pytest.mark.slow
def test_avx2_gives_the_recorded_bits():
    avx2 = Target(Target.host().triple, "x86-64-v3", "", 256)
    results = list(selfcheck.check(Cpu(avx2), threads=1))
    assert [each.found for each in results] == [each.expected for each in results]


@pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-ld")),
    reason="needs Debian's qemu-user and binutils-aarch64-linux-gnu",
)
@pytest.mark.parametrize(
    ("scene", "dtype"),
    [
        *itertools.product(["quadruped", "menagerie", "cartpole"], ["float32", "float64"]),
        # Each of these takes minutes, so only the script itself runs them in both precisions.
        *zip(["pile", "tangle", "machine", "beads"], ["float32", "float64"] * 2, strict=True),
    ],
)
@pytest.mark.slow
def test_arm64_gives_the_recorded_bits(scene, dtype):
    script = ROOT / "scripts/check_arm64.py"
    command = [sys.executable, script, "--scenes", scene, "--dtypes", dtype]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.count("same")) == (0, 1), result.stdout + result.stderr
