"""The calls about one instant that have names of their own, and `linearize` with outputs."""

import jax
import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf
from instants import MODEL, TWIN, flying, forwarded, landed, simulator
from surefoot import ops
from surefoot.simulation.queries import evaluation, rigid_body

SIM = simulator()
CALLS = {
    "body_poses": lambda state, x, **more: SIM.body_poses(state, **more),
    "mass_matrix": lambda state, x, **more: SIM.mass_matrix(state, **more),
    "body_jacobian": lambda state, x, **more: SIM.body_jacobian(state, "hand", x[:3], **more),
    "inverse_dynamics": SIM.inverse_dynamics,
    "acceleration": lambda state, x, **more: SIM.acceleration(state, x[:3], **more),
    "contact forces": lambda state, x, **more: SIM.contacts(state, x[:3], **more).force,
    "contact points": lambda state, x, **more: SIM.contacts(state, size=30, **more).position,
}


@pytest.mark.parametrize("name", CALLS)
def test_its_gradient_equals_finite_differences(name):
    state, rng = landed() if "contact" in name else flying(2)[0], np.random.default_rng(0)
    given = {"q": state.q, "v": state.v, "x": rng.normal(size=MODEL.nv), "com": MODEL.body_com}

    def call(q, v, x, com):
        return CALLS[name](state.replace(q=q, v=v), x, params={"body_com": com})

    leaves = {name: torch.tensor(x, requires_grad=True) for name, x in given.items()}
    seed = rng.normal(size=(result := call(**leaves)).shape)
    (result * torch.tensor(seed)).sum().backward()
    for key, value in given.items():
        nudge = (1e-8 if "contact" in name else 1e-6) * rng.normal(size=value.shape)
        ahead, behind = (call(**given | {key: value + sign * nudge}) for sign in (1, -1))
        found = 0 if leaves[key].grad is None else np.sum(leaves[key].grad.numpy() * nudge)
        assert found == pytest.approx(np.sum(seed * (ahead - behind)) / 2, 2e-4, 1e-10), key


def test_the_tangent_of_the_acceleration_is_the_transpose_of_its_gradient():
    (state, ctrl), rng = flying(), np.random.default_rng(0)
    params = {"body_mass": MODEL.body_mass}
    given, _ = evaluation.check_inputs(SIM.engine, state, params, ("ctrl", ctrl, (MODEL.nu,)))
    question = evaluation.Evaluation(SIM.engine, rigid_body.SmoothAcceleration(), (MODEL.nv,))
    tangents = {
        n: rng.normal(size=given[n].shape) for n in ("q", "v", "vector", "params.body_mass")
    }
    (pushed,) = question.push_forward(given, tangents).values()
    pulled = question.pull_back(given, {evaluation.ANSWER: (seed := rng.normal(size=pushed.shape))})
    assert np.sum(seed * pushed) == pytest.approx(
        sum(np.sum(pulled[n] * x) for n, x in tangents.items())
    )


def test_contact_forces_add_up_to_each_bodys_force_and_torque():
    state, ctrl = landed(), [0.3, 1.0, 0.1]
    contacts = SIM.contacts(state, ctrl)
    now = SIM.measure(state, ctrl, outputs=["contact_force", "contact_torque", "body_position"])
    forces, torques = np.zeros((2, 2, MODEL.nbody, 3))
    for bodies, sign in zip(MODEL.shape_body[contacts.shapes].T, (-1, 1), strict=True):
        arms = contacts.position - now.body_position[contacts.world, bodies]
        np.add.at(forces, (contacts.world, bodies), sign * contacts.force)
        np.add.at(torques, (contacts.world, bodies), sign * np.cross(arms, contacts.force))
    assert np.abs(now.contact_force[:, [0, 1, -1], 2]).min() > 10
    np.testing.assert_allclose(forces, now.contact_force, atol=1e-9)
    np.testing.assert_allclose(torques, now.contact_torque, atol=1e-9)
    pressing = np.sum(contacts.force * contacts.normal, axis=1)
    sliding = np.linalg.norm(contacts.force - pressing[:, None] * contacts.normal, axis=1)
    assert (sliding <= pressing + 1e-9).all() and np.isclose(sliding, pressing)[pressing > 1].any()


def test_contact_forces_follow_the_controller_the_force_field_and_external_forces():
    model = sf.loads("""<mujoco><worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 .1">
        <joint name="lift" type="slide"/><geom size=".1" mass="1"/></body></worldbody>
        <actuator><motor joint="lift"/></actuator></mujoco>""")
    sim = sf.Simulator(
        model,
        dtype="float64",
        controller=lambda world: -world.params["gain"] * world.ctrl,
        force_field=lambda world, body: [0, 0, -world.time],
        user_params={"gain": 2.0},
    )
    forces, gain = np.outer([0, 1], [0, 0, -3, 0, 0, 0]), torch.tensor(2.0, requires_grad=True)
    state = sim.rollout(sim.state(), [[10.0]] * 500, forces=[forces] * 500).final
    inputs = {"forces": forces, "params": {"gain": gain}}
    found = sim.contacts(state, [10.0], **inputs).force
    total = sim.measure(state, [10.0], outputs="contact_force", **inputs).contact_force[:, 1]
    assert found[0, 2].item() == pytest.approx(9.81 + 20 + 1 + 3, abs=0.01)
    torch.testing.assert_close(found, total)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), gain) for x in (found, total)))
    with pytest.raises(sf.ArgumentError, match="give size="):
        torch.vmap(lambda ctrl: sim.contacts(state, ctrl).force)(torch.ones(2, 1))


