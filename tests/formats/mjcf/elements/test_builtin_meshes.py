"""Builtin meshes, fitted primitives and principal axes are MuJoCo's."""

import numpy as np
import pytest

import surefoot as sf
from mjcf_text import assert_same_turns, load_both, write_bracket, write_mjcf
from surefoot.geometry.pose import Pose
from urdf_text import reported

MESHES = {
    "sphere": ["0", "2"],
    "hemisphere": ["0", "3"],
    "cone": ["5 0", "7 0.4"],
    "supersphere": ["7 0.5 1.7", "8 1 0.3"],
    "supertorus": ["7 0.3 0.6 1.4", "8 0.5 1 1"],
    "wedge": ["5 4 60 40 0.3"],
    "plate": ["4 3"],
    "grid": ["3 4 2 1 2 3", "3 4 1 1 2 3 2"],
    "square": ["3 4 1 1 2 3"],
    "disc": ["5 4 1 1 2 3", "5 7 1 0.3 0.1 1"],
    **{kind: ["3 4 5 1 2 3", "4 5 6 1 2 3 2"] for kind in ("box", "cylinder", "ellipsoid")},
}


def write_builtin(folder, kind, params, more=""):
    asset = f'<mesh name="m" builtin="{kind}" params="{params}" scale=".1 .2 .35" {more}/>'
    geom = '<geom type="mesh" mesh="m" contype="0" conaffinity="0"/>'
    return write_mjcf(folder, f"<body>{geom}</body>", f"<asset>{asset}</asset>")


@pytest.mark.parametrize(("kind", "params"), [(k, p) for k, all_ in MESHES.items() for p in all_])
def test_a_builtin_mesh_has_mujocos_mass_and_outline(tmp_path, kind, params):
    load_both(write_builtin(tmp_path, kind, params, 'inertia="shell"'), tolerance=2e-6)
    _, twin = load_both(path := write_builtin(tmp_path, kind, params), tolerance=2e-6)
    path.write_text(path.read_text().replace('contype="0"', ""))
    model, directions = sf.load(path), np.random.default_rng(0).normal(size=(3, 200))
    ours = model.hull_vertices * model.shape_size + model.shape_offset
    theirs = twin.mesh_vert @ Pose(rotation=twin.geom_quat[0]).matrix.T + twin.geom_pos
    np.testing.assert_allclose(*((x @ directions).max(axis=0) for x in (ours, theirs)), atol=2e-6)


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("sphere", "9", "its subdivision must be from 0 to 4, not 9"),
        ("cone", "5", "a builtin cone takes the params sides, radius"),
        ("supersphere", "9999 1 1", "at most 250,000 points"),
        ("box", "999 999 999 1 1 1", "at most 250,000 points"),
        ("plate", "1 1", "needs vertices"),
        ("spere", "1", "'spere'.*'sphere'"),
    ],
)
def test_wrong_params_are_refused(tmp_path, kind, params, message):
    with pytest.raises(sf.FileError, match=f"model.xml:5: <mesh> 'm': .*{message}"):
        sf.load(write_builtin(tmp_path, kind, params))


@pytest.mark.parametrize("fitaabb", ["false", "true"])
def test_computed_principal_axes_point_as_mujocos(tmp_path, fitaabb):
    write_bracket(tmp_path / "ring.stl")
    contents = [
        '<geom size=".1" pos="1 2 3"/><geom size=".2"/>',  # two of its moments are equal
        '<geom type="box" size=".1 .2 .3" euler="10 20 30"/><geom size=".2" pos=".1 0 .3"/>',
        '<inertial pos="1 0 0" mass="1" fullinertia="3 4 5 .5 -.4 .3"/>',
        '<geom type="mesh" mesh="ring" euler="40 0 10"/>',
        *(f'<geom type="{kind}" mesh="ring" fitscale="1.5"/>' for kind in ("box", "capsule")),
    ]
    world = "".join(
        f'<body name="{align}{k}" euler="0 30 0"><freejoint align="{align}"/>{content}</body>'
        for k, content in enumerate(contents)
        for align in ("true", "false")
    )
    sensors = "".join(f'<framequat objtype="body" objname="false{k}"/>' for k in range(6))
    rest = f'<compiler fitaabb="{fitaabb}"/><asset><mesh file="ring.stl"/></asset>'
    path = write_mjcf(tmp_path, world, f"{rest}<sensor>{sensors}</sensor>")
    model, twin = load_both(path, tolerance=1e-6)
    assert_same_turns(model.site_orientation, twin.body_iquat[2::2], 1e-6)
    assert not reported(model, "axes")
