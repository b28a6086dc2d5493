"""Each world's variant moves, touches and looks like a model that holds only that variant."""

import numpy as np
import pytest
import trimesh

import surefoot as sf
from kernels import assert_same_bits
from shapes import PEBBLE, SHAPES, add_loose, random_turns, with_every_family
from soups import add_soup, field
from surefoot import envs, terrain
from surefoot.envs.adapters.gymnasium_env import TaskVectorEnv
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.analysis.chosen import as_chosen
from surefoot.view.meshes import collision_pieces
from surefoot.view.recordings import RecordedFailure
from urdf_text import joint, link, write_urdf


def thing(*shapes, **body):
    builder = sf.Builder()
    builder.add_body("thing", **body)
    for kind, options in shapes:
        builder.add_shape("thing", kind, **options)
    return builder


# Each is its shapes and its body's options.
OBJECTS = [
    *(([(kind, options)], {}) for kind, options in SHAPES.items()),
    ([("hull", {"vertices": 0.5 * PEBBLE[:9], "friction": 0.2, "colour": (1, 0, 0)})], {"mass": 9}),
    ([("box", {"size": (0.05, 0.04, 0.02), "position": (x, 0, 0)}) for x in (-0.05, 0.05)], {}),
    (
        [
            ("box", {"size": (0.02, 0.03, 0.1), "rotation": (3, 1, 0, 0)}),
            ("sphere", {"size": 0.05}),
        ],
        {"mass": 0.01, "com": (0, 0, 0.01), "inertia": (2e-5, 3e-5, 4e-5)},
    ),
]
HILLS = np.random.default_rng(0).uniform(-0.02, 0.02, (9, 9))
GROUNDS = {
    "plane": lambda builder: builder.add_ground(),
    "field": lambda builder: builder.add_shape("world", "heightfield", (1, 1), heights=HILLS),
    "mesh": lambda builder: add_soup(builder, field(HILLS)),
}


def scene(ground, only=None):
    """An object, a ball that falls on it, and every family of shapes, for one kernel's bits."""
    builder = sf.Builder()
    GROUNDS[ground](builder)
    shapes, body = ([], {}) if only is None else OBJECTS[only]
    builder.add_joint(builder.add_body("object", position=(0, 0, 0.2), **body), "free")
    for kind, options in shapes:
        builder.add_shape("object", kind, **options)
    if only is None:
        builder.add_variants("object", [thing(*shapes, **body) for shapes, body in OBJECTS])
    add_loose(builder, "sphere", position=(0.01, 0, 0.45), mass=0.1)
    return with_every_family(builder)


def dropped(model, params=None, worlds=1, dtype="float64"):
    sim, q = sf.Simulator(model, dtype=dtype), np.tile(model.default_q, (worlds, 1))
    q[:, 3:7] = random_turns(np.random.default_rng(0), 1)
    return sim, sim.rollout(sim.state(q=q), np.zeros((80, 0)), params=params)


@pytest.mark.parametrize("ground", GROUNDS)
def test_each_object_moves_and_looks_as_it_does_alone(ground):
    model, count = scene(ground), len(OBJECTS)
    params = model.variant_params(np.arange(count))
    sim, path = dropped(model, params, count)
    rng, camera = np.random.default_rng(0), sf.Camera(40, 30, distance=1.0)
    rays = (0, 0, 1), np.c_[rng.uniform(-0.2, 0.2, (99, 2)), np.full(99, -1)]
    contacts = sim.contacts(path.final, margin=0.01, params=params)
    hits = sim.cast_rays(path.final, *rays, params=params)
    for k in range(count):
        own, alone = dropped(scene(ground, k))
        np.testing.assert_allclose(path.q[:, k], alone.q[:, 0], rtol=0, atol=1e-9)
        found = own.contacts(alone.final, margin=0.01).distance
        np.testing.assert_allclose(contacts.distance[contacts.world == k], found, atol=1e-9)
        seen = own.cast_rays(alone.final, *rays).distance[0]
        np.testing.assert_allclose(hits.distance[k], seen, atol=1e-8)
        picture = sim.render(path.final, k, camera, params=params)
        assert np.abs(picture.astype(int) - own.render(alone.final, 0, camera)).max() <= 1


def test_a_worlds_bits_are_its_own_and_the_model_has_the_first():
    model, choice = scene("plane"), np.random.default_rng(0).integers(len(OBJECTS), size=19)
    together = dropped(model, model.variant_params(choice), 19, "float32")[1].q
    for world in (0, 7, 18):
        alone = model.replace(**model.variant_params(choice[world]))
        assert_same_bits(dropped(alone, dtype="float32")[1].q[:, 0], together[:, world])
    assert model.replace(**model.variant_params(0)).digest == model.digest


