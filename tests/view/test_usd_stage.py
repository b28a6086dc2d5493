"""`surefoot view --usd`."""

import numpy as np
import pytest
from pxr import Usd, UsdGeom
from typer.testing import CliRunner

import surefoot as sf
from scenes import HEIGHTS
from surefoot.cli.main import app
from usd_text import body, collider, stage

NAMES = ['a "b" </c>\n@d@', "1st", "腕", "足", "mesh_0", "bad\ud800"]


def surefoot(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, builder = tmp_path_factory.mktemp("run"), sf.Builder('it\'s "mine"')
    builder.add_ground()
    builder.add_shape("world", "heightfield", (1, 1), heights=HEIGHTS, position=(9, 0, 0))
    for k, name in enumerate(NAMES):
        builder.add_body(name, position=(k, 0, 0.5), rotation=(4, 1, 2, k))
        builder.add_joint(name, "free")
        builder.add_shape(name, "box", (0.1, 0.2, 0.3), colour=(1, 0, 0))
    builder.build().save(folder / "model.npz")
    surefoot("run", folder / "model.npz", "--seconds", 0.4, "--out", folder / "run.npz")
    return folder / "run.npz"


@pytest.mark.parametrize("suffix", [".usd", ".usda", ".usdc", ".usdz"])
def test_a_run_is_an_animated_stage_with_the_users_names(suffix, run, tmp_path):
    for _ in range(2):  # it replaces its own
        surefoot("view", run, "--usd", file := tmp_path / f"run{suffix}")
    opened, saved = Usd.Stage.Open(str(file)), np.load(run)
    assert (UsdGeom.GetStageUpAxis(opened), UsdGeom.GetStageMetersPerUnit(opened)) == ("Z", 1)
    assert opened.GetDefaultPrim().GetDisplayName() == 'it\'s "mine"'
    world, *bodies = opened.GetDefaultPrim().GetChildren()
    shown = [name.replace("\n", "\ufffd").replace("\ud800", "\ufffd") for name in NAMES]
    assert [each.GetDisplayName() for each in bodies] == shown and len(world.GetChildren()) == 2
    codes = saved["time"] * opened.GetTimeCodesPerSecond()
    assert [opened.GetStartTimeCode(), opened.GetEndTimeCode()] == pytest.approx(codes[[0, -1]])
    for code, q in zip(codes.round().tolist(), saved["q"][:, 0], strict=True):
        for each, pose in zip(bodies, q.reshape(-1, 7), strict=True):
            matrix = UsdGeom.Xformable(each).ComputeLocalToWorldTransform(code)
            turn = matrix.ExtractRotationQuat()
            np.testing.assert_allclose(matrix.ExtractTranslation(), pose[:3], atol=1e-6)
            assert abs(pose[3:] @ [turn.real, *turn.imaginary]) == pytest.approx(1, abs=1e-6)
    box = UsdGeom.Mesh(bodies[0].GetChildren()[0])
    np.testing.assert_allclose(np.max(box.GetPointsAttr().Get(), axis=0), [0.1, 0.2, 0.3], 1e-6)
    assert box.GetDisplayColorAttr().Get()[0] == (1, 0, 0)


@pytest.mark.parametrize("suffix", [".usda", ".usdc"])
def test_it_does_not_replace_a_users_stage(suffix, tmp_path):
    (source := tmp_path / "source.usda").write_text(stage(body("a", collider("Cube", "c"))))
    Usd.Stage.Open(str(source)).Export(str(robot := tmp_path / f"robot{suffix}"))
    before = robot.read_bytes()
    with pytest.raises(sf.FileError, match="will not replace"):
        surefoot("view", robot, "--usd", robot)
    with pytest.raises(sf.ArgumentError, match="must end in"):
        surefoot("view", robot, "--usd", tmp_path / "run.html")
    surefoot("view", robot, "--usd", tmp_path / "fall.usd", "--seconds", 0.2)
    assert robot.read_bytes() == before
    assert Usd.Stage.Open(str(tmp_path / "fall.usd")).GetEndTimeCode() == 10
