"""Anisotropic friction, surfaces that move, sticky materials, and MJCF's rules for mixing."""

import numpy as np
import pytest

import surefoot as sf
from robots import G, coast
from surefoot.simulation.arrays import to_numpy
from surfaces import OF_SURFACES, SLIDES, at_start, body, both, motion_errors

FLOOR = '<geom name="floor" type="plane" size="9 9 1" {}/>'
ROOF = FLOOR.format('zaxis="0 0 -1"')
TILE = 'type="box" size=".1 .1 .02"'
SLAB = (
    '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 2 0 1 2 0 0 0 .2 1 0 .2 0 2 .2 1 2 .2"/></asset>'
)


def pair(first, second, rest):
    return f'<contact><pair geom1="{first}" geom2="{second}" {rest}/></contact>'


def uneven():
    world = FLOOR.format("") + '<geom name="table" type="box" size="1 1 .1" pos="0 5 1"/>'
    world += body("box", "0 0 .02", TILE) + body("ball", "4 0 .05", 'size=".05"')
    world += body("skate", "2 0 .03", 'type="capsule" size=".03 .2" zaxis="1 2 0"')
    world += body("top", "0 5 1.12", TILE)
    pairs = pair("floor", "box", 'friction=".1 .4"') + pair("floor", "skate", 'friction="0 .3"')
    pairs += pair("floor", "ball", 'condim="6" friction="1 1 0 .001 .006"')
    pairs += pair("table", "top", 'friction=".4 .15"')
    v = [[1, 1.5, 0, 0, 0, 0], [1, 1, 0, -20, 20, 0], [1, 0, 0, 0, 0, 0], [1, -1, 0, 0, 0, 0]]
    return *both(world, pairs), np.ravel(v)


def overridden():
    world = FLOOR.format("") + body("box", "0 0 .02", TILE)
    world += '<body pos="0 5 1"><geom type="box" size="1 1 .1"/>'  # a parent needs a named pair
    world += body("child", "0 0 .12", TILE, SLIDES) + "</body>"
    models = both(world, option='o_friction=".1 .3"', flags='override="enable"')
    return *models, [1, 1.5, 0, 0, 0, 0, -1.5, 1, 0]


def belts():
    world = FLOOR.format('euler="0 0 30" surfacevel=".5 .1 3"')
    world += body("box", "0 0 .02", TILE) + body("ball", "1 0 .05", 'size=".05"')
    world += body("tank", "3 0 .02", f'{TILE} surfacevel="1 0 0 0 0 1"')
    world += '<geom type="cylinder" size="1 .1" pos="0 5 1" surfacevel="0 0 0 0 0 2"/>'
    world += body("rider", ".4 5 1.12", TILE)
    for kind, x in ("mesh", 5), ("box", 8):  # each has a frame of its own, away from the file's
        world += f'<geom type="{kind}" mesh="m" pos="{x} 5 1" surfacevel=".1 0 0 0 0 .3"/>'
        world += body(f"on {kind}", f"{x + 0.5} 6 1.22", TILE)
    return *both(world, SLAB), 0.0


def sticky():
    soft = 'solref=".05 1" gap=".03"'
    world = ROOF + body("hangs", "0 0 -.02", f'{TILE} {soft} adhesion="4"')
    world += body("falls", "1 0 -.02", f'{TILE} {soft} adhesion="2"')
    world += body("magnet", "2 0 -.07", f'size=".05" {soft} adhesion="15"')
    world += body("paired", "3 0 -.07", 'size=".05" adhesion="1"')
    world += '<geom type="box" size="1 1 .1" pos="0 5 -1" adhesion="2" gap=".01"/>'
    world += body("summed", "0 5 -1.12", f'{TILE} {soft} adhesion="2"')
    world += body("leads", ".5 5 -1.12", f'{TILE} {soft} adhesion="2" priority="1"')
    return *both(world, pair("floor", "paired", f'{soft} adhesion="20"')), 0.0


SCENES = [uneven, overridden, belts, sticky]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_motion_is_mujocos(scene, dtype):
    errors = motion_errors(*scene(), dtype=dtype)
    assert max(errors.values()) < 0.03, errors


