"""What stays in view."""

import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import everything
from surefoot.envs import make_task
from surefoot.model.default_pose import body_poses
from surefoot.physics.deformable.ruts import listed_ruts
from surefoot.view.frames import Frame, frames_of
from surefoot.view.scene import Scene
from surefoot.view.server import Server


@pytest.fixture(scope="module")
def server():
    yield (server := Server(port=0))
    server.stop()


def frame_of(model, x=0.0):
    """The default pose, with all that is not the world moved along x."""
    poses, none = (
        np.array([[*p.position, *p.rotation] for p in body_poses(model)]),
        np.zeros((0, 3)),
    )
    poses[1:, 0] += x
    return Frame(
        0.0, poses, none, np.zeros(0, int), none, none, listed_ruts(model, np.zeros(model.na))
    )


@pytest.mark.parametrize("task", ["Hopper", "Ant"])
def test_a_runner_stays_in_view_and_over_the_grid(server, task):
    model = make_task(f"surefoot/{task}-v0").physics().model
    scene = Scene(server, model, frame_of(model), "collision")
    scene.draw(frame_of(model, 530.0))
    ((grid, _),) = scene._grids
    assert scene._root.position == pytest.approx([-530, 0, 0])
    assert grid.position == pytest.approx([500, 0, 0])


def test_only_the_chosen_variant_is_drawn(server):
    builder, flat = sf.Builder(), sf.Builder()
    flat.add_ground()
    builder.add_variants("world", [sf.terrain.Terrain(np.zeros((3, 3)), 1.0), flat])
    builder.add_particle("ball", (0, 0, 1))
    model = builder.build()
    for choice in (0, 1):
        chosen = model.replace(**model.variant_params(choice))
        assert len(Scene(server, chosen, frame_of(model), "collision")._grids) == choice


def test_a_machine_that_stays_in_its_place_is_not_followed(server):
    for model in (sf.load("cartpole", ground=True), make_task("push").physics().model):
        assert not Scene(server, model, frame_of(model), "collision").follows


def test_cloth_solids_and_ruts_are_drawn_where_the_simulator_has_them(server):
    sim = sf.Simulator(model := everything())
    state = sim.step(sim.state(), None, 20)
    true = sim.measure(state, outputs=["vertex_position", "soil_height"])
    scene = Scene(server, model, frame_of(model), "visual")
    scene.draw(frames_of(sim, state.time, state.q, None, act=state.act)[0])
    meshes, soil = scene._deforming
    for name, (_, mesh) in zip(("cloth", "solid"), meshes._meshes, strict=True):
        np.testing.assert_allclose(mesh.vertices, true.vertex_position[name][0], atol=1e-6)
    points = np.concatenate([mesh.vertices for _, mesh in soil._tiles.values()])
    cell = np.unravel_index(true.soil_height.argmin(), (15, 10))
    deepest = [*(np.array(cell) + 0.5) * 0.04 - [0.3, 0.2], true.soil_height.min()]
    assert deepest[2] < 0
    np.testing.assert_allclose(points[points[:, 2].argmin()], deepest, atol=1e-6)
    scene.draw(frame_of(model))
    assert not soil._tiles
