"""Wherever a value that needs a gradient goes in, its gradient comes out or the call raises.

The walk finds the public calls by itself, so a new one that takes numbers fails here until it has
a row in `public_calls.py`. Each numeric argument of each row is then tried in every mode.
"""

import dataclasses
import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import trimesh
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import surefoot as sf
from public_calls import CALLS, CONSTANT, DIFFERENTIABLE, EXEMPT, MODEL, PAIR, SIM, STATE, torch_env
from surefoot import envs, ops, terrain
from surefoot.envs.adapters.gymnasium_env import TaskEnv, TaskVectorEnv
from surefoot.envs.adapters.sb3_env import TaskVecEnv
from surefoot.envs.adapters.torch_env import TorchEnv
from tasks import Sled

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*jit.trace")

NUMERIC = re.compile(
    r"\b(float|ArrayLike|AnyArray|NDArray|ndarray|Any|Params|State|Tensor|Unpack)\b|^\*"
)  # Python 3.11 prints `Unpack[X]` as `*X`
REFUSAL = r"needs a gradient|traced|tangent|torch\.func|reverse mode|cannot use a PyTorch"


def found_calls():
    named = [getattr(m, name) for m in (sf, ops, terrain, envs) for name in m.__all__]
    found = {}
    for each in filter(callable, [*named, TorchEnv, TaskEnv, TaskVectorEnv, TaskVecEnv]):
        if inspect.isclass(each):
            if issubclass(each, BaseException | int):
                continue
            for name, method in inspect.getmembers(each, inspect.isfunction):
                if name[0] != "_" and method.__module__.startswith("surefoot"):
                    found[f"{each.__name__}.{name}"] = method
        found[each.__name__] = each
    return found


def numeric_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        each
        for each in parameters
        if NUMERIC.search(note := str(each.annotation)) and "Callable" not in note
        if each.name not in ("dtype", "options") or each.kind is each.VAR_KEYWORD
    ]


def test_every_public_call_that_takes_numbers_has_a_row():
    wanted = {name for name, call in found_calls().items() if numeric_parameters(call)}
    assert wanted == {*CALLS, *" ".join(EXEMPT.values()).split()}


def leaves(value, put=lambda x: x):
    """Each array of reals in `value`, with a function that gives `value` with another there."""
    if isinstance(value, sf.State):
        for name in ("q", "v", "time"):
            yield getattr(value, name), lambda x, n=name: put(dataclasses.replace(value, **{n: x}))
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(each, lambda x, key=key: put({**value, key: x}))
    elif isinstance(value, float | list | np.ndarray):
        yield np.array(value, np.float32), put


def variants(name):
    """Each argument's value, and the call as a function of it."""
    call, given = CALLS[name]
    for arguments in given if isinstance(given, list) else [given]:
        for value, put in leaves(arguments):
            yield value, lambda x, put=put: call(**put(x))


def left_out(name):
    """Likewise for the numeric parameters that no row gives, whatever their right shape is."""
    call, given = CALLS[name]
    given = given if isinstance(given, list) else [given]
    for each in numeric_parameters(found_calls()[name]):
        is_given = any(each.name in arguments for arguments in given)
        if not is_given and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield each.name, lambda x, n=each.name: call(**given[0], **{n: x})


def with_tangent(function, x, tangent):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent))).tangent


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def in_a_list(function, x):
    return function(list(x.requires_grad_()) if x.ndim else [x.requires_grad_()])


TRANSFORMS = {
    "forward_ad": lambda f, x: with_tangent(f, x, torch.ones_like(x)),
    "torch.func.jvp": lambda f, x: torch.func.jvp(f, (x,), (x,)),
    "torch.func.grad": lambda f, x: torch.func.grad(f)(x),
    "torch.vmap": lambda f, x: torch.vmap(f)(x[None]),
    "jax.jvp": lambda f, x: jax.jvp(f, *[(jnp.array(x.numpy()),)] * 2),
}
NEVER = {
    "torch.func.functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "torch.jit.trace": lambda f, x: torch.jit.trace(lambda x: f(x), x),
    "make_fx": lambda f, x: make_fx(lambda x: f(x))(x),
    "a list": in_a_list,
}
BACKWARD = {
    "backward": lambda f, x: f(x.requires_grad_()),
    "a Parameter": lambda f, x: f(torch.nn.Parameter(x)),
    "jax.grad": lambda f, x: jax.grad(f)(x.numpy()),
    "jax.jit": lambda f, x: jax.jit(f)(x.numpy()),
    "jax.vmap": lambda f, x: jax.vmap(f)(x.numpy()[None]),
}
EVERY = TRANSFORMS | NEVER | BACKWARD
EAGER = {mode: EVERY[mode] for mode in ("forward_ad", "backward", "jax.grad")}
# Every mode can do these.
ONLY_ARRAY_WORK = "Simulator.state", "State.replace", "State.reset", "State.concatenate"


