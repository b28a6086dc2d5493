"""Under `jit` on a CPU, calls run without Python, and the rare cases that need it stay right."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import surefoot as sf
from jax_calls import assert_same_trees, general_calls, in_64_bits, natively
from kernels import assert_same_bits
from surefoot.simulation.bridges.jax_planner import TapeFormat

MODEL, WORLDS = sf.load("cartpole"), 37
SIM = sf.Simulator(MODEL, threads=4)
RNG = np.random.default_rng(0)
STATE = SIM.state(q=RNG.normal(size=(WORLDS, 2)) / 4)
CTRLS = RNG.normal(size=(20, WORLDS, 2)).astype("f4")


def both_passes(sim, state=STATE, substeps=4, **options):
    """A function of the controls, which returns the last speeds and their sum's gradient."""

    def run(ctrls):
        v, pull = jax.vjp(lambda x: sim.rollout(state, x, substeps, **options).final.v, ctrls)
        return v, pull(jnp.ones_like(v))[0]

    return run


def in_numpy(sim, ctrls, state=STATE, substeps=4):
    path, tape = sim.record(state, ctrls, substeps)
    return path.final.v, tape.backward(final={"v": 1}).ctrl


def test_the_program_has_no_callback():
    text = jax.jit(both_passes(SIM)).lower(CTRLS).as_text()
    assert "callback" not in text and text.count("custom_call @surefoot") == 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_input_and_result_has_numpys_bits(dtype):
    sim = sf.Simulator(
        MODEL,
        dtype=dtype,
        controller=lambda w: w.ctrl + w.params["gain"] * w.time,
        cost=lambda w: w.q[0] * w.time,
        user_params={"gain": 0.5},
    )
    times, forces = RNG.uniform(0, 3, WORLDS), RNG.normal(size=(20, 4, 6)).astype(dtype)
    params = {"gain": RNG.normal(size=WORLDS).astype(dtype), "joint_damping": np.array(0.1, dtype)}

    def simulate(method, q, time, ctrls, forces, params):
        state = sim.state(q=q).replace(time=time)
        return method(state, ctrls, 3, forces=forces, params=params, outputs=["parts"])

    def loss(*inputs):
        path = simulate(sim.rollout, *inputs)
        return path.cost.sum() + path.q.sum() + path.final.time.sum(), path

    inputs = STATE.q.astype(dtype), times, CTRLS.astype(dtype), forces, params
    path, tape = simulate(sim.record, *inputs)
    grads = tape.backward(cost=1, q=1, final={"time": 1})
    with in_64_bits():
        found = natively(jax.grad(loss, range(5), has_aux=True), *inputs)
        assert_same_trees(
            found, ((grads.q, grads.time, grads.ctrl, grads.forces, dict(grads.params)), path)
        )


def test_subnormal_numbers_survive_xlas_threads():
    state, ctrl = SIM.state(5, v=[1e-41, 0]), np.zeros(2, "f4")
    path, tape = SIM.record(state, ctrl[None])
    seed = np.full((5, 2), 1e-38, "f4")
    expected = path.final.v, tape.backward(final={"v": seed}).ctrl[0]

    def run(ctrl, seed):
        v, pull = jax.vjp(lambda x: SIM.step(state, x).v, ctrl)
        return v, pull(seed)[0]

    assert all(0 < abs(each).max() < 1e-38 for each in expected)
    assert_same_trees(natively(run, ctrl, seed), expected)


def test_a_new_flag_warns_and_an_old_one_needs_no_python():
    ctrls = CTRLS.copy()
    ctrls[5, 33] = np.nan
    with pytest.warns(sf.SurefootWarning, match="world 33"):
        expected, flagged = in_numpy(SIM, ctrls), SIM.rollout(STATE, ctrls).final
    for function in (both_passes(SIM), lambda x: (expected[0], both_passes(SIM)(x)[1])):
        with pytest.warns(sf.SurefootWarning, match="1 of 37 worlds flagged: world 33"):
            assert_same_trees(jax.jit(function)(ctrls), expected)
    assert_same_trees(natively(both_passes(SIM, flagged), CTRLS), in_numpy(SIM, CTRLS, flagged))


@pytest.mark.parametrize("field", ["q", "v", "time"])
def test_a_bad_state_is_flagged(field):
    value = getattr(STATE, field).copy()
    value[20] = np.inf
    with pytest.warns(sf.SurefootWarning, match="world 20"):
        state = jax.block_until_ready(jax.jit(SIM.step)(STATE.replace(**{field: value})))
    assert state.status[20] == sf.Status.BAD_STATE and np.isfinite(state.q).all()


