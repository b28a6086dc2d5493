"""What the builder says of bad meshes and materials, and how it merges good ones."""

import numpy as np
import pytest

import surefoot as sf
from deformable_scenes import CLOTH, FOAM, ROPE, block, line, sheet, vertices_of

POINTS, TRIANGLES = sheet(3, 1.0)
CORNERS, CELLS = block((2, 2, 2), 1.0)


def changed(array, row, value):
    (array := array.copy())[row] = value
    return array


def cloth(points=POINTS, triangles=TRIANGLES, **changes):
    return lambda builder: builder.add_cloth("it", points, triangles, **CLOTH | changes)


def solid(cells=CELLS, **changes):
    return lambda builder: builder.add_solid("it", CORNERS, cells, **FOAM | changes)


def cable(points=None, **changes):
    return lambda builder: builder.add_cable(
        "it", line(3, 1) if points is None else points, **ROPE | changes
    )


REFUSED = {
    r"cloth 'it': triangle 2, of vertices \[0, 1, 2\], is degenerate": cloth(
        triangles=changed(TRIANGLES, 2, [0, 1, 2])
    ),
    r"triangle 1, .* is degenerate": cloth(triangles=changed(TRIANGLES, 1, [4, 4, 1])),
    r"triangle 8, .* repeats": cloth(triangles=np.r_[TRIANGLES, TRIANGLES[:1, ::-1]]),
    "vertex 9 is in no triangle": cloth(np.r_[POINTS, [[5, 5, 5]]]),
    "whole numbers from 0 to 8, not 9": cloth(triangles=TRIANGLES + 1),
    r"vertices\[4\] must be finite": cloth(changed(POINTS, 4, np.nan)),
    r"must have shape \(1 or more, 3\)": cloth(triangles=TRIANGLES.ravel()),
    "thickness must be positive": cloth(thickness=0),
    "young must be positive": cloth(young=-1),
    "density must hold real numbers": cloth(density=None),
    r"solid 'it': tetrahedron 3, .* is inverted": solid(changed(CELLS, 3, CELLS[3, [1, 0, 2, 3]])),
    r"tetrahedron 0, .* no volume": solid(changed(CELLS, 0, [0, 1, 2, 3])),
    "poisson must not exceed 0.499": solid(poisson=0.5),
    "poisson must be at least -0.99": solid(poisson=-1),
    "damping must not be negative": solid(damping=-1),
    r"cable 'it': segment 1, .* no length": cable(line(2, 1)[[0, 1, 1, 2]]),
    "the limit is 2000": cable(line(2001, 1)),
    "radius must be positive": cable(radius=0),
    "friction_angle is in rad": lambda _: sf.Soil(kphi=1e6, friction_angle=30),
    "kphi must be positive": lambda _: sf.Soil(kphi=0),
    "unknown soil 'medium'": lambda builder: builder.add_soil(soil="medium"),
    "1e\\+10 cells": lambda builder: builder.add_soil((100, 100), cell=1e-3),
    "unknown deformable": lambda builder: builder.pin("it", 0),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_named_and_adds_nothing(message):
    builder = sf.Builder()
    with pytest.raises(sf.SurefootError, match=message):
        REFUSED[message](builder)
    assert builder.build().digest == sf.Builder().build().digest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((9,), "from 0 to 8"),
        ((0,), "pinned already"),
        ((1, "it_2"), "moves with it"),
        ((1, "x"), "body"),
    ],
)
def test_a_bad_pin_is_refused(arguments, message):
    cloth()(builder := sf.Builder())
    builder.pin("it", 0)
    with pytest.raises(sf.SurefootError, match=message):
        builder.pin("it", *arguments)


def test_pins_are_where_the_vertices_are_on_a_posed_body_and_after_a_merge():
    inner = sf.Builder()
    inner.add_body("arm", position=(0, 0, 1), mass=1.0, inertia=[1, 1, 1])
    inner.add_joint("arm", "revolute", axis=(0, 1, 0), anchor=(0.1, 0, 0), default=0.7)
    inner.add_cloth("cloth", POINTS, TRIANGLES, **CLOTH)
    inner.add_cable("cable", line(4, 1), **ROPE)
    for name in ("cloth", "cable"):
        inner.pin(name, [0, 1], "arm")
        inner.pin(name, -1)
    (outer := sf.Builder()).add_builder(
        inner, prefix="a/", position=(1, 2, 3), rotation=(0, 0, 0, 1)
    )
    sim = sf.Simulator(outer.build())
    for name, points in (("a/cloth", POINTS), ("a/cable", line(4, 1))):
        expected = points * [-1, -1, 1] + [1, 2, 3]
        np.testing.assert_allclose(vertices_of(sim, sim.state(), name)[0], expected, atol=1e-6)


def test_export_is_refused_and_writes_nothing(tmp_path):
    cloth()(builder := sf.Builder())
    with pytest.raises(sf.ArgumentError, match="not written as MJCF"):
        builder.build().export(tmp_path / "cloth.xml")
    assert not any(tmp_path.iterdir())
