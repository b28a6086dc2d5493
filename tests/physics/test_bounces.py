"""Impacts against closed forms. The first three tasks are from arXiv 2207.05060."""

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from robots import G, rotation
from shapes import SHAPES, add_loose, random_turns

DT = 1 / 480
DTYPES = ["float32", "float64"]
ROUNDING = {"float32": 1.2e-3, "float64": 0}  # of a gradient, after a thousand steps
BALLS = ["particle", "sphere"]
ELASTIC = {"restitution": 1.0, "friction": 0.0}
# Where in a step an impact falls: all over it, on its boundary, and just to either side of that.
PHASES = np.r_[np.arange(32) / 32, np.outer([-1, 1], np.logspace(-14, -2, 25)).ravel()]


def add_ball(builder, kind, position=(0, 0, 0), radius=0.1, mass=1.0, **material):
    if kind == "sphere":
        return add_loose(builder, kind, position, mass=mass, size=radius, **material)
    name = f"{kind}{len(builder.parts.bodies)}"
    return builder.add_particle(name, position, mass=mass, radius=radius, **material)


def add_wall(builder, kind, x, **material):
    """Its face is at `x`, and looks towards the origin."""
    if kind == "plane":
        facing = (1, 0, -np.sign(x), 0)
        builder.add_shape("world", kind, position=(x, 0, 0), rotation=facing, **material)
    else:
        builder.add_shape("world", kind, (0.25, 4, 4), position=(x + 0.25, 0, 0), **material)


def on_the_ground(kind, gravity=G, **material):
    builder = sf.Builder(gravity=(0, 0, -gravity))
    builder.add_ground(**material)
    if kind in BALLS:
        add_ball(builder, kind, (0, 0, 1), **material)
    else:
        add_loose(builder, kind, (0, 0, 1), **material)
    return builder


def padded(rows, width):
    """Rows that give the first entries, followed by zeros."""
    rows = np.atleast_2d(rows)
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))


def launch(sim, positions, velocities):
    """A state in which the first body is so, and all else is as by default."""
    q = np.tile(sim.model.default_q, (len(np.atleast_2d(positions)), 1))
    q[:, :3] = positions
    return sim.state(
        q=q, v=np.broadcast_to(padded(velocities, sim.model.nv), (len(q), sim.model.nv))
    )


def idle(sim, seconds):
    return np.zeros((round(seconds / sim.dt), sim.model.nu))


def slopes(formula, *values):
    """A closed form's derivative by each argument, on the last axis, by the complex step."""
    nudged = (
        [x + 1e-30j * n for x, n in zip(values, row, strict=True)] for row in np.eye(len(values))
    )
    return np.stack([formula(*each).imag / 1e-30 for each in nudged], axis=-1)


def worst(found, expected):
    return np.abs(found / expected - 1).max()


def travel(speed, acceleration, steps, dt):
    """How far whole steps go, from that speed."""
    return speed * steps * dt + acceleration * (steps * dt) ** 2 / 2


