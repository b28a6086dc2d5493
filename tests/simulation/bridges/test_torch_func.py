"""`torch.func`, forward mode and autocast give what plain calls and plain backward passes give."""

import gc
from unittest import mock

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad

import surefoot as sf
from kernels import assert_same_bits
from public_calls import torch_env
from robots import STANDING, leg_targets, quadruped
from surefoot.simulation.rollout import Rollout

MODEL = sf.load("cartpole")
SIM = sf.Simulator(MODEL, dtype="float64", cost=lambda w: w.q[0] ** 2 * sf.ops.cos(w.time))
RNG = np.random.default_rng(0)
T, WORLDS, BATCH = 3, 5, 4
# Every way to give an input: for each world, shared, and as one number.
SHAPES = {
    "q": (WORLDS, 2),
    "time": (WORLDS,),
    "ctrls": (T, WORLDS, 2),
    "forces": (T, MODEL.nbody, 6),
    "gravity": (3,),
    "body_mass": (WORLDS, MODEL.nbody),
    "joint_damping": (),
}


def drawn(*batch):
    return {n: torch.tensor(RNG.uniform(0.5, 1.5, (*batch, *shape))) for n, shape in SHAPES.items()}


GIVEN, BATCHED = drawn(), drawn(BATCH)


def simulated(given, sim=SIM):
    state = sim.state(q=given["q"]).replace(time=given["time"])
    params = {name: given[name] for name in ("gravity", "body_mass", "joint_damping")}
    path = sim.rollout(state, given["ctrls"], 2, params=params, forces=given["forces"])
    return {"v": path.v, "cost": path.cost, "q": path.final.q, "time": path.final.time}


def loss(given):
    return sum(x.sin().sum() for x in simulated(given).values())


def plain_gradient(given, function=loss):
    own = {name: x.clone().requires_grad_() for name, x in given.items()}
    return dict(zip(own, torch.autograd.grad(function(own), [*own.values()]), strict=True))


def stacked(function, names):
    entries = [function(GIVEN | {n: BATCHED[n][k] for n in names}) for k in range(BATCH)]
    return {name: torch.stack([each[name] for each in entries]) for name in entries[0]}


def mapped(function, names):
    """The batch is on the last axis."""
    given = GIVEN | {name: BATCHED[name].movedim(0, -1) for name in names}
    return torch.vmap(function, ({n: -1 if n in names else None for n in GIVEN},))(given)


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, each in expected.items():
        assert_same_bits(found[name].detach(), each.detach())


def counting_rollouts():
    return mock.patch.object(Rollout, "run", autospec=True, side_effect=Rollout.run)


def test_grad_and_vjp_have_the_plain_bits_and_simulate_once():
    expected = plain_gradient(GIVEN)
    assert all(x.any() for x in expected.values())
    with counting_rollouts() as run:
        assert_same(func.grad(loss)(GIVEN), expected)
        value, pull = func.vjp(loss, GIVEN)
        for _ in range(2):
            assert_same(pull(torch.ones_like(value))[0], expected)
    assert run.call_count == 2


@pytest.mark.parametrize("names", [[*SHAPES], *([name] for name in SHAPES)], ids="+".join)
def test_vmap_is_one_call_with_the_bits_of_a_loop(names):
    for function, plain in ((simulated, simulated), (func.grad(loss), plain_gradient)):
        with counting_rollouts() as run:
            found = mapped(function, names)
        assert [each.args[0].call.worlds for each in run.call_args_list] == [BATCH * WORLDS]
        assert_same(found, stacked(plain, names))


def test_a_gradient_through_vmap():
    def total(given):
        return torch.vmap(lambda q: loss(given | {"q": q}))(BATCHED["q"] * given["q"]).sum()

    def looped(given):
        return sum(loss(given | {"q": q * given["q"]}) for q in BATCHED["q"])

    for found in (plain_gradient(GIVEN, total), func.grad(total)(GIVEN)):
        torch.testing.assert_close(found, plain_gradient(GIVEN, looped), rtol=1e-11, atol=1e-13)


