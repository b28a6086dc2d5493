"""Contact with the ground, against closed forms."""

import itertools

import numpy as np
import pytest

import surefoot as sf
from robots import STANDING, G, coast, leg_targets, loose_body, quadruped, rotation
from surefoot.physics.collision import planes
from surefoot.runtime.compilation import compile_kernel

DTYPES = ["float32", "float64"]
BLOCK = (0.1, 0.1, 0.03)
ON_ITS_SIDE = (1, 1, 0, 0)  # a cylinder's axis along y
CORNERS = np.array(list(itertools.product((-0.1, 0.1), (-0.1, 0.1), (-0.05, 0.05))))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mass", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize(
    ("kind", "size", "options"),
    [
        ("sphere", 0.05, {}),
        ("box", (0.1, 0.1, 0.05), {}),
        ("capsule", (0.05, 0.1), {"rotation": ON_ITS_SIDE}),
        ("cylinder", (0.05, 0.1), {"rotation": ON_ITS_SIDE}),
        ("cylinder", (0.1, 0.05), {}),
        ("hull", (), {"vertices": CORNERS}),
    ],
)
def test_a_dropped_body_rests_less_than_a_millimetre_deep(kind, size, options, mass, dtype):
    model = loose_body(kind, size, mass=mass, position=(0, 0, 0.2), **options)
    path = coast(model, 1.5, dtype=dtype, outputs=["contact_force"])
    assert 0.049 < path.final.q[0, 2] < 0.05
    assert np.abs(path.final.v).max() < 1e-4
    weight = [[0, 0, -mass * G], [0, 0, mass * G]]
    np.testing.assert_allclose(path.contact_force[-1, 0], weight, atol=1e-3 * mass * G)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mass", [1e-3, 1.0, 1e3])
def test_a_block_creeps_under_ten_microns_a_second_at_half_its_friction_limit(mass, dtype):
    model = loose_body("box", BLOCK, mass=mass, slope=np.arctan(0.25), position=(0, 0, 0.03))
    assert coast(model, 1, dtype=dtype).final.v[0, 0] == pytest.approx(1e-5 / np.sqrt(3), rel=0.02)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_blocks_sticking_angle(dtype):
    def speeds(slope):
        model = loose_body("box", BLOCK, slope=slope, position=(0, 0, 0.0299))
        return coast(model, 3, dtype=dtype).v[[-201, -1], 0, 0]

    assert speeds(np.arctan(0.5) - 0.01).max() < 5e-3
    slope = np.arctan(0.5) + 0.01
    assert np.diff(speeds(slope)) == pytest.approx(
        G * (np.sin(slope) - 0.5 * np.cos(slope)), rel=0.01
    )


def test_a_blocks_sliding_distance():
    model, errors = loose_body("box", BLOCK, position=(0, 0, 0.03)), []
    for dt in (0.01, 0.005, 0.0025):
        rest = coast(model, 0.5, dt).final.q
        final = coast(model, 1, dt, q=rest, v=[1.2, 1.6, 0, 0, 0, 0]).final
        errors.append(np.linalg.norm(final.q[0, :2] - np.array([0.6, 0.8]) * 2**2 / (2 * 0.5 * G)))
    assert errors[0] > 1.8 * errors[1] > 1.8**2 * errors[2]
    assert errors[1] < 0.006


@pytest.mark.parametrize(
    ("kind", "size", "turn", "gyration"),
    [("sphere", 0.1, (1, 0, 0, 0), 2 / 5), ("cylinder", (0.1, 0.15), ON_ITS_SIDE, 1 / 2)],
)
def test_rolling_downhill(kind, size, turn, gyration):
    model = loose_body(kind, size, slope=0.3, position=(0, 0, 0.1), rotation=turn)
    rest = coast(model.replace(gravity=[0, 0, -G * np.cos(0.3)]), 1).final.q
    acceleration, errors = G * np.sin(0.3) / (1 + gyration), []
    for dt in (0.01, 0.005, 0.0025):
        path = coast(model, 1, dt, q=rest)
        errors.append(abs(path.final.q[0, 0] - acceleration / 2))
        assert path.final.v[0, 0] == pytest.approx(acceleration, rel=1e-3)
        assert np.ptp(path.q[:, 0, 2]) < 1e-6  # no facets to bump over
    assert max(errors) < 1e-6  # a steady acceleration leaves only the creep


@pytest.mark.parametrize("heading", [0, np.pi / 4])
def test_a_standing_cylinder_tips_at_its_rim_in_any_direction(heading):
    def final_tilt(ratio):
        turn = (np.cos(heading / 2), 0, 0, np.sin(heading / 2))
        options = {"position": (0, 0, 0.2), "rotation": turn, "friction": 2.0}
        model = loose_body("cylinder", (0.1, 0.2), slope=np.arctan(ratio * 0.5), **options)
        return np.arccos(rotation(coast(model, 2).final.q[0, 3:]).as_matrix()[2, 2])

    assert final_tilt(0.9) < 0.02
    assert final_tilt(1.05) > 0.5


