"""`torch.compile` holds calls in one graph, with the bits that they have outside it."""

import copy
import gc
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from torch import func
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves, tree_map

import surefoot as sf
from kernels import assert_same_bits
from machines import machine
from public_calls import torch_env
from robots import loose_body
from surefoot.simulation.bridges.torch_operation import Operation
from surefoot.simulation.calls import Stepwise, check_step
from surefoot.simulation.rollout import Rollout

MODEL = sf.load("cartpole")
SIM = sf.Simulator(MODEL)
STATE = SIM.state(3, q=[0, 1.0])
TENSORS = tree_map(lambda x: x, STATE)
RAY = np.array([[0, 0, 5.0]]), np.array([[0, 0, -1.0]])
MASK = torch.tensor([True, False, False])


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()


def whole(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def drawn(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def assert_like_eager(compiled, function, *given):
    """Every array of the result, and the gradient by each argument."""
    found = []
    for each in (compiled, function):
        own = [x.clone().requires_grad_() for x in given]
        results = tree_leaves(each(*own))
        total = sum(x.sum() for x in results if x.requires_grad)
        found.append([*results, *torch.autograd.grad(total, own)])
    assert all(x.any() for x in found[1][-len(given) :])
    for one, other in zip(*found, strict=True):
        assert_same_bits(one.detach().cpu(), other.detach().cpu())


def steps(ctrl):
    state = SIM.step(SIM.step(STATE, ctrl, 3).reset(MASK), params={"gravity": [0, 0, -3.0]})
    return SIM.step(state, outputs=["energy"])


def speeds(ctrl):
    return SIM.step(TENSORS, ctrl).v


WHOLE = {
    "steps": steps,
    "rollout": lambda x: SIM.rollout(STATE, x, 2, params={"joint_damping": x[0, 0].abs()}),
    "question": lambda x: SIM.body_poses(SIM.state(q=x)),
    "measure": lambda x: SIM.measure(STATE, x, outputs=["acceleration", "body_velocity:pole"]),
    "dynamics": lambda x: (SIM.mass_matrix(SIM.state(q=x)), SIM.inverse_dynamics(STATE, x)),
    "linearize": lambda x: (SIM.linearize(STATE, x.detach(), outputs="energy").C["energy"], 2 * x),
    "new states": lambda x: SIM.step(SIM.step(SIM.state(3)).replace(v=x)).q,
    "one world for many": lambda x: SIM.step(SIM.state(), x).v,
    "vmap": lambda x: torch.vmap(SIM.step)(TENSORS, x).v,
    "grad": lambda x: x * func.grad(lambda u: speeds(u).sum())(x.detach()),
    "jacfwd": lambda x: x * func.jacfwd(lambda u: speeds(u).sum())(x.detach()),
}


@pytest.mark.parametrize("function", WHOLE.values(), ids=WHOLE)
def test_a_whole_graph_has_the_eager_bits(function):
    counter = CompileCounterWithBackend("aot_eager")
    compiled = whole(function, counter)
    for seed in range(3):
        assert_like_eager(compiled, function, drawn(seed, 3, 2))
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_other_backends(backend):
    compiled = whole(steps, backend)
    with mock.patch.object(Rollout, "run", autospec=True, side_effect=Rollout.run) as run:
        assert_like_eager(compiled, steps, drawn(0, 3, 2))
    assert run.call_count == 2 * 3  # and so none in a backward pass


def test_sensors_and_activations():
    sim = sf.Simulator(machine())

    def function(ctrls):
        return sim.rollout(sim.state(2), ctrls, outputs=["sensors", "parts"])

    assert_like_eager(whole(function), function, drawn(0, 3, 2, sim.model.nu))


def test_contacts_and_inverse_kinematics():
    sim = sf.Simulator(loose_body("sphere", 0.1))
    start, name = sim.state(), sim.model.body_names[1]

    def function(place):
        state = sim.inverse_kinematics(start, {name: place})
        return state, sim.contacts(state, size=2)

    assert_like_eager(whole(function), function, torch.tensor([[0, 1, 0.099], [1, 0, 0.098]]))

    def unsized(place):
        return sim.contacts(sim.inverse_kinematics(start, {name: place})).force

    compiled = torch.compile(unsized, backend="aot_eager")
    for height in (0.098, 0.2):
        assert_like_eager(compiled, unsized, torch.tensor([[0, 1, 0.099], [1, 0, height]]))


def test_a_gpu(gpu, torch_device):
    sim = sf.Simulator(MODEL, device=gpu)

    def function(ctrl):
        return sim.step(sim.step(STATE, ctrl.detach()), ctrl, 2)

    assert_like_eager(whole(function), function, drawn(0, 3, 2).to(torch_device))


def test_failures_that_a_gpu_defers(gpu, torch_device):
    sim, ctrl = sf.Simulator(MODEL, device=gpu, on_failure="defer"), drawn(0, 3, 2)
    ctrl[1] = torch.nan
    state = whole(lambda x: sim.step(STATE, x))(ctrl.to(torch_device))
    (failure,) = state.failures
    assert failure.world == 1 and failure.replay().is_exact


@pytest.mark.parametrize("dynamic", [None, True])
def test_another_simulator_size_or_number_is_compiled_again(dynamic):
    def function(sim, ctrl, substeps, damping):
        return sim.step(sim.state(q=ctrl), ctrl, substeps, params={"joint_damping": damping}).v

    compiled, other = whole(function, dynamic=dynamic), copy.deepcopy(sf.Simulator(MODEL, dt=0.01))
    for sim, worlds, *rest in [
        (SIM, 3, 2, 0.1),
        (other, 3, 2, 0.1),
        (SIM, 4, 3, 0.2),
        (SIM, 5, 4, 0.3),
    ]:
        ctrl = drawn(0, worlds, 2)
        assert_same_bits(compiled(sim, ctrl, *rest), function(sim, ctrl, *rest))


def test_a_loop_round_a_compiled_step_holds_no_recording():
    counter = CompileCounterWithBackend("aot_eager")
    step, ctrl = whole(SIM.step, counter), drawn(0, 3, 2).requires_grad_()
    gc.collect()
    before, states = sum(type(each) is Rollout for each in gc.get_objects()), [STATE]
    for _ in range(20):
        state = tree_map(torch.detach, states[-1])
        states.append(step(step(state, ctrl), ctrl))
        states[-1].q.sum().backward()
    assert sum(type(each) is Rollout for each in gc.get_objects()) == before
    assert counter.frame_count == 2  # for a state that needs a gradient, and for one that does not
    assert_same_bits(
        states[-1].q.detach(), SIM.rollout(STATE, ctrl.detach().expand(40, 3, 2)).q[-1]
    )


def test_numpy_stays_numpy():
    found = whole(lambda ctrl: SIM.step(STATE, ctrl))(ctrl := np.ones((3, 2)))
    assert type(found.v) is np.ndarray
    assert_same_bits(found.v, SIM.step(STATE, ctrl).v)


def test_failures():
    def function(ctrl):
        state = SIM.step(STATE, ctrl)
        return state, state.reset(MASK)

    compiled, ctrl = whole(function), drawn(0, 3, 2)
    assert compiled(ctrl)[0].failures == ()
    ctrl[::2] = torch.nan
    with pytest.warns(sf.SurefootWarning, match="2 of 3 worlds"):
        state, again = compiled(ctrl)
    assert [each.world for each in state.failures] == [0, 2] and state.failures[0].replay().is_exact
    assert [each.world for each in again.failures] == [2]
    strict = sf.Simulator(MODEL, on_failure="raise")
    with pytest.raises(sf.WorldError, match="2 of 3 worlds"):
        whole(lambda ctrl: strict.step(STATE, ctrl).v)(ctrl)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_mistakes_keep_their_errors(backend):
    def function(ctrl):
        return SIM.step(STATE, 2 * ctrl).v

    with pytest.raises(torch._dynamo.exc.Unsupported, match=r"Surefoot: ctrl must have shape"):
        whole(function, backend)(torch.ones(7))
    with pytest.raises(sf.ArgumentError, match="ctrl must have shape"):
        torch.compile(function, backend=backend)(torch.ones(7))
    with pytest.raises(sf.ArgumentError, match="body_mass"):
        whole(lambda x: SIM.step(STATE, params={"body_mass": x}).v, backend)(torch.tensor(-1.0))


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_what_breaks_the_graph_still_works(backend):
    substeps, env = np.int64(2), torch_env()

    def function(ctrl):
        state = SIM.step(STATE, ctrl, substeps, outputs={"energy"})
        state = SIM.step(sf.State.concatenate([state[1:], STATE[0]]), ctrl, substeps)
        env.reset(seed=0)
        rewards = [env.step(ctrl[k : k + 1, :1] / 4).observation for k in range(2)]
        return state.v, rewards, torch.from_numpy(SIM.cast_rays(STATE, *RAY)[0])

    compiled = torch.compile(function, backend=backend)
    for seed in range(2):
        assert_like_eager(compiled, function, drawn(seed, 3, 2))


@pytest.mark.slow
def test_a_policy_in_an_environment_under_autocast():
    env = torch_env()

    def window(weights):
        observation = env.reset(seed=0)
        with torch.autocast("cpu", torch.bfloat16):
            for _ in range(3):
                observation = env.step((observation + 0.25) @ weights).observation
        return observation

    compiled = torch.compile(window, backend="aot_eager")
    for seed in range(2):
        assert_like_eager(compiled, window, drawn(seed, env.observation_size, 1) / 4)


def test_a_tangent_from_outside_breaks_the_graph():
    compiled, ctrl = torch.compile(speeds, backend="aot_eager"), drawn(0, 3, 2)
    value, expected = whole(lambda x: func.jvp(speeds, (x,), (x,)))(ctrl)
    assert_same_bits(compiled(ctrl), value)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(compiled(forward_ad.make_dual(ctrl, ctrl))).tangent
    assert expected.all() and found.equal(expected)


def test_autocast():
    def function(weights):
        with torch.autocast("cpu", torch.bfloat16):
            return SIM.step(STATE, TENSORS.q @ weights).v

    assert_like_eager(whole(function), function, drawn(0, 2, 2))


@pytest.mark.parametrize(
    "slope", [func.grad(lambda x: speeds(x).sum()), lambda x: SIM.linearize(TENSORS, x).B]
)
def test_a_second_derivative_is_refused_only_if_it_is_asked_for(slope):
    def function(ctrl):
        return speeds(ctrl).sum(), slope(ctrl).sum()

    compiled, ctrl = whole(function), drawn(0, 3, 2).requires_grad_()
    assert_like_eager(lambda x: compiled(x)[0], lambda x: function(x)[0], ctrl.detach())
    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        compiled(ctrl)[1].backward()


def test_strict_export_is_refused():
    class Module(torch.nn.Module):
        def forward(self, ctrl):
            return speeds(ctrl)

    with pytest.raises(torch._dynamo.exc.Unsupported, match="cannot hold a simulator"):
        torch.export.export(Module(), (torch.ones(2),), strict=True)


def test_the_operators_keep_their_schemas():
    call, given = check_step(SIM.engine, TENSORS, Stepwise(drawn(0, 3, 2)), 2, None, ())
    shapes = {name: tuple(x.shape) for name, x in given.items()}
    operation, inputs = Operation.of(SIM.engine, call, shapes, ["ctrl"], None), [*given.values()]
    *results, _, ticket = torch.ops.surefoot.call(operation.key, inputs)
    seeds = [results[0], *[None] * (len(operation.differentiable) - 1)]
    for operator, arguments in [
        (torch.ops.surefoot.call, [inputs]),
        (torch.ops.surefoot.derivative, [False, ticket, inputs, seeds]),
        (torch.ops.surefoot.derivative, [True, ticket, inputs, [given["ctrl"]]]),
    ]:
        checks = "test_schema", "test_faketensor"
        torch.library.opcheck(operator.default, (operation.key, *arguments), test_utils=checks)


@pytest.mark.slow
def test_the_first_call_may_be_a_compiled_one():
    script = """
import surefoot as sf
sim = sf.Simulator(sf.load("cartpole"))
state = sim.state(2)
import torch
step = torch.compile(lambda u: sim.step(state, u).v, fullgraph=True, backend="aot_eager")
assert step(torch.ones(2)).equal(sim.step(state, torch.ones(2)).v)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
