"""`Simulator.measure`, outputs by name, and `world.measure` in compiled functions."""

import jax
import mujoco
import numpy as np
import pytest
import torch

import surefoot as sf
from instants import MODEL, TWIN, flying, forwarded, landed, simulator
from surefoot import envs, ops
from surefoot.physics.outputs import OUTPUTS

SIM = simulator()
PICKED = [
    "site_jacobian:tcp",
    "body_velocity:robot:tool",
    "com:upper",
    "com_jacobian:upper",
    "com_velocity:upper",
    "contact_force:cube:base",
    "contact_force:hull:die",
    "contact_force:floor",
    "contact_torque:cube",
]
ALL = [*(x for x in OUTPUTS if x not in ("vertex_position", "soil_height")), *PICKED]


def mujoco_values(data):
    def jacobians(function, count):
        found = np.zeros((count, 6, TWIN.nv))
        for k in range(count):
            function(TWIN, data, found[k, :3], found[k, 3:], k)
        return found

    def of_com(body):
        mujoco.mj_jacSubtreeCom(TWIN, data, found := np.zeros((3, TWIN.nv)), body)
        return found

    bodies = jacobians(mujoco.mj_jacBody, TWIN.nbody)
    sites, upper = jacobians(mujoco.mj_jacSite, TWIN.nsite), TWIN.body("upper").id
    mass = np.zeros((TWIN.nv, TWIN.nv))
    for row, unit in zip(mass, np.eye(TWIN.nv), strict=True):
        mujoco.mj_mulM(TWIN, data, row, unit)
    return {
        "body_position": data.xpos,
        "body_rotation": data.xquat,
        "body_jacobian": bodies,
        "body_velocity": bodies @ data.qvel,
        "site_position": data.site_xpos,
        "site_jacobian": sites,
        "site_velocity": sites @ data.qvel,
        "com": data.subtree_com[0],
        "com_velocity": data.subtree_linvel[0],
        "com_jacobian": of_com(0),
        "mass_matrix": mass,
        "bias": data.qfrc_bias,
        "acceleration": data.qacc,
        "joint_force": mass @ data.qacc,
        "actuator_force": data.actuator_force,
        "site_jacobian:tcp": sites[TWIN.site("tcp").id],
        "body_velocity:robot:tool": bodies[TWIN.body("robot:tool").id] @ data.qvel,
        "com:upper": data.subtree_com[upper],
        "com_velocity:upper": data.subtree_linvel[upper],
        "com_jacobian:upper": of_com(upper),
    }


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-4)])
def test_every_output_equals_that_of_mj_forward(dtype, tolerance):
    state, ctrl = flying(dtype=dtype)
    now = simulator(dtype).measure(state, ctrl, outputs=ALL)
    for world in range(state.worlds):
        data = forwarded(state, ctrl, world)
        pairs = [(name, now[name], x) for name, x in mujoco_values(data).items()]
        pairs += [(name, x, data.sensor(name).data) for name, x in now.sensors.items()]
        for name, ours, theirs in pairs:
            bound = tolerance * max(1, np.abs(theirs).max())
            assert np.abs(ours[world] - theirs).max() < bound, name


def test_at_rest_the_contacts_bear_the_weights_and_nothing_accelerates():
    state = SIM.step(landed(), None, 1500)
    now, weights = SIM.measure(state, outputs=ALL), MODEL.body_mass[:, None] * -MODEL.gravity
    assert np.abs(now.acceleration).max() < 1e-3
    for name in ("contact_force:cube:base", "contact_force:floor"):
        expected = weights[-1] if "cube" in name else -weights.sum(axis=0)
        np.testing.assert_allclose(now[name], [expected] * 2, atol=1e-2)
    assert np.array_equal(now["contact_force:hull:die"], -now["contact_force:cube:base"])
    np.testing.assert_allclose(now["contact_torque:cube"], now.contact_torque[:, -1])


def test_a_block_on_a_slope_sticks_or_accelerates_by_coulombs_law():
    q = MODEL.default_q.copy()
    q[-5] = 0.1
    angles = np.array([0.2, 0.4, 0.6, 0.7])
    params = {"gravity": 9.81 * np.c_[np.sin(angles), 0 * angles, -np.cos(angles)]}
    params["shape_friction"] = 0.5
    state = SIM.step(SIM.state(q=q), None, 150, params=params)
    found = SIM.measure(state, outputs=ALL, params=params).acceleration[:, -6]
    expected = 9.81 * (np.sin(angles) - 0.5 * np.cos(angles)).clip(min=0)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_what_is_about_to_touch_or_to_stop_feels_nothing_yet():
    q, v = MODEL.default_q.copy(), np.zeros(MODEL.nv)
    q[-5], v[-4], q[7], v[6] = 0.1001, -2.0, 0.999, 5.0
    state, ctrl = SIM.state(q=q, v=v), np.zeros((1, MODEL.nu))
    now = SIM.measure(state, ctrl, outputs=ALL)
    np.testing.assert_allclose(now.acceleration[0], forwarded(state, ctrl, 0).qacc, atol=1e-8)