def test_a_tilted_cylinder_touches_with_its_rim():
    tilt = 0.6
    model = loose_body(
        "cylinder",
        (0.1, 0.05),
        rotation=(np.cos(tilt / 2), 0.6 * np.sin(tilt / 2), 0.8 * np.sin(tilt / 2), 0),
    )
    reach = 0.1 * np.sin(tilt) + 0.05 * np.cos(tilt)
    q = model.default_q + np.outer([reach + 1e-5, reach - 1e-5], np.eye(7)[2])
    force = coast(model.replace(gravity=0), 0.005, q=q, outputs=["contact_force"]).contact_force
    assert force[0, 0, 1, 2] == 0 < force[0, 1, 1, 2]


def test_materials_combine_and_planes_may_lean():
    builder, slope = sf.Builder(), 0.6
    lean = (np.cos(slope / 2), 0, np.sin(slope / 2), 0)
    builder.add_shape("world", "plane", position=(0, 0, 1), rotation=lean, friction=0.2)
    position = rotation(lean).apply([0, 0, 0.03]) + np.array([0, 0, 1])
    builder.add_joint(builder.add_body("block", position=position, rotation=lean), "free")
    builder.add_shape("block", "box", BLOCK, friction=0.6)
    speed = np.linalg.norm(coast(builder.build(), 2).v[[-201, -1], 0, :3], axis=1)
    assert np.diff(speed) == pytest.approx(G * (np.sin(slope) - 0.3 * np.cos(slope)), rel=1e-4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_body_that_starts_deep_in_the_ground_comes_out_gently(dtype):
    path = coast(
        loose_body("box", BLOCK, position=(0, 0, -0.3), rotation=(1, 0.1, 0.2, 0)), 5, dtype=dtype
    )
    assert np.abs(path.v[..., :3]).max() < 0.2
    assert path.final.q[0, 2] == pytest.approx(0.03, abs=1e-3)


def test_the_search_margin_changes_nothing_but_speed(monkeypatch):
    def final_state(surprise_speed):
        monkeypatch.setattr(planes, "SURPRISE_SPEED", surprise_speed)
        compile_kernel.cache_clear()
        sim = sf.Simulator(quadruped(), dtype="float64")
        return sim.rollout(sim.state(8, q=STANDING), leg_targets(12, 8, swing=1.5), 4).final.q

    tight, everything = final_state(0.01), final_state(1e3)
    compile_kernel.cache_clear()
    np.testing.assert_allclose(tight, everything, atol=1e-6)


def test_the_final_state_is_continuous_across_a_touchdown():
    """One leg reaches down, a little further in each world. At some point its foot lands."""
    sim = sf.Simulator(quadruped(), dtype="float64")

    def scan(low, high):
        ctrls = np.tile(STANDING[7:], (2, 257, 1))
        ctrls[..., 2] += np.linspace(low, high, 257)
        path = sim.rollout(sim.state(257, q=STANDING), ctrls, 4, outputs=["contact_force", "parts"])
        assert (path.parts == 4).all()
        jump = np.abs(np.diff(np.c_[path.final.q, path.final.v], axis=0)).max()
        return jump, path.contact_force[..., 0, 2].any(axis=0)

    low, high, jumps = 0.0, 0.5, []
    for _ in range(4):  # zoom in on the first world that touches; a jump would not shrink
        jump, touched = scan(low, high)
        assert touched[-1] and not touched[0]
        first = touched.argmax()
        low, high = np.linspace(low, high, 257)[[first - 1, first]]
        jumps.append(jump)
    assert all(after < before / 100 for before, after in itertools.pairwise(jumps))


@pytest.mark.parametrize("height", [0.1, 50.0])
def test_motion_does_not_depend_on_where_the_origin_is(height):
    """A ball rolls, or flies, with its frame's origin at its centre and then well outside it."""

    def centres(offset):
        builder, spin = sf.Builder(), np.array([3.0, 50, 0])
        builder.add_ground()
        builder.add_body("ball", position=np.array([0, 0, height]) - offset, mass=1)
        builder.add_joint("ball", "free")
        builder.add_shape("ball", "sphere", 0.1, position=offset)
        q = coast(
            builder.build(), 1, v=np.r_[np.cross(offset, spin) + np.array([5, 0, 0]), spin]
        ).q[:, 0]
        return q[:, :3] + rotation(q[:, 3:]).apply(offset)

    np.testing.assert_allclose(centres(np.array([0.3, -0.1, 0.2])), centres(np.zeros(3)), atol=1e-7)
