"""Frames, classes, masses and shapes, each against MuJoCo's reading of the same file."""

import mujoco
import numpy as np
import pytest
from PIL import Image

import mjcf_parity
import surefoot as sf
from mjcf_text import (
    ARM,
    BALL,
    TETRAHEDRON,
    assert_same_turns,
    load_both,
    write_bracket,
    write_mjcf,
)
from surefoot.formats.mjcf.elements.assets import meshes as mesh_assets
from urdf_text import reported

ORIENTATIONS = [
    'quat="1 2 -3 4"',
    'axisangle="1 2 3 50"',
    'euler="10 -70 130"',
    'xyaxes="1 2 3 -1 0 2"',
    'xyaxes="-1 0 0 0 -1 0"',
    'zaxis="1 -2 3"',
    'zaxis="0 0 -1"',
]
SOLIDS = ["sphere", "capsule", "cylinder", "ellipsoid", "box"]


@pytest.mark.parametrize("path", mjcf_parity.GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_have_mujocos_masses_poses_and_names(path):
    model, twin = load_both(path)
    for kind in ("body", "joint", "actuator"):
        for number, name in enumerate(getattr(model, f"{kind}_names")):
            assert getattr(twin, kind)(number).name in (name, "")


def test_an_included_file_sets_radians_after_a_bare_compiler(tmp_path):
    body = f'<body name="b" pos="1 0 0" euler="0.3 0.2 1"><body pos="0 1 0">{BALL}</body></body>'
    write_mjcf(tmp_path, body, '<compiler angle="radian"/>', "robot.xml")
    (path := tmp_path / "scene.xml").write_text(
        '<mujoco><compiler/><include file="robot.xml"/><compiler/></mujoco>'
    )
    model, _ = load_both(path)
    assert model.body_orientation[1, 0] < 0.9


def test_includes_are_found_from_the_main_file_and_then_from_their_own(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    (parts / "a.xml").write_text('<mujocoinclude><include file="parts/b.xml"/></mujocoinclude>')
    (parts / "b.xml").write_text('<mujoco><body name="b"><include file="c.xml"/></body></mujoco>')
    (parts / "c.xml").write_text(f"<mujoco>{BALL}</mujoco>")
    model, _ = load_both(write_mjcf(tmp_path, '<include file="parts/a.xml"/>'))
    assert model.body_mass[1] > 4


@pytest.mark.parametrize("compiler", ["", 'eulerseq="ZYX"', 'eulerseq="zXz" angle="radian"'])
def test_every_way_to_write_an_orientation(tmp_path, compiler):
    world = "".join(
        f'<frame pos="0 1 2" {way}><body pos="1 2 3" {way}><site {way}/>'
        f'<inertial pos="1 0 0" mass="2" diaginertia="1 2 2.5" {way}/>'
        f'<frame {way}><geom type="box" size="1 2 3" pos="3 2 1" {way}/></frame></body></frame>'
        for way in ORIENTATIONS
    )
    model, twin = load_both(write_mjcf(tmp_path, world, f"<compiler {compiler}/>"))
    assert_same_turns(model.shape_orientation, twin.geom_quat)
    assert_same_turns(model.site_orientation, twin.site_quat)
    np.testing.assert_allclose(model.shape_offset, twin.geom_pos, atol=1e-9)


def test_fromto(tmp_path):
    world = "".join(
        f'<body><geom type="{kind}" size="0.1" fromto="{ends}"/>'
        f'<site type="{kind}" size="0.2" fromto="{ends}"/></body>'
        for kind in SOLIDS[1:]
        for ends in ("0 0 0 0 0 1", "0 0 1 0 0 0", "1 2 3 -1 0 2")
    )
    model, twin = load_both(write_mjcf(tmp_path, world))
    np.testing.assert_allclose(model.shape_size, twin.geom_size)
    np.testing.assert_allclose(model.site_size[:, :2], twin.site_size[:, :2])
    assert_same_turns(model.site_orientation, twin.site_quat)


def test_default_classes_nest_and_fill_in_short_lists(tmp_path):
    defaults = """<default><geom type="box" size="1 2 3" friction="0.5 0.1 0.01" euler="0 0 30"/>
      <default class="a"><geom size="0.4" mass="2"/><joint damping="3" axis="1 0 0"/>
        <default class="b"><geom friction="0.7" condim="6"/></default></default>
      <joint armature="0.2" damping="1"/></default>"""
    world = """<body childclass="a"><joint/><geom density="5"/><geom class="main" size="0.5 0.6"/>
      <frame childclass="b" pos="1 0 0" euler="0 40 0"><geom zaxis="1 1 0"/><joint pos="0 1 0"/>
        <body><joint class="main"/><geom/></body></frame></body>
      <body><freejoint/><geom/></body><body><joint type="free"/><geom/></body>"""
    model, twin = load_both(write_mjcf(tmp_path, world, defaults))
    frictions = np.c_[
        model.shape_friction, model.shape_torsional_friction, model.shape_rolling_friction
    ]
    np.testing.assert_allclose(frictions, twin.geom_friction)
    np.testing.assert_allclose(model.shape_size, twin.geom_size)
    np.testing.assert_array_equal(model.shape_condim, twin.geom_condim)
    np.testing.assert_allclose(model.joint_damping, twin.dof_damping)
    np.testing.assert_allclose(model.joint_armature, twin.dof_armature)
    np.testing.assert_allclose(model.joint_axis, twin.jnt_axis, atol=1e-12)
    np.testing.assert_allclose(model.joint_anchor, twin.jnt_pos, atol=1e-12)


@pytest.mark.parametrize(
    "compiler",
    [
        "",
        'inertiafromgeom="true"',
        'inertiafromgeom="false"',
        'inertiagrouprange="1 2"',
        'settotalmass="7"',
        'boundmass="3" boundinertia="0.05"',
    ],
)
def test_compiler_options_for_mass(tmp_path, compiler):
    world = f"""<body pos="0 0 1">{BALL}<geom size="0.2" pos="1 2 0" group="2" contype="0"
        conaffinity="0"/><geom size="1" mass="0"/></body>
      <body>{BALL}<inertial pos="0 1 0" mass="1" fullinertia="0.04 0.05 0.06 0.01 -0.002 0.003"/>
      </body><body pos="1 2 3"/>"""
    model, _ = load_both(write_mjcf(tmp_path, world, f"<compiler {compiler}/>"))
    assert model.nshape == 3  # a geom that touches nothing has no shape


def test_an_impossible_inertia_is_balanced_or_repaired(tmp_path):
    world = '<body name="b"><inertial pos="0 0 0" mass="1" diaginertia="1 1 4"/></body>'
    balanced, _ = load_both(write_mjcf(tmp_path, world, '<compiler balanceinertia="true"/>'))
    assert reported(balanced, "'b'", "moments 2, 2, 2")
    path = write_mjcf(tmp_path, world)
    with pytest.warns(sf.SurefootWarning, match="model.report"):
        assert reported(sf.load(path), "repaired", "'b'", "1, 1, 4")
    with pytest.raises(sf.FileError, match=r"model.xml:3: <body> 'b': .* strict=True"):
        sf.load(path, strict=True)


@pytest.mark.parametrize("shell", ["true", "false"])
def test_primitives_as_solids_and_as_shells(tmp_path, shell):
    world = "".join(
        f'<body><geom type="{kind}" size="0.3 0.5 0.8" shellinertia="{shell}" {mass}/></body>'
        for kind in SOLIDS
        for mass in ('density="30"', 'mass="2"')
    )
    load_both(write_mjcf(tmp_path, world), 1e-5 if shell == "true" else 1e-12)


@pytest.mark.parametrize("mode", ["legacy", "exact", "convex", "shell"])
@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_mesh_inertia(tmp_path, mode, suffix):
    write_bracket(tmp_path / "meshes" / f"bracket.{suffix}")
    assets = f"""<compiler meshdir="meshes"/><default><mesh inertia="{mode}"/></default><asset>
      <mesh file="bracket.{suffix}"/><mesh name="points" {TETRAHEDRON}/>
      <mesh name="mirrored" file="bracket.{suffix}" scale="2 -1 3" refpos="0.1 0 0.2"
        refquat="1 2 3 4"/></asset>"""
    world = "".join(
        f'<body><geom type="mesh" mesh="{name}" pos="0.1 0 0" euler="10 20 30"/></body>'
        for name in ("bracket", "points", "mirrored")
    )
    model, twin = load_both(write_mjcf(tmp_path, world, assets), 1e-6)

    mujoco.mj_kinematics(twin, data := mujoco.MjData(twin))
    theirs = twin.mesh_vert[twin.mesh_vertadr[2] :] @ data.geom_xmat[2].reshape(3, 3).T
    ours = model.hull_vertices[model.shape_vertex_start[2] :] * model.shape_size[2]
    ours = ours @ mjcf_parity.matrix(model.shape_orientation[2]).T + model.shape_offset[2]
    np.testing.assert_allclose(ours.max(0), (theirs + data.geom_xpos[2]).max(0), atol=1e-6)


@pytest.mark.parametrize("mode", ["legacy", "exact", "convex", "shell"])
def test_an_obj_with_two_objects_has_mujocos_mass_and_hull(tmp_path, mode):
    faces = [(1, 3, 2), (1, 2, 4), (1, 4, 3), (2, 3, 4)]
    lines = []
    for k, name in enumerate(["first", "second"]):
        lines += [f"o {name}", *(f"v {x + k} {y} {z}" for x, y, z in np.eye(4, 3, -1) * (1 + k))]
        lines += ["f " + " ".join(str(4 * k + corner) for corner in face) for face in faces]
    (tmp_path / "two.obj").write_text("\n".join(lines) + "\n")
    rest = f'<asset><mesh file="two.obj" inertia="{mode}"/></asset>'
    path = write_mjcf(tmp_path, '<body><geom type="mesh" mesh="two"/></body>', rest)
    model, twin = load_both(path, 1e-6)
    assert mode in ("convex", "shell") or model.body_mass[1] == pytest.approx(1000 / 6)
    mujoco.mj_kinematics(twin, data := mujoco.MjData(twin))
    theirs = twin.mesh_vert @ data.geom_xmat[0].reshape(3, 3).T
    np.testing.assert_allclose(2 * model.shape_size[0], np.ptp(theirs, axis=0), atol=1e-6)


def test_a_mesh_without_a_volume_is_repaired_only_if_it_should_give_mass(tmp_path):
    rest = """<asset><mesh name="flat" vertex="0 0 0  1 0 0  0 1 0  1 1 0" face="0 1 2  1 3 2"/>
      </asset><sensor><framepos objtype="geom" objname="g"/></sensor>"""
    world = '<body><geom name="g" type="mesh" mesh="flat" density="{}"/></body>'
    assert not reported(sf.load(write_mjcf(tmp_path, world.format(0), rest)), "repaired")
    with pytest.warns(sf.SurefootWarning, match="'flat'.*encloses no volume"):
        sf.load(write_mjcf(tmp_path, world.format(1), rest))


@pytest.mark.parametrize("by_box", ["false", "true"])
def test_primitives_fitted_to_a_mesh_in_the_binary_format(tmp_path, by_box):
    ring = write_bracket(tmp_path / "bracket.stl")
    ring.vertices[:, 2] *= 8  # or a capsule that fits its box would have no length
    header = np.array([len(ring.vertices), 0, 0, len(ring.faces)], "<i4")
    content = [header, ring.vertices.astype("<f4"), ring.faces.astype("<i4")]
    (tmp_path / "bracket.msh").write_bytes(b"".join(each.tobytes() for each in content))
    world = "".join(
        f'<body><geom type="{kind}" mesh="bracket" fitscale="1.2" euler="0 30 0"/></body>'
        for kind in SOLIDS
    )
    rest = f'<compiler fitaabb="{by_box}"/><asset><mesh file="bracket.msh"/></asset>'
    model, twin = load_both(write_mjcf(tmp_path, world, rest), 1e-6)
    np.testing.assert_allclose(model.shape_offset, twin.geom_pos, atol=1e-6)
    np.testing.assert_allclose(model.shape_size, twin.geom_size, rtol=1e-6)


def test_missing_meshes(tmp_path):
    assets = '<asset><mesh file="skin.stl"/><mesh file="bone.stl"/></asset>'
    visual = '<geom type="mesh" mesh="skin" contype="0" conaffinity="0"/>'
    weightless = visual.replace("/>", ' mass="0"/>')
    model = sf.load(write_mjcf(tmp_path, f"<body>{weightless}{BALL}</body>", assets))
    assert reported(model, "ignored", "visual mesh 'skin.stl'")

    path = write_mjcf(tmp_path, f'<body name="b">{visual}{BALL}</body>', assets)
    with pytest.raises(sf.FileError, match=r"xml:3: <body> 'b': the mass .*'skin.stl' was not"):
        sf.load(path)
    with pytest.warns(sf.SurefootWarning):
        model = sf.load(path, missing_meshes="skip")
    assert reported(model, "repaired", "'b'", "mass of its meshes")

    path = write_mjcf(tmp_path, '<body><joint/><geom type="mesh" mesh="bone"/></body>', assets)
    with pytest.raises(sf.FileError, match=rf"(?s)collision mesh 'bone.stl'.*{tmp_path}/bone.stl"):
        sf.load(path)
    with pytest.warns(sf.SurefootWarning) as caught:
        model = sf.load(path, missing_meshes="skip")
    assert len(caught) == 1
    assert model.nshape == 0 and reported(model, "repaired", "could meet no inertia")
    write_bracket(tmp_path / "elsewhere" / "bone.stl")
    assert sf.load(path, package_paths=[tmp_path / "elsewhere"]).shape_types == ("hull",)


def test_each_convex_piece_is_scaled_and_joins_its_geoms_pairs(tmp_path, monkeypatch):
    ring = write_bracket(tmp_path / "bracket.stl")
    halves = [ring.vertices[(ring.vertices[:, 0] > 0) == side] for side in (False, True)]
    monkeypatch.setattr(mesh_assets, "read_pieces", lambda path, threshold, first_object: halves)
    world = """<geom name="post" size="1"/>
      <body><freejoint/><geom name="ring" type="mesh" mesh="bracket"/></body>"""
    rest = """<asset><mesh file="bracket.stl" scale="2 2 2"/></asset>
      <contact><pair geom1="post" geom2="ring"/></contact>"""
    model = sf.load(path := write_mjcf(tmp_path, world, rest), decompose=True)
    assert model.pair_shapes.tolist() == [[0, 1], [0, 2]] and reported(model, "2 convex pieces")
    np.testing.assert_allclose(model.shape_size[1:], [np.ptp(half, axis=0) for half in halves])
    np.testing.assert_array_equal(model.body_inertia, sf.load(path).body_inertia)


@pytest.mark.parametrize("source", ["elevation", "png", "binary"])
def test_height_fields(tmp_path, source):
    rows = np.array([[10, 50, 90], [200, 30, 20]], np.uint8)
    Image.fromarray(rows).save(tmp_path / "png.png")
    header = np.array(rows.shape, "<i4").tobytes()
    (tmp_path / "binary.bin").write_bytes(header + rows.astype("<f4").tobytes())
    written = {
        "elevation": f'nrow="2" ncol="3" elevation="{" ".join(map(str, rows.ravel()))}"',
        "png": 'file="png.png"',
        "binary": 'file="binary.bin"',
    }[source]
    assets = f'<asset><hfield name="h" size="3 2 0.5 0.1" {written}/></asset>'
    world = '<body><geom type="hfield" hfield="h"/></body>'
    model, twin = load_both(write_mjcf(tmp_path, world, assets))
    heights = model.field_heights.reshape(model.shape_grid[0]) * model.shape_size[0, 2]
    np.testing.assert_allclose(heights, 0.5 * twin.hfield_data.reshape(2, 3).T, atol=1e-7)
    np.testing.assert_array_equal(model.shape_size[0, :2], [3, 2])


def test_the_default_position_is_the_reference_even_outside_the_limits(tmp_path):
    world = f"""<body><joint ref="50" range="-20 40" springref="10" stiffness="2"/>
      <joint type="slide" ref="1" range="0 inf" frictionloss="3"/>
      <joint axis="1 0 0" limited="false" range="1 2"/>{BALL}</body>"""
    model, twin = load_both(write_mjcf(tmp_path, world))
    np.testing.assert_allclose(model.joint_lower, [np.radians(-20), 0, -np.inf])
    np.testing.assert_allclose(model.joint_upper, [np.radians(40), np.inf, np.inf])
    np.testing.assert_allclose(model.joint_rest, twin.qpos_spring)
    np.testing.assert_allclose(model.joint_friction, twin.dof_frictionloss)


def test_made_up_names_avoid_the_files_own(tmp_path):
    world = f'<body><joint/><joint axis="1 0 0"/>{BALL}</body><body name="body1"/>'
    model = sf.load(write_mjcf(tmp_path, world))
    assert model.body_names == ("world", "body1_2", "body1")
    assert model.joint_names == ("body1_2", "body1_2_2")


def test_replicas_repeat_what_refers_to_them(tmp_path):
    inner = f'<replicate count="2" sep="_" offset="0 0 1">{ARM}</replicate>'
    world = f"""<body name="hub"><joint name="spin"/>{BALL}
      <replicate count="10" offset="1 0 0" euler="10 20 30">{inner}</replicate></body>"""
    rest = """<tendon><fixed name="t"><joint joint="j" coef="2"/></fixed></tendon>
      <actuator><motor name="m" tendon="t"/><motor name="spin" joint="spin"/></actuator>
      <sensor><framepos name="at" objtype="xbody" objname="arm"/></sensor>"""
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    for kind in ("body", "joint", "tendon", "actuator", "sensor"):
        names = getattr(model, f"{kind}_names")
        assert names == tuple(getattr(twin, kind)(k).name for k in range(len(names)))
    assert model.actuator_tendon.tolist() == [-1, *range(20)]


@pytest.mark.parametrize(
    "layout",
    ["[a][b]c", "c[b][a]", "[a[b]c]([d])[e]", "([a])[b]{[c]}[d]"],
)
def test_several_replicates_keep_mujocos_order_of_everything(tmp_path, layout):
    """A letter is an arm, in square brackets a replicate, in round a body, in curly a frame."""
    arm = '<body name="@"><joint name="@"/><geom name="@" size="0.1"/><site name="@"/></body>'
    marks = {"[": '<replicate count="2" offset="1 0 0">', "]": "</replicate>"}
    marks |= {"(": '<body name="hub">', ")": "</body>", "{": "<frame>", "}": "</frame>"}
    world = "".join(marks.get(x) or arm.replace("@", x) for x in layout)
    rest = "".join(
        """<tendon><fixed name="@"><joint joint="@" coef="1"/></fixed></tendon>
        <equality><joint name="@" joint1="@"/></equality>
        <actuator><motor name="@" joint="@"/></actuator>
        <sensor><jointpos name="@" joint="@"/></sensor>""".replace("@", x)
        for x in sorted(filter(str.isalpha, layout), reverse=True)
    )
    model, twin = load_both(write_mjcf(tmp_path, world, rest))
    kinds = {"constraint": "equality", "shape": "geom"}
    for kind in ("body", "joint", "site", "tendon", "actuator", "sensor", *kinds):
        names, theirs = getattr(model, f"{kind}_names"), getattr(twin, kinds.get(kind, kind))
        assert names == tuple(theirs(k).name for k in range(len(names)))
    np.testing.assert_array_equal(model.actuator_dof, twin.actuator_trnid[:, 0])