def test_the_mean_acceleration_of_a_step_is_its_change_in_velocity():
    after = SIM.step(state := landed(), None, 3, outputs=["acceleration"])
    np.testing.assert_allclose(
        after.outputs.acceleration * 3 * SIM.dt, after.v - state.v, atol=1e-12
    )


def flat(outputs):
    arrays = [outputs[name] for name in ALL if name not in ("sensors", "parts")]
    return [x.reshape(len(x), -1) for x in (*arrays, *map(outputs.sensors.get, MODEL.sensor_names))]


@pytest.mark.parametrize("touches", [False, True])
def test_every_gradient_equals_finite_differences(touches):
    state, ctrl = flying(2)
    state, rng = landed() if touches else state, np.random.default_rng(1)
    given = {"q": state.q, "v": state.v, "act": state.act, "ctrl": ctrl, "mass": MODEL.body_mass}

    def measure(q, v, act, ctrl, mass):
        start = state.replace(q=q, v=v, act=act)
        return flat(SIM.measure(start, ctrl, outputs=ALL, params={"body_mass": mass}))

    leaves = {name: torch.tensor(x, requires_grad=True) for name, x in given.items()}
    results = measure(**leaves)
    seeds = [rng.normal(size=x.shape) for x in results]
    pairs = zip(results, map(torch.tensor, seeds), strict=True)
    found = [torch.autograd.grad(x, [*leaves.values()], y, retain_graph=True) for x, y in pairs]
    for k, (name, value) in enumerate(given.items()):
        nudge = ({"q": 1e-8, "v": 1e-6}.get(name, 1e-4) if touches else 1e-6) * rng.normal(
            size=value.shape
        )
        nudge *= value > 0 if name == "mass" else 1
        ahead, behind = (measure(**given | {name: value + sign * nudge}) for sign in (1, -1))
        for a, b, seed, gradients in zip(ahead, behind, seeds, found, strict=True):
            expected, noise = np.sum(seed * (a - b)) / 2, 1e-12 * (1 + np.abs(a).max())
            assert np.sum(gradients[k].numpy() * nudge) == pytest.approx(expected, 1e-4, noise), (
                name
            )


def test_the_libraries_and_the_short_cut_give_the_same_bits():
    (state, ctrl), sim = flying(dtype="float32"), simulator("float32")
    expected = flat(sim.measure(state, torch.tensor(ctrl), outputs=ALL))
    jitted = jax.jit(lambda state, ctrl: sim.measure(state, ctrl, outputs=ALL))
    alone = sim.measure(state[1], ctrl[1], outputs=ALL)
    for found in (jitted(state, ctrl), *(sim.measure(state, ctrl, outputs=ALL) for _ in range(2))):
        assert all(map(np.array_equal, flat(found), expected))
    assert all(np.array_equal(a[0], b[1]) for a, b in zip(flat(alone), expected, strict=True))


def test_a_bad_world_is_flagged_and_finite():
    state, ctrl = flying()
    expected = SIM.measure(state, ctrl, outputs=ALL)
    ctrl[1, 0] = np.nan
    with pytest.warns(sf.SurefootWarning, match="world 1 .*'drive' was given the control nan"):
        now = SIM.measure(state, ctrl, outputs=ALL)
    for found, good in zip(flat(now), flat(expected), strict=True):
        assert np.isfinite(found).all() and np.array_equal(found[::2], good[::2])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([], "must name what to measure"),
        (["site_jacobain"], "site_jacobian"),
        (["site_position:tpc"], "in 'site_position:tpc': .*site 'tpc'.*tcp"),
        (["contact_force:cube:flor"], "body or shape 'flor'.*floor"),
        (["energy:cube"], "takes no name"),
    ],
)
def test_a_wrong_name_is_refused(outputs, message):
    with pytest.raises(sf.ArgumentError, match=message):
        SIM.measure(SIM.state(), outputs=outputs)


ARM = sf.loads("""<mujoco><worldbody><body><joint name="a" axis="0 1 0"/>
<geom type="capsule" size=".03" fromto="0 0 0 .4 0 0"/><body pos=".4 0 0">
<joint name="b" axis="0 1 0"/><geom type="capsule" size=".03" fromto="0 0 0 .3 0 0"/>
<site name="tip" pos=".3 0 0"/></body></body></worldbody>
<actuator><motor joint="a"/><motor joint="b"/></actuator></mujoco>""")