def test_jacobians_in_both_modes():
    def flat(*values):
        return tuple(simulated(dict(zip(SHAPES, values, strict=True))).values())

    values, every = tuple(GIVEN.values()), tuple(range(len(GIVEN)))
    expected = torch.autograd.functional.jacobian(flat, values)
    torch.testing.assert_close(func.jacrev(flat, every)(*values), expected, rtol=0, atol=0)
    torch.testing.assert_close(func.jacfwd(flat, every)(*values), expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("jacobian", [func.jacrev, func.jacfwd])
def test_vmap_round_a_jacobian_of_a_state_without_a_worlds_axis(jacobian):
    def speed(q, ctrl):
        return SIM.step(SIM.state().squeeze().replace(q=q), ctrl, 3).v

    q, ctrl = BATCHED["q"], GIVEN["q"][0]
    found = torch.vmap(torch.vmap(jacobian(speed, (0, 1)), (0, None)), (0, None))(q, ctrl)
    A, B = SIM.linearize(SIM.state(q=q.flatten(0, 1).numpy()), ctrl.numpy(), 3)
    np.testing.assert_allclose(found[0].flatten(0, 1), A[:, 2:, :2], 1e-8, 1e-11)
    np.testing.assert_allclose(found[1].flatten(0, 1), B[:, 2:], 1e-8, 1e-11)


def test_forward_mode_equals_differences():
    tangents = drawn()
    ahead, behind = (
        simulated({n: GIVEN[n] + by * tangents[n] for n in GIVEN}) for by in (1e-6, -1e-6)
    )
    values, found = func.jvp(simulated, (GIVEN,), (tangents,))
    assert_same(values, simulated(GIVEN))
    for name, tangent in found.items():
        np.testing.assert_allclose(tangent, (ahead[name] - behind[name]) / 2e-6, 1e-6, 1e-8)
    with forward_ad.dual_level():
        duals = simulated({n: forward_ad.make_dual(GIVEN[n], tangents[n]) for n in GIVEN})
        assert_same({n: forward_ad.unpack_dual(x).tangent for n, x in duals.items()}, found)
    assert_same(
        mapped(lambda given: func.jvp(simulated, (given,), (tangents,))[1], ["ctrls"]),
        stacked(lambda given: func.jvp(simulated, (given,), (tangents,))[1], ["ctrls"]),
    )


def test_both_modes_through_steps_in_contact():
    sim = sf.Simulator(quadruped(), dtype="float64")
    ctrls = torch.tensor(leg_targets(8, 2))

    def height(ctrls):
        state = sim.state(2, q=STANDING)
        for t, ctrl in enumerate(ctrls):
            state = sim.step(state, ctrl, 4).reset(torch.tensor([False, t == 2]), q=STANDING)
        return state.q[:, 2].sum()

    direction = torch.tensor(RNG.normal(size=ctrls.shape))
    rise = func.jvp(height, (ctrls,), (direction,))[1].item()
    assert rise == pytest.approx((func.grad(height)(ctrls) * direction).sum().item(), 1e-7)


def test_states_and_paths_pass_through_vmap():
    state, ctrls = SIM.state(q=GIVEN["q"].numpy()), GIVEN["ctrls"]
    found = torch.vmap(lambda s, u: SIM.step(s, u, outputs=["energy"]))(state, ctrls[0])
    expected = SIM.step(state, ctrls[0], outputs=["energy"])
    assert found.default_q == expected.default_q
    assert_same(vars(found.outputs), vars(expected.outputs))
    assert_same_bits(found.q, expected.q)
    path = torch.vmap(SIM.rollout, (0, 1))(state, ctrls)
    assert_same_bits(path.q.movedim(0, 1), SIM.rollout(state, ctrls).q)
    assert_same_bits(torch.vmap(SIM.body_poses)(path.final), SIM.body_poses(path.final))


def test_a_question_under_vmap_and_jacrev():
    def poses(given):
        return SIM.body_poses(SIM.state(q=given["q"]), params={"body_offset": given["gravity"][0]})

    def total(given):
        return poses(given).sin().sum()

    two = {name: GIVEN[name] for name in ("q", "gravity")}
    found = torch.vmap(lambda q: func.jacrev(total)(two | {"q": q}))(BATCHED["q"])
    for k, q in enumerate(BATCHED["q"]):
        assert_same({n: x[k] for n, x in found.items()}, plain_gradient(two | {"q": q}, total))


def test_transforms_on_a_gpu(gpu, torch_device):
    def run(device, place):
        sim = sf.Simulator(MODEL, dtype="float64", device=device, cost=lambda w: w.time * w.q[0])
        given = {name: x.to(place) for name, x in GIVEN.items()}
        slopes = torch.vmap(func.grad(lambda q: simulated(given | {"q": q}, sim)["cost"].sum()))
        step = torch.vmap(lambda u: sim.step(sim.state(2), u).v)
        return {
            "slopes": slopes(BATCHED["q"].to(place)).cpu(),
            "tangent": func.jvp(lambda x: simulated(x, sim), (given,), (given,))[1]["cost"].cpu(),
            "step": step(given["q"]).cpu(),
        }

    assert_same(run(gpu, torch_device), run("cpu", "cpu"))


def test_failures_are_announced_once():
    ctrl, state = GIVEN["q"].clone(), SIM.state(WORLDS)
    ctrl[3] = torch.nan

    def speeds(ctrl):
        following = SIM.step(state, ctrl)
        assert [each.world for each in following.failures] == [3]
        return following.v

    with pytest.warns(sf.SurefootWarning, match="world 3") as caught:
        jacobian = func.jacrev(speeds)(ctrl)
    assert [each.filename for each in caught if each.category is sf.SurefootWarning] == [__file__]
    assert not jacobian[3].any() and jacobian[2].any()
    with pytest.warns(sf.SurefootWarning, match="world 3"):
        found = torch.vmap(lambda s, u: SIM.step(s, u).reset(u[0] > 9))(state, ctrl)
    assert found.status.tolist() == [0, 0, 0, sf.Status.BAD_CONTROL, 0]


def test_transforms_hold_on_to_no_recording():
    gc.collect()
    before = sum(type(each) is Rollout for each in gc.get_objects())
    gc.disable()  # reference counts alone must free them
    try:
        func.grad(loss)(GIVEN), func.jacfwd(loss)(GIVEN), mapped(func.grad(loss), ["q"])
        assert sum(type(each) is Rollout for each in gc.get_objects()) == before
    finally:
        gc.enable()


@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
def test_second_derivatives_are_refused(outer, inner):
    def speed(force):
        return SIM.step(SIM.state(q=[0, 1.0]), force.expand(2)).v.sum() + force**3

    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        outer(inner(speed))(torch.tensor(0.5))
    with pytest.raises(sf.SurefootError, match="first derivatives only"):
        inner(speed)(torch.tensor(0.5, requires_grad=True)).backward()


def test_a_remainder_cannot_have_a_derivative():
    def speed(remainder):
        return SIM.step(SIM.state(WORLDS).replace(q_remainder=remainder)).v.sum()

    for transform in (func.grad, func.jacfwd, lambda f: func.grad(lambda x: torch.vmap(f)(x)[0])):
        with pytest.raises(sf.ArgumentError, match=r"q_remainder (needs a gradient|carries a tan)"):
            transform(speed)(GIVEN["q"])


def test_a_batch_that_cannot_fit_is_refused():
    with pytest.raises(sf.ArgumentError, match=r"torch\.vmap of 1,000,000,000,000 calls"):
        torch.vmap(lambda u: SIM.step(SIM.state(), u).q)(torch.zeros(2).expand(10**12, 2))


@pytest.mark.parametrize("narrow", [torch.bfloat16, torch.float16])
def test_autocast(narrow):
    sim, weights = sf.Simulator(MODEL), GIVEN["q"][:2].float().requires_grad_()

    def run(widen):
        env, state = torch_env(), sim.state(q=[0, 1.0])
        with torch.autocast("cpu", narrow):
            ctrl = torch.ones(1, 2) @ weights
            assert ctrl.dtype == narrow
            state = sim.step(state.replace(v=widen(ctrl)), widen(ctrl), 4)
            poses = sim.body_poses(state, params={"body_offset": widen(ctrl[0, 0])})
            reward = env.step(widen(ctrl[:, :1] / 4)).observation
        assert state.v.dtype == poses.dtype == reward.dtype == torch.float32
        total = state.v.sum() + poses.sum() + reward.sum()
        by_ctrl, by_weights = torch.autograd.grad(total, (ctrl, weights))
        assert by_ctrl.dtype == narrow and by_weights.all()
        return {"total": total, "by_weights": by_weights}

    assert_same(run(lambda x: x), run(lambda x: x.float()))


def test_bfloat16_in_transforms():
    def speed(ctrl):
        return SIM.step(SIM.state(WORLDS), ctrl).v.sum()

    ctrl = GIVEN["q"].bfloat16()
    assert func.grad(speed)(ctrl).equal(func.grad(speed)(ctrl.double()).bfloat16())
    assert func.jacfwd(speed)(ctrl).equal(func.jacfwd(speed)(ctrl.double()))