@pytest.fixture(autouse=True)
def mesh(tmp_path, monkeypatch):
    """For `add_mesh`."""
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box().export("box.stl")


def unrefused(modes, calls, words=REFUSAL):
    """What did not raise an error of ours that speaks of the gradient."""
    found = []
    for label, value, function in calls:
        for mode, run in modes.items():
            try:
                run(function, torch.tensor(value))
                found.append((label, mode, "no error"))
            except Exception as error:
                if not (isinstance(error, sf.SurefootError) and re.search(words, str(error))):
                    found.append((label, mode, repr(error)[:200]))
    return found


@pytest.mark.parametrize("name", CONSTANT)
def test_a_call_without_a_gradient_refuses_every_mode(name):
    calls = [(k, *each) for k, each in enumerate(variants(name))]
    assert calls and unrefused(EVERY, calls) == []
    others = [(parameter, 0.5, function) for parameter, function in left_out(name)]
    assert unrefused(EAGER, others, words="") == []


@pytest.mark.parametrize("name", CONSTANT)
def test_a_call_without_a_gradient_takes_a_tensor_that_needs_none(name):
    for value, function in variants(name):
        function(torch.tensor(value))
        function(jnp.array(value))
        with torch.no_grad():
            function(torch.tensor(value, requires_grad=True))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_differentiable_call_gives_each_gradient(name):
    for value, function in variants(name):
        rng = np.random.default_rng(0)
        weights = rng.normal(size=np.shape(function(value))).astype(np.float32)
        nudge = 0.01 * rng.normal(size=value.shape).astype(np.float32)
        rise = np.sum(weights * (function(value + nudge) - function(value - nudge))) / 2
        rounding = 2e-5 if name == "Simulator.measure" else 1e-6  # of accelerations, in float32

        def loss(x, function=function, weights=weights):
            return (function(x) * weights).sum()

        tensor = torch.tensor(value, requires_grad=True)
        function(tensor).backward(torch.tensor(weights))
        for gradient in (tensor.grad, jax.grad(loss)(value), jax.jit(jax.grad(loss))(value)):
            found = np.sum(np.array(gradient.tolist()) * nudge)
            assert found == pytest.approx(rise, 0.01, rounding)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_differentiable_call_takes_each_transform(name):
    for value, function in variants(name):
        x, rng = torch.tensor(value), np.random.default_rng(0)
        jacobian = torch.autograd.functional.jacobian(function, x)
        assert torch.func.jacrev(function)(x).equal(jacobian)
        assert torch.vmap(function)(torch.stack([x, x]))[1].equal(function(x))
        tangent = torch.tensor(rng.normal(size=x.shape), dtype=x.dtype)
        expected = torch.tensordot(jacobian, tangent, x.ndim)
        found = with_tangent(function, x, tangent), torch.func.jvp(function, (x,), (tangent,))[1]
        found += (torch.tensor(jax.jvp(function, (value,), (tangent.numpy(),))[1].tolist()),)
        torch.testing.assert_close(found, (expected,) * 3, rtol=1e-3, atol=1e-5, check_dtype=False)


@pytest.mark.parametrize("name", sorted(DIFFERENTIABLE.keys() - ONLY_ARRAY_WORK))
def test_a_differentiable_call_refuses_the_other_modes(name):
    assert unrefused(NEVER, [(k, *each) for k, each in enumerate(variants(name))]) == []
    for value, function in variants(name):
        result = function(tensor := torch.tensor(value, requires_grad=True))
        with pytest.raises(sf.ArgumentError, match="batched backward"):
            torch.autograd.grad(result, tensor, result[None], True, is_grads_batched=True)
        (slope,) = torch.autograd.grad(result.sum(), tensor, create_graph=True)
        with pytest.raises(sf.SurefootError, match="first derivatives only"):
            slope.sum().backward()
        with pytest.raises(sf.SurefootError, match="first derivatives only"):
            jax.hessian(lambda x, function=function: function(x).sum())(value)