def gaps_at_every_phase(gap, speed, acceleration, dt):
    """Gaps near `gap` that close at each of the phases of a step."""
    steps = np.argmax(travel(speed, acceleration, np.arange(round(1 / dt)), dt) >= gap - 1e-12)
    return travel(speed, acceleration, steps, dt) + PHASES * dt * (
        speed + acceleration * steps * dt
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", BALLS)
def test_one_bounce_reverses_the_gradient(kind, dtype):
    sim = sf.Simulator(on_the_ground(kind, gravity=0, **ELASTIC).build(), DT, dtype)
    z = 0.1 + gaps_at_every_phase(0.9, 2, 0, DT)
    path, tape = sim.record(launch(sim, np.c_[-1 + 0 * z, 0 * z, z], (2, 0, -2)), idle(sim, 1))
    grads = tape.backward(final={"q": padded(np.outer(z**0, [0, 0, 1]), sim.model.nq)})
    assert z[0] == pytest.approx(1)
    bound = {"float32": 5e-4, "float64": 1e-6}[dtype]
    assert worst(path.final.q[:, 2], 2.2 - z) < bound
    assert worst(np.c_[grads.q[:, 2], grads.v[:, 2]], -1) < bound


TARGET = np.array([-2, 0, 1.5])


def ground_and_wall(kind, wall, dtype, dt=DT):
    material = {"restitution": 0.92, "friction": 0.0}
    builder = on_the_ground(kind, gravity=9.8, **material)
    add_wall(builder, wall, 1.75, **material)
    return sf.Simulator(builder.build(), dt, dtype)


def miss_and_gradients(sim, positions, velocity):
    path, tape = sim.record(launch(sim, positions, velocity), idle(sim, 0.6), keep="final")
    miss = path.final.q[:, :3] - TARGET
    return np.sum(miss**2, axis=1), tape.backward(final={"q": padded(2 * miss, sim.model.nq)})


def ideal_miss(x, z, vx, vz, e=0.92, radius=0.1):
    """The squared distance from the target, after one bounce on the ground and one on the wall."""
    landing_speed = np.sqrt(vz**2 + 2 * 9.8 * (z - radius))
    rising = 0.6 - (vz + landing_speed) / 9.8
    height = radius + e * landing_speed * rising - 9.8 * rising**2 / 2
    turn = 1.75 - radius
    return (turn - e * (x + 0.6 * vx - turn) - TARGET[0]) ** 2 + (height - TARGET[2]) ** 2


def ground_and_wall_error(sim, x, z):
    x, z = np.broadcast_arrays(x, z)
    loss, grads = miss_and_gradients(sim, np.c_[x, 0 * x, z], (5, 0, -5))
    assert worst(loss, ideal_miss(x, z, 5, -5)) < 2e-3
    return worst(np.c_[grads.q[:, [0, 2]], grads.v[:, [0, 2]]], slopes(ideal_miss, x, z, 5, -5))


def error_at_every_phase(sim):
    """Of the impact on the ground, and of that on the wall."""
    heights = 0.1 + gaps_at_every_phase(0.9, 5, 9.8, sim.dt)
    starts = 1.65 - gaps_at_every_phase(2.15, 5, 0, sim.dt)
    return max(ground_and_wall_error(sim, -0.5, heights), ground_and_wall_error(sim, starts, 1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("wall", ["plane", "box"])
@pytest.mark.parametrize("kind", BALLS)
def test_the_gradient_through_ground_and_wall(kind, wall, dtype):
    assert ideal_miss(-0.5, 1, 5, -5) == pytest.approx(8.3161, abs=1e-4)
    assert slopes(ideal_miss, -0.5, 1, 5, -5)[2:] == pytest.approx([-3.1663, -0.2122], abs=1e-4)
    coarse, fine = (
        error_at_every_phase(ground_and_wall(kind, wall, dtype, dt)) for dt in (DT, DT / 4)
    )
    assert coarse < 0.005 and fine < max(0.4 * coarse, ROUNDING[dtype])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("wall", ["plane", "box"])
def test_the_gradient_of_a_throw_into_the_very_corner(wall, dtype):
    landing = (np.sqrt(5**2 + 2 * 9.8 * 0.9) - 5) / 9.8
    x = 1.65 - 5 * (landing + DT * np.linspace(-1, 1, 401))
    assert ground_and_wall_error(ground_and_wall("particle", wall, dtype), x, 1) < 0.005


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("kind", "wall"), [("particle", "plane"), ("sphere", "box")])
def test_descent_finds_the_throw_that_comes_back_off_the_wall(kind, wall, dtype):
    sim, velocity = ground_and_wall(kind, wall, dtype), np.array([5.0, 0, -5])
    for _ in range(60):
        loss, grads = miss_and_gradients(sim, (-0.5, 0, 1), velocity)
        velocity -= grads.v[0, :3]
    assert loss < 1e-6 and velocity == pytest.approx([10.196, 0, -4.091], abs=0.03)


def two_balls(kind, dtype, dt=DT):
    builder = sf.Builder(gravity=(0, 0, 0))
    first = add_ball(builder, kind, (-2, -2, 0), 0.2, **ELASTIC)
    add_ball(builder, kind, (-1, -1, 0), 0.2, **ELASTIC)
    for axis in range(2):
        builder.add_actuator(first, dof=axis)
    return sf.Simulator(builder.build(), dt, dtype)


def distance_and_gradients(sim, x, forces):
    """The second ball's squared distance from the origin, if the first starts at (x, x)."""
    path, tape = sim.record(launch(sim, np.outer(x, [1, 1, 0]), [0]), forces, keep="final")
    miss = path.final.q * np.isin(np.arange(sim.model.nq), sim.model.joint_q_start[1] + [0, 1])
    return np.sum(miss**2, axis=1), tape.backward(final={"q": 2 * miss})


def ideal_distance(first, second, first_speed, second_speed, force):
    """One axis's half of it. The balls swap their speeds, and do not meet again."""
    gap, closing = second - first - 0.4 / np.sqrt(2), first_speed - second_speed
    t = (np.sqrt(closing**2 + 2 * force * gap) - closing) / force
    return (second + second_speed * t + (first_speed + force * t) * (1 - t)) ** 2


def two_balls_error(sim):
    x = -1 - 0.4 / np.sqrt(2) - gaps_at_every_phase(1 - 0.4 / np.sqrt(2), 0, 3, sim.dt)
    forces = 3 + np.zeros((round(1 / sim.dt), len(x), 2))
    _, grads = distance_and_gradients(sim, x, forces)
    second_q, second_v = sim.model.joint_q_start[1], sim.model.joint_v_start[1]
    found = [
        np.c_[
            grads.q[:, [k, second_q + k]], grads.v[:, [k, second_v + k]], grads.ctrl[..., k].sum(0)
        ]
        for k in range(2)
    ]
    return worst(np.array(found), slopes(ideal_distance, x, -1, 0, 0, 3))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", BALLS)
def test_the_gradient_through_two_balls(kind, dtype):
    published = [-0.3987, -0.3213, -0.4978, -0.2221]
    assert slopes(ideal_distance, -2, -1, 0, 0, 3)[:4] == pytest.approx(published, abs=1e-4)
    coarse, fine = (two_balls_error(two_balls(kind, dtype, dt)) for dt in (DT, DT / 4))
    assert coarse < 0.005 and fine < max(0.4 * coarse, ROUNDING[dtype])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", BALLS)
def test_descent_finds_the_best_way_to_strike_a_ball(kind, dtype):
    sim, forces = two_balls(kind, dtype), np.full((480, 2), 3.0)
    for _ in range(100):
        distance, grads = distance_and_gradients(sim, [-2], forces)
        loss = distance[0] + 0.1 * DT * np.sum(forces**2)
        forces -= 0.5 * (grads.ctrl / DT + 0.2 * forces)
    assert loss == pytest.approx(1.3965, rel=0.005)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [*BALLS, "box"])
def test_each_rebound_is_lower_by_the_square_of_the_restitution(kind, dtype):
    sim, e = sf.Simulator(on_the_ground(kind).build(), 2e-4, dtype), np.array([0.5, 0.8, 0.95])
    bottom = 0.05 if kind == "box" else 0.1
    params = {"shape_restitution": np.c_[e, e]}
    path = sim.rollout(sim.state(3), np.zeros((3200, 0)), 5, params=params)
    for world in range(3):
        z, speed = path.q[:, world, 2] - bottom, path.v[:, world, 2]
        peaks = np.r_[1 - bottom, z[1:][(speed[:-1] > 0) & (speed[1:] <= 0)][:3]]
        assert peaks[1:] / peaks[:-1] == pytest.approx([e[world] ** 2] * 3, rel=0.01)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("kind", "tumbles"), [("particle", 0), ("sphere", 0), ("box", 0), ("box", 1)]
)
def test_bouncing_ends_in_rest(kind, tumbles, dtype):
    sim, rng = sf.Simulator(on_the_ground(kind).build(), dtype=dtype), np.random.default_rng(0)
    e, state = np.linspace(0.2, 0.95, 16), sim.state(16)
    if tumbles:
        q = np.c_[state.q[:, :3], random_turns(rng, 16)]
        state = sim.state(q=q, v=rng.normal(size=(16, 6)) * [1, 1, 1, 5, 5, 5])
    params = {"shape_restitution": np.c_[e, e]}
    # Ideal bounces from 1 m are over after √(2 / g) (1 + e) / (1 − e), which is at most 17.6 s.
    state = sim.step(state, substeps=3600, params=params)
    path = sim.rollout(state, idle(sim, 0.5), params=params)
    assert np.abs(path.v).max() < 1e-3
    contacts = sim.contacts(path.final)
    assert len(set(contacts.world)) == 16 and contacts.distance.min() > -1e-3