def test_a_failure_is_replayed_and_drawn_with_its_worlds_variant(tmp_path):
    model, forces = scene("plane"), np.zeros((60, 2, 4, 6))
    sim, forces[-1, 1] = sf.Simulator(model), np.nan
    params = model.variant_params([0, 6])
    with pytest.warns(sf.SurefootWarning):
        path = sim.rollout(sim.state(2), np.zeros((60, 0)), forces=forces, params=params)
    path.final.failures[0].save(tmp_path / "failure.npz")
    failure = sf.Failure.load(tmp_path / "failure.npz")
    assert failure.replay().is_exact
    drawn, alone = as_chosen(RecordedFailure(failure).model), scene("plane", 6)
    assert drawn.shape_types == alone.shape_types
    np.testing.assert_array_equal(*(collision_pieces(x)[0].vertices for x in (drawn, alone)))


@pytest.mark.slow
def test_a_gpu_gives_the_same_bits_for_variants_on_a_mesh(gpu):
    model, ctrls = scene("mesh"), np.zeros((60, 0))
    params = model.variant_params(np.arange(len(OBJECTS)))
    sims = sf.Simulator(model), sf.Simulator(model, device=gpu)
    paths = [sim.rollout(sim.state(len(OBJECTS)), ctrls, params=params) for sim in sims]
    assert_same_bits(paths[0].q, np.asarray(paths[1].q))


def test_more_objects_add_no_shapes():
    rng, builder = np.random.default_rng(0), sf.Builder()
    builder.add_joint(builder.add_body("stone"), "free")
    stones = [thing(("hull", {"vertices": rng.normal(size=(9, 3))})) for _ in range(20)]
    builder.add_variants("stone", stones)
    model = builder.build()
    assert model.nshape == 1 and len(set(model.variant_params(range(20))["body_mass"][:, 1])) == 20


def test_gradients_follow_the_choice():
    model, count = scene("plane"), len(OBJECTS)
    params = model.variant_params(np.arange(count))
    sim = sf.Simulator(model, dtype="float64", tolerance=1e-12)
    state, rng = dropped(model, params, count)[1].final, np.random.default_rng(0)
    weights, ctrls = rng.normal(size=(count, 12)), np.zeros((2, 0))
    grads = sim.record(state, ctrls, params=params)[1].backward(final={"v": weights}).params
    assert not grads["shape_geometry"].any()
    for name in ("body_mass", "shape_size"):
        way = params[name] * rng.normal(size=params[name].shape)
        more, less = (
            sim.rollout(state, ctrls, params=params | {name: params[name] + h * way}).final.v
            for h in (1e-7, -1e-7)
        )
        found = (grads[name] * way).reshape(count, -1).sum(axis=1)
        np.testing.assert_allclose(found, np.vecdot(more - less, weights) / 2e-7, 2e-3, 1e-5)


def lands():
    slope, mesh, plane = terrain.Terrain(HILLS[:5] + 0.1, 0.25), sf.Builder(), sf.Builder()
    add_soup(mesh, field(-HILLS))
    plane.add_shape("world", "plane", position=(0, 0, -0.1))
    return [terrain.Terrain(HILLS, 0.2), slope, plane, mesh]


def on_land(variants):
    builder = sf.Builder()
    builder.add_variants("world", variants, name="land")
    add_loose(builder, "hull", position=(0.1, 0.2, 0.3))
    return with_every_family(builder)


def test_each_world_has_its_own_terrain():
    model = on_land(lands())
    path = dropped(model, model.variant_params({"land": np.arange(4)}), 4)[1]
    for k, land in enumerate(lands()):
        builder = sf.Builder()
        (builder.add_terrain if k < 2 else builder.add_builder)(land)
        add_loose(builder, "hull", position=(0.1, 0.2, 0.3))
        alone = dropped(with_every_family(builder))[1]
        np.testing.assert_allclose(path.q[:, k], alone.q[:, 0], rtol=0, atol=1e-9)


def test_a_task_draws_a_terrain_and_its_ground_height_follows():
    builder = sf.Builder()
    builder.add_variants("world", lands()[:3])
    builder.add_particle("ball", radius=0.05, friction=0.0)
    model, places = builder.build(), np.array([(0.13, -0.2), (-0.3, 0.41)])

    class Drop(envs.Task):
        def physics(self):
            return envs.Physics(model)

        def randomise(self, random):
            return model.variant_params(random.uniform(0, 3))

        def reset(self, random):
            return envs.Start(q=[0, 0, 1.0])

        def observe(self, world):
            return {"ground": envs.ground_height(*places.T)}

        def reward(self, world):
            return {"none": 0.0}

        @property
        def action_size(self):
            return 1

        def act(self, world, action):
            return np.zeros(0)

    expected = np.array([*(land.height(*places.T) for land in lands()[:2]), [-0.1, -0.1]])
    seen = TaskVectorEnv(num_envs=32, task=Drop).reset(seed=0)[0]
    errors = np.abs(seen[:, None] - expected).max(axis=2)
    assert errors.min(axis=1).max() < 1e-6 and set(errors.argmin(axis=1)) == {0, 1, 2}


