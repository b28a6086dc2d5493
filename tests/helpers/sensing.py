"""Our sensors beside MuJoCo's, and their gradients beside finite differences."""

import mujoco
import numpy as np

import surefoot as sf
from mjcf_text import write_mjcf


def both(folder, world, sensors, rest=""):
    path = write_mjcf(folder, world, f"{rest}<sensor>{sensors}</sensor>")
    model, twin = sf.load(path), mujoco.MjModel.from_xml_path(str(path))
    assert model.sensor_sizes.tolist() == twin.sensor_dim.tolist(), model.report
    return sf.Simulator(model, dtype="float64", tolerance=1e-13), twin


def joined(readings):
    """(worlds, all the numbers), like `sensordata`."""
    return np.hstack([each.reshape(len(each), -1) for each in readings.values()])


def assert_reads_alike(sim, twin, q, v=None, ctrl=None, tolerance=1e-6):
    """At each of the states. Returns MuJoCo's readings."""
    q, model = np.atleast_2d(q), sim.model
    v = np.zeros((len(q), model.nv)) if v is None else np.atleast_2d(v)
    ctrl = np.zeros((len(q), model.nu)) if ctrl is None else np.atleast_2d(ctrl)
    ours = joined(sim.measure(sim.state(q=q, v=v), ctrl, outputs=["sensors"]).sensors)
    data, theirs = mujoco.MjData(twin), np.zeros_like(ours)
    for k in range(len(q)):
        data.qpos, data.qvel, data.ctrl = q[k], v[k], ctrl[k]
        mujoco.mj_forward(twin, data)
        theirs[k] = data.sensordata
    errors = {
        x: np.abs(ours - theirs)[:, model.sensor(x).readings].max() for x in model.sensor_names
    }
    _assert_below(errors, tolerance)
    return theirs


def assert_gradients_are_differences(sim, q, v, ctrl=(), names=(), substeps=2, tolerance=1e-5):
    """Of each sensor, along one random direction of the state, the controls and some parameters."""
    rng, model, step = np.random.default_rng(0), sim.model, 1e-7
    given = {
        "q": q,
        "v": v,
        "ctrl": np.tile(ctrl, (2, 1, 1)),
        **{n: getattr(model, n) for n in names},
    }
    given = {name: np.asarray(value, float) for name, value in given.items()}
    way = {name: rng.normal(size=value.shape) for name, value in given.items()}
    if "shape_size" in way:
        way["shape_size"] *= given["shape_size"] > 0

    def run(method, by):
        at = {name: value + by * way[name] for name, value in given.items()}
        state, ctrls = sim.state(q=at.pop("q"), v=at.pop("v")), at.pop("ctrl")
        return method(state, ctrls, substeps, params=at, outputs=["sensors"])

    (path, tape), errors = run(sim.record, 0), {}
    after, before = (run(sim.rollout, by).sensors for by in (step, -step))
    for name, reading in path.sensors.items():
        seed = rng.normal(size=reading.shape)
        grads = tape.backward(sensors={name: seed})
        found = {"q": grads.q, "v": grads.v, "ctrl": grads.ctrl, **grads.params}
        slope = sum(np.sum(found[n] * way[n]) for n in given)
        expected = np.sum(seed * (after[name] - before[name])) / (2 * step)
        errors[name] = abs(slope - expected) / max(1, abs(expected))
    _assert_below(errors, tolerance)


def _assert_below(errors, tolerance):
    wrong = {name: float(error) for name, error in errors.items() if not error < tolerance}
    assert not wrong, wrong