def test_operational_space_control_follows_a_critically_damped_line_and_has_a_gradient():
    def controller(world):
        jacobian, rate = world.measure("site_jacobian:tip")[[0, 2]], world.params["rate"]
        error = world.ctrl - world.measure("site_position:tip")[[0, 2]]
        wanted = rate**2 * error - 2 * rate * jacobian @ world.v
        return world.measure("mass_matrix") @ ops.solve(jacobian, wanted) + world.measure("bias")

    sim = sf.Simulator(ARM, 0.001, "float64", controller=controller, user_params={"rate": 10.0})
    state, move = sim.state(q=[0.3, 1.5]), np.array([0.002, -0.003])
    start = sim.measure(state, outputs="site_position:tip")["site_position:tip"][0, [0, 2]]
    inputs = {"outputs": ["site_position:tip"], "params": {"rate": 10.0}}
    path, tape = sim.record(state, np.tile(start + move, (200, 1)), **inputs)
    done = (path["site_position:tip"][-1, 0, [0, 2]] - start) / move
    np.testing.assert_allclose(done, 1 - 3 * np.exp(-2), rtol=0.01)
    seed = np.zeros((200, 1, 3))
    seed[-1, 0, 0] = 1 / move[0]
    by_rate = tape.backward(**{"site_position:tip": seed}).params["rate"]
    assert by_rate == pytest.approx(0.4 * np.exp(-2), rel=0.02)  # t² ω exp(−ω t)


def test_a_controller_and_a_cost_read_the_acceleration_with_contact(tmp_path):
    def controller(world):
        return world.ctrl + 0.01 * world.measure("acceleration", ctrl=world.ctrl)[:3]

    def cost(world):
        return world.measure("contact_force:cube:base")[0] + world.measure("sensors")["a"][2]

    options = {"dtype": "float64", "tolerance": 1e-12}
    sim, state = sf.Simulator(MODEL, controller=controller, cost=cost, **options), landed()
    ctrl = np.full((2, 3), 0.1)
    sent = ctrl + 0.01 * SIM.measure(state, ctrl, outputs=ALL).acceleration[:, :3]
    now, path = SIM.measure(SIM.step(state, sent), sent, outputs=ALL), sim.rollout(state, [ctrl])
    expected = now["contact_force:cube:base"][:, 0] + now.sensors["a"][:, 2]
    np.testing.assert_allclose(path.cost[0], expected, rtol=1e-7)
    assert sf.check_gradients(sim, state, np.array([ctrl] * 2), seeds={"cost": 1.0}).ok

    with pytest.warns(sf.SurefootWarning):
        sim.step(state, [np.inf, 0, 0]).failures[0].save(tmp_path / "failure.npz")
    assert sf.Failure.load(tmp_path / "failure.npz").replay().is_exact


class Reach(envs.Task):
    action_size, episode_steps = 2, 10

    def physics(self):
        return envs.Physics(ARM, 0.005, 2)

    def reset(self, random):
        return envs.Start(q=[0.3, 1.5])

    def act(self, world, action):
        return world.measure("bias") + action

    def observe(self, world):
        return {"acceleration": world.measure("acceleration"), "ctrl": world.ctrl}

    def reward(self, world):
        return {"height": world.measure("site_position:tip")[2]}


def test_a_task_measures_what_the_simulator_does_with_the_same_gradient():
    env, sim = envs.make_torch(Reach, 1, dtype="float64"), sf.Simulator(ARM, 0.005, "float64")
    env.reset(seed=0)
    action = torch.tensor([[0.2, -0.1]], dtype=torch.float64, requires_grad=True)
    step, state = env.step(action), sim.state(q=[0.3, 1.5])
    ctrl = torch.tensor(sim.measure(state, outputs="bias").bias) + action
    now = sim.measure(sim.step(state, ctrl, 2), ctrl, outputs=["acceleration", "site_position"])
    losses = [
        step.observation[0, :2].sum() + 100 * step.reward[0],
        now.acceleration.sum() + 100 * now.site_position[0, 0, 2],
    ]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, action) for loss in losses))


def test_what_cannot_be_measured_there_is_refused():
    with pytest.raises(sf.ArgumentError, match=r"force_field .* cannot call world\.measure"):
        sf.Simulator(ARM, force_field=lambda world, body: world.measure("com"))
    with pytest.raises(sf.ArgumentError, match="which the controller has yet to give"):
        sf.Simulator(ARM, controller=lambda world: world.measure("acceleration"))
    early = type("Early", (Reach,), {"act": lambda _, world, action: world.measure("acceleration")})
    with pytest.raises(sf.ArgumentError, match="act cannot measure acceleration"):
        envs.make_torch(early, 1)
