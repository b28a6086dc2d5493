"""Malformed stages, what is not simulated, and the limits."""

import numpy as np
import pytest
from pxr import Sdf

import surefoot as sf
from surefoot.formats.usd import colliders, filters, joints
from surefoot.formats.usd import stage as stages
from usd_text import SI, at, body, collider, joint, load, prim, reported, stage

TRIANGLE = "point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]; int[] faceVertexCounts = [3]"


def hinge(*lines, kind="Revolute", schemas=""):
    return body("a") + joint(kind, "j", "", "a", *lines, schemas=schemas)


MALFORMED = {
    "/a: physics:mass must not be negative": body("a", mass="float physics:mass = -1"),
    "/a: physics:mass must be finite": body("a", mass="float physics:mass = nan"),
    "/a: physics:mass must be numbers, not 'x'": body("a", mass='string physics:mass = "x"'),
    "/a: unknown property physics:mas; did you mean physics:mass": body(
        "a", mass="float physics:mas = 1"
    ),
    "/a: its transform must be finite": body("a", at((np.inf, 0, 0))),
    "/s: radius must not be negative": collider("Sphere", "s", "double radius = -1"),
    "/m: the mesh has no points": collider("Mesh", "m"),
    "/m: faceVertexIndices must be from 0 to 2": collider(
        "Mesh", "m", TRIANGLE, "int[] faceVertexIndices = [0, 1, 3]"
    ),
    "/m: faceVertexCounts add up to 3, but there are 2": collider(
        "Mesh", "m", TRIANGLE, "int[] faceVertexIndices = [0, 1]"
    ),
    "/j: physics:body1 names /b, but there is no such": body("a") + joint("Fixed", "j", "a", "b"),
    "/j: both ends of the joint are on the body 'a'": body("a") + joint("Fixed", "j", "a", "a"),
    "/j: the joint needs physics:body0 or": joint("Fixed", "j", "", ""),
    "/j: unknown physics:axis 'W'": hinge('token physics:axis = "W"'),
    "/j: physics:lowerLimit 9 is above": hinge(
        "float physics:lowerLimit = 9; float physics:upperLimit = 1"
    ),
    "/j: drive:angular:physics:damping must not be": hinge(
        "float drive:angular:physics:damping = -1", schemas="PhysicsDriveAPI:angular"
    ),
    "/[ab]: .*[Cc]ycle": prim("Xform", "a", meta="references = </b>")
    + prim("Xform", "b", meta="references = </a>"),
    r"<string>:\d+:\d+: (?!.*pxrInternal)": 'def Xform "a" {',
    "has no physics": prim("Cube", "a"),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_an_error_gives_the_file_the_prim_and_the_cause(message):
    with pytest.raises(sf.FileError, match=message) as caught:
        load(MALFORMED[message])
    assert "<string>" in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"", "is empty"),
        (b"<robot/>", "is no USD file"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"#usda 1.0\n(\nmetersPerUnit = 0\n)\n", "metersPerUnit must be positive"),
        (b'#usda 1.0\n(\nupAxis = "X"\n)\n', "upAxis must be"),
    ],
)
def test_a_file_that_is_no_stage_says_what_it_is(content, message, tmp_path):
    if content is not None:
        (tmp_path / "robot.usd").write_bytes(content)
    with pytest.raises(sf.FileError, match=message) as caught:
        sf.load(tmp_path / "robot.usd")
    assert "robot.usd" in str(caught.value)


def test_a_binary_file_that_is_cut_short_is_an_error(tmp_path):
    (layer := Sdf.Layer.CreateAnonymous(".usda")).ImportFromString(stage(hinge()))
    layer.Export(str(path := tmp_path / "robot.usdc"))
    whole = path.read_bytes()
    for size in (20, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:size])
        with pytest.raises(sf.FileError, match=r"robot\.usdc"):
            sf.load(path)


