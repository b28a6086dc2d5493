"""Every kind of actuator and transmission, in files of our own."""

from functools import cache

import mujoco
import numpy as np
import pytest

import surefoot as sf

ARM = """
<site name="ground" pos=".1 -.1 .9" euler="20 -30 10"/>
<site name="rail" pos="-.3 .05 1" zaxis="1 0 .1"/>
<body pos="0 0 1"><joint name="a" axis="0 1 0" range="-100 110" {a}/>
  <geom type="capsule" size=".04" fromto="0 0 0 .3 0 0"/>
  <site name="upper" pos=".15 0 .05" euler="5 10 0"/>
  <body pos=".3 0 0" gravcomp="{lift}"><joint name="b" axis="0 1 .3" range="-120 100" {b}/>
    <geom type="capsule" size=".04" fromto="0 0 0 .25 0 0"/><site name="lower" pos=".1 0 .05"/>
    <body pos=".25 0 0"><joint name="c" type="ball"/>
      <geom type="box" size=".1 .12 .08" pos=".05 0 0"/>
      <site name="hand" pos=".05 .02 0" euler="10 20 30"/></body></body></body>
<body pos="0 1 1" euler="10 0 20"><freejoint name="f"/><geom type="box" size=".2 .15 .05"/>
  <site name="rotor" pos=".1 .1 .02" euler="5 -8 0"/></body>
"""
TENDONS = """
<fixed name="both" {cap}><joint joint="a" coef=".5"/><joint joint="b" coef="-.8"/></fixed>
<spatial name="cord"><site site="ground"/><site site="upper"/><site site="lower"/></spatial>
"""
PLUGIN = """<extension><plugin plugin="mujoco.pid"><instance name="shared">
<config key="kp" value="9"/>
<config key="ki" value="30"/><config key="kd" value=".5"/><config key="imax" value="1"/>
<config key="slewmax" value="3"/></instance></plugin></extension>"""


def file(actuators, timestep=2e-4, a="", b="", cap="", lift=0, more=""):
    return f"""<mujoco>{PLUGIN * ("plugin" in actuators)}{more}
    <option timestep="{timestep}" gravity="0 0 -1" integrator="implicit">
    <flag contact="disable"/></option>
    <default><joint damping=".05" solreflimit=".02 1"/></default>
    <worldbody>{ARM.format(a=a, b=b, lift=lift)}</worldbody>
    <tendon>{TENDONS.format(cap=cap)}</tendon><actuator>{actuators}</actuator></mujoco>"""


