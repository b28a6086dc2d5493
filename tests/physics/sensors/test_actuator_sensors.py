"""Sensors on actuators, against MuJoCo's."""

import numpy as np

from robots import random_q
from sensing import assert_gradients_are_differences, assert_reads_alike, both

WORLD = """<site name="base" pos="0 0 1" euler="10 0 0"/>
<body pos="0.5 0 0"><joint name="a" axis="0 1 0" ref="10" actuatorfrcrange="-1 1"/>
  <geom size="0.1" pos="0.2 0 0"/><site name="elbow" pos="0.2 0 0.1"/>
  <body pos="0.4 0 0"><joint name="b" type="slide"/><geom size="0.1"/>
    <body pos="0.3 0 0"><joint name="ball" type="ball"/><geom size="0.1" pos="0 0.1 0"/>
      <site name="tip" pos="0.1 0 0"/></body></body></body>"""
ACTUATORS = {
    "geared": 'motor joint="a" gear="3"',
    "servo": 'position joint="a" kp="2" kv="0.1"',
    "fixed": 'motor tendon="fixed" gear="-2"',
    "second": 'velocity tendon="fixed" kv="0.5"',
    "cord": 'motor tendon="cord"',
    "axis": 'motor joint="ball" gear="1 2 0.5"',
    "one_axis": 'motor joint="ball" gear="0 2 0"',
    "thrust": 'motor site="tip" gear="0 0 1 0.1 0 0"',
    "relative": 'position site="tip" refsite="base" gear="1 0.5 0 0 0 0" kp="2"',
    "crank": 'motor cranksite="elbow" slidersite="base" cranklength="2"',
    "turn": 'orientation joint="ball" kp="2"',
}
REST = f"""<option><flag contact="disable"/></option><tendon>
  <fixed name="fixed" actuatorfrcrange="-1 1"><joint joint="a" coef="1"/><joint joint="b" coef="2"/>
  </fixed><spatial name="cord"><site site="base"/><site site="tip"/></spatial></tendon>
  <actuator>{"".join(f'<{text} name="{name}"/>' for name, text in ACTUATORS.items())}</actuator>"""


def test_sensors_on_every_transmission_read_as_mujocos(tmp_path):
    sensors = "".join(
        f'<actuator{what} name="{what} {name}" actuator="{name}"/>'
        for what in ("pos", "vel", "frc")
        for name in ACTUATORS
    )
    sensors += '<jointactuatorfrc joint="a"/><jointactuatorfrc joint="b"/>'
    sensors += '<tendonactuatorfrc tendon="fixed"/><tendonactuatorfrc tendon="cord"/>'
    sim, twin = both(tmp_path, WORLD, sensors, REST)
    model, rng = sim.model, np.random.default_rng(0)
    q, v, ctrl = random_q(model, rng, 12), *(rng.normal(size=(12, n)) for n in (model.nv, model.nu))
    is_cut = np.abs(assert_reads_alike(sim, twin, q, v, ctrl, tolerance=1e-9)[:, [-4, -2]]) > 0.999
    assert is_cut.any(axis=0).all() and not is_cut.all(axis=0).any()
    assert_gradients_are_differences(sim, q[0], v[0], ctrl[0], ["actuator_gear", "site_offset"])
