"""Gradients, bits, finiteness and files, on a scene with a cable, a cloth, a solid and soil."""

import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import CLOTH, FOAM, ROPE, block, everything, line, sheet, vertices_of
from surefoot.compiler import Interpreter

MODEL = everything()
MATERIALS = [name for name in sf.PARAMETERS if name.startswith(("deformable_", "soil_"))]
STILL = np.zeros((8, 0))


def stirred(sim, worlds):
    return sim.state(v=0.1 * np.random.default_rng(0).normal(size=(worlds, MODEL.nv)))


def test_gradients_by_the_state_and_each_material_equal_finite_differences():
    sim, rng = sf.Simulator(MODEL, dtype="float64", tolerance=1e-13), np.random.default_rng(1)
    start, weights = sim.step(stirred(sim, 1), None, 4), rng.normal(size=(1, MODEL.nq))
    params = {name: getattr(MODEL, name) for name in (*MATERIALS, "shape_size")}
    grads = sim.record(start, STILL, params=params)[1].backward(final={"q": weights})

    def loss(state=start, **changed):
        return (sim.rollout(state, STILL, params=params | changed).q[-1] * weights).sum()

    for name, value in params.items():
        step = 1e-6 * value * rng.uniform(0.5, 1, value.shape)
        expected = (loss(**{name: value + step}) - loss(**{name: value - step})) / 2
        assert expected != 0
        assert (grads.params[name] * step).sum() == pytest.approx(expected, rel=2e-3, abs=1e-14), (
            name
        )
    for name in ("q", "v"):
        step, value = 1e-8 * rng.normal(size=getattr(start, name).shape), getattr(start, name)
        ends = (loss(start.replace(**{name: value + x})) for x in (step, -step))
        assert (getattr(grads, name) * step).sum() == pytest.approx(
            np.subtract(*ends) / 2, rel=1e-3
        )


@pytest.mark.slow
def test_tangents_agree_with_gradients():
    torch = pytest.importorskip("torch")
    sim = sf.Simulator(MODEL, dtype="float64")
    start = sim.step(stirred(sim, 1), None, 4)

    def heights(v):
        path = sim.rollout(start.replace(v=v), STILL[:3], outputs=["vertex_position"])
        return sum(each[-1, ..., 2].sum() for each in path.vertex_position.values())

    v, way = (
        torch.tensor(start.v),
        torch.tensor(np.random.default_rng(2).normal(size=start.v.shape)),
    )
    forward, backward = torch.func.jvp(heights, (v,), (way,))[1], torch.func.grad(heights)(v)
    assert float(forward) == pytest.approx(float((backward * way).sum()), rel=1e-6)


def test_a_world_has_the_same_bits_alone_permuted_and_beside_a_bad_one():
    sim = sf.Simulator(MODEL, on_failure="flag")
    start = stirred(sim, 19)

    def run(state):
        path, tape = sim.record(state, STILL, 2)
        return np.c_[path.final.q, path.final.act, tape.backward(final={"v": 1.0}).v]

    whole, order = run(start), np.random.default_rng(0).permutation(19)
    np.testing.assert_array_equal(run(start[order]), whole[order])
    np.testing.assert_array_equal(run(start[5:6]), whole[5:6])
    v = start.v.copy()
    v[3] = np.nan
    with pytest.warns(sf.SurefootWarning):
        spoilt = run(start.replace(v=v))
    np.testing.assert_array_equal(np.delete(spoilt, 3, 0), np.delete(whole, 3, 0))


@pytest.mark.filterwarnings("ignore::surefoot.SurefootWarning")
def test_wild_states_stay_finite():
    sim, rng = sf.Simulator(MODEL, on_failure="flag"), np.random.default_rng(0)
    q, v, act = np.tile(MODEL.default_q, (4, 1)), np.zeros((4, MODEL.nv)), np.zeros((4, MODEL.na))
    q[0, MODEL.joint("cloth_1").q.start : MODEL.joint("solid_11").q.stop] = 0.2  # all at one point
    v[1], act[2], act[3] = 10 * rng.normal(size=MODEL.nv), 1e8 * rng.normal(size=MODEL.na), 0.5
    path, tape = sim.record(sim.state(q=q, v=v, act=act), STILL[:2])
    assert all(np.isfinite(x).all() for x in (path.q, path.v, path.act, tape.backward(q=1.0).v))


def test_a_saved_model_and_state_go_on_with_the_same_bits(tmp_path):
    sim = sf.Simulator(MODEL)
    state = sim.step(stirred(sim, 2), None, 8)
    MODEL.save(tmp_path / "model.npz")
    state.save(tmp_path / "state.npz")
    again = sf.Simulator(sf.Model.load(tmp_path / "model.npz"))
    assert state.act.any()
    ends = sim.step(state, None, 8), again.step(sf.State.load(tmp_path / "state.npz"), None, 8)
    np.testing.assert_array_equal(*(np.c_[end.q, end.act] for end in ends))