def test_each_foot_of_a_stool_bears_what_it_does_in_mujoco():
    feet = "".join(f'<geom size=".02" pos="{at} -.1"/>' for at in (".2 0", "-.1 .15", "-.1 -.15"))
    text = f"""<mujoco><worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 .12"><freejoint/>
        <geom type="box" size=".1 .1 .02" pos=".03 .04 0"/>{feet}</body></worldbody></mujoco>"""
    sim, twin = sf.Simulator(sf.loads(text)), mujoco.MjModel.from_xml_string(text)
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 2000)
    expected = np.zeros((3, 6))
    for k, contact in enumerate(data.contact):
        mujoco.mj_contactForce(twin, data, k, expected[contact.geom2 - 2])
    found = sim.contacts(sim.step(sim.state(), None, 2000))
    assert found.shapes.tolist() == [[0, 2], [0, 3], [0, 4]]
    np.testing.assert_allclose(found.force[:, 2], expected[:, 0], rtol=0.002)


def test_under_jit_contacts_take_a_size_and_too_small_a_one_is_an_error():
    sim, state = simulator("float32"), landed()
    state = sf.State.concatenate([sim.state(), sim.state(q=state.q, v=state.v)])
    listed, padded = sim.contacts(state), jax.jit(lambda s: sim.contacts(s, size=30))(state)
    is_used = np.asarray(padded.world) >= 0
    assert not is_used[0].any() and not padded.force[~is_used].any()
    assert all(np.array_equal(a, b[is_used]) for a, b in zip(listed, padded, strict=True))
    with pytest.raises(sf.ArgumentError, match="size is 2, but a world has"):
        sim.contacts(state, size=2)
    with pytest.raises(sf.ArgumentError, match="give size="):
        jax.jit(sim.contacts)(state)
    with pytest.raises(sf.ArgumentError, match="give a margin as margin="):
        sim.contacts(state, 0.01)


def test_the_jacobians_of_the_sensors_equal_those_of_mjd_transition_fd():
    (state, ctrl), n = flying(), 2 * MODEL.nv + MODEL.na
    a, _, c, d = SIM.linearize(state, ctrl, 0, outputs=["sensors", "site_position:tcp"])
    jacobian = SIM.measure(state, outputs="site_jacobian:tcp")["site_jacobian:tcp"]
    np.testing.assert_allclose(c["site_position:tcp"][..., : MODEL.nv], jacobian[:, :3], atol=1e-12)
    np.testing.assert_allclose(a, [np.eye(n)] * 3, atol=1e-12)
    expected = np.zeros((TWIN.nsensordata, n)), np.zeros((TWIN.nsensordata, MODEL.nu))
    mujoco.mjd_transitionFD(TWIN, forwarded(state, ctrl, 2), 1e-6, True, None, None, *expected)
    for ours, theirs in zip((c, d), expected, strict=True):
        rows = [
            ours["sensors"][name][2].reshape(-1, theirs.shape[1]) for name in MODEL.sensor_names
        ]
        np.testing.assert_allclose(np.concatenate(rows), theirs, atol=1e-4)  # its noise


def test_the_jacobians_of_a_step_with_contact_equal_the_tapes_and_are_each_worlds_own():
    state, ctrl, name, nv = landed(), np.ones((2, 3)), "contact_force:cube:base", MODEL.nv
    a, b, c, d = SIM.linearize(state, ctrl, 3, outputs=[name])
    path, tape = SIM.record(state, ctrl[None], 3, outputs=[name])
    for seeds, by_state, by_ctrl in (
        ({name: 1.0}, c[name].sum(axis=1), d[name].sum(axis=1)),
        ({"v": 1.0}, a[:, nv : 2 * nv].sum(axis=1), b[:, nv : 2 * nv].sum(axis=1)),
    ):
        grads = tape.backward(**seeds)
        np.testing.assert_allclose(by_state[:, nv:], np.c_[grads.v, grads.act], 1e-6, 1e-7)
        np.testing.assert_allclose(by_ctrl, grads.ctrl[0], 1e-6, 1e-7)
    for worlds in ([1], [1, 0, 0] * 7):
        alone = SIM.linearize(state[worlds], ctrl[0], 3, outputs=[name])
        assert np.array_equal(alone.A[0], a[1]) and np.array_equal(alone.D[name][0], d[name][1])
    assert path[name].any()


def test_linearize_works_under_jit_and_has_no_gradient_of_its_own():
    sim = sf.Simulator(sf.load("cartpole"))
    state = sim.state(q=[[0, 1.0], [0, 2.0]])
    assert np.array_equal(jax.jit(jax.vmap(sim.linearize))(state).A, sim.linearize(state).A)
    a, _ = sim.linearize(state, torch.ones(2, requires_grad=True))
    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        a.sum().backward()


def test_solve_needs_no_pivot():
    rng = np.random.default_rng(0)
    matrix, right = rng.normal(size=(5, 5)) * (1 - np.eye(5)), rng.normal(size=(5, 2))
    np.testing.assert_allclose(ops.solve(matrix, right), np.linalg.solve(matrix, right))
    with pytest.raises(sf.ArgumentError, match=r"not \(5, 5\) and \(2,\)"):
        ops.solve(matrix, right[0])
