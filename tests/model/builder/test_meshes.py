import importlib.metadata

import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

import surefoot as sf
from scenes import ell
from surefoot.formats.meshes import decomposition
from urdf_text import link, mesh, reported, write_urdf


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path):
    ell().export(tmp_path / "ell.stl")
    return tmp_path / "ell.stl"


@pytest.fixture
def calls(monkeypatch):
    """The thresholds that CoACD was run with."""
    calls, run = [], decomposition._run_coacd
    monkeypatch.setattr(decomposition, "_run_coacd", lambda *a: calls.append(a[-1]) or run(*a))
    return calls


def build(path, **options):
    builder = sf.Builder()
    builder.add_mesh(builder.add_body("body"), path, **options)
    return builder.build()


def contains(model, point):
    hulls = np.split(model.hull_vertices, model.shape_vertex_start[1:-1])
    placed = zip(hulls, model.shape_size, model.shape_offset, strict=True)
    return any(Delaunay(hull * size + at).find_simplex(point) >= 0 for hull, size, at in placed)


def test_every_format_gives_the_same_hull(tmp_path):
    digests = set()
    for suffix in ("stl", "obj", "dae", "glb"):
        ell().export(tmp_path / f"ell.{suffix}")
        model = build(tmp_path / f"ell.{suffix}", scale=0.5, position=(0, 0, 1), friction=0.3)
        assert reported(model, "assumed", f"ell.{suffix}", "convex hull")
        digests.add(model.digest)
    assert len(digests) == 1 and model.shape_friction.tolist() == [0.3]
    assert model.body_mass[1] == pytest.approx(3500 / 8)
    assert model.shape_offset.tolist() == [[0.5, 0.5, 1.25]]


@pytest.mark.parametrize("scale", [(1, 1, 1), (-0.1, 0.2, 0.3)])
def test_the_pieces_fill_the_mesh_and_leave_its_hollow(path, scale, capfd):
    model = build(path, scale=scale, decompose=True)
    assert model.nshape > 1 and reported(model, f"{model.nshape} convex pieces")
    assert model.body_mass[1] == pytest.approx(3000 * abs(np.prod(scale)), rel=0.03)
    points = scale * np.array([[0.5, 0.4, 0.5], [1.8, 0.5, 0.5], [0.5, 1.8, 0.5], [1.3, 1.3, 0.5]])
    assert [contains(model, point) for point in points] == [True, True, True, False]
    assert capfd.readouterr() == ("", "")


def test_the_parts_of_a_scene_keep_their_places(tmp_path):
    scene = trimesh.Scene()
    for x in (-2, 2):
        shift = trimesh.transformations.translation_matrix((x, 0, 0))
        scene.add_geometry(trimesh.creation.box(), transform=shift)
    scene.export(tmp_path / "two.glb")
    model = build(tmp_path / "two.glb", decompose=True)
    assert [contains(model, (x, 0.1, 0.2)) for x in (-2, 0, 2)] == [True, False, True]


def test_coacd_runs_once_for_a_mesh_and_a_threshold(path, calls, monkeypatch):
    first = build(path, decompose=True)
    urdf = write_urdf(path.with_name("r.urdf"), link("a", mesh("copy.stl", 'scale="1 -1 1"')))
    path.with_name("copy.stl").write_bytes(path.read_bytes())
    mirrored = sf.load(urdf, decompose=True)
    assert build(path, decompose=0.05).digest == first.digest and calls == [0.05]
    assert contains(mirrored, (1.8, -0.5, 0.5)) and not contains(mirrored, (1.3, -1.3, 0.5))

    assert build(path, decompose=1).nshape == 1
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "99")
    assert build(path, decompose=True).digest == first.digest and calls == [0.05, 1, 0.05]


def test_a_damaged_entry_is_replaced(path, calls, cache):
    digest = build(path, decompose=True).digest
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-40])
    assert [build(path, decompose=True).digest for _ in range(2)] == [digest] * 2
    assert len(calls) == 2


def test_a_folder_that_cannot_be_written_costs_only_time(path, cache):
    cache.write_text("a file in the way stops even root")
    with pytest.warns(sf.SurefootWarning, match="SUREFOOT_CACHE_DIR"):
        assert build(path, decompose=True).nshape > 1


@pytest.mark.parametrize(
    "convex", [trimesh.creation.icosphere(1), trimesh.Trimesh(np.eye(3), [[0, 1, 2]])]
)
def test_a_convex_mesh_needs_no_coacd(path, calls, convex):
    convex.export(path)
    assert build(path, decompose=True).digest == build(path, convex=True).digest and not calls


def test_without_coacd_the_error_says_how_to_get_it(path, monkeypatch):
    def version(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", version)
    with pytest.raises(sf.SurefootError, match=r"extra 'decompose'; .*pip install"):
        build(path, decompose=True)


def test_a_failure_of_coacd_names_the_mesh(path, monkeypatch, cache):
    monkeypatch.setattr(decomposition, "_SCRIPT", "raise SystemExit('out of memory')")
    with pytest.raises(sf.FileError, match=r"ell\.stl: out of memory"):
        build(path, decompose=True)
    assert not cache.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"body": "nobody"}, "unknown body"),
        ({"path": "lost.stl"}, "cannot find the mesh lost.stl"),
        ({"path": 3}, "path must be a string"),
        ({"scale": (1, 2)}, r"scale must have shape \(3,\)"),
        ({"scale": (1, 0, 1)}, "scale must be finite and not zero"),
        ({"scale": np.nan}, "scale must be finite"),
        ({"rotation": (0, 0, 0, 0)}, "rotation must not be zero"),
        ({"decompose": "yes"}, "decompose must be True, False or"),
        ({"decompose": 0.001}, "from 0.01 to 1"),
        ({"decompose": np.nan}, "from 0.01 to 1"),
        ({"frction": 1}, "did you mean 'friction'"),
    ],
)
def test_a_mistake_is_named_before_any_work(path, calls, options, message):
    builder = sf.Builder()
    with pytest.raises(sf.SurefootError, match=message):
        builder.add_mesh(**{"body": "world", "path": path, "decompose": True} | options)
    assert not (builder.parts.shapes or builder.parts.report or calls)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.stl", "", "no vertices"),
        ("m.glb", "not a mesh", "cannot read"),
        ("m.docx", "not a mesh", "cannot read"),
        ("m.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "finite"),
        ("m.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(sf.FileError, match=message):
        build(tmp_path / name, decompose=True)