FILES = {
    "transmissions": file("""
        <motor site="rotor" gear="1 0 8 0 .1 -.3"/>
        <motor site="hand" gear="0 2 1 .1 0 0"/>
        <position site="hand" refsite="ground" gear=".2 1 .5 0 0 0" kp="3" dampratio=".5"/>
        <position site="hand" refsite="upper" gear="0 0 0 .2 .3 .6" kp=".4" kv=".05"/>
        <intvelocity site="rotor" refsite="lower" gear="1 0 0 0 .5 0" kp="1"/>
        <position cranksite="upper" slidersite="rail" cranklength=".5" kp="9" gear="2"/>
        <motor cranksite="lower" slidersite="rail" cranklength=".001"/>
        <position joint="c" gear=".5 .4 -.3" kp=".5" kv=".02"/>
        <position jointinparent="c" gear="0 1 0" kp=".3"/>
        <velocity joint="f" gear="1 2 0 0 .2 .1"/>
        <motor jointinparent="f" gear="0 0 1 .3 0 0"/>
        <motor tendon="cord" gear="-3" damping=".2 .1" armature=".05"/>"""),
    "muscles": file("""
        <muscle tendon="cord" lengthrange=".3 .6" force="30"/>
        <muscle tendon="both" lengthrange="-1 1.2" scale="20" tausmooth=".4" gear="1.5"/>
        <muscle joint="a" lengthrange="-.5 .1" force="2" range=".6 1.2" timeconst=".03 .08"
          lmin=".4" lmax="1.8" vmax="3" fpmax=".7" fvmax="1.5" forcerange="-3 0"/>
        <general joint="b" gear="-1" lengthrange="-1 .2" dyntype="muscle" gaintype="muscle"
          biastype="muscle" dynprm=".02 .05" actearly="true" gainprm=".7 1.1 1 200 .5 1.6 4 1.3 1.2"
          biasprm=".8 1.2 .5 200 .5 1.9 1.5 1 1.2"/>
        <general joint="c" gear=".1 0 0" dyntype="muscle" dynprm=".01 .04"/>"""),
    "controllers": file("""
        <pid joint="a" kp="4" dampratio=".6" ki="9" imax=".3" slewmax="2" input="pos vel ff"
          posrange="-.6 .6" ffrange="-.3 .5"/>
        <pid tendon="both" kv=".3" input="vel ff" velrange="-.5 .5" gear="2"/>
        <pid joint="c" gear="0 .6 .8" kp=".3" ki="1" kv=".02"/>
        <plugin joint="b" instance="shared" actdim="2" gear=".5"/>
        <plugin tendon="cord" plugin="mujoco.pid" dyntype="filter" dynprm=".1" actdim="2">
          <config key="kp" value="9"/><config key="ki" value="20"/><config key="kd" value="1"/>
        </plugin>
        <orientation joint="c" kp=".6" dampratio=".7"/>
        <orientation site="rotor" refsite="hand" kp=".3" kv=".05" input="quat"/>
        <general joint="c" gaintype="so3" biastype="so3" dyntype="integrator" gainprm=".2"
          biasprm="0 -.2 -.01"/>
        <general joint="a" dyntype="filterexact" dynprm=".01" actearly="true"/>
        <general joint="b" dyntype="filter" dynprm=".02" actearly="true" gainprm=".3"/>"""),
    "motors": file("""
        <dcmotor joint="a" nominal="2 1.5 8" damping=".02" cogging=".1 6 .3"/>
        <dcmotor joint="b" resistance="2" motorconst=".3 .4" gear="2" inductance=".02"
          saturation="0 2 90" thermal="4 0 .3 .04 20 25" lugre="20 .1 .05 .08 .4"
          input="pos vel ff voltage" controller="2 3 .1 4 .5 2.5" ctrlrange="-.9 .9"/>
        <dcmotor tendon="cord" resistance="1" motorconst="2" input="vel" controller="0 0 3"
          thermal="2 .1 0 .01 20 30"/>"""),
    "limits": file(
        """<position joint="a" kp="9" kv=".4"/><motor joint="a"/>
        <position tendon="both" kp="3" kv=".1" forcerange="-.9 .9"/><motor tendon="both" gear="-2"/>
        <motor site="hand" gear="0 0 1 0 0 0"/><muscle tendon="cord" lengthrange=".3 .6" force="9"/>
        <orientation joint="c" kp="1" kv=".05" forcerange="0 .4"/>""",
        a='actuatorfrcrange="-1 1.5"',
        b='actuatorfrcrange="-.9 .6" actuatorgravcomp="true"',
        cap='actuatorfrcrange="-.5 .7"',
        lift=2,
    ),
    "delays": file("""
        <position joint="a" kp="5" kv=".5" delay=".03" nsample="150" ctrlrange="-.5 .5"/>
        <motor joint="b" delay=".0041" nsample="30" interp="linear"/>
        <pid joint="c" gear="1 0 0" kp=".5" kv=".1" ki="1" delay=".0101" nsample="60"/>
        <motor joint="b" group="2" forcerange=".1 1"/>
        <muscle joint="b" group="2" lengthrange="-1 1"/>""",
        more='<option actuatorgroupdisable="2"/>',
    ),
}  # fmt: skip
pytestmark = pytest.mark.parametrize("name", FILES)


@cache
def engines(name):
    model = sf.loads(FILES[name])
    return sf.Simulator(model, dtype="float64"), mujoco.MjModel.from_xml_string(FILES[name])


def random_state(twin, rng, size=1.0):
    data = mujoco.MjData(twin)
    mujoco.mj_integratePos(twin, data.qpos, rng.uniform(-size, size, twin.nv), 1.0)
    data.qvel, data.ctrl = rng.uniform(-2, 2, twin.nv) * size, rng.uniform(-1, 1, twin.nu)
    data.act, data.time = rng.uniform(-0.2, 0.25, twin.na) * size, 1.0
    return data


def ours(sim, data):
    return sim.state(
        q=data.qpos, v=data.qvel, act=np.r_[data.act, np.zeros(sim.model.na - len(data.act))]
    )


def test_forces_equal_mujocos(name):
    (sim, twin), rng = engines(name), np.random.default_rng(0)
    is_output = np.array(sim.model.actuator_types) != "input"
    for _ in range(40):
        mujoco.mj_forward(twin, data := random_state(twin, rng))
        now = sim.measure(ours(sim, data), data.ctrl, outputs=["actuator_force", "acceleration"])
        np.testing.assert_allclose(
            now.actuator_force[0, is_output], data.actuator_force, 1e-6, 1e-9
        )
        np.testing.assert_allclose(now.acceleration[0], data.qacc, 1e-6, 1e-7)


