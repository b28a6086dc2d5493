"""What a task's methods mean, on a sled whose motion has a closed form."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy import stats

import surefoot as sf
from kernels import assert_same_bits
from surefoot import ops
from surefoot.envs import Physics, Start, make_torch
from tasks import PERIOD, Sled, sled

ACTIONS = torch.tensor(np.random.default_rng(0).uniform(-1, 1, (14, 40, 1)))


def run(task, actions=ACTIONS, seed=0, **options):
    env = make_torch(task, actions.shape[1], **{"dtype": "float64", **options})
    first = env.reset(seed)
    steps = [env.step(each) for each in actions]
    return first, lambda name: torch.stack([getattr(step, name) for step in steps])


def test_motion_reward_memory_and_pushes_follow_the_closed_form():
    first, series = run(Sled(masses=(1, 3), kick=0.25, episode_steps=99), 1.5 * ACTIONS)
    (q, v), effort, mass = first.T, 0.0, series("privileged")[0, :, 0]
    assert stats.kstest(mass, "uniform", (1, 2)).pvalue > 0.01
    for t, action in enumerate((1.5 * ACTIONS[..., 0]).clamp(-1, 1)):
        q, v = q + PERIOD * v + PERIOD**2 * 5 * action / mass, v + PERIOD * 10 * action / mass
        torch.testing.assert_close(series("observation")[t], torch.stack([q, v], 1))
        torch.testing.assert_close(series("reward")[t], -(q**2) - 0.01 * effort)
        v, effort = v + 0.25, effort + action**2


@pytest.mark.parametrize(
    ("delay", "shares"), [(0.02, [0, 1, 0]), (0.04, [0, 0, 1]), (0.025, [0, 0.75, 0.25])]
)
def test_action_delay(delay, shares):
    pulse = torch.tensor([1.0, 0, 0, 0]).reshape(4, 1, 1)
    speeds = run(Sled(action_delay=(delay, delay)), pulse)[1]("observation")[:3, 0, 1]
    np.testing.assert_allclose(speeds, np.cumsum(shares) * 10 / 2 * PERIOD, atol=1e-12)


def test_a_worlds_episodes_depend_on_the_seed_and_its_number_alone():
    task = Sled(masses=(1, 3), noise=0.1, action_delay=(0, 0.04), reach=0.8)
    together = run(task, dtype="float32")[1]
    assert together("terminated").any() and together("truncated").any()
    for world in (0, 17, 39):
        alone = run(task, ACTIONS[:, world : world + 1], first_world=world, dtype="float32")[1]
        for name in ("observation", "privileged", "reward"):
            assert_same_bits(alone(name)[:, 0], together(name)[:, world])
    # Other actions end episodes at other times, but the episodes still come in the same order.
    masses = [
        each("privileged")[:, 5, 0] for each in (together, run(task, -ACTIONS, dtype="f4")[1])
    ]
    assert_same_bits(*(each.unique_consecutive()[:2] for each in masses))
    assert not torch.equal(run(task, seed=1)[0], run(task, seed=0)[0])


def test_noise_is_new_in_each_step_and_world():
    noise = (run(Sled(noise=0.5))[1]("observation") - run(Sled())[1]("observation"))[..., 1]
    assert stats.kstest(noise.flatten(), "norm", (0, 0.5)).pvalue > 0.01
    assert len(noise.unique()) == noise.numel()


@dataclass
class Hopper(Sled):
    """A ball that is driven up and down on soft ground, and feels its contact and its motor."""

    def physics(self):
        builder = sf.Builder()
        builder.add_ground(stiffness=4e3)
        builder.add_body("ball", mass=1.0)
        builder.add_joint("ball", "prismatic", name="lift")
        builder.add_shape("ball", "sphere", 0.1, stiffness=4e3)
        builder.add_actuator("lift", "position", kp=50, kd=2)
        return Physics(builder.build(), 0.005, 4)

    def reset(self, random):
        return Start(q=random.uniform(0.09, 0.11, 1), memory={"effort": 0.0})

    def act(self, world, action):
        return 0.1 * action + ops.sin(world.body_position("ball")[2]) + world.memory["effort"] / 99

    def reward(self, world):
        force = world.contact_force("ball")[2]
        return {"soft": -1e-3 * force**2 * world.actuator_force[0], "aim": world.ctrl[0] ** 2}

    def observe(self, world):
        return {"force": world.contact_force("ball")[2], "before": world.previous_action}


def test_contact_force_carries_the_weight():
    class Resting(Hopper):
        def act(self, world, action):
            return world.q

    forces = run(Resting(episode_steps=999), torch.zeros(100, 2, 1))[1]("observation")[-1, :, 0]
    np.testing.assert_allclose(forces, 2 * 9.81, rtol=1e-4)


@pytest.mark.parametrize(
    ("task", "size"),
    [
        (Hopper(action_delay=(0, 0.04), masses=(1, 3), kick=0.1, episode_steps=9), 1),
        ("quadruped", 12),
    ],
)
def test_gradients_equal_finite_differences_and_repeat(task, size):
    random = np.random.default_rng(1)
    actions = torch.tensor(random.uniform(-0.5, 0.5, (14, 3, size)), requires_grad=True)
    env = make_torch(task, 3, dtype="float64", soft=True)

    def loss(actions):
        env.reset(0)
        steps = [env.step(each) for each in actions]
        parts = [(s.reward, s.observation.T, s.final_observation.T, s.privileged.T) for s in steps]
        return sum(part.sin().reshape(-1, 3).sum(0) for each in parts for part in each)

    total = loss(actions).sum()
    gradient, again = (torch.autograd.grad(total, actions, retain_graph=True)[0] for _ in range(2))
    assert_same_bits(gradient, again)
    for nudge in 1e-7 * torch.tensor(random.normal(size=(3, *actions.shape))):
        with torch.no_grad():
            difference = (loss(actions + nudge) - loss(actions - nudge)) / 2
        torch.testing.assert_close((gradient * nudge).sum((0, 2)), difference, rtol=1e-4, atol=0)


def test_a_worlds_gradient_has_the_same_bits_beside_any_neighbours():
    def gradient(actions, first_world):
        env = make_torch("quadruped", actions.shape[1], soft=True, first_world=first_world)
        actions = actions.clone().requires_grad_()
        env.reset(0)
        sum(env.step(each).reward.sum() for each in actions).backward()
        return actions.grad

    actions = torch.tensor(np.random.default_rng(2).uniform(-1, 1, (12, 19, 12)).astype("f4"))
    actions[5, 4] = torch.nan
    together = gradient(actions, 0)
    assert together.isfinite().all() and together[:, 5].all()
    for world in (3, 5, 18):
        assert_same_bits(gradient(actions[:, world : world + 1], world)[:, 0], together[:, world])


def test_no_gradient_crosses_a_reset_a_detach_or_a_flagged_step():
    env, actions = make_torch(Sled(), 3), ACTIONS[:, :3].float().clone()
    actions[8, 1] = torch.nan
    actions.requires_grad_()
    env.reset(0)
    steps = [env.step(each) for each in actions[:10]]
    assert list(steps[8].failures) == [1] and steps[8].truncated.tolist() == [False, True, False]
    steps[-1].reward.sum().backward()
    assert (actions.grad[:10, :, 0] != 0).T.tolist() == [
        [t >= start for t in range(10)] for start in (6, 9, 6)
    ]
    env.detach()
    actions.grad = None
    env.step(actions[10]).reward.sum().backward()
    assert actions.grad.nonzero()[:, 0].tolist() == [10] * 3


def test_a_gradient_that_is_not_finite_is_flagged_and_zero():
    class Cusp(Sled):
        def reward(self, world):
            return {"cusp": ops.sqrt(world.action[0])}

    env, actions = make_torch(Cusp(), 2), torch.tensor([[0.0], [0.25]], requires_grad=True)
    env.reset(0)
    reward = env.step(actions).reward.sum()
    with pytest.warns(sf.SurefootWarning, match="1 of 2 worlds flagged: world 0"):
        reward.backward()
    assert actions.grad.tolist() == [[0.0], [1.0]]


def changed(**methods):
    return type("Changed", (Sled,), {n: staticmethod(each) for n, each in methods.items()})()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("quadrupeds", "did you mean 'quadruped'"),
        ("nowhere:Task", "cannot import the task's module 'nowhere'"),
        ("nowhere.py:Task", "does not exist"),
        ("tasks:Sledge", "has no 'Sledge'"),
        ("tasks:sled", "not a subclass"),
        ("surefoot.envs:Task", "must define observe, physics, reset, reward"),
        (Sled(action_delay=(0.02, 0)), "action_delay must be a range"),
        (Sled(episode_steps=0), "episode_steps must be at least 1"),
        (Sled(masses=(-2, -1)), "randomise gave a value that is impossible"),
        *(
            (changed(randomise=lambda r, drawn=drawn: drawn), "value that is impossible")
            for drawn in (
                {"body_orientation": 0},
                {"body_inertia": -1},
                {"joint_lower": 1, "joint_upper": -1},
            )
        ),
        (changed(reset=lambda r: [0]), "reset must return a Start"),
        (changed(reset=lambda r: Start(q=[0, 0])), r"reset's q must have shape \(1,\)"),
        (changed(reset=lambda r: Start()), "unknown entry of memory 'effort'"),
        (changed(randomise=lambda r: {"body_mas": 1}), "did you mean 'body_mass'"),
        (changed(reward=lambda w: w.q[0]), "reward must return a dict"),
        (changed(reward=lambda w: {"q": w.q}), "reward must return single numbers"),
        (changed(reward=lambda w: {"q": 1 if w.q[0] > 0 else 0}), "cannot look at a traced value"),
        (changed(reward=lambda w: {"q": w.push([1.0]) or 0}), "only update may push"),
        (changed(act=lambda w, a: w.memory.update(effort=1.0) or a), "only update may push"),
        (changed(act=lambda w, a: w.actuator_force), "act cannot read actuator_force"),
        (changed(act=lambda w, a: [0, 0]), r"what act returns must have shape \(1,\)"),
        (changed(update=lambda w: w.memory.update(other=1)), r"reset\(\) does not make"),
        (changed(update=lambda w: setattr(w, "v", 0 * w.v)), "update cannot set q or v"),
        (changed(terminated=lambda w: w.q[0]), "terminated must return one comparison"),
        (
            changed(observe=lambda w: w.memory.update(effort=w.q[0]) or {"q": w.q}),
            "only update may",
        ),
        (changed(metrics=lambda w: w.push([1]) or {}), "only update may push"),
        (changed(soft_physics=lambda: Physics(sled(), 0.02, 2)), "holds an action for 0.04 s"),
        (changed(observe=lambda w: {}), "at least one number"),
        (changed(observe=lambda w: {"ratio": 1 / w.v}), "'ratio' in its observation is not finite"),
    ],
)
def test_mistakes_are_named(task, message):
    with pytest.raises(sf.SurefootError, match=message):
        make_torch(task, 2, soft=True).reset(0)