@pytest.mark.parametrize("ratio", [1e-3, 0.25, 4.0])
def test_friction_dissipates_most_on_an_ellipse_in_mujocos_frame(ratio):
    """On walls that face every way, pressed by a force, and with a capsule for a skate."""
    rng, world, pairs = np.random.default_rng(0), "", ""
    normals = rng.normal(size=(8, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    for k, normal in enumerate(normals):
        text = [
            " ".join(map(str, x)) for x in (normal, 0.0499 * normal, np.cross(normal, (1, 2, 3)))
        ]
        world += f'<geom name="wall{k}" type="plane" size="1 1 1" zaxis="{text[0]}"/>'
        form = f'type="capsule" size=".05 .1" zaxis="{text[2]}"' if k % 2 else 'size=".05"'
        world += body(k, text[1], f'{form} contype="0" conaffinity="0"', SLIDES)
        pairs += pair(f"wall{k}", k, f'friction=".2 {0.2 * ratio}"')
    model, twin = both(world, pairs, 'gravity="0 0 0"')
    slips = 30 * np.cross(normals, rng.normal(size=(8, 3)))
    sim = sf.Simulator(model, dtype="float64", tolerance=1e-12)
    found = sim.measure(
        start := sim.state(v=slips.ravel()), outputs=["contact_force", "acceleration"]
    )
    after = (start.v + sim.dt * found.acceleration).reshape(8, 3)
    contacts = at_start(twin).contact
    assert len({*contacts.geom2}) == 8
    for frame, geom in zip(contacts.frame.reshape(-1, 3, 3), contacts.geom2, strict=True):
        number, sizes = twin.geom_bodyid[geom], np.array([0.2, 0.2 * ratio])
        pressing, *rubbing = frame @ found.contact_force[0, number]
        slip = sizes * (frame[1:] @ after[number - 1])
        assert pressing > 1
        np.testing.assert_allclose(rubbing, -pressing * sizes * slip / np.hypot(*slip), rtol=1e-6)


def test_a_skate_holds_sideways_and_glides_along():
    builder = sf.Builder(gravity=(2, 3, -G))
    builder.add_ground(name="ice")
    builder.add_body("skate", position=(0, 0, 0.02), mass=1.0)
    builder.add_joint("skate", "translational")
    builder.add_shape("skate", "capsule", (0.02, 0.1), rotation=(1, 0, 1, 0), name="blade")
    builder.add_pair("ice", "blade", (0, 0.8, 0, 0, 0))
    v = coast(builder.build(), 1, dtype="float32").final.v[0]
    assert v[0] == pytest.approx(2, rel=1e-3) and abs(v[1]) < 1e-4


def test_a_rider_keeps_its_place_on_a_turntable():
    builder = sf.Builder()
    builder.add_ground(surface_spin=(0, 0, 2))
    builder.add_body("box", position=(0.5, 0, 0.02), mass=1.0)
    builder.add_joint("box", "free")
    builder.add_shape("box", "box", (0.1, 0.1, 0.02))
    q = coast(builder.build(), 5, v=[0, 1, 0, 0, 0, 2]).final.q[0]
    np.testing.assert_allclose(q[:2], 0.5 * np.array([np.cos(10), np.sin(10)]), atol=1e-3)


def test_a_belt_of_the_builder_is_in_the_frame_of_its_vertices():
    builder, corners = sf.Builder(), np.indices((2, 2, 2)).reshape(3, -1).T
    builder.add_shape("world", "hull", vertices=corners, surface_spin=(0, 0, 0.2))
    builder.add_body("box", position=(0.5, 0.25, 1.02), mass=1.0)
    builder.add_joint("box", "free")
    builder.add_shape("box", "box", (0.1, 0.1, 0.02))
    end = coast(builder.build(), 0.2).final
    np.testing.assert_allclose(end.v[0, :3], np.cross((0, 0, 0.2), end.q[0, :3]), atol=1e-4)


def test_the_pull_across_a_gap_is_mujocos():
    """It is for each of MuJoCo's points, though a cylinder and a hull have more of them here."""
    ring = [f"{np.cos(t) / 9} {np.sin(t) / 9} {z}" for t in range(7) for z in (-0.02, 0.02)]
    forms = TILE, 'size=".02"', 'type="cylinder" size=".1 .02"', 'type="mesh" mesh="m"'
    forms += ('type="capsule" size=".02 .1" zaxis="1 0 0"',)
    world = ROOF + '<geom type="box" size="9 1 .1" pos="0 5 -1"/>'
    for k, form in enumerate(forms):
        material = f'{form} gap=".015" adhesion=".1" solref=".02 1"'
        world += body(k, f"{k} 0 -.03", material, SLIDES)
        world += body(f"under {k}", f"{k} 5 -1.13", material, SLIDES)
    world += body("beyond", "7 0 -.036", 'size=".02" gap=".015" adhesion="9"', SLIDES)
    model, twin = both(world, f'<asset><mesh name="m" vertex="{" ".join(ring)}"/></asset>')
    sim, data = sf.Simulator(model, dtype="float64"), at_start(twin)
    found = sim.measure(sim.state(), outputs=["acceleration", "contact_force"])
    np.testing.assert_allclose(found.acceleration[0], data.qacc, atol=1e-6)
    np.testing.assert_allclose(found.contact_force[0, 1:].ravel(), data.qfrc_adhesion, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_hard_contact_holds_up_to_its_adhesion_and_rubs_with_the_rest(dtype):
    builder = sf.Builder()
    builder.add_shape("world", "plane", rotation=(0, 1, 0, 0), friction=0.2)
    builder.add_body("tile", position=(0, 0, -0.02), mass=1.0)
    builder.add_joint("tile", "translational")
    builder.add_shape("tile", "box", (0.1, 0.1, 0.02), friction=0.2)
    builder.add_site("skin", "tile", type="sphere", size=1.0)
    builder.add_sensor("touch", "touch", "skin")
    sim, pulls = sf.Simulator(builder.build(), dtype=dtype), G * np.array([0.99, 1.01, 3, 300])
    params = {"shape_adhesion": np.outer(pulls / 4, (0, 1))}
    v = np.outer([0, 0, 5, 0], (1, 0, 0))
    outputs = ["contact_force", "sensors"]
    path = sim.rollout(sim.state(v=v), np.zeros((200, 0)), params=params, outputs=outputs)
    assert not path.sensors["touch"][-1].any()
    assert path.q[-1, 0, 2] < -1 and np.abs(path.q[:, 1:, 2] + 0.02).max() < 1e-3
    assert path.v[99, 2, 0] - path.v[199, 2, 0] == pytest.approx(0.2 * 2 * G / 2, rel=1e-3)
    np.testing.assert_allclose(path.contact_force[-1, 1:, 1, 2], G, rtol=1e-3)


@pytest.mark.parametrize("rule", ["max", "geometric", "min"])
def test_frictions_mix_as_in_mujoco(rule):
    world = FLOOR.format('friction=".4"') + '<geom type="box" size="9 1 .1" pos="0 5 1"/>'
    materials = 'friction=".1"', 'friction=".9"', 'friction="0"', 'friction=".7" priority="1"'
    for k, material in enumerate(materials):
        world += body(k, f"{k} 0 .0499", f'size=".05" {material}', SLIDES)
        world += body(f"top {k}", f"{k} 5 1.1499", f'size=".05" {material}', SLIDES)
    world += '<body pos="0 9 1"><geom type="box" size="1 1 .1" friction=".8"/>'
    world += body("child", "0 0 .1499", 'size=".05" friction=".2"', SLIDES) + "</body>"
    model, twin = both(world, option=f'fricmix="{rule}"')
    sim, contacts = sf.Simulator(model, dtype="float64"), at_start(twin).contact
    state = sim.state(v=np.tile([9, 0, 0], 9))
    forces = sim.measure(state, outputs=["contact_force"]).contact_force[0]
    balls = forces[twin.geom_bodyid[contacts.geom].max(axis=1)]
    theirs = np.where(contacts.friction[:, 0] > 1e-5, contacts.friction[:, 0], 0)  # its least
    assert len(balls) == 9
    np.testing.assert_allclose(-balls[:, 0] / balls[:, 2], theirs, atol=1e-6)


SOFTNESSES = [
    'solref=".1 .5" solimp=".5 .8 .01 .3 3"',
    'solref=".03 2"',
    'solref="-900 -20"',
    'solref="0 -30"',
    'solref="-2000 0" solimp="0 .9 .02"',
    'solref=".2 1" priority="1"',
]


@pytest.mark.parametrize("own", SOFTNESSES[:5])
def test_softness_in_series_is_mujocos(own):
    """Each contact has the force of a named pair with the numbers that MuJoCo mixes."""
    world = FLOOR.format(own) + f'<body pos="0 9 1"><geom type="box" size="9 1 .1" {own}/>'
    for k, material in enumerate(SOFTNESSES):
        world += body(f"child {k}", f"{k} 0 .145", f'size=".05" {material}', SLIDES)
    world += "</body>"
    for k, material in enumerate(SOFTNESSES):
        world += body(k, f"{k} 0 .045", f'size=".05" {material}', SLIDES)
    world = world.replace('<geom type="box"', '<geom name="table" type="box"')
    model, twin = both(world, option='solmix="series"')
    pairs = ""
    for contact in at_start(twin).contact:
        solref, solimp = (" ".join(map(str, x)) for x in (contact.solref, contact.solimp))
        names = (twin.geom(k).name for k in contact.geom)
        pairs += pair(*names, f'solref="{solref}" solimp="{solimp}"')
    forces = []
    for each in model, both(world, pairs)[0]:
        sim = sf.Simulator(each, dtype="float64")
        state = sim.state(v=np.tile([0, 0, -0.1], 12))
        forces.append(sim.measure(state, outputs=["contact_force"]).contact_force[0, 2:, 2])
    assert forces[0].min() > 0
    np.testing.assert_allclose(*forces, rtol=1e-6)


def everything():
    """Each effect at once, on a plane and between two bodies, with hard contacts and soft."""
    builder = sf.Builder()
    rough = {"condim": 6, "fricmix": "geometric", "rolling_friction": 0.004, "gap": 0.01}
    rough |= {"torsional_friction": 0.01, "anisotropy": 0.7, "rolling_anisotropy": 1.3}
    rough |= {"adhesion": 0.5, "surface_velocity": (0.1, 0.2, 0.3), "surface_spin": (0.3, 0.2, 0.5)}
    builder.add_ground(name="floor", friction=0.4, **rough)
    soft = {"solref": (0.05, 1), "in_series": True}
    for name, position, form, options in [
        ("skate", (0, 0, 0.03), ("capsule", (0.03, 0.1)), {"rotation": (1, 0, 1, 0)}),
        ("sledge", (1, 0, 0.03), ("box", (0.2, 0.2, 0.03)), {}),
        ("ball", (1, 0.05, 0.11), ("sphere", 0.05), {}),
        ("paired", (2, 0, 0.05), ("sphere", 0.05), {}),
        ("soft", (3, 0, 0.052), ("sphere", 0.05), soft),
    ]:
        builder.add_body(name, position=position, mass=0.5)
        builder.add_joint(name, "free")
        builder.add_shape(name, *form, name=name, friction=0.2, **rough, **options)
    builder.add_pair("floor", "paired", (0.2, 0.5, 0.01, 0.004, 0.002), adhesion=2.0, gap=0.01)
    return builder


@pytest.fixture(scope="module")
def sim():
    return sf.Simulator(everything().build(), dtype="float64", tolerance=1e-13)


def moving(sim, worlds=3):
    v = np.random.default_rng(1).normal(size=(worlds, 5, 6)) * (0.5, 0.5, 0.01, 0.3, 0.3, 2)
    return v.reshape(worlds, -1)


@pytest.mark.parametrize("name", [*OF_SURFACES, "shape_friction", "shape_orientation", "q", "v"])
def test_gradients_are_those_of_differences(sim, name):
    rng, start = np.random.default_rng(0), sim.step(sim.state(v=moving(sim)), substeps=2)
    value = getattr(start if name in ("q", "v") else sim.model, name)

    def run(value):
        state = {"q": start.q, "v": start.v}
        params = {} if name in state else {name: value}
        state |= {name: value} if name in state else {}
        return sim.record(sim.state(**state), np.zeros((6, 0)), params=params, outputs=outputs)

    outputs, direction = ["contact_force"], rng.normal(size=value.shape)
    (path, tape), nudge = run(value), OF_SURFACES.get(name, 1e-8)
    after, before = (run(value + sign * nudge * direction)[0] for sign in (1, -1))
    for output in "v", "contact_force":
        seed = rng.normal(size=getattr(path, output).shape)
        found = tape.backward(**{output: seed})
        found = getattr(found, name) if name in ("q", "v") else found.params[name]
        difference = np.sum(seed * (getattr(after, output) - getattr(before, output))) / (2 * nudge)
        assert difference != 0
        assert np.sum(found * direction) == pytest.approx(difference, rel=1e-4)


def test_a_gradient_sees_when_a_magnet_catches():
    builder = sf.Builder(gravity=(0, 0, 0))
    builder.add_ground(gap=0.2, adhesion=3.0)
    builder.add_particle("ball", (0, 0, 0.3), radius=0.05, mass=1.0)
    sim, heights = sf.Simulator(builder.build(), dtype="float64"), np.linspace(0.3, 0.305, 16)
    state = sim.state(q=np.outer(heights, (0, 0, 1)), v=[0, 0, -1])
    _, tape = sim.record(state, np.zeros((30, 0)))
    # It is caught later by dz / v, and is slower by that times its acceleration.
    by_height = tape.backward(final={"v": [[0, 0, 1]] * 16}).q[:, 2]
    np.testing.assert_allclose(by_height, 3, rtol=0.03)


def with_suction():
    (builder := everything()).add_actuator(body="ball", type="general", gain=3, bias=(1, 0, -1))
    return builder.build()


@pytest.mark.slow
def test_a_gpu_and_a_world_alone_give_the_same_bits(gpu):
    def run(device, worlds):
        sim = sf.Simulator(with_suction(), device=device)
        path, tape = sim.record(sim.state(v=moving(sim)[worlds]), np.ones((3, 1)))
        return np.c_[to_numpy("v", path.final.v), to_numpy("q", tape.backward(final={"v": 1.0}).q)]

    np.testing.assert_array_equal(run(gpu, np.s_[:]), found := run("cpu", np.s_[:]))
    np.testing.assert_array_equal(run("cpu", np.s_[2:]), found[2:])


@pytest.mark.slow
def test_forward_mode_agrees_with_reverse_mode():
    sim = sf.Simulator(with_suction(), dtype="float64", tolerance=1e-12)
    state, nv = sim.state(v=moving(sim)), sim.model.nv
    by_state, by_ctrl = sim.linearize(state, np.ones(1), 3)[:2]
    grads = sim.record(state, np.ones((1, 3, 1)), 3)[1].backward(final={"v": 1.0})
    np.testing.assert_allclose(by_state[:, nv:, nv:].sum(axis=1), grads.v, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(by_ctrl[:, nv:].sum(axis=1), grads.ctrl[0], rtol=1e-6)


def test_degenerate_values_stay_finite():
    sim = sf.Simulator(everything().build())
    names = [*OF_SURFACES, "shape_friction", "pair_friction"]
    factors = np.r_[np.zeros((1, 10)), 1 - np.eye(10), 1 + 999 * np.eye(10)]
    params = {n: np.multiply.outer(x, getattr(sim.model, n)) for n, x in zip(names, factors.T)}  # noqa: B905
    q = sim.model.default_q.copy()
    q[2:7] = 0.13, 1, 0, 1, 0  # the skate stands on its end, and has no direction
    path, tape = sim.record(sim.state(len(factors), q=q), np.zeros((20, 0)), params=params)
    grads = tape.backward(final={"q": 1.0})
    assert not path.final.status.any()
    assert all(np.isfinite(x).all() for x in (path.q, grads.q, grads.v, *grads.params.values()))


def test_a_model_keeps_them_when_it_is_saved_or_merged(sim, tmp_path):
    sim.model.save(tmp_path / "model.npz")
    (scene := sf.Builder()).add_builder(everything(), prefix="a/")
    ends = []
    for model in sim.model, sf.Model.load(tmp_path / "model.npz"), scene.build():
        other = sf.Simulator(model, dtype="float64", tolerance=1e-13)
        ends.append(other.step(other.state(v=moving(sim)), substeps=10).q)
    np.testing.assert_array_equal(ends[1:], [ends[0]] * 2)


@pytest.mark.parametrize(
    ("geom", "rest", "message"),
    [
        ('adhesion="-1"', "", "<geom.*adhesion must not be negative"),
        ('surfacevel="1 2 3 4 5 6 7"', "", "<geom.*surfacevel"),
        ("", pair("floor", "b", 'adhesion="-1"'), "<pair.*adhesion must not be negative"),
        ("", '<option fricmix="mean"/>', "<option.*fricmix"),
        ("", '<option o_friction="1 -1"><flag override="enable"/></option>', "<option.*negative"),
    ],
)
def test_bad_values_in_a_file_are_refused(geom, rest, message):
    world = FLOOR.format("") + body("b", "0 0 1", f'size="1" {geom}')
    with pytest.raises(sf.FileError, match=message):
        sf.loads(f"<mujoco><worldbody>{world}</worldbody>{rest}</mujoco>")


def test_bad_values_for_the_builder_are_refused():
    builder = everything()
    with pytest.raises(sf.ArgumentError, match="five frictions or anisotropy"):
        builder.add_pair("floor", "ball", (1, 2, 0, 0, 0), anisotropy=2)
    with pytest.raises(sf.ArgumentError, match="negative"):
        builder.add_pair("floor", "ball", (1, -2, 0, 0, 0))
    with pytest.raises(sf.ArgumentError, match="fricmix needs a condim"):
        builder.add_ground(fricmix="min")
