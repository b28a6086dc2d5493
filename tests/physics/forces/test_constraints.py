"""Closed loops, welds and coupled joints, against closed forms."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import surefoot as sf
from machines import BASE, CRANK, four_bar, rocker_tip
from robots import G, coast, rotation
from shapes import add_loose

DTYPES = ["float32", "float64"]
ASKEW = (0.8, 0.3, -0.2, 0.5)  # the connect's third row then repeats the others, up to rounding


def gaps(path):
    return np.linalg.norm(path.sensors["gap"], axis=-1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("turn", [(1, 0, 0, 0), ASKEW])
def test_a_four_bar_stays_closed_for_a_minute(turn, dtype):
    """World 0 swings freely, and the others are driven."""
    sim, speeds = sf.Simulator(four_bar(turn), dtype=dtype), np.c_[[0, 3, -10, 30]]
    ctrls, params = np.tile(speeds, (12_000, 1, 1)), {"actuator_kd": 0.5 * (speeds != 0)}
    path = sim.rollout(sim.state(4), ctrls, params=params, outputs=["sensors"])
    assert gaps(path).max() < 1e-4
    assert np.ptp(path.q[-2000:, 0, 0]) > 0.1 and path.q[-1, 3, 0] > 1500


def test_a_four_bar_follows_lagranges_equation():
    def links(angle):
        """The centres and the directions of the three links, as x + iz."""
        pin, tip = CRANK * np.exp(1j * angle), rocker_tip(angle)
        return np.array(
            [[pin / 2, (pin + tip) / 2, (BASE + tip) / 2], [pin, tip - pin, tip - BASE]]
        )

    def slope(function, x, step=1e-4):
        return (function(x + step) - function(x - step)) / (2 * step)

    def inertia(angle):
        (centres, spans), lengths = np.abs(slope(links, angle)), np.abs(links(angle)[1])
        return masses @ (centres**2 + spans**2 / 12 + 1e-5 * (spans / lengths) ** 2)

    def rates(_, x):
        weight = G * masses @ slope(links, x[0])[0].imag
        return x[1], -(weight + slope(inertia, x[0]) * x[1] ** 2 / 2) / inertia(x[0])

    masses, times = np.array([0.3, 1.0, 0.7]), 0.0005 * np.arange(1, 2001)
    exact = solve_ivp(rates, (0, 1), (0, 0), t_eval=times, rtol=1e-8, atol=1e-8).y[0]
    assert np.ptp(exact) > 2
    assert np.abs(coast(four_bar(), 1, dt=0.0005).q[:, 0, 0] - exact).max() < 0.01


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_loop_takes_no_energy(dtype):
    energy = coast(four_bar(), 30, dtype=dtype, outputs=["energy"]).energy[:, 0]
    swing = energy[0] - G * 0.1
    assert abs(energy[-1000:].mean() - energy[:1000].mean()) < 0.02 * swing


@pytest.mark.parametrize("turn", [(1, 0, 0, 0), ASKEW])
def test_a_four_bars_gradients(turn):
    sim = sf.Simulator(four_bar(turn, damping=0.01).replace(actuator_kd=0.1))
    names = "body_mass", "body_offset", "constraint_first_anchor", "constraint_second_anchor"
    ctrls = np.random.default_rng(0).uniform(0, 10, (50, 3, 1))
    params = {name: getattr(sim.model, name) for name in names}
    report = sf.check_gradients(sim, sim.state(3), ctrls, 2, params=params, verbose=False)
    assert report.ok, str(report)
    assert report.precision_error < 0.01


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_open_loop_closes(dtype):
    starts = np.random.default_rng(0).uniform(-0.5, 0.5, (32, 3))
    path = coast(four_bar(damping=0.01), 0.5, dtype=dtype, q=starts, outputs=["sensors"])
    assert gaps(path)[0].max() > 0.1 and gaps(path)[-1].max() < 1e-4


@pytest.mark.parametrize("dtype", DTYPES)
def test_two_welded_bodies_tumble_like_one(dtype):
    def pair(is_welded):
        builder = sf.Builder(gravity=(0, 0, 0))
        first, pose = (
            add_loose(builder, "box", mask=0),
            {"position": (0.3, 0.1, 0), "rotation": ASKEW},
        )
        if is_welded:
            second = add_loose(builder, "capsule", mass=2, mask=0, **pose)
            builder.add_weld(first, second, (0.1, 0, 0.05))
        else:
            builder.add_body("fixed", first, mass=2, **pose)
            builder.add_shape("fixed", "capsule", (0.05, 0.09), mask=0)
        return builder.build()

    linear, spin = np.array([0.3, 0, 0.1]), np.array([1.0, 2, -1.5])
    carried = np.r_[linear + np.cross(spin, (0.3, 0.1, 0)), rotation(ASKEW).inv().apply(spin)]
    options = {"dt": 0.001, "dtype": dtype, "outputs": ["body_position", "body_rotation"]}
    two = coast(pair(True), 1, v=np.r_[linear, spin, carried], **options)
    one = coast(pair(False), 1, v=np.r_[linear, spin], **options)
    np.testing.assert_allclose(two.body_position, one.body_position, atol=2e-3)
    np.testing.assert_allclose(two.body_rotation, one.body_rotation, atol=3e-3)
    first, second = map(rotation, two.body_rotation[-1, 0, 1:])
    assert (first.inv() * second * rotation(ASKEW).inv()).magnitude() < 1e-5


def sliders(masses, gravity=0.0):
    builder = sf.Builder(gravity=(0, 0, -gravity))
    for name, mass in zip("abc", masses, strict=False):
        builder.add_joint(builder.add_body(name, mass=mass), "prismatic")
    return builder


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("light", [1.0, 1e-5])
def test_a_chain_of_couplings_moves_as_one_mass(light, dtype):
    builder = sliders([2, light, 0.5])
    builder.add_coupling("b", "a", (0, -2))
    builder.add_coupling("c", "b", (0, 1.5))
    builder.add_actuator("c", effort=100.0)
    path = coast(builder.build(), 1, dtype=dtype, ctrl=1.0)
    acceleration = -3 / (2 + 4 * light + 9 * 0.5)
    assert path.final.v[0] == pytest.approx(acceleration * np.array([1, -2, -3]), rel=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_bead_on_a_parabola(dtype):
    builder = sf.Builder()
    builder.add_body("bead", mass=1.0)
    builder.add_joint("bead", "prismatic", name="x", axis=(1, 0, 0), default=0.02)
    builder.add_joint("bead", "prismatic", name="z", default=2 * 0.02**2)
    builder.add_coupling("z", "x", (0, 0, 2))
    x, z = coast(builder.build(), 10, dtype=dtype).q[:, 0].T
    assert np.abs(z - 2 * x**2).max() < 1e-5
    crossings = 0.005 * np.flatnonzero(np.diff(np.sign(x)))
    assert np.diff(crossings).mean() == pytest.approx(np.pi / np.sqrt(4 * G), rel=5e-3)
    assert np.abs(x[-400:]).max() == pytest.approx(0.02, rel=0.01)


def test_a_coupling_without_a_leader_holds_a_joint_and_gives_by_its_stiffness():
    builder = sliders([2], G)
    builder.add_coupling("a", coefficients=0.3, stiffness=1e4)
    assert coast(builder.build(), 2).final.q[0, 0] == pytest.approx(0.3 - 2 * G / 1e4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_coupled_fingers_hold_a_cube(dtype):
    """Only one finger is driven, so constraints and contacts between bodies are solved together."""
    builder = sf.Builder()
    cube = add_loose(builder, "box", size=[0.02] * 3, mass=0.2)
    for name, side in (("left", -1), ("right", 1)):
        builder.add_body(name, position=(0.03 * side, 0, 0), mass=0.02)
        builder.add_joint(name, "prismatic", axis=(1, 0, 0))
        builder.add_shape(name, "box", (0.0101, 0.03, 0.03))
    builder.add_coupling("right", "left", (0, -1))
    builder.add_actuator("left", effort=50.0)
    path = coast(builder.build(), 1, dtype=dtype, ctrl=20.0, outputs=["contact_force"])
    assert np.abs(path.final.q[0, :3]).max() < 1e-3, cube
    assert path.contact_force[-1, 0, 2:, 0] == pytest.approx([-10, 10], rel=0.01)


def test_a_light_link_carries_a_heavy_load():
    builder = sf.Builder()
    link, load = (
        add_loose(builder, "sphere", (0, 0, z), mass=m) for z, m in ((0, 0.002), (-0.3, 50))
    )
    builder.add_connect(link, "world", (0, 0, 0.1))
    builder.add_connect(link, load, (0, 0, -0.1))
    assert coast(builder.build(), 1, dtype="float32").final.q[0, 9] == pytest.approx(-0.3, abs=1e-4)
