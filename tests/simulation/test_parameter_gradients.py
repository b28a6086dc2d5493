"""Every parameter against every output, by central differences in float64."""

import numpy as np
import pytest

import surefoot as sf
from machines import machine
from robots import menagerie
from shapes import add_loose
from surefoot.physics import outputs
from surfaces import OF_SURFACES

OUTPUTS = [name for name in outputs.OUTPUTS if name not in ("vertex_position", "soil_height")]
# The size of a nudge, in the parameter's own unit.
NUDGES = {
    "gravity": 1e-5,
    "body_offset": 1e-7,
    "body_orientation": 1e-6,
    "body_mass": 1e-6,
    "body_com": 1e-7,
    "body_inertia": 2e-7,
    "joint_damping": 2e-5,
    "joint_armature": 2e-7,
    "joint_friction": 5e-5,
    "joint_stiffness": 1e-4,
    "joint_rest": 1e-5,
    "joint_lower": 1e-6,
    "joint_upper": 1e-6,
    "joint_limit_stiffness": 1e-3,
    "actuator_kp": 5e-4,
    "actuator_kd": 1e-5,
    "actuator_effort": 1e-4,
    "actuator_velocity_limit": 1e-5,
    "shape_offset": 1e-7,
    "shape_orientation": 1e-6,
    "shape_size": 1e-7,
    "shape_friction": 1e-6,
    "shape_stiffness": 1e-2,
    "shape_dissipation": 1e-5,
}
# The same for those that the menagerie has no use for.
TOY_NUDGES = {
    "shape_restitution": 5e-2,  # so large, because the stiffness of an impact magnifies rounding
    "spring_stiffness": 1e-3,
    "spring_damping": 1e-4,
    "spring_length": 1e-5,
}
MACHINE_NUDGES = {
    "body_gravity_compensation": 1e-4,
    "actuator_gear": 1e-4,
    "actuator_gain": 1e-4,
    "actuator_bias": 1e-4,
    "actuator_time_constant": 1e-5,
    "shape_torsional_friction": 1e-6,
    "shape_rolling_friction": 1e-6,
    "pair_friction": 1e-6,
    "term_coefficient": 1e-5,
    "tendon_damping": 1e-4,
    "tendon_friction": 1e-4,
    "tendon_stiffness": 1e-2,
    "tendon_stiffness_polynomial": 1e-2,
    "tendon_rest": 1e-4,
    "tendon_lower": 1e-5,
    "tendon_upper": 5e-5,
    "tendon_limit_stiffness": 1e-1,
    "constraint_stiffness": 1e-2,
    "constraint_first_anchor": 1e-6,
    "constraint_second_anchor": 1e-6,
    "site_offset": 1e-5,
    "site_orientation": 1e-5,
}
OF_SITES = {"site_offset": "site_position", "site_orientation": "site_rotation"}  # the machine's
FIRST = ["q", "v", "body_position", "body_rotation", "energy", "contact_force", "contact_torque"]
FIRST += ["actuator_force", "joint_force"]  # the nudges suit the seeds that these draw
SMOOTH = [
    *FIRST,
    *(n for n in OUTPUTS if n not in (*FIRST, "parts", "sensors") and "site" not in n),
]
OF_MOTION = [n for n in SMOOTH if "jacobian" not in n and n not in ("mass_matrix", "bias")]
MODEL, WORLDS = menagerie(), 3
MODEL = MODEL.replace(actuator_kp=MODEL.actuator_kp.clip(min=1))  # so that no nudge is negative
# These three change nothing in these models. tests/physics/collision/test_variants.py has them.
PARAMETERS = sf.PARAMETERS.keys() - {
    "shape_geometry",
    "shape_default_stiffness",
    "shape_inverse_mass",
}
# tests/physics/forces/test_tendons.py has those of spatial and slack tendons.
PARAMETERS -= {name for name in PARAMETERS if name.startswith(("span_", "wrap_", "tendon_slack"))}
PARAMETERS -= {"joint_spring_yield", "tendon_spring_yield"}  # test_plasticity.py has these
PARAMETERS -= {*OF_SURFACES}  # tests/physics/forces/test_surfaces.py has those
PARAMETERS -= {"sensor_magnetic", "sensor_delay"}  # tests/physics/sensors has these
# tests/physics/actuators has those of the rarer actuators.
PARAMETERS -= {"actuator_ki", "actuator_delay", "actuator_deactivation_time"}
PARAMETERS -= {"actuator_backlash", "actuator_corner_speed"}
PARAMETERS -= {name for name in PARAMETERS if name.startswith(("muscle_", "dcmotor_"))}
# These are in tests/physics/forces/test_fluids.py.
PARAMETERS -= {name for name in PARAMETERS if name.startswith(("fluid_", "ellipsoid_"))}
# These are in tests/physics/deformable, as are their two outputs.
PARAMETERS -= {name for name in PARAMETERS if name.startswith(("deformable_", "soil_"))}
# A parameter without a row gets this nudge, on the first of the three models that has any of it.
for name in sorted(PARAMETERS - {*NUDGES, *TOY_NUDGES, *MACHINE_NUDGES}):
    elsewhere = TOY_NUDGES if name.startswith("spring_") else MACHINE_NUDGES
    (NUDGES if getattr(MODEL, name).size else elsewhere)[name] = 1e-5
