"""A fluid's forces, against MuJoCo's, closed forms and finite differences."""

import mujoco
import numpy as np
import pytest

import surefoot as sf
from mjcf_text import TETRAHEDRON

ELLIPSOID = 'fluidshape="ellipsoid"'
SEA = f"""<mujoco>
<option density="900" viscosity="0.3" wind="0.3 -0.2 0.1" timestep="0.002"/>
<default><geom contype="0" conaffinity="0"/></default>
<asset><mesh name="m" {TETRAHEDRON}/></asset>
<worldbody>
  <geom type="box" size="1 1 1" {ELLIPSOID}/>
  <body name="fish" pos="0 0 1" euler="10 20 30"><freejoint/><site name="nose" pos="0.1 0 0"/>
    <geom type="capsule" size="0.04" fromto="0 0 0 0.2 0.1 0.05"/>
    <body name="hump" pos="0 0 0.1">
      <geom size="0.03"/><geom type="box" size=".02 .05 .01" pos=".05 .02 0" euler="20 0 40"/>
    </body>
    <body name="eye" pos="0 0.1 0" euler="5 15 25"><geom size="0.03" euler="30 10 0"/></body>
    <body name="mark" pos="0 0.2 0"><geom size="0.1" mass="0" {ELLIPSOID}/></body>
    <body name="tail" pos="-0.1 0 0"><joint name="tail" axis="0 0.2 1" stiffness="0.5"/>
      <geom type="ellipsoid" size=".08 .01 .05" pos="-.1 0 0" euler="10 0 5" {ELLIPSOID}
            fluidcoef="0.4 0.2 1.1 1.3 0.7"/>
      <geom type="capsule" size=".01 .04" {ELLIPSOID} fluidcoef="0.7"/><geom size="0.02"/>
    </body>
  </body>
  <body name="leaf" pos="1 0 1"><freejoint/>
    <geom type="mesh" mesh="m" {ELLIPSOID}/><geom type="cylinder" size=".05 .02" {ELLIPSOID}/>
    <geom type="box" size=".05 .02 .03" {ELLIPSOID}/><geom size=".03" pos="0 0 .1" {ELLIPSOID}/>
  </body>
  <body name="stone" pos="2 0 1"><freejoint/><geom type="mesh" mesh="m" euler="0 30 0"/></body>
</worldbody>
<actuator><motor joint="tail" gear="0.1"/></actuator>
<sensor><accelerometer name="feel" site="nose"/><force name="pull" site="nose"/></sensor>
</mujoco>"""
MODEL, TWIN = sf.loads(SEA), mujoco.MjModel.from_xml_string(SEA)
SIM = sf.Simulator(MODEL, dtype="float64", tolerance=1e-13)
V = np.random.default_rng(0).uniform(-1.5, 1.5, (3, MODEL.nv))


def test_the_forces_are_mujocos_in_each_worlds_own_fluid():
    density, viscosity = np.array([900, 1.2, 0]), np.array([0.3, 0, 5])
    params = {"fluid_density": density, "fluid_viscosity": viscosity, "fluid_wind": V[:, :3]}
    state = SIM.state(v=V)
    found = SIM.acceleration(state, [0.5], params=params)
    now = SIM.measure(state, [0.5], outputs=["sensors"], params=params)
    twin = mujoco.MjModel.from_xml_string(SEA)
    for k in range(3):
        twin.opt.density, twin.opt.viscosity, twin.opt.wind = density[k], viscosity[k], V[k, :3]
        data = mujoco.MjData(twin)
        data.qvel, data.ctrl = V[k], 0.5
        mujoco.mj_forward(twin, data)
        np.testing.assert_allclose(found[k], data.qacc, rtol=2e-6, atol=1e-6)
        for name in ("feel", "pull"):
            np.testing.assert_allclose(now.sensors[name][k], data.sensor(name).data, rtol=1e-6)


def test_the_motion_is_mujocos_and_of_second_order():
    twin = mujoco.MjModel.from_xml_string(SEA)
    twin.opt.timestep, twin.opt.integrator = 2e-4, mujoco.mjtIntegrator.mjINT_RK4
    data = mujoco.MjData(twin)
    data.qvel, data.ctrl = V[0], 0.5
    mujoco.mj_step(twin, data, 2500)
    errors = []
    for steps in (250, 500):
        sim = sf.Simulator(MODEL, 0.5 / steps, "float64")
        path = sim.rollout(sim.state(v=V[0]), np.full((steps, 1), 0.5))
        errors.append(np.abs(path.q[-1, 0] - data.qpos).max())
    assert errors[0] < 2e-3 * np.abs(data.qpos - twin.qpos0).max() and errors[1] < errors[0] / 3


NAMES = [name for name in sf.PARAMETERS if name.startswith(("fluid_", "ellipsoid_"))]