def test_two_restitutions_combine_by_their_mean():
    sim = sf.Simulator(on_the_ground("particle", gravity=0).build(), dtype="float64")
    e = np.array([[0, 1], [1, 0], [0.2, 0.6]])
    state = sim.step(sim.state(3, v=[0, 0, -2]), substeps=100, params={"shape_restitution": e})
    assert state.v[:, 2] == pytest.approx([1, 1, 0.8], rel=1e-6)


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_bounce_adds_energy(dtype):
    """One of each shape flies about a small room, with any friction and restitution."""
    builder, rng, worlds = sf.Builder(gravity=(0, 0, 0)), np.random.default_rng(0), 32
    corners = np.array(list(np.ndindex(2, 2, 2))) * 0.3 - 0.15
    for kind, position in zip(SHAPES, corners, strict=False):
        add_loose(builder, kind, position, mass=rng.uniform(0.3, 3))
    for outward in np.r_[np.eye(3), -np.eye(3)]:
        facing = np.r_[1 - outward[2], outward[1], -outward[0], 0] + [0, outward[2] > 0, 0, 0]
        builder.add_shape("world", "plane", position=0.3 * outward, rotation=facing)
    sim = sf.Simulator(builder.build(), 0.002, dtype)
    q = np.tile(sim.model.default_q, (worlds, 1)).reshape(-1, 7)
    q[:, 3:] = random_turns(rng, len(q))
    state = sim.state(q=q.reshape(worlds, -1), v=2 * rng.normal(size=(worlds, sim.model.nv)))
    params = {
        "shape_restitution": np.outer(np.resize([1, 1, 0.9, 0.6], worlds), np.ones(12)),
        "shape_friction": np.outer(np.linspace(0, 1.5, worlds), np.ones(12)),
    }
    path = sim.rollout(state, idle(sim, 0.5), params=params, outputs=["energy"])
    assert np.count_nonzero(np.abs(np.diff(path.v, axis=0)).max(axis=2) > 1, axis=0).min() > 10
    assert (path.energy / np.minimum.accumulate(path.energy)).max() < 1.001
    assert path.energy[-1, 0] > 0.98 * path.energy[0, 0]  # elastic, and without friction


