"""Sensors of distance and of what is inside a site, against MuJoCo's."""

import itertools

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf
from robots import random_q
from sensing import assert_gradients_are_differences, assert_reads_alike, both, joined

SIZES = {
    "sphere": "0.1",
    "capsule": "0.06 0.15",
    "ellipsoid": "0.08 0.12 0.17",
    "cylinder": "0.09 0.13",
    "box": "0.07 0.11 0.14",
}
KINDS = [*SIZES, "mesh"]
POINTS = " ".join(map(str, np.random.default_rng(1).normal(0, 0.08, 42).round(3)))
REST = f"""<asset><mesh name="rock" vertex="{POINTS}"/></asset>
  <option gravity="0 0 0" ccd_tolerance="1e-13" ccd_iterations="3000"/>
  <default><geom contype="0" conaffinity="0"/></default>"""
SOLIDS = {kind: f'type="{kind}" size="{size}"' for kind, size in SIZES.items()}
SOLIDS["mesh"] = 'type="mesh" mesh="rock"'
WORLD = '<geom name="floor" type="plane" size="1 1 1" euler="5 10 0"/>' + "".join(
    f"""<body name="{kind}{k}"><freejoint/><geom name="{kind}{k}" {solid}/>
    <site name="{kind}{k}" {SOLIDS["box" if kind == "mesh" else kind]} pos="0.02 0 0"/></body>"""
    for kind, solid in SOLIDS.items()
    for k in (0, 1)
)
PAIRS = [f'geom1="{a}0" geom2="{b}1"' for a, b in itertools.product(KINDS, KINDS)]
PAIRS += [f'geom1="floor" geom2="{x}0"' for x in KINDS] + ['body1="box0" body2="world"']
PAIRS += [f'site1="{x}0" body2="ellipsoid1"' for x in SIZES]


def scattered(model, spread, worlds):
    q = random_q(model, rng := np.random.default_rng(0), worlds).reshape(worlds, -1, 7)
    q[..., :3] = rng.normal(0, spread, q[..., :3].shape)
    return q.reshape(worlds, -1)


def measuring(folder, tags=("distance", "normal", "fromto"), cutoff=10):
    sensors = "".join(f'<{tag} {pair} cutoff="{cutoff}"/>' for tag in tags for pair in PAIRS)
    return both(folder, WORLD, sensors, REST)


@pytest.mark.parametrize("cutoff", [10, 0.3])
def test_shapes_that_are_apart_have_mujocos_distance(tmp_path, cutoff):
    sim, twin = measuring(tmp_path, cutoff=cutoff)
    q = scattered(sim.model, 0.04, 20).reshape(20, -1, 7)
    q[:, ::2, 0] += 0.6
    q[..., 2] += 0.5
    theirs = assert_reads_alike(sim, twin, q.reshape(20, -1), tolerance=1e-5)[:, : len(PAIRS)]
    assert theirs.min() > 0 and (cutoff > 1 or 0.1 < (theirs == cutoff).mean() < 0.9)


def test_overlapping_shapes_have_mujocos_depth(tmp_path):
    sim, twin = measuring(tmp_path, ["distance"], cutoff=0)
    theirs = assert_reads_alike(sim, twin, scattered(sim.model, 0.1, 20), tolerance=1e-5)
    assert 0.2 < (theirs < 0).mean() < 0.9


