"""Whatever holds a model holds its looks, so its meshes' folder may move."""

import dataclasses
import pickle
import shutil
import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image

import surefoot as sf
from surefoot.diagnosis.trial import Trial, run_trial
from surefoot.model.visuals import Asset
from surefoot.view.meshes import visual_pieces

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl paint\nf 1/1 2/2 3/3\n"
DAE = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<library_images><image id="i"><init_from>/elsewhere/blue.png</init_from></image></library_images>
<library_effects><effect id="e"><profile_COMMON>
  <newparam sid="f"><surface type="2D"><init_from>i</init_from></surface></newparam>
  <newparam sid="s"><sampler2D><source>f</source></sampler2D></newparam>
  <technique sid="t"><lambert><diffuse><texture texture="s" texcoord="uv"/></diffuse></lambert>
  </technique></profile_COMMON></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
  <source id="p"><float_array id="a" count="9">0 0 0 1 0 0 0 1 0</float_array>
    <technique_common><accessor source="#a" count="3" stride="3"><param name="X" type="float"/>
    <param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common>
  </source><vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
  <triangles count="1" material="m"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p>
  </triangles></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="w"><node><instance_geometry url="#g"><bind_material>
  <technique_common><instance_material symbol="m" target="#m"/></technique_common>
</bind_material></instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#w"/></scene></COLLADA>"""
COLOURS = {
    "painted.obj": (1, 0, 0, 1),
    "textured.obj": (0, 1, 0, 1),
    "textured.dae": (0, 0, 1, 1),
    "box.glb": (1, 1, 0, 1),
    "model.gltf": (1, 1, 0, 1),
}


def dressed(folder):
    """A cart-pole with a mesh of each kind, whose folder is gone."""
    (folder / "textures").mkdir(parents=True)
    Image.new("RGB", (4, 4), "lime").save(folder / "textures/green leaf.png")
    Image.new("RGB", (4, 4), "blue").save(folder / "blue.png")
    for name, paint in {
        "painted": "Kd 1 0 0",
        "textured": "map_Kd textures/green leaf.png",
    }.items():
        (folder / f"{name}.mtl").write_text(f"newmtl paint\r\n{paint}\r\n")
        (folder / f"{name}.obj").write_text(f"mtllib ./{name}.mtl\n{TRIANGLE}")
    (folder / "textured.dae").write_text(DAE)
    box = trimesh.creation.box()
    box.visual.vertex_colors = (255, 255, 0, 255)
    box.export(folder / "box.glb"), box.export(folder / "model.gltf")
    builder = sf.Builder()
    builder.add_file("cartpole")
    for name in COLOURS:
        builder.add_visual("pole", "mesh", 2, mesh=folder / name)
    model = builder.build()
    shutil.rmtree(folder)
    return model


def through_model(model, path):
    model.save(path)
    return sf.Model.load(path)


def through_run(model, path):
    run_trial(sf.Simulator(model), 1, 0.01, 0, 0.3, with_gradient=False).save(path)
    return Trial.load(path).sim.model


def through_failure(model, path):
    sim = sf.Simulator(model)
    with pytest.warns(sf.SurefootWarning):
        sim.step(sim.state(), [np.nan, 0]).failures[0].save(path)
    return sf.Failure.load(path).model


def through_checkpoint(model, path):
    import torch

    from surefoot.learn import Run
    from surefoot.learn.networks import Policy

    tensors = {f"policy.{n}": torch.clone(x) for n, x in Policy(1, [], 1).state_dict().items()}
    Run("mine", {"robot": model}, "ppo", 0, {"policy_layers": []}, tensors=tensors).save(path)
    return Run.load(path).options["robot"]