def test_variants_are_stored_attached_exported_and_read_from_files(tmp_path):
    trimesh.creation.box((0.1, 0.2, 0.3)).export(tmp_path / "box.stl")
    ball = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
    write_urdf(tmp_path / "ball.urdf", link("ball", ball, mass=3))
    part, whole = sf.Builder(), sf.Builder()
    part.add_joint(part.add_body("object"), "free")
    part.add_variants("object", [tmp_path / "box.stl", str(tmp_path / "ball.urdf")])
    for prefix in "ab":
        whole.add_builder(part, prefix=prefix)
    whole.build().save(tmp_path / "model.npz")
    model = sf.Model.load(tmp_path / "model.npz")
    assert model.digest == whole.build().digest and model.variant_counts.tolist() == [2, 2]
    masses = model.variant_params({"aobject": [0, 1], "bobject": 1})["body_mass"]
    np.testing.assert_allclose(masses, [[0, 6, 3], [0, 3, 3]], rtol=1e-6)
    chosen = model.replace(**model.variant_params({"aobject": 1}))
    assert as_chosen(chosen).shape_types == ("sphere", "hull")
    twin = to_mujoco(chosen, 0.002)
    assert twin.ngeom == 2 and twin.geom_size[0, 0] == 0.1 and twin.body_mass[1] == 3
    write_urdf(tmp_path / "arm.urdf", link("a"), link("b"), joint("a", "b"))
    with pytest.raises(sf.ModelError, match="variant 0 of 'world' must be one rigid body"):
        part.add_variants("world", [tmp_path / "arm.urdf"])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (4, "from 0 to 3"),
        (0.5, "whole numbers"),
        (np.nan, "whole numbers"),
        ([[0]], r"shape \(worlds,\)"),
        ({"lnad": 0}, "did you mean 'land'"),
    ],
)
def test_a_bad_choice_is_named(choice, message):
    with pytest.raises(sf.SurefootError, match=message):
        on_land(lands()).variant_params(choice)


def test_a_geometry_that_a_shape_cannot_have_leaves_it_out():
    model = scene("plane")
    geometry = np.tile(model.shape_geometry, (3, 1))
    geometry[:, 1] = -1, 1 + model.spare_types.index("hull"), 1e9
    assert dropped(model, {"shape_geometry": geometry}, 3)[1].final.q[:, 2].max() < -0.5


def test_what_a_world_cannot_choose_is_refused():
    balls = [thing(("sphere", {"size": radius})) for radius in (0.1, 0.2)]
    builder = sf.Builder()
    builder.add_joint(builder.add_body("arm"), "revolute", limits=(-1, 1), limit_solref=(0.1, 1))
    builder.add_variants("arm", balls)
    with pytest.raises(sf.ModelError, match="changes a soft joint limit"):
        builder.build()
    builder = sf.Builder()
    builder.add_joint(builder.add_body("arm"), "revolute")
    builder.add_variants("arm", balls)
    builder.add_variants(builder.add_body("tool", "arm"), balls)
    with pytest.raises(sf.ModelError, match="'arm' and 'tool' both change"):
        builder.build()


@pytest.mark.parametrize("material", [{"solref": (0.03, 1)}, {"stiffness": 3e3}])
def test_soft_contacts_follow_each_variants_weight(material):
    balls = [thing(("sphere", {"size": 0.1, **material}), mass=mass) for mass in (0.5, 20.0)]

    def built(variants):
        builder = sf.Builder()
        builder.add_ground()
        builder.add_joint(builder.add_body("ball", position=(0, 0, 0.2)), "free")
        builder.add_variants("ball", variants)
        builder.add_particle("bead", (0, 0, 0.4))
        return builder.build()

    params = (model := built(balls)).variant_params([0, 1])
    sim, path = dropped(model, params, 2)
    for k, ball in enumerate(balls):
        assert_same_bits(dropped(built([ball]))[1].q[:, 0], path.q[:, k])
    name = "shape_inverse_mass" if "solref" in material else "shape_default_stiffness"
    state, ctrls = sim.state(2, q=model.default_q - np.eye(10)[2] * 0.103), np.zeros((3, 0))
    state = state.replace(v=-2 * np.eye(9)[[2, 2]])
    found = sim.record(state, ctrls, params=params)[1].backward(final={"v": 1.0}).params[name]
    more, less = (
        sim.rollout(state, ctrls, params=params | {name: params[name] * scale}).final.v.sum()
        for scale in (1 + 1e-5, 1 - 1e-5)
    )
    assert (found * params[name]).sum() == pytest.approx((more - less) / 2e-5, rel=1e-3, abs=1e-7)