def test_an_overflowing_gradient_warns():
    weights = np.where(np.arange(WORLDS) == 3, np.inf, 1).astype("f4")
    gradient = jax.jit(jax.grad(lambda x: SIM.rollout(STATE, x, 4).final.v.sum(1) @ weights))
    with pytest.warns(sf.SurefootWarning, match="world 3: its seed or gradient"):
        found = np.array(gradient(CTRLS))
    assert not found[:, 3].any()
    assert_same_bits(found[:, 4:], in_numpy(SIM, CTRLS)[1][:, 4:])


def test_an_error_names_the_call_and_leaves_the_function_usable():
    sim = sf.Simulator(MODEL, on_failure="raise", threads=4)
    run = jax.jit(lambda x: sim.rollout(STATE, x, 4).final.v)
    for _ in range(10):  # the last block ends on either thread
        with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="WorldError in Simul"):
            run(np.where(np.arange(WORLDS)[:, None] == 30, np.nan, CTRLS)).block_until_ready()
        assert_same_bits(run(CTRLS), in_numpy(SIM, CTRLS)[0])
    step = jax.jit(lambda mass: SIM.step(STATE, params={"body_mass": mass}))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Simulator.step: params\['body_mass'\]"):
        jax.block_until_ready(step(-1.0))


def test_a_query_with_a_bad_world_warns_or_names_its_call():
    vectors = CTRLS[0].copy()
    vectors[17] = np.nan
    with pytest.warns(sf.SurefootWarning, match="world 17: its control"):
        found = np.array(jax.jit(SIM.inverse_dynamics)(STATE, vectors))
    assert not found[17].any()
    assert_same_bits(found[:17], SIM.inverse_dynamics(STATE, CTRLS[0])[:17])
    masses = jax.jit(lambda mass: SIM.mass_matrix(STATE, params={"body_mass": mass}))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Error in Simulator\.mass_matrix: "):
        jax.block_until_ready(masses(-1.0))


def test_an_input_that_is_not_real_is_refused():
    for ctrl in (jnp.ones(2, complex), jax.random.split(jax.random.key(0))):
        with pytest.raises(sf.ArgumentError, match=r"Simulator\.step: ctrl must hold real numbers"):
            jax.jit(SIM.step)(STATE, ctrl)


def balls(count):
    builder = sf.Builder()
    builder.add_ground()
    for k in range(count):
        body = builder.add_body(f"ball{k}", position=(0.099 * k, 0.002 * k * k, 0.05), mass=1)
        builder.add_joint(body, "free")
        builder.add_shape(body, "sphere", 0.05)
    return builder.build()


def by_speed(sim, state, controls):
    """A function of the first speeds like `both_passes`, and what it should return."""
    ctrls = np.zeros((controls, 0))

    def run(v):
        q, pull = jax.vjp(lambda x: sim.rollout(state.replace(v=x), ctrls).final.q, v)
        return q, pull(jnp.ones_like(q))[0]

    path, tape = sf.Simulator(sim.model, sim.dt).record(state, ctrls)
    return run, (path.final.q, tape.backward(final={"q": 1}).v)


def test_contacts_that_do_not_fit_make_room_for_later_calls():
    sim = sf.Simulator(balls(4), contact_capacity=1)
    run, expected = by_speed(sim, state := sim.state(2), 5)
    compiled = jax.jit(run)
    with general_calls() as modes:
        assert_same_trees(compiled(state.v), expected)
        assert modes == ["RECORD", "PULL_BACK"]
        assert_same_trees(compiled(state.v), expected)
        assert len(modes) == 2


def test_a_backward_pass_with_less_room_than_its_forward_pass_drops_no_contact():
    sim = sf.Simulator(balls(4), contact_capacity=1)
    state = sim.state(2)
    expected = by_speed(sim, state, 5)[1][1]

    def record(v):
        return jax.vjp(lambda x: sim.rollout(state.replace(v=x), np.zeros((5, 0))).final.q, v)

    record = jax.jit(record)
    pull_back = jax.jit(lambda q, pull: pull(jnp.ones_like(q))[0])
    pull_back = pull_back.lower(*record.eval_shape(state.v)).compile()
    jax.block_until_ready(record(state.v))
    assert_same_bits(pull_back(*record(state.v)), expected)