@pytest.mark.parametrize("steps", [100, 10])
def test_motion_equals_mujocos(name, steps):
    """Also with steps ten times as long as the file's."""
    (sim, twin), rng = engines(name), np.random.default_rng(1)
    sim = sf.Simulator(sim.model, dt=0.02 / steps, dtype="float64")
    for _ in range(3):
        ctrls = np.repeat(rng.uniform(-1, 1, (5, twin.nu)), 5, axis=0)
        data, expected = mujoco.MjData(twin), []
        for data.ctrl in ctrls:
            mujoco.mj_step(twin, data, 100)
            expected.append(np.r_[data.qpos, data.act])
        path = sim.rollout(sim.state(), ctrls, steps)
        (q, act), size = np.hsplit(np.array(expected), [twin.nq]), np.abs(data.qpos - twin.qpos0)
        assert np.abs(path.q[:, 0] - q)[:, :6].max() < 0.03 * np.abs(q - twin.qpos0)[:, :6].max()
        assert np.abs(path.q[:, 0] - q).max() < 0.03 * size.max()
        largest = np.abs(act).max(axis=0)
        assert (np.abs(path.act[:, 0, : twin.na] - act) < 0.05 * largest + 1e-12).all()


@pytest.mark.slow
def test_gradients_equal_finite_differences(name):
    (sim, twin), rng = engines(name), np.random.default_rng(2)
    model = sim.model.replace(actuator_delay=0.93 * sim.model.actuator_delay)
    sim = sf.Simulator(model, dt=0.002, dtype="float64")
    start, ctrls = ours(sim, random_state(twin, rng, 0.5)), rng.uniform(-1, 1, (8, twin.nu))
    names = [
        n for n in sf.PARAMETERS if n.startswith(("muscle_", "dcmotor_", "actuator_", "site_"))
    ]
    # The zeros of these are at a kink. test_curves_and_backlash.py has the last.
    names = sorted({*names} - {"actuator_gain", "actuator_bias", "actuator_backlash"})
    params = {n: x for n in names if (x := getattr(model, n)).size and np.isfinite(x).all()}
    report = sf.check_gradients(
        sim, start, ctrls, 3, params=params, outputs=["actuator_force"], verbose=False
    )
    assert report.ok, str(report)


@pytest.mark.slow
def test_wild_controls_at_long_steps_stay_finite_in_float32(name):
    model, rng = engines(name)[0].model, np.random.default_rng(3)
    sim = sf.Simulator(model, dt=0.01, on_failure="raise")
    ctrls = rng.uniform(-3, 3, (30, 16, model.nu)) * (rng.random((30, 16, 1)) > 0.2)
    path, tape = sim.record(sim.state(16), ctrls, 3)
    assert np.isfinite(path.act).all() and np.isfinite(tape.backward(q=1.0).ctrl).all()


def test_it_survives_saving_and_merging(name, tmp_path):
    model = engines(name)[0].model
    model.save(tmp_path / "model.npz")
    assert sf.Model.load(tmp_path / "model.npz").digest == model.digest
    (tmp_path / "robot.xml").write_text(FILES[name])
    builder = sf.Builder(gravity=model.gravity)
    for prefix in ("left_", "right_"):
        builder.add_file(tmp_path / "robot.xml", prefix=prefix)
    both, ctrl = sf.Simulator(builder.build(), dtype="float64"), np.linspace(-1, 1, model.nu)
    alone = engines(name)[0].step(engines(name)[0].state(), ctrl, 200)
    found = both.step(both.state(), np.r_[0 * ctrl, ctrl], 200)
    np.testing.assert_allclose(found.q[:, model.nq :], alone.q, atol=1e-7)


@pytest.mark.slow
def test_a_gpu_gives_the_same_bits(name, gpu):
    model = engines(name)[0].model
    ctrls = np.random.default_rng(4).uniform(-1, 1, (4, 3, model.nu))

    def run(device):
        sim = sf.Simulator(model, dt=0.002, device=device)
        path, tape = sim.record(sim.state(3), ctrls, 5)
        return path.q, path.act, tape.backward(final={"q": 1.0}).ctrl

    for found, expected in zip(run(gpu), run("cpu"), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
def test_forward_mode_agrees_with_reverse_mode(name):
    (sim, twin), rng = engines(name), np.random.default_rng(5)
    start, ctrl = ours(sim, random_state(twin, rng, 0.5)), rng.uniform(-1, 1, twin.nu)
    by_ctrl = sim.linearize(start, ctrl, 200)[1][0, twin.nv :].sum(axis=0)
    gradients = sim.record(start, ctrl[None], 200)[1].backward(final={"v": 1.0, "act": 1.0})
    np.testing.assert_allclose(by_ctrl, gradients.ctrl.ravel(), 1e-6, 1e-9)