def test_rays_meet_each_and_follow_its_vertices():
    sim = sf.Simulator(MODEL)
    state = sim.state()
    origins = [[0.01, 0.08, 1], [-0.1, -0.02, 1], [-0.18, 0.005, 1], [0.28, 0.15, 1]]
    hits = sim.cast_rays(state, origins, [0, 0, -1])
    np.testing.assert_allclose(1 - hits.distance[0], [0.101, 0.061, 0.073, 0], atol=1e-5)
    np.testing.assert_allclose(hits.normal[0], [[0, 0, 1]] * 4, atol=1e-5)
    owners = [MODEL.body_names[body].split("_")[0] for body in MODEL.contact_bodies[hits.shape[0]]]
    assert owners == ["cloth", "solid", "cable", "world"]
    picture = sim.render(state, 0, sf.Camera(64, 48, elevation=1.0, distance=0.7, target=(0, 0, 0)))
    hues = picture.reshape(-1, 3) / picture.reshape(-1, 3).sum(axis=1, keepdims=True)
    for colour in MODEL.deformable_colour:
        assert np.abs(hues - colour / colour.sum()).max(axis=1).min() < 0.01
    assert vertices_of(sim, state, "cable").shape == (1, 5, 3)


def test_a_range_finder_has_the_gradient_of_the_cloth_that_it_sees():
    builder = sf.Builder()
    builder.add_cloth(
        "it",
        [[-1, -1, 0], [2, -1, 0], [-1, 2, 0]],
        [[0, 1, 2]],
        thickness=1e-3,
        density=300,
        young=1e5,
    )
    builder.add_site("eye", "world", position=(0, 0, 1), rotation=(0, 1, 0, 0))
    builder.add_sensor("range", "rangefinder", "eye")
    sim = sf.Simulator(builder.build(), dtype="float64")
    path, tape = sim.record(sim.state(), STILL[:1], outputs=["sensors"])
    assert path.sensors["range"].item() == pytest.approx(1 + 9.81 * 0.005**2 / 2)
    np.testing.assert_allclose(
        tape.backward(sensors={"range": 1.0}).q[0], [0, 0, -1 / 3] * 3, atol=1e-6
    )


def test_gradients_converge_where_light_and_heavy_things_stick_together():
    sims = [sf.Simulator(MODEL, dtype=x, on_failure="raise") for x in ("float32", "float64")]
    rng, errors = np.random.default_rng(0), []
    state = sims[0].state(v=rng.uniform(-1, 1, (32, MODEL.nv)))
    for _ in range(24):
        seed, fields = (
            rng.normal(size=state.v.shape),
            {"q": state.q, "v": state.v, "act": state.act},
        )
        single, double = (
            sim.record(sim.state(**fields), STILL[:1])[1].backward(final={"v": seed}).v
            for sim in sims
        )
        errors += [*np.linalg.norm(single - double, axis=1) / np.linalg.norm(double, axis=1)]
        state = sims[0].step(sims[0].state(**fields))
    # A gradient jumps where a contact starts to slide, and the two may be on either side of that.
    assert np.count_nonzero(np.array(errors) > 0.01) <= len(errors) // 100


def test_the_calls_about_an_instant_have_the_masses_of_the_deformables():
    sim = sf.Simulator(MODEL, dtype="float64")
    state, params = stirred(sim, 1), {"deformable_density": 2 * MODEL.deformable_density}
    for given in (None, params):
        matrix = sim.mass_matrix(state, params=given)
        expected = sim.measure(state, params=given, outputs=["mass_matrix"]).mass_matrix
        np.testing.assert_allclose(matrix, expected, atol=1e-14)
    dof = MODEL.joint("solid_0").v.start
    assert matrix[0, dof, dof] == pytest.approx(2 * MODEL.body_mass[MODEL.body("solid_0").id])


def test_the_gradient_of_a_cable_that_is_pinned_to_the_world_reads_no_undefined_memory():
    builder = sf.Builder()
    builder.add_cable("it", line(2, 0.2), **ROPE)
    builder.pin("it", 0)
    sims = (
        sf.Simulator(builder.build(), device=x, on_failure="raise") for x in ("cpu", Interpreter())
    )
    found = [x.record(x.state(), STILL[:1])[1].backward(final={"v": 1.0}).q for x in sims]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("kind", ["cloth", "solid", "soil"])
def test_the_gradient_check_passes_from_a_state_without_stress(kind):
    builder = sf.Builder()
    if kind == "soil":
        builder.add_soil((0.4, 0.4), cell=0.04, soil="hard")
        builder.add_particle("ball", (0.003, 0.007, 0.051), mass=10, radius=0.05)
    else:
        builder.add_shape("world", "sphere", 0.1, friction=0.2)
    if kind == "cloth":
        builder.add_cloth("it", *sheet(4, 0.2, (0.013, 0.007, 0.105)), **CLOTH)
    if kind == "solid":
        builder.add_solid("it", *block((2, 2, 2), 0.1, (0.013, 0.007, 0.155)), **FOAM)
    sim = sf.Simulator(builder.build(), dtype="float64")
    assert sf.check_gradients(sim, sim.state(), np.zeros((10, 0)), verbose=False).ok


def test_a_cable_that_is_driven_into_a_solid_is_solved_in_float32():
    sim = sf.Simulator(MODEL, on_failure="flag")
    v = np.random.default_rng(5).uniform(-1, 1, (768, MODEL.nv))[[37, 380]]
    assert not sim.step(sim.state(v=v), None, 24).status.any()
