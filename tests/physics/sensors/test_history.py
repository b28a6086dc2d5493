"""Sensors with a delay or an interval, against MuJoCo's."""

import itertools

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import write_mjcf
from sensing import assert_gradients_are_differences, both, joined

# It turns at a steady rate, so that both engines pass through the same states.
WHEEL = """<body><joint name="j"/><geom size="0.1"/><site name="rim" pos="1 0 0"/></body>
  <site name="eye" pos="0 0 1" euler="180 0 0"/>"""
OPTIONS = '<option timestep="0.015625"/><keyframe><key qvel="9"/></keyframe>'
LAGS = [
    'delay="0.046875" nsample="3"',
    'delay="0.04" nsample="6"',
    'delay="0.005" nsample="2"',
    'delay="0.2" nsample="4"',
    'interval="0.0390625" nsample="1"',
    'interval="0.0390625 -0.0234375" nsample="2"',
    'interval="0.0546875 -0.0078125" delay="0.11" nsample="5"',
    'interval="0.0390625" delay="0.02" nsample="2"',
    'nsample="3"',
]
SENSORS = "".join(
    f'<framepos objtype="site" objname="rim" interp="{how}" {lag}/>'
    for lag, how in itertools.product(LAGS, ("zoh", "linear", "cubic"))
)
SENSORS += '<rangefinder site="eye" delay="0.03" nsample="2"/>'


@pytest.mark.parametrize(("dtype", "substeps"), [("float64", 1), ("float32", 3)])
def test_lagging_sensors_read_as_mujocos_step_by_step(tmp_path, dtype, substeps):
    model = both(tmp_path, WHEEL, SENSORS, OPTIONS)[0].model
    model.export(tmp_path / "exported.xml")
    model.save(tmp_path / "saved.npz")
    sim = sf.Simulator(sf.Model.load(tmp_path / "saved.npz"), dtype=dtype)
    path = sim.rollout(sim.state(v=[9.0]), np.zeros((30, 0)), substeps, outputs=["sensors"])
    ours = joined({name: each[:, 0] for name, each in path.sensors.items()})
    for file in ("model.xml", "exported.xml"):
        twin = mujoco.MjModel.from_xml_path(str(tmp_path / file))
        (data := mujoco.MjData(twin)).qvel = 9
        for row in ours:
            mujoco.mj_step(twin, data, substeps)
            mujoco.mj_forward(twin, data)
            np.testing.assert_allclose(row, data.sensordata, atol=1e-9 if substeps == 1 else 2e-5)


def bouncing(**lag):
    builder = sf.Builder()
    builder.add_ground(restitution=0.5)
    site = builder.add_site("s", builder.add_particle("ball", (0, 0, 0.02), restitution=0.5))
    for kind, target in (("accelerometer", site), ("position", site), ("contact", "ball")):
        builder.add_sensor(kind, kind, target)
        builder.add_sensor(f"late {kind}", kind, target, **lag)
    return builder.build()


def test_each_worlds_own_delay_holds_through_split_steps_and_calls():
    sim = sf.Simulator(model := bouncing(delay=0.02), dtype="float64")
    params = {"sensor_delay": np.outer([0.5, 1], model.sensor_delay)}
    start, outputs = sim.state(2, v=[0, 0, -0.3]), ["sensors", "parts"]
    path = sim.rollout(start, np.zeros((40, 0)), params=params, outputs=outputs)
    assert path.parts.max() > 1
    for world, steps in enumerate((2, 4)):
        # A step's forces are stamped with its start, and are first read at its end.
        for kind, by in (("position", steps), ("accelerometer", steps - 1), ("contact", steps - 1)):
            now, late = (path.sensors[name][:, world] for name in (kind, f"late {kind}"))
            assert now.any()
            np.testing.assert_allclose(late[by:], now[:-by], atol=1e-12)
    for _ in range(40):
        start = sim.step(start, np.zeros(0), params=params)
    np.testing.assert_array_equal(start.act, path.final.act)


def test_a_short_history_skips_steps_to_span_its_delay():
    model = bouncing(delay=0.02, history=3, interpolation="linear").replace(gravity=0)
    sim = sf.Simulator(model, 0.001, "float64")
    read = sim.rollout(sim.state(v=[1, 0, 0]), np.zeros((80, 0)), outputs=["sensors"]).sensors
    lags = (read["position"] - read["late position"])[30:, 0, 0]
    assert lags.max() == pytest.approx(0.02) and lags.min() > 0.0149


def test_gradients_pass_through_a_history_and_reach_its_delay(tmp_path):
    sensors = "".join(
        f'<{sensor} interp="{how}" delay="{delay}" nsample="6"/>'
        for sensor in ('framepos objtype="site" objname="rim"', 'accelerometer site="rim"')
        for how, delay in (("zoh", 0.02), ("linear", 0.04), ("cubic", 0.053))
    )
    sim, _ = both(tmp_path, WHEEL, sensors, OPTIONS + '<actuator><motor joint="j"/></actuator>')
    assert_gradients_are_differences(sim, [0.3], [5.0], [0.2], ["sensor_delay"], 4)


@pytest.mark.parametrize(
    ("lag", "message"),
    [
        ('delay="0.1"', "needs a positive nsample"),
        ('delay="-1" nsample="2"', "delay"),
        ('interval="0.1 -0.2" nsample="2"', "a phase between"),
        ('delay="0.1" nsample="2" interp="quad"', "unknown interp"),
    ],
)
def test_a_malformed_lag_is_refused_with_its_place(tmp_path, lag, message):
    with pytest.raises(sf.FileError, match=rf"model.xml:\d+: <jointpos>.*{message}"):
        sf.load(write_mjcf(tmp_path, WHEEL, f'<sensor><jointpos joint="j" {lag}/></sensor>'))
