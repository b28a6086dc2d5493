"""A `step` returns outputs with its state, in NumPy, PyTorch and JAX."""

import jax
import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits

ARM = """<mujoco><worldbody><site name="base" pos="1 2 3"/>
<body euler="10 20 30"><joint name="a" axis="0 1 0"/><geom size=".1" pos=".2 0 0" contype="0"/>
  <body pos=".4 0 0"><joint type="ball"/><geom size=".1" pos=".2 0 0" contype="0"/>
    <body pos=".1 .2 0" euler="0 40 0"><site name="tip" pos=".3 0 .1" euler="50 0 20"/></body>
</body></body></worldbody>
<actuator><motor joint="a"/></actuator><sensor><gyro name="gyro" site="tip"/></sensor></mujoco>"""
NAMES = ["site_position", "site_rotation", "sensors"]
CTRL = np.array([[3.0], [-2.0]], np.float32)


@pytest.fixture(scope="module")
def sim(tmp_path_factory):
    (file := tmp_path_factory.mktemp("arm") / "arm.xml").write_text(ARM)
    return sf.Simulator(sf.load(file))


@pytest.fixture
def start(sim):
    return sim.state(2, v=[1, 2, -3, 4])


def test_sites_are_where_mujoco_puts_them(sim, start):
    state, twin = sim.step(start, CTRL, 50, outputs=NAMES), mujoco.MjModel.from_xml_string(ARM)
    data, matrix = mujoco.MjData(twin), np.zeros(9)
    data.qpos[:] = state.q[1]
    mujoco.mj_kinematics(twin, data)
    np.testing.assert_allclose(state.outputs.site_position[1], data.site_xpos, atol=1e-6)
    for rotation, expected in zip(state.outputs.site_rotation[1], data.site_xmat, strict=True):
        mujoco.mju_quat2Mat(matrix, rotation.astype(float))
        np.testing.assert_allclose(matrix, expected, atol=1e-6)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_other_libraries_get_the_tapes_values_and_gradients(sim, start, library):
    def loss(ctrl):
        outputs = sim.step(start, ctrl, 5, outputs=NAMES).outputs
        return outputs.site_position.sum() + outputs.sensors["gyro"].sum(), outputs

    path, tape = sim.record(start, CTRL[None], 5, outputs=NAMES)
    if library == "jax":
        gradient, outputs = jax.jit(jax.grad(loss, has_aux=True))(CTRL)
        positions = outputs.site_position
    else:
        total, outputs = loss(ctrl := torch.tensor(CTRL, requires_grad=True))
        (gradient,), positions = torch.autograd.grad(total, ctrl), outputs.site_position.detach()
    assert_same_bits(positions, path.site_position[0])
    assert_same_bits(gradient, tape.backward(site_position=1, sensors={"gyro": 1}).ctrl[0])
    assert np.asarray(gradient).all()


def test_outputs_pass_through_jit_and_scan(sim, start):
    def advance(state, ctrl):
        state = sim.step(state, ctrl, outputs=NAMES)
        return state.replace(), state

    ctrls = np.stack([CTRL] * 3)
    _, states = jax.lax.scan(advance, start, ctrls)
    path = sim.rollout(start, ctrls, outputs=NAMES)
    assert_same_bits(states.outputs.site_rotation, path.site_rotation)
    assert_same_bits(states.outputs.sensors["gyro"], path.sensors["gyro"])


def test_a_state_has_only_the_outputs_of_the_step_that_made_it(sim, start):
    state = sim.step(start, outputs=iter(NAMES))
    with pytest.raises(AttributeError, match=r"no output 'energy', since .* for site_position"):
        state.outputs.energy  # noqa: B018
    with pytest.raises(KeyError, match=r"no output 'energy', since .* for none"):
        start.outputs["energy"]
    assert state.outputs["site_position"] is state.outputs.site_position
    for other in (start, sim.step(state), state.replace(v=0), state.reset([True, False])):
        assert not vars(other.outputs)


def test_a_flagged_world_has_its_last_sites(sim, start):
    state = sim.step(start, outputs=NAMES)
    with pytest.warns(sf.SurefootWarning, match="world 1"):
        flagged = sim.step(state, [[0], [np.nan]], outputs=NAMES)
    assert_same_bits(flagged.outputs.site_position[1], state.outputs.site_position[1])


@pytest.mark.parametrize("outputs", [["site_positon"], [["energy"]], 3])
def test_a_wrong_output_is_refused(sim, start, outputs):
    with pytest.raises(sf.ArgumentError, match="output"):
        sim.step(start, outputs=outputs)
