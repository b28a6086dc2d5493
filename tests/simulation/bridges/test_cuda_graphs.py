"""A step on a GPU's tensors need not wait, can be captured, and loses no failure."""

import gc
import pickle
import warnings

import numpy as np
import pytest
import torch

import surefoot as sf
from emulated_gpu import EmulatedGpu
from emulated_graph import ILLEGAL_OPERATIONS, LEGAL_CALLS, Operations, capture, driver_calls
from kernels import assert_same_bits
from surefoot.simulation.state import FIELDS

MODEL = sf.load("quadruped", floating=True, ground=True, control="position")
WORLDS = 70
CTRLS = (MODEL.default_q[7:] + np.random.default_rng(0).normal(size=(5, WORLDS, 12))).astype("f4")


@pytest.fixture(autouse=True)
def no_collection_during_capture():
    """Another test's simulator would free its tables."""
    gc.collect()


def on_device(state, place):
    return state.replace(**{n: torch.tensor(getattr(state, n), device=place) for n in FIELDS})


def carry(state, following):
    for name in FIELDS:
        getattr(state, name).copy_(getattr(following, name))


def assert_same_state(found, expected):
    for name in FIELDS:
        assert_same_bits(getattr(found, name).cpu(), getattr(expected, name))


def quietly(step, *args, **options):
    with warnings.catch_warnings(action="ignore", category=sf.SurefootWarning):
        return step(*args, **options)


def captured_steps(sim, gpu, state, ctrl, *args, **options):
    """A graph that takes `state` one step on, and the state that it makes."""
    sim.step(state, ctrl, *args, **options)
    before = {name: getattr(state, name).clone() for name in FIELDS}
    with capture(gpu) as graph:
        following = sim.step(state, ctrl, *args, **options)
        carry(state, following)
    carry(state, state.replace(**before))  # the stand-in has run PyTorch's operations once
    return graph, following


def test_a_graph_can_measure_an_instant(gpu, torch_device):
    sim, cpu = sf.Simulator(MODEL, device=gpu), sf.Simulator(MODEL)
    start = cpu.step(cpu.state(WORLDS), CTRLS[0], 4)
    state, ctrl = on_device(start, torch_device), torch.zeros(WORLDS, 12, device=torch_device)
    outputs = ["acceleration", f"body_position:{MODEL.body_names[2]}"]
    sim.measure(state, ctrl, outputs=outputs)
    with capture(gpu) as graph:
        found = sim.measure(state, ctrl, outputs=outputs)
    ctrl.copy_(torch.from_numpy(CTRLS[1]))
    graph.replay()
    for name, expected in vars(cpu.measure(start, CTRLS[1], outputs=outputs)).items():
        assert_same_bits(found[name].cpu(), expected)


def test_replays_of_a_graph_give_the_cpus_bits(gpu, torch_device):
    rng = np.random.default_rng(1)
    masses = (MODEL.body_mass * rng.uniform(0.8, 1.2, (WORLDS, 1))).astype("f4")
    forces = rng.normal(size=(MODEL.nbody, 6)).astype("f4")
    sim, cpu = sf.Simulator(MODEL, device=gpu), sf.Simulator(MODEL)
    expected = cpu.state(WORLDS).replace(time=rng.uniform(0, 9, WORLDS))
    state, ctrl = on_device(expected, torch_device), torch.zeros(WORLDS, 12, device=torch_device)
    params = {"body_mass": torch.tensor(masses, device=torch_device), "shape_friction": 0.5}
    pushes = torch.tensor(forces, device=torch_device)
    graph, following = captured_steps(sim, gpu, state, ctrl, 4, params=params, forces=pushes)
    sim.engine.grow_contact_capacity(sim.engine.contact_capacity)
    sim.step(state, ctrl, 4, params=params, forces=pushes)
    del sim  # the graph still needs the tables that it was captured with
    gc.collect()
    for each in CTRLS:
        ctrl.copy_(torch.from_numpy(each))
        graph.replay()
        own = {"body_mass": masses, "shape_friction": 0.5}
        expected = cpu.step(expected, each, 4, params=own, forces=forces)
        assert_same_state(state, expected)
    assert following.failures == ()


def test_a_graph_holds_a_controller_of_time_and_a_reset(gpu, torch_device):
    model, options = sf.load("cartpole"), {"controller": lambda world: [world.time, 0.0]}
    sim, cpu = (sf.Simulator(model, dtype="float64", device=d, **options) for d in (gpu, "cpu"))
    expected, start = cpu.state(3).replace(time=[0, 0.01, 0.02]), np.array([0.1, 0.2])
    state, q = on_device(expected, torch_device), torch.tensor(start, device=torch_device)
    sim.step(state)
    with capture(gpu) as graph:
        stepped = sim.step(state)
        following = stepped.reset(stepped.time > 0.032, q)
    for _ in range(5):
        graph.replay()
        carry(state, following)
        expected = cpu.step(expected)
        expected = expected.reset(expected.time > 0.032, start)
        assert_same_state(state, expected)


def test_a_deferred_step_only_launches_two_kernels():
    sim = sf.Simulator(MODEL, device=EmulatedGpu(), on_failure="defer")
    ctrl = torch.tensor(CTRLS[0])
    state = sim.step(sim.state(WORLDS), ctrl)
    with driver_calls() as calls, Operations() as operations:
        sim.step(state, ctrl)
    assert {*calls} == LEGAL_CALLS and calls.count("cuLaunchKernel") == 2
    assert operations.names.isdisjoint(ILLEGAL_OPERATIONS)
    with driver_calls() as calls:
        sim.rollout(state, torch.tensor(CTRLS))
    assert "cuStreamSynchronize" in calls