def test_all_that_is_not_simulated_is_listed_and_can_be_skipped():
    cone = "float physics:coneAngle0Limit = 20; float physics:coneAngle1Limit = 40"
    parts = [
        hinge(cone, "float physics:breakForce = 10", kind="Spherical"),
        body(
            "b", "float physxRigidBody:linearDamping = 2; float physxRigidBody:sleepThreshold = 1"
        ),
        prim("Mesh", "cloth", schemas="PhysxDeformableSurfaceAPI"),
        collider("Points", "sand"),
        prim("PointInstancer", "many", body("pebble")),
    ]
    causes = [
        "/j: a joint that can break",
        "/j: a cone limit with two different angles",
        "/b: physxRigidBody:linearDamping",
        "/cloth: PhysxDeformableSurfaceAPI",
        "/sand: a collider of type Points",
        "/many/pebble: the copies",
    ]
    with pytest.raises(sf.FileError, match='unsupported="skip"') as caught:
        load(*parts)
    model = load(*parts, unsupported="skip")
    assert [x for x in causes if x not in str(caught.value) or not reported(model, x)] == []
    assert "sleep" not in str(caught.value) and reported(model, "sleepThreshold: has no effect")


def test_a_repair_warns_and_strict_refuses_it():
    impossible = body(
        "a", mass="float physics:mass = 1; float3 physics:diagonalInertia = (1, 1, 5)"
    )
    for part, fault in ((impossible, "principal moments"), (body("a", mass=""), "no inertia")):
        with pytest.warns(sf.SurefootWarning, match=f"/a: .*{fault}"):
            load(part)
        with pytest.raises(sf.FileError, match=f"/a: .*{fault}"):
            load(part, strict=True)


def test_references_that_multiply_are_refused_before_they_are_composed(monkeypatch):
    monkeypatch.setattr(stages, "MAX_MEMORY", 2**28)  # which composing them would pass
    levels = [
        prim(
            "Xform",
            f"l{k}",
            *(prim("", f"c{n}", meta=f"references = </l{k + 1}>") for n in range(10)),
        )
        for k in range(12)
    ]
    with pytest.raises(sf.FileError, match="would have more than the limit of 100,000 prims"):
        load(*levels, body("l12"))
    both = [f"references = [</a{k + 1}>, </b{k + 1}>]" for k in range(30)]
    with pytest.raises(sf.FileError, match="or ten arcs each"):
        load(*(prim("", f"{x}{k}", meta=arcs) for k, arcs in enumerate(both) for x in "ab"))


def test_deep_nesting_is_an_error_even_if_it_crashes_the_parser():
    with pytest.raises(sf.FileError, match="nested deeper than the limit of 500"):
        load('def "a" {\n' * 600 + "}\n" * 600)
    with pytest.raises(sf.FileError, match="<string>"):
        load('def "a" {\n' * 50_000 + "}\n" * 50_000)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (stages, "MAX_MEMORY", "OpenUSD stopped"),
        (stages, "MAX_PRIMS", "limit of 2 prims"),
        (stages, "MAX_BODIES", "/c: is past the limit of 2 rigid bodies"),
        (joints, "MAX_JOINTS", "/jc: is past the limit of 2 joints"),
        (colliders, "MAX_COLLIDERS", "/c/s: is past the limit of 2 colliders"),
        (colliders, "MAX_CORNERS", "/a/s: is past the limit of 2 corners"),
        (filters, "MAX_EXCLUSIONS", "/all: is past the limit of 2 filtered pairs"),
    ],
)
def test_each_limit_is_named(module, limit, message, monkeypatch):
    parts = [body(x, collider("Cone", "s")) + joint("Revolute", f"j{x}", "", x) for x in "abc"]
    lines = (
        "rel collection:colliders:includes = [</a>, </b>, </c>]; "
        "rel physics:filteredGroups = </all>"
    )
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(sf.FileError, match=message):
        load(*parts, prim("PhysicsCollisionGroup", "all", lines), meta=SI)