TOLERANCE = 1e-13  # or a difference over so small a nudge would see the solver's error
SIM = sf.Simulator(MODEL, dtype="float64", tolerance=TOLERANCE)

rng = np.random.default_rng(3)
velocities = 0.5 * rng.normal(size=(WORLDS, MODEL.nv))
velocities[:, 6:8] = [[3, -1], [-3, 1], [2, 1]]  # into the stops, at either end
velocities[:, 9] = 0.97  # where a motor's drive fades
STATE = SIM.state(v=velocities)
CTRLS = rng.uniform(0.2, 1, (4, WORLDS, MODEL.nu))
FORCES = 0.3 * rng.normal(size=(4, WORLDS, MODEL.nbody, 6))


def record(params=None, forces=FORCES):
    return SIM.record(STATE, CTRLS, 3, params=params, forces=forces, outputs=OUTPUTS)


def assert_matches_differences(run, value, nudge, gradient_of, outputs=SMOOTH):
    rng = np.random.default_rng(0)
    direction = rng.normal(size=np.shape(value))
    path, tape = run(value)
    stencil = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}  # of fourth order
    nudged = {step: run(value + step * nudge * direction)[0] for step in stencil}

    def read(path, output):
        value = getattr(path, output)
        if output == "sensors":
            return np.dstack([each.reshape(*each.shape[:2], -1) for each in value.values()])
        return value

    for output in outputs:
        given = seed = rng.normal(size=read(path, output).shape)
        if output == "sensors":
            ends = np.cumsum([each[0, 0].size for each in path.sensors.values()])
            pieces = zip(path.sensors.items(), np.split(seed, ends[:-1], axis=2), strict=True)
            given = {name: piece.reshape(like.shape) for (name, like), piece in pieces}
        gradient = gradient_of(tape.backward(**{output: given}))
        rises = {step: read(nudged[step], output) - read(path, output) for step in stencil}
        difference = sum(stencil[step] * np.sum(seed * rises[step]) for step in stencil) / nudge
        assert gradient.shape == np.shape(value) and difference != 0
        assert np.sum(gradient * direction) == pytest.approx(difference, rel=1e-5, abs=0), output


def test_every_parameter_has_a_row():
    assert NUDGES.keys() | TOY_NUDGES.keys() | MACHINE_NUDGES.keys() == PARAMETERS


@pytest.mark.parametrize("per_world", [False, True])
@pytest.mark.parametrize("name", NUDGES)
def test_a_parameter_against_every_output(name, per_world):
    value = getattr(MODEL, name)
    if per_world:
        value = np.multiply.outer([0.99, 1, 1.01], value)
    assert_matches_differences(
        lambda value: record({name: value}), value, NUDGES[name], lambda grads: grads.params[name]
    )