def through_pickle(model, _):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    "through", [through_model, through_run, through_failure, through_checkpoint, through_pickle]
)
def test_it_looks_the_same_after_its_folder_has_gone(through, tmp_path):
    again = model = dressed(tmp_path / "meshes")
    for name in ("first", "second"):
        again = through(again, tmp_path / name)
    assert (again.digest, again.visuals) == (model.digest, model.visuals)
    pieces = visual_pieces(again)
    meshes = pieces[len(model.visuals) - len(COLOURS) : len(model.visuals)]
    assert [piece.colour for piece in meshes] == list(COLOURS.values())
    assert [np.ptp(piece.vertices, axis=0).max() for piece in meshes] == [2] * len(COLOURS)
    for ours, theirs in zip(pieces, visual_pieces(model), strict=True):
        assert np.array_equal(ours.vertices[ours.triangles], theirs.vertices[theirs.triangles])


def with_meshes(*paths):
    builder = sf.Builder()
    for path in paths:
        builder.add_visual("world", "mesh", mesh=path)
    return builder.build()


def test_a_file_is_stored_once_however_often_it_is_used(tmp_path):
    trimesh.creation.icosphere(4).export(ball := tmp_path / "ball.stl")
    with_meshes(ball).save(tmp_path / "one")
    with_meshes(*[ball] * 9, shutil.copy(ball, tmp_path / "copy.stl")).save(tmp_path / "ten")
    one, ten = ((tmp_path / name).stat().st_size for name in ("one", "ten"))
    assert ten < 1.02 * one and one < ball.stat().st_size


def test_a_model_keeps_the_mesh_that_it_was_made_with(tmp_path):
    trimesh.creation.box((1, 1, 1)).export(path := tmp_path / "box.stl")
    small = with_meshes(path)
    trimesh.creation.box((4, 4, 4)).export(tmp_path / "new.stl")
    (tmp_path / "new.stl").replace(path)
    models = through_model(small, tmp_path / "saved"), with_meshes(path)
    assert [visual_pieces(model)[0].vertices.max() for model in models] == [0.5, 2]


def test_a_model_takes_in_only_meshes_and_what_lies_with_them(tmp_path):
    (folder := tmp_path / "meshes").mkdir()
    for path in (folder / "notes.txt", tmp_path / "photo.png"):
        path.write_text("private")
    (folder / "a.obj").write_text("mtllib notes.txt\nmtllib a.mtl\n")
    (folder / "a.mtl").write_text(f"map_Kd ../photo.png\nmap_Kd {tmp_path}/photo.png\n")
    model = with_meshes(folder / "a.obj", folder / "notes.txt")
    assert [[name for name, _ in x.assets] for x in model.visuals] == [["a.obj", "a.mtl"], []]


def test_a_stored_name_cannot_write_outside_the_viewers_folder(tmp_path):
    model, victim = with_meshes(tmp_path / "a.obj"), tmp_path / "victim.obj"
    visual = dataclasses.replace(model.visuals[0], assets=((str(victim), Asset(b"v 0 0 0")),))
    with pytest.warns(sf.SurefootWarning, match="outside its folder"):
        visual_pieces(through_model(dataclasses.replace(model, visuals=(visual,)), tmp_path / "m"))
    assert not victim.exists()


def test_a_failure_folder_holds_only_the_paths_of_meshes(tmp_path):
    trimesh.creation.icosphere(5).export(ball := tmp_path / "ball.stl")
    builder = sf.Builder()
    builder.add_file("cartpole")
    builder.add_visual("pole", "mesh", mesh=ball)
    sim = sf.Simulator(builder.build(), failure_folder=tmp_path / "failures")
    with pytest.warns(sf.SurefootWarning):
        sim.step(sim.state(), [np.nan, 0])
    (path,) = (tmp_path / "failures").iterdir()
    assert path.stat().st_size < ball.stat().st_size / 10
    assert sf.Failure.load(path).model.visuals[-1].assets
    ball.unlink()
    assert sf.Failure.load(path).replay().is_exact


def test_checkpoints_compress_a_mesh_only_once(tmp_path, monkeypatch):
    trimesh.creation.box().export(box := tmp_path / "box.stl")
    model, calls, compress = with_meshes(box), [], zlib.compress
    monkeypatch.setattr(zlib, "compress", lambda *given: calls.append(1) or compress(*given))
    for each in (model, model, model.replace(gravity=0)):
        through_checkpoint(through_checkpoint(each, tmp_path / "run"), tmp_path / "resumed")
    assert len(calls) == 1
