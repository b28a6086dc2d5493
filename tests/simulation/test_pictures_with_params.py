"""`render` takes `params` in every form that `step` does."""

import numpy as np
import pytest

import surefoot as sf


@pytest.mark.parametrize("name", ["body_offset", "shape_offset", "shape_size"])
def test_one_number_stands_for_every_entry(name):
    builder = sf.Builder()
    for body in ("plain", "dressed"):
        builder.add_body(body)
        builder.add_joint(body, "prismatic")
        builder.add_shape(body, "sphere", 0.1)
    builder.add_visual("dressed", "box", (0.05, 0.05, 0.05))
    sim = sf.Simulator(builder.build())
    camera = sf.Camera(32, 24, distance=2, target=(0, 0, 0))
    usual, short, whole = (
        sim.render(sim.state(), camera=camera, params=params)
        for params in (None, {name: 0.25}, {name: np.full_like(getattr(sim.model, name), 0.25)})
    )
    assert (short == whole).all() and (short != usual).any()