def toy():
    """A spinning ball and a driven bead on springs. Both hit the ground."""
    builder, material = sf.Builder(gravity=(0, 0, 0)), {"restitution": 0.6, "friction": 0.1}
    builder.add_ground(**material)
    add_loose(builder, "sphere", (0, 0, 0.1), **material)
    builder.add_particle("bead", (0.5, 0, 0.1), radius=0.05, **material)
    builder.add_spring(
        "world", "sphere0", 20.0, damping=0.5, length=0.2, anchors=[(0, 0.4, 0.1), (0, 0.02, 0)]
    )
    builder.add_spring("sphere0", "bead", 30.0, damping=0.3, length=0.4)
    builder.add_actuator("bead", "velocity", dof=0, kd=2.0)
    return builder.build()


@pytest.mark.parametrize("per_world", [False, True])
@pytest.mark.parametrize("name", TOY_NUDGES)
def test_a_parameter_of_springs_or_bounces_against_every_output(name, per_world):
    sim = sf.Simulator(toy(), dtype="float64", tolerance=TOLERANCE)
    state = sim.state(WORLDS, v=[1, 0.5, -1.5, 1, 2, 3, -1, 0.3, -1.3])
    value, dull = getattr(sim.model, name), {"shape_restitution": 0.0}
    if per_world:
        value = np.multiply.outer([0.99, 1, 1.01], value)
    assert_matches_differences(
        lambda value: sim.record(
            state, np.ones((4, 1)), 3, params=dull | {name: value}, outputs=OUTPUTS
        ),
        value,
        TOY_NUDGES[name],
        lambda grads: grads.params[name],
        OF_MOTION,  # a ball's other outputs are constant
    )


@pytest.fixture(scope="module")
def machine_sim():
    return sf.Simulator(machine(), dtype="float64", tolerance=TOLERANCE)


@pytest.mark.parametrize("per_world", [False, True])
@pytest.mark.parametrize(
    "name", [*MACHINE_NUDGES, "gravity", "body_mass", "body_com", "body_inertia", "body_offset"]
)
@pytest.mark.slow
def test_a_parameter_of_a_machine_against_every_output(machine_sim, name, per_world):
    sim, value = machine_sim, getattr(machine_sim.model, name)
    v = 0.3 * np.random.default_rng(0).normal(size=(WORLDS, sim.model.nv))
    v[:, sim.model.term_dof[0]] = [2, -2, 1]  # into the tendon's stops, at either end
    if per_world:
        value = np.multiply.outer([0.99, 1, 1.01], value)
    assert_matches_differences(
        lambda value: sim.record(sim.state(v=v), CTRLS, 3, params={name: value}, outputs=OUTPUTS),
        value,
        (NUDGES | MACHINE_NUDGES)[name],
        lambda grads: grads.params[name],
        ["sensors", *([OF_SITES[name]] if name in OF_SITES else [*SMOOTH, *OF_SITES.values()])],
    )


@pytest.mark.parametrize("forces", [FORCES, FORCES[:, 0]])
def test_external_forces_against_every_output(forces):
    assert_matches_differences(lambda value: record(forces=value), forces, 1e-6, lambda g: g.forces)


def test_a_scalar_override_has_a_scalar_gradient():
    assert_matches_differences(
        lambda value: record({"shape_friction": value}),
        0.5,
        1e-6,
        lambda g: g.params["shape_friction"],
    )


def test_inertia_gradients_are_symmetric_and_fixed_links_have_their_own():
    params = {"body_inertia": MODEL.body_inertia, "body_mass": MODEL.body_mass}
    grads = record(params)[1].backward(v=1).params
    assert (grads["body_inertia"] == grads["body_inertia"].mT).all()
    arm, load = (grads["body_mass"][MODEL.body_names.index(name)] for name in ("arm", "load"))
    assert 0 != arm != load != 0


@pytest.mark.parametrize("name", ["joint_damping", "joint_friction", "joint_stiffness"])
def test_a_parameter_that_is_zero_in_the_model_still_has_a_gradient(name):
    sim = sf.Simulator(sf.load("cartpole"), dtype="float64")
    state = sim.state(q=[0.1, 1], v=[0.5, 1])
    tape = sim.record(state, np.zeros((9, 2)), params={name: 0.0})[1]
    ahead, behind = (sim.step(state, substeps=9, params={name: x}).v.sum() for x in (1e-6, -1e-6))
    assert tape.backward(final={"v": 1}).params[name] == pytest.approx(
        (ahead - behind) / 2e-6, rel=1e-6
    )