def test_a_torch_environment_gives_its_gradient_or_refuses():
    def speed(actions):
        return torch_env().step(actions).observation[0, 1]

    speed(actions := torch.tensor([[0.5]], requires_grad=True)).backward()
    assert actions.grad.item() == pytest.approx(10 / 2 * 0.02)  # force / mass × period
    modes = {n: run for n, run in (TRANSFORMS | NEVER).items() if n not in ("jax.jvp", "a list")}
    env = torch_env()
    assert unrefused(modes, [("actions", [[0.5]], env.step)]) == []
    report = env.step(actions).report
    assert not any(each.requires_grad for each in env.info(report).values())


def test_export_is_refused():
    with pytest.raises(sf.ArgumentError, match="traced"):
        torch.export.export(Module(lambda x: SIM.step(STATE, x).v), (torch.ones(2),), strict=False)


def test_compile_gives_the_same_bits():
    env = torch_env()

    def loss(ctrl):
        state = SIM.step(SIM.step(STATE, np.array(PAIR)), ctrl, 10)
        mass = torch.from_numpy(SIM.mass_matrix(STATE))
        env.reset(seed=0)
        reward = env.step(ctrl[None, :1]).reward
        (total := SIM.body_poses(state).sum() * mass.sum() + reward.sum()).backward()
        return total

    compiled = torch.compile(loss, backend="eager")
    for value in (PAIR, [2.0, -1.0], [-0.5, 0.25]):
        one, other = (torch.tensor(value, requires_grad=True) for _ in range(2))
        assert compiled(one) == loss(other) and one.grad.equal(other.grad) and one.grad.all()


CAPTURING = {
    "product": lambda k, w: k[0] * w.q[0],
    "reflected": lambda k, w: w.q[0] * k[0],
    "matrix": lambda k, w: k @ w.q,
    "reflected matrix": lambda k, w: w.q @ k,
    "whole": lambda k, w: (w.q * k).sum(),
    "array": lambda k, w: np.asarray(k) @ w.q,
    "ops": lambda k, w: ops.maximum(k[0], w.q[0]),
    "alone": lambda k, w: k[0],
}


@pytest.mark.parametrize("use", CAPTURING.values(), ids=CAPTURING)
def test_a_compiled_function_cannot_capture_a_gradient(use):
    def task(k):
        envs.make_torch(type("Own", (Sled,), {"reward": lambda _, w: {"own": use(k[:1], w)}}), 1)

    makers = {
        "cost": lambda k: sf.Simulator(MODEL, cost=lambda w: use(k, w)),
        "controller": lambda k: sf.Simulator(MODEL, controller=lambda w: [use(k, w), 0]),
        "force_field": lambda k: sf.Simulator(MODEL, force_field=lambda w, _: [use(k, w), 0, 0]),
        "task": task,
    }
    assert unrefused(BACKWARD, [(name, PAIR, make) for name, make in makers.items()]) == []


@pytest.mark.parametrize("kind", [ValueError, TypeError, RuntimeError])
def test_a_users_own_error_about_a_tensor_stays_theirs(kind):
    def cost(_):
        raise kind("my Tensor is not for JAX")

    with pytest.raises(kind, match="my Tensor is not for JAX"):
        sf.Simulator(MODEL, cost=cost)


@pytest.mark.parametrize("name", ["rest", "reference"])
def test_a_joints_position_is_checked_before_it_is_used(name):
    def add(value):
        (builder := sf.Builder()).add_body("a", mass=1, inertia=[1, 1, 1])
        builder.add_joint("a", "revolute", **{name: value})

    assert unrefused(EVERY, [(name, 0.5, add)]) == []
    with pytest.raises(sf.ArgumentError, match=f"{name} must be one finite number"):
        add(np.ones(2))


def test_a_file_a_picture_and_a_check_take_a_state_that_needs_a_gradient(tmp_path):
    state = STATE.replace(q=torch.tensor(STATE.q, requires_grad=True))
    state.save(tmp_path / "state.npz")
    assert (sf.State.load(tmp_path / "state.npz").q == STATE.q).all()
    camera = sf.Camera(4, 4)
    assert (SIM.render(state, camera=camera) == SIM.render(STATE, camera=camera)).all()
    assert sf.check_gradients(SIM, state, [PAIR], verbose=False).ok


def test_flags_cannot_carry_a_gradient():
    status = torch.zeros(1, requires_grad=True)
    for call in (
        lambda: STATE.replace(status=status),
        lambda: SIM.step(dataclasses.replace(STATE, status=status)),
        lambda: STATE.reset([status[0]]),
        lambda: torch_env().reset(mask=status),
    ):
        with pytest.raises(sf.ArgumentError, match="needs a gradient"):
            call()