def test_bad_inputs_get_the_cpus_flags_state_and_explanations(gpu, torch_device, tmp_path):
    cpu = sf.Simulator(MODEL)
    start, ctrl = cpu.state(9), CTRLS[0, :9].copy()
    params = {"body_mass": np.tile(MODEL.body_mass, (9, 1)), "joint_upper": np.full((9, 18), 3.0)}
    start.v[1, 4], start.q[2, 3:7], start.time[3], ctrl[4, 2] = np.nan, 0, np.inf, np.nan
    params["body_mass"][5, 2], params["joint_upper"][6, 9] = -1, -9
    start.q[7, 0], params["body_mass"][7, 1] = 1e12, np.nan
    expected = quietly(cpu.step, start, ctrl, params=params)
    assert np.count_nonzero(expected.status) == 7

    sim = sf.Simulator(MODEL, device=gpu, on_failure="defer", failure_folder=tmp_path)
    tensor = torch.tensor(ctrl, device=torch_device)
    found = sim.step(start, tensor, params=params)
    tensor.zero_()  # the step has kept its own copy
    assert_same_state(found, expected)
    assert [*map(str, found.failures)] == [*map(str, expected.failures)]
    assert all(each.replay().is_exact for each in found.failures)
    assert all(sf.Failure.load(file).replay().is_exact for file in tmp_path.iterdir())
    assert len([*tmp_path.iterdir()]) == len(pickle.loads(pickle.dumps(found)).failures) == 7


def test_a_failure_outlasts_later_replays_until_it_is_reset(gpu, torch_device):
    sim = sf.Simulator(MODEL, device=gpu)
    state, ctrl = on_device(sim.state(4), torch_device), torch.zeros(4, 12, device=torch_device)
    graph, following = captured_steps(sim, gpu, state, ctrl)
    graph.replay()
    assert not following.failures
    ctrl[1, 0] = torch.nan
    graph.replay()
    (failure,) = following.failures
    assert "world 1 at t = 0.005 s: actuator" in str(failure) and failure.replay().is_exact
    ctrl[1, 0], ctrl[3, 0] = 0, torch.inf
    graph.replay()
    newer, older = following.failures
    assert (newer.world, older.world, older.time) == (3, 1, 0.005)
    assert older.status == sf.Status.BAD_CONTROL and "an earlier step, because its" in str(older)
    with pytest.raises(sf.SurefootError, match="whose inputs were not kept"):
        older.replay()
    assert [each.world for each in following.reset(np.arange(4) == 3).failures] == [1]


def test_outside_a_graph_a_step_still_warns_or_raises_at_once(gpu, torch_device):
    ctrl = torch.full((12,), torch.nan, device=torch_device)
    sim, strict = (sf.Simulator(MODEL, device=gpu, on_failure=x) for x in ("flag", "raise"))
    with pytest.warns(sf.SurefootWarning, match="was given the control nan"):
        assert len(sim.step(sim.state(2), ctrl).failures) == 2
    with pytest.raises(sf.WorldError):
        strict.step(sim.state(2), ctrl)
    with pytest.raises(sf.ArgumentError, match="must not be negative"):
        sim.step(sim.state(2), torch.zeros_like(ctrl), params={"body_mass": -1})


def test_a_full_list_of_contacts_flags_its_world_and_names_the_remedy(gpu, torch_device):
    builder = sf.Builder()
    for k in range(6):
        builder.add_body(f"ball{k}", position=(0.001 * k, 0, 0))
        builder.add_joint(f"ball{k}", "free")
        builder.add_shape(f"ball{k}", "sphere", 0.1)
    model = builder.build()
    cpu = sf.Simulator(model)
    apart = model.default_q.copy()
    apart[::7] = np.arange(6)
    start = cpu.state(q=[apart, model.default_q])
    expected, state = cpu.step(start), on_device(start, torch_device)

    found = sf.Simulator(model, device=gpu, on_failure="defer", contact_capacity=8).step(state)
    assert found.status.tolist() == [0, sf.Status.TOO_MANY_CONTACTS]
    assert_same_bits(found.q.cpu(), [expected.q[0], start.q[1]])
    assert "a contact_capacity above 8" in str(found.failures[0])
    for options in ({"on_failure": "defer", "contact_capacity": 99}, {"contact_capacity": 8}):
        assert_same_state(sf.Simulator(model, device=gpu, **options).step(state), expected)


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_what_a_graph_cannot_hold_is_refused_before_it_spoils_the_capture(gpu, torch_device):
    sim, cold = sf.Simulator(MODEL, device=gpu), sf.Simulator(MODEL, device=gpu)
    strict = sf.Simulator(MODEL, device=gpu, on_failure="raise")
    ctrls, on_host = torch.tensor(CTRLS, device=torch_device), sim.state(WORLDS)
    state, leaf = sim.step(on_host, ctrls[0]), ctrls[0].clone().requires_grad_()
    for call, message in [
        (lambda: strict.step(state, ctrls[0]), 'cannot keep to on_failure="raise"'),
        (lambda: cold.step(state, ctrls[0]), "first take one step outside the capture"),
        (lambda: sim.step(on_host, ctrls[0]), r"state\.q is on the host"),
        (lambda: sim.step(state, CTRLS[0]), "ctrl is on the host"),
        (lambda: sim.step(state, leaf), "tensors that need no gradient"),
        (lambda: sim.rollout(state, ctrls), "only Simulator.step and measure can be captured"),
    ]:
        with capture(gpu), pytest.raises(sf.SurefootError, match=message):
            call()
