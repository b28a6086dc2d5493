"""Torsional and rolling friction, named pairs, and MuJoCo's rule for two frictions."""

import numpy as np
import pytest

import surefoot as sf
from robots import G, coast
from shapes import add_loose

RADIUS = 0.08
FLOORS = ["plane", "static box", "free box", "jointed box"]


def ball_on(floor, of_ball, of_floor, pair=None):
    """The floors take each way of solving. The ball's coordinates come first."""
    builder, body = sf.Builder(), "world"
    add_loose(builder, "sphere", (0, 0, RADIUS), name="ball", **of_ball)
    if floor in ("free box", "jointed box"):
        body = builder.add_body("floor", mass=1e3, gravity_compensation=1.001)
        builder.add_joint(body, "free" if floor == "free box" else "prismatic", damping=1e6)
    form = ("plane", ()) if floor == "plane" else ("box", (3, 3, 0.1))
    position = (0, 0, -0.1 * (floor != "plane"))
    builder.add_shape(body, *form, position=position, name="floor", **of_floor)
    if pair is not None:
        builder.add_pair("ball", "floor", pair)
    return builder.build()


def slowing(model, v, dof, dtype="float64"):
    v = np.r_[v, np.zeros(model.nv - 6)]
    speeds = coast(model, 0.2, dt=0.001, dtype=dtype, v=v).v[:, 0, dof]
    return (speeds[99] - speeds[199]) / 0.1


@pytest.mark.parametrize("floor", FLOORS)
def test_a_spinning_and_a_rolling_ball_slow_down_and_stop(floor):
    rough = {"torsional_friction": 0.01, "rolling_friction": 0.004}
    model, spinning, rolling = (
        ball_on(floor, rough, rough),
        [0] * 5 + [20],
        [1, 0, 0, 0, 1 / RADIUS, 0],
    )
    assert slowing(model, spinning, 5, "float32") == pytest.approx(
        0.01 * G / (0.4 * RADIUS**2), rel=0.01
    )
    assert slowing(model, rolling, 0, "float32") == pytest.approx(
        0.004 * G / (1.4 * RADIUS), rel=0.01
    )
    both = np.r_[np.add(spinning, rolling), np.zeros(model.nv - 6)]
    assert np.abs(coast(model, 4, dtype="float32", v=both).final.v[0, :6]).max() < 2e-3


@pytest.mark.parametrize(
    ("of_ball", "of_floor", "expected"),
    [
        ({"friction": 0.2}, {"friction": 0.6}, 0.3),
        ({"friction": 0.2, "condim": 3}, {"friction": 0.6}, 0.6),
        ({"friction": 0.7, "condim": 1}, {"friction": 0.6, "condim": 3}, 0.7),
        ({"friction": 0.7, "condim": 1}, {"friction": 0.6, "condim": 1}, 0),
        ({"friction": 0.2, "condim": 3, "priority": 1}, {"friction": 0.6, "condim": 3}, 0.2),
        ({"friction": 0.2, "condim": 3}, {"friction": 0.6, "condim": 1, "priority": 1}, 0),
    ],
)
@pytest.mark.parametrize("floor", FLOORS[:2])
def test_two_frictions(floor, of_ball, of_floor, expected):
    model = ball_on(floor, of_ball, of_floor)
    assert slowing(model, [10] + [0] * 5, 0) == pytest.approx(expected * G, abs=0.02)


@pytest.mark.parametrize(("condim", "share"), [(3, 0), (4, 1)])
def test_torsion_needs_a_condim_of_four(condim, share):
    model = ball_on("plane", {"torsional_friction": 0.01, "condim": 3}, {"condim": condim})
    expected = share * 0.01 * G / (0.4 * RADIUS**2)
    assert slowing(model, [0] * 5 + [20], 5) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("floor", FLOORS[:2])
def test_a_named_pair_touches_despite_its_masks_with_its_own_friction(floor):
    model = ball_on(floor, {"mask": 0}, {"mask": 0}, pair=0.25)
    assert slowing(model, [10] + [0] * 5, 0) == pytest.approx(0.25 * G, abs=0.02)