@pytest.mark.parametrize("spread", [0.08, 0.4])
def test_distances_have_their_gradients(tmp_path, spread):
    sim, _ = measuring(tmp_path)
    q, names = scattered(sim.model, spread, 1), ("shape_size", "shape_offset", "site_offset")
    assert_gradients_are_differences(sim, q, np.zeros(sim.model.nv), names=names, tolerance=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_shapes_at_one_place_or_side_by_side_stay_finite(tmp_path, dtype):
    sim = sf.Simulator(measuring(tmp_path)[0].model, dtype=dtype)
    q = np.tile(sim.model.default_q, (2, 1))
    q[1, ::14] = 1
    path, tape = sim.record(sim.state(q=q), np.zeros((1, 0)), outputs=["sensors"])
    grads = tape.backward(sensors={name: np.ones_like(x) for name, x in path.sensors.items()})
    assert not path.final.status.any() and not grads.status.any() and np.isfinite(grads.q).all()
    assert path.sensors["distance0"][0, :, 0] == pytest.approx([-0.2, 0.8], abs=1e-6)
    assert path.sensors["distance28"][0, :, 0] == pytest.approx([-0.14, 0.86], abs=1e-6)


def test_a_point_is_inside_a_site_as_in_mujoco(tmp_path):
    sensors = "".join(
        f'<insidesite site="{zone}0" objtype="{kind}" objname="box1"/>'
        for zone in SIZES
        for kind in ("site", "geom", "body", "xbody")
    )
    sensors += '<insidesite site="box0" objtype="body" objname="empty"/>'
    world = (
        WORLD + '<body name="empty" pos="1 0 0"><body pos="-1 0 0"><geom size="1"/></body></body>'
    )
    sim, twin = both(tmp_path, world, sensors, REST)
    inside = assert_reads_alike(sim, twin, scattered(sim.model, 0.05, 100)).mean(axis=0)
    assert inside.min() > 0.1 and inside.max() < 0.9


def test_a_shape_protrudes_from_a_site_as_in_mujoco(tmp_path):
    sensors = "".join(
        f'<insidesite site="{zone}" objtype="geom" objname="{kind}1" enclosed="true"/>'
        for zone in SIZES
        for kind in KINDS
    )
    sensors += '<insidesite site="box" objtype="site" objname="box1" enclosed="true"/>'
    sensors += '<insidesite site="box" objtype="xbody" objname="mesh0" enclosed="true"/>'
    zones = "".join(
        f'<site name="{kind}" type="{kind}" size="{x} 0.3 0.35" euler="10 20 30"/>'
        for kind, x in zip(SIZES, (0.3, 0.25, 0.25, 0.25, 0.25), strict=True)
    )
    sim, twin = both(tmp_path, WORLD + zones, sensors, REST)
    q, data = scattered(sim.model, 0.08, 10), mujoco.MjData(twin)
    ours, theirs = joined(sim.measure(sim.state(q=q), outputs=["sensors"]).sensors), []
    for data.qpos in q:
        mujoco.mj_forward(twin, data)
        theirs.append(data.sensordata.copy())
    # MuJoCo's is a lower bound, which may stop short of the peak. A box's is at one of its corners.
    assert (ours - theirs).min() > -1e-7 and np.median(np.abs(ours - theirs)) < 1e-9
    assert (ours - theirs).max() < 0.03 and 0.2 < (ours > 0).mean() < 0.8
    box, corners = (
        data.geom("box1"),
        [*itertools.product((-1, 1), repeat=3)] * twin.geom("box1").size,
    )
    local = (box.xpos + corners @ box.xmat.reshape(3, 3).T) @ data.site("capsule").xmat.reshape(
        3, 3
    )
    farthest = np.linalg.norm(local - local.clip(-0.3, 0.3) * [0, 0, 1], axis=1).max()
    assert ours[-1, [4, 10]] == pytest.approx(
        [np.linalg.norm(local, axis=1).max() - 0.3, farthest - 0.25]
    )
    assert_gradients_are_differences(sim, q[0], np.zeros(sim.model.nv), names=["site_orientation"])


def test_a_distance_to_a_terrain_is_left_out_by_name(tmp_path):
    world = '<geom name="floor" type="plane" size="1 1 1"/>'
    world += '<body><joint/><geom name="g" size="1"/></body>'
    path = write_mjcf(
        tmp_path, world, '<sensor><distance name="d" geom1="g" geom2="floor"/></sensor>'
    )
    model = sf.load(path, ground=sf.terrain.rough(0.01))
    assert not model.nsensor and any("'d'" in str(x) and "terrain" in str(x) for x in model.report)