@pytest.mark.parametrize("name", [*NAMES, "body_mass", "body_com", "body_inertia", "v", "ctrl"])
def test_gradients_equal_finite_differences(name):
    rng = np.random.default_rng(1)
    given = {"v": V, "ctrl": np.full((10, 3, 1), 0.5)} | {n: getattr(MODEL, n) for n in NAMES}
    given |= {n: getattr(MODEL, n) for n in ("body_mass", "body_com", "body_inertia")}
    seed, direction = rng.normal(size=V.shape), given[name] * rng.normal(size=given[name].shape)

    def run(nudge):
        values = given | {name: given[name] + nudge * direction}
        state, ctrls = SIM.state(v=values.pop("v")), values.pop("ctrl")
        return SIM.record(state, ctrls, params=values)

    grads = run(0)[1].backward(final={"v": seed})
    gradient = grads.params[name] if name in sf.PARAMETERS else getattr(grads, name)
    difference = np.sum(seed * (run(1e-6)[0].v[-1] - run(-1e-6)[0].v[-1])) / 2e-6
    assert gradient.shape == given[name].shape
    assert np.sum(gradient * direction) == pytest.approx(difference, rel=1e-5) != 0


def flakes(**fluid):
    """A box and an ellipsoid, each 10 cm wide and 2 mm thick."""
    builder = sf.Builder()
    builder.set_fluid(**fluid)
    for k, name in enumerate(("box", "ellipsoid")):
        builder.add_body(name, position=(k, 0, 0), mass=0.01)
        builder.add_joint(name, "free")
        builder.add_shape(name, "box", (0.05, 0.03, 0.001), group=0, mask=0)
    builder.add_fluid_ellipsoid("ellipsoid", (0.05, 0.03, 0.001))
    return builder


def lightened(model, shares):
    mass, inertia = (np.multiply.outer(shares, x) for x in (model.body_mass, model.body_inertia))
    return {"body_mass": mass, "body_inertia": inertia}


def test_light_flakes_reach_their_terminal_speeds_without_ringing():
    model, shares = flakes(density=1000).build(), np.array([1, 1e-2, 1e-4])
    sim = sf.Simulator(model)
    path = sim.rollout(sim.state(3), np.zeros((100, 0)), params=lightened(model, shares))
    weight, area = 0.01 * 9.81 * shares[:, None], 0.05 * 0.03 * np.array([2, 0.5 * np.pi])
    terminal = np.sqrt(weight / (1000 * area))
    falls = -path.v[:, :, [2, 8]] / terminal
    exact = np.tanh(9.81 * sim.dt * np.arange(1, 101)[:, None, None] / terminal)
    np.testing.assert_allclose(falls[10:], exact[10:], rtol=5e-3)
    assert falls.max() < 1.1


def test_light_flakes_that_are_thrown_into_water_only_lose_energy():
    model = flakes(density=1000, viscosity=1e-3).build().replace(gravity=0)
    sim, rng = sf.Simulator(model, on_failure="raise"), np.random.default_rng(0)
    v = rng.normal(size=(64, 12)) * np.tile(np.repeat([3, 20], 3), 2)
    v[0], v[1] = 0, 1e-20
    params = lightened(model, 10 ** rng.uniform(-3, 0, 64))
    state = sim.state(v=v)
    path, tape = sim.record(state, np.zeros((50, 0)), params=params, outputs=["energy"])
    energy = np.r_[[sim.measure(state, outputs=["energy"], params=params).energy], path.energy]
    assert (energy[1:] <= 1.001 * energy[:-1] + 1e-30).all()
    assert (energy[-1, 2:] < 0.05 * energy[0, 2:]).all()
    assert np.isfinite(tape.backward(final={"q": 1.0}).v).all()


def test_a_dry_model_takes_a_fluid_from_its_parameters():
    wet, dry = flakes(viscosity=2, wind=(1, 0, 0)).build(), flakes().build()
    params = {"fluid_viscosity": 2.0, "fluid_wind": (1, 0, 0)}
    assert dry.replace(**params).digest == wet.digest != dry.digest
    sim = sf.Simulator(dry)
    found = sim.acceleration(sim.state(), params=params)[0, [0, 6]]
    np.testing.assert_allclose(found, 6 * np.pi * 2 * 0.027 / 0.01, rtol=1e-5)  # Stokes's law
    with pytest.raises(sf.ModelError, match="fluid_density must not be negative, but is -1"):
        dry.replace(fluid_density=-1)
    with pytest.raises(sf.SurefootError, match="fluid_density"):
        sim = sf.Simulator(dry, on_failure="raise")
        sim.step(sim.state(2), params={"fluid_density": [1, -1]})


def test_a_fluid_survives_saving_and_merging(tmp_path):
    MODEL.save(tmp_path / "sea.npz")
    assert sf.Model.load(tmp_path / "sea.npz").digest == MODEL.digest
    (tmp_path / "sea.xml").write_text(SEA)
    scene = sf.Builder()
    scene.add_file(tmp_path / "sea.xml", prefix="a/")
    scene.add_builder(flakes(density=1.2))
    model = scene.build()
    assert any("a second fluid" in str(entry) for entry in model.report)
    sim = sf.Simulator(model, dtype="float64")
    found = sim.acceleration(sim.state(v=np.c_[V, np.zeros((3, 12))]), [0.5])
    np.testing.assert_allclose(found[:, :-12], SIM.acceleration(SIM.state(v=V), [0.5]), rtol=1e-9)


def test_an_exported_fluid_acts_alike_in_mujoco(tmp_path):
    MODEL.export(tmp_path / "sea.xml")
    twin = mujoco.MjModel.from_xml_path(str(tmp_path / "sea.xml"))
    data = mujoco.MjData(twin)
    data.qvel, data.ctrl = V[0], 0.5
    mujoco.mj_forward(twin, data)
    np.testing.assert_allclose(data.qacc, SIM.acceleration(SIM.state(v=V), [0.5])[0], rtol=2e-6)