def test_records_that_do_not_fit_or_were_not_made_together_are_made_again(monkeypatch):
    def spinning(fastest):
        state = SIM.state(v=np.linspace([0, 0], [0, fastest], WORLDS))
        parts = SIM.rollout(state, CTRLS, 4, outputs=["parts"]).parts.sum(axis=0)
        return state, parts.max()

    (fast, most), (slow, fewer) = spinning(100), spinning(45)
    assert 80 < fewer < TapeFormat(0, 20, 80, 0).capacity < most
    expected = in_numpy(SIM, CTRLS, fast)
    assert_same_trees(natively(both_passes(SIM, fast), CTRLS), expected)

    def rows(ctrls):  # which puts the worlds in other blocks than those that recorded them
        v, pull = jax.vjp(lambda x: SIM.rollout(slow, x, 4).final.v, ctrls)
        return jax.vmap(pull)(jnp.ones((3, *v.shape)))[0]

    assert_same_bits(natively(rows, CTRLS), np.stack([in_numpy(SIM, CTRLS, slow)[1]] * 3))
    monkeypatch.setattr(TapeFormat, "second_capacity", TapeFormat.capacity)
    with general_calls() as modes:
        assert_same_trees(jax.jit(both_passes(sf.Simulator(MODEL), fast))(CTRLS), expected)
    assert modes == ["PULL_BACK"]


def test_a_tape_beyond_its_budget_is_left_to_checkpoints():
    with general_calls() as modes:
        found = jax.jit(both_passes(SIM, memory_budget=100_000))(CTRLS)
        assert_same_trees(found, in_numpy(SIM, CTRLS))
    assert modes == ["PULL_BACK"]


def test_threads_share_a_compiled_function():
    run, scales = jax.jit(both_passes(SIM)), np.arange(64, dtype="f4") % 4
    expected = [in_numpy(SIM, scale * CTRLS) for scale in scales[:4]]
    with ThreadPoolExecutor(8) as pool:
        found = [*pool.map(lambda scale: jax.block_until_ready(run(scale * CTRLS)), scales)]
    assert_same_trees(found, expected * 16)


def test_a_program_outlives_its_simulator_and_then_frees_it():
    sim, ctrls = sf.Simulator(MODEL), np.tile(CTRLS, (50, 1, 1))
    engine, compiled = weakref.ref(sim.engine), jax.jit(both_passes(sim)).lower(ctrls).compile()
    del sim
    jax.clear_caches()
    gc.collect()
    found = [compiled(ctrls) for _ in range(3)]  # which may still be queued
    del compiled
    gc.collect()
    assert_same_trees(found, [in_numpy(SIM, ctrls)] * 3)
    for _ in range(3):  # XLA frees Python's objects at its next call
        jax.jit(lambda x: x + 1)(1).block_until_ready()
        jax.clear_caches()
        gc.collect()
    assert engine() is None


@pytest.mark.slow
def test_the_persistent_cache_and_several_devices(tmp_path):
    script = f"""
import sys, jax, numpy as np, surefoot as sf
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
sim = sf.Simulator(sf.load("cartpole"), dt=float(sys.argv[1]))
ctrls = np.random.default_rng(0).normal(size=(4, 2)).astype("f4")
expected = sim.record(sim.state(4), ctrls[None], 4)[1].backward(v=1).ctrl[0]
gradient = jax.vmap(jax.grad(lambda x: sim.step(sim.state().squeeze(), x, 4).v.sum()))
assert (jax.jit(gradient)(ctrls) == expected).all()
assert (jax.pmap(gradient)(ctrls.reshape(2, 2, 2)).reshape(4, 2) == expected).all()
mesh, split = jax.sharding.Mesh(jax.devices(), ["x"]), jax.sharding.PartitionSpec("x")
sharded = jax.shard_map(gradient, mesh=mesh, in_specs=split, out_specs=split)
assert (jax.jit(sharded)(ctrls) == expected).all()
def mean(mass, x):
    one = lambda x: sim.step(sim.state().squeeze(), x, 4, params=dict(body_mass=mass)).v.sum()
    return jax.vmap(one)(x).mean()
whole = jax.sharding.PartitionSpec()
parts = jax.shard_map(
    lambda *x: jax.lax.pmean(mean(*x), "x"), mesh=mesh, in_specs=(whole, split), out_specs=whole
)
np.testing.assert_allclose(jax.jit(jax.grad(parts))(2.0, ctrls), jax.grad(mean)(2.0, ctrls), 1e-5)
placed = jax.device_put(ctrls, jax.sharding.NamedSharding(mesh, split))
assert (jax.jit(gradient)(placed) == expected).all()
"""
    for dt in ("0.005", "0.005", "0.002"):
        subprocess.run([sys.executable, "-c", script, dt], check=True)