def ideal_skid(friction, e, radius):
    """A ball's speed and spin after it lands at (3, −2) m/s, without spin."""
    sliding, rolling = friction * (1 + e) * 2, 2 / 7 * 3 + 0 * friction
    impulse = np.where(sliding.real < rolling.real, sliding, rolling)
    return np.array([3 - impulse, 2.5 * impulse / radius])


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_ball_slides_throughout_a_bounce_or_leaves_rolling_at_five_sevenths(dtype):
    sim = sf.Simulator(on_the_ground("sphere", gravity=0).build(), DT, dtype)
    friction, e = np.repeat([0.05, 0.15, 0.5, 1.5], 2), np.tile([0.4, 1], 4)
    params = {"shape_friction": np.c_[friction, friction], "shape_restitution": np.c_[e, e]}
    v = sim.step(sim.state(8, v=[3, 0, -2, 0, 0, 0]), substeps=240, params=params).v
    assert worst(v[:, [0, 4]].T, ideal_skid(friction, e, 0.1)) < 2e-3
    assert v[4:, 0] == pytest.approx(3 * 5 / 7, rel=1e-3)
    assert v[:, 2] == pytest.approx(2 * e, rel=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_gradients_by_friction_restitution_and_size(dtype):
    """The ball slides throughout its bounce."""

    def ideal(friction, e, radius):
        after = 1 - (1 - radius) / 2
        slowing = friction * (1 + e) * 2
        return np.array([3 - slowing * after, radius + 2 * e * after, slowing * radius / 0.004])

    model = on_the_ground("sphere", gravity=0, friction=0.1, restitution=0.7).build()
    sim, names = (
        sf.Simulator(model, DT, dtype),
        ["shape_friction", "shape_restitution", "shape_size"],
    )
    params = {name: np.stack([getattr(model, name)] * 3) for name in names}
    _, tape = sim.record(sim.state(3, v=[3, 0, -2, 0, 0, 0]), idle(sim, 1), params=params)
    # The three worlds ask about x, z and the spin.
    seeds = {
        "q": padded(np.eye(3)[[0, 2, 1]] * [1, 0, 1], 7),
        "v": np.outer([0, 0, 1], np.eye(6)[4]),
    }
    friction, e, size = (tape.backward(final=seeds).params[name] for name in names)
    found = np.c_[friction.sum(axis=1), e.sum(axis=1), size[:, 1, 0]]
    np.testing.assert_allclose(found, slopes(ideal, 0.1, 0.7, 0.1), rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_collisions_of_unequal_masses_keep_their_momenta(dtype):
    builder, rng, worlds = sf.Builder(gravity=(0, 0, 0)), np.random.default_rng(0), 32
    add_loose(builder, "box", (-0.15, 0, 0), mass=0.3, restitution=1)
    add_loose(builder, "sphere", (0.15, 0.02, 0.01), mass=4.0, restitution=1)
    sim = sf.Simulator(model := builder.build(), 2e-4, dtype)
    q = np.tile(model.default_q, (worlds, 1))
    q[:, 3:7] = random_turns(rng, worlds)
    start = sim.state(
        q=q, v=np.r_[2, np.zeros(5), -1, np.zeros(5)] + 0.1 * rng.normal(size=(worlds, 12))
    )
    friction = np.resize([0, 0.5], worlds)

    def totals(state):
        q, v = (x.astype(float).reshape(worlds, 2, -1) for x in (state.q, state.v))
        linear = model.body_mass[1:, None] * v[..., :3]
        spin = np.einsum("bij,wbj->wbi", model.body_inertia[1:], v[..., 3:])
        turned = rotation(q[..., 3:].reshape(-1, 4)).apply(spin.reshape(-1, 3)).reshape(spin.shape)
        energy = np.sum(linear * v[..., :3] + spin * v[..., 3:], axis=(1, 2)) / 2
        return linear.sum(axis=1), (turned + np.cross(q[..., :3], linear)).sum(axis=1), energy

    end = sim.step(start, substeps=500, params={"shape_friction": np.c_[friction, friction]})
    (linear, angular, energy), after = totals(start), totals(end)
    assert (start.v[:, 0] - end.v[:, 0]).min() > 1
    np.testing.assert_allclose(after[0], linear, atol=1e-3)
    np.testing.assert_allclose(after[1], angular, atol=2e-4)
    np.testing.assert_allclose(after[2][::2], energy[::2], rtol=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_head_on_collision_at_any_ratio_of_masses(dtype):
    sim, mass = two_balls("particle", dtype), np.logspace(-3, 3, 7)
    params = {"body_mass": np.c_[0 * mass, mass**0, mass]}
    v = sim.step(sim.state(7, v=[2, 2, 0, 0, 0, 0]), substeps=240, params=params).v
    expected = 2 * np.c_[1 - mass, 2 * mass**0] / (1 + mass[:, None])
    np.testing.assert_allclose(v[:, [0, 3]], expected, atol=1e-3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("gap", [0, 1e-4, 0.01])
@pytest.mark.parametrize("swung", [1, 2])
def test_newtons_cradle(swung, gap, dtype):
    builder = sf.Builder(gravity=(0, 0, 0))
    for k in range(5):
        add_ball(builder, "particle", (k * (0.2 + gap) - 0.1 * (k < swung), 0, 0), **ELASTIC)
    sim, speeds = sf.Simulator(builder.build(), DT, dtype), 1.0 * (np.arange(5) < swung)
    v = sim.step(sim.state(v=np.outer(speeds, [1, 0, 0]).ravel()), substeps=120).v
    assert v[0, ::3] == pytest.approx(speeds[::-1], abs=2e-3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("gravity", [0, 9.8])
def test_balls_that_land_at_the_same_instant_each_have_their_own_gradient(gravity, dtype):
    def ideal(z, vz):
        landing_speed = np.sqrt(vz**2 + 2 * gravity * (z - 0.1))
        rising = 0.6 - 2 * (z - 0.1) / (landing_speed - vz)
        return 0.1 + landing_speed * rising - gravity * rising**2 / 2

    builder = on_the_ground("particle", gravity, **ELASTIC)
    add_ball(builder, "particle", (1, 0, 1), **ELASTIC)
    sim = sf.Simulator(builder.build(), DT, dtype)
    z = 0.1 + gaps_at_every_phase(0.9, 3, gravity, DT)
    state = sim.state(q=np.eye(6)[3] + np.outer(z, [0, 0, 1] * 2), v=[0, 0, -3] * 2)
    _, tape = sim.record(state, idle(sim, 0.6))
    for own, other in [(2, 5), (5, 2)]:
        grads = tape.backward(final={"q": np.outer(z**0, np.eye(6)[own])})
        assert worst(np.c_[grads.q[:, own], grads.v[:, own]], slopes(ideal, z, -3)) < 0.005
        assert np.abs(np.c_[grads.q[:, other], grads.v[:, other]]).max() < 0.01


def hanging_by_a_wall(links, dtype):
    """Point masses on rods of 0.5 m. The last has a ball, which touches the wall as it hangs."""
    builder, parent, material = sf.Builder(), "world", {"restitution": 0.8, "friction": 0.0}
    for k in range(links):
        position, end = (0, 0, -0.5 * (k > 0)), (0, 0, -0.5)
        parent = builder.add_body(
            f"{k}", parent, position=position, mass=1, com=end, inertia=(0, 0, 0)
        )
        builder.add_joint(parent, "revolute", axis=(0, 1, 0))
    builder.add_shape(parent, "sphere", 0.05, position=end, **material)
    add_wall(builder, "plane", 0.05, **material)
    return sf.Simulator(builder.build(), 2e-4, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_pendulum_off_a_wall(dtype):
    def ideal(angle, rate):
        """Small swings are harmonic, and the wall mirrors and shrinks them."""
        frequency = np.sqrt(G / 0.5)
        return -0.8 * (angle * np.cos(0.6 * frequency) + rate * np.sin(0.6 * frequency) / frequency)

    sim, angles = hanging_by_a_wall(1, dtype), np.linspace(0.08, 0.1, 16)
    path, tape = sim.record(sim.state(q=angles[:, None]), idle(sim, 0.6))
    grads = tape.backward(final={"q": 1})
    assert worst(path.final.q[:, 0], ideal(angles, 0)) < 0.005
    assert worst(np.c_[grads.q, grads.v], slopes(ideal, angles, 0)) < 0.01


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bent_arm_off_a_wall(dtype):
    sim, q, v = hanging_by_a_wall(2, dtype), np.array([0.5, -1.0]), np.array([-2.0, -1.0])
    inertia = 0.25 * (np.array([[3, 1], [1, 1]]) + np.cos(q[1]) * np.array([[2, 1], [1, 0]]))
    away = 0.5 * np.array([np.cos(q[0]) + np.cos(q.sum()), np.cos(q.sum())])  # the gap's slope
    response = np.linalg.solve(inertia, away)
    expected = v - 1.8 * (away @ v) / (away @ response) * response
    assert sim.step(sim.state(q=q, v=v)).v[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bouncy_ball_under_a_load_comes_to_rest(dtype):
    """A weight is dropped on it, or it is pressed down with up to 100 times its own."""
    builder = on_the_ground("particle", restitution=0.9)
    add_ball(builder, "particle", restitution=0.9)
    sim = sf.Simulator(builder.build(), dtype=dtype)
    weights, presses = np.r_[1, 3, 10, 30, 1, 1, 1, 1], np.r_[0, 0, 0, 0, 3, 10, 30, 100]
    q = np.array([[0, 0, 0.1, 0, 0, 0.35]] * 4 + [[0, 0, 0.15, 1, 0, 0.1]] * 4)
    forces, params = np.zeros((8, 3, 6)), {"body_mass": np.c_[0 * weights, weights**0, weights]}
    forces[:, 1, 2] = -G * presses
    state = sim.step(sim.state(q=q), substeps=1000, params=params, forces=forces)
    for _ in range(20):
        state = sim.step(state, params=params, forces=forces)
        assert np.abs(state.v).max() < 1e-3
    sag = G * np.r_[1 + weights[:4], 1 + presses[4:]] * np.sum(1 / sim.model.shape_stiffness[:2])
    assert 0.1 - state.q[:, 2] == pytest.approx(np.minimum(sag, 5e-4), rel=0.01)  # it bottoms out


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bouncy_ball_squeezed_between_walls_comes_to_rest(dtype):
    """It needs a little friction, since rounding leaves the walls not quite parallel."""
    builder, material = sf.Builder(gravity=(0, 0, 0)), {"restitution": 0.9, "friction": 1e-4}
    add_ball(builder, "particle", **material)
    for x in (-0.1, 0.1):
        add_wall(builder, "plane", x, **material)
    sim, squeezes = sf.Simulator(builder.build(), dtype=dtype), np.array([0, 1e-5, 1e-3, 0.01])
    sizes = np.zeros((4, 3, 3))
    sizes[:, 2, 0] = 0.1 + squeezes
    path = sim.rollout(sim.state(4, v=[2, 0, 0]), idle(sim, 1), params={"shape_size": sizes})
    assert np.abs(path.v[-50:]).max() < 1e-3 and np.abs(path.q[..., 0]).max() < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lean", [0, 0.02, 0.2, 0.6])
def test_an_elastic_ball_rattles_out_of_a_groove_no_faster_than_it_began(lean, dtype):
    builder = sf.Builder(gravity=(0, 0, 0))
    add_ball(builder, "particle", **ELASTIC)
    for side in (-1, 1):
        normal = np.array([side * np.cos(lean), 0, np.sin(lean)])
        facing = (1 + normal[2], 0, normal[0], 0)
        builder.add_shape("world", "plane", position=-0.1 * normal, rotation=facing, **ELASTIC)
    sim = sf.Simulator(builder.build(), dtype=dtype)
    speed = np.linalg.norm(sim.step(sim.state(v=[2, 0, 0]), substeps=100).v)
    # Between parallel walls there is no way out, and it is stopped once it has had its impacts.
    assert speed < 2.0001 and speed == pytest.approx(2 if lean else 0, abs=0.01)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_restitution_of_zero_changes_no_bit_of_the_motion(dtype):
    builder, rng = on_the_ground("sphere"), np.random.default_rng(0)
    add_loose(builder, "sphere", (0.02, 0, 0.5))
    sim = sf.Simulator(builder.build(), dtype=dtype)
    state = sim.state(v=0.1 * rng.normal(size=(8, 12)))

    def run(params):
        path, tape = sim.record(state, idle(sim, 1), params=params)
        return np.dstack([path.q, path.v]), tape.backward(q=1).v

    (motion, gradient), expected = run({"shape_restitution": 0}), run({})
    assert_same_bits(motion, expected[0])
    np.testing.assert_allclose(gradient, expected[1], rtol=1e4 * np.finfo(dtype).eps)
