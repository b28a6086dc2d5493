"""The ground's height in tasks, and walking on terrain."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import surefoot as sf
from kernels import assert_same_bits
from surefoot.envs import Physics, Start, Task, ground_height, make_task, make_torch
from surefoot.envs.runner import Runner

BUMPS = sf.terrain.rough(0.08, width=0.3, seed=1, size=(3, 2))
HILL = sf.terrain.rough(size=6) + sf.terrain.slope(0.1, size=6)
TILTED = np.cos(0.1), 0, -np.sin(0.1), 0  # rising by 0.2 rad along x


@dataclass
class Probe(Task):
    """A weightless particle that starts 1 m above the ground, and sees the ground below it."""

    add_ground: object = lambda builder: builder.add_terrain(BUMPS)
    changes: object = lambda random: {}
    action_size = 2

    def physics(self):
        builder = sf.Builder(gravity=(0, 0, 0))
        self.add_ground(builder)
        builder.add_particle("probe", (0, 0, 9))
        return Physics(builder.build(), substeps=1)

    def randomise(self, random):
        return self.changes(random)

    def reset(self, random):
        x, y = random.uniform(-2, 2, 2)
        return Start([x, y, ground_height(x, y) + 1])

    def act(self, world, action):
        return []

    def reward(self, world):
        return {"ground": world.ground_height(*(world.q[:2] + world.action))}

    def observe(self, world):
        return {"q": world.q, "ground": world.ground_height(world.q[0] + np.arange(2), world.q[1])}


def starts(task):
    return make_torch(task, 300, dtype="float64", threads=1).reset(0).numpy().T


def test_the_traced_height_and_its_gradient_are_the_terrains():
    env = make_torch(Probe(), 300, dtype="float64", threads=1)
    x, y, z, here, ahead = env.reset(0).numpy().T
    np.testing.assert_allclose([z - 1, here], [BUMPS.height(x, y)] * 2, atol=1e-13)
    np.testing.assert_allclose(ahead, BUMPS.height(x + 1, y), atol=1e-13)
    action = torch.zeros(300, 2, dtype=torch.float64, requires_grad=True)
    env.step(action).reward.sum().backward()
    for axis, (dx, dy) in enumerate(1e-7 * np.eye(2)):
        slope = (BUMPS.height(x + dx, y + dy) - BUMPS.height(x - dx, y - dy)) / 2e-7
        np.testing.assert_allclose(action.grad[:, axis], slope, atol=1e-7)


def test_the_ground_is_the_highest_surface_that_is_there():
    def scene(builder):
        builder.add_terrain(sf.terrain.steps(size=1), position=(9, 9, 0))
        builder.add_shape("world", "plane", position=(0, 0, -0.1), rotation=TILTED)
        builder.add_shape("world", "plane", position=(-5, 0, 0), rotation=(1, 0, 1, 0))  # a wall
        builder.add_body("stage", position=(0.5, 0, 0.1), rotation=(1, 0, 0, 1))
        builder.add_shape("stage", "heightfield", BUMPS.size / 2, heights=BUMPS.heights)

    x, y, _, here, _ = starts(Probe(scene))
    is_inside = (abs(y) < 1.5) & (abs(x - 0.5) < 1)
    field = np.where(is_inside, 0.1 + BUMPS.height(y, 0.5 - x), -np.inf)
    np.testing.assert_allclose(here, np.maximum(field, np.tan(0.2) * x - 0.1), atol=1e-12)


def test_the_height_follows_a_randomised_size_and_offset():
    def changes(random):
        model = Probe().physics().model
        return {"shape_size": model.shape_size * [2, 1, 3], "shape_offset": [[1, 0, 2], [0, 0, 0]]}

    x, y, _, here, _ = starts(Probe(changes=changes))
    np.testing.assert_allclose(here, 2 + 3 * BUMPS.height((x - 1) / 2, y), atol=1e-12)


def test_equal_tasks_share_their_kernels_even_after_pickling():
    traced = Runner(Probe()).traced
    assert len({traced, Runner(Probe()).traced, pickle.loads(pickle.dumps(traced))}) == 1


def test_a_gpu_finds_the_same_ground(gpu):
    runners = Runner(Probe(), threads=1), Runner(Probe(), device=gpu)
    assert_same_bits(*(np.asarray(r.begin(r.identities(0, 40)).observation) for r in runners))


def tilted_field(builder):
    builder.add_shape("world", "heightfield", (1, 1), heights=np.eye(2), rotation=TILTED)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Probe(lambda builder: None), "no static plane or height field"),
        (Probe(tilted_field), "shape 0 is tilted"),
        (Probe(changes=lambda r: {"shape_orientation": 1}), "a randomised shape_orientation"),
        (Probe(changes=lambda r: {"gravity": ground_height(0, 0)}), "only in a task's reset"),
    ],
)
def test_a_ground_that_cannot_be_followed_is_refused(task, message):
    with pytest.raises(sf.SurefootError, match=message):
        Runner(task)


@pytest.mark.parametrize("terrain", ["slope", "steps", "rough", HILL])
def test_the_robot_starts_just_above_the_terrain_and_measures_from_it(terrain):
    task = make_task("quadruped", terrain=terrain)
    runner, ground = Runner(task, soft=True, threads=1), task.course.terrain
    worlds = runner.begin(runner.identities(0, 200))
    q = runner.traced.state.split(worlds.state)["q"].astype(float)
    assert np.all(np.ptp(q[:, :2], axis=0) > 0.9 * task.course.bounds) and np.ptp(q[:, 6]) > 1.9
    seen = runner.traced.privileged.split(worlds.privileged)
    np.testing.assert_allclose(seen["height"], q[:, 2] - ground.height(*q[:, :2].T), atol=1e-5)
    lowest = seen["foot_height"].min(axis=1)
    assert lowest.min() > 0 and np.median(lowest) < 0.04

    sim = sf.Simulator(task.physics().model, dtype="float64", threads=1)
    assert not len(sim.contacts(sim.state(200, q=q)).world)
    placed = task.anatomy.model.replace(default_q=q[0])
    x, y, z = np.transpose([foot.position(placed) for foot in task.anatomy.feet])
    soles = z - task.anatomy.feet[0].radius - ground.height(x, y)
    np.testing.assert_allclose(seen["foot_height"][0], soles, atol=1e-5)


def test_on_level_terrain_the_task_is_the_flat_one_at_any_height():
    results = []
    for terrain, level in ((None, 0), (sf.Terrain(np.full((4, 4), -3), 2), -3)):
        runner = Runner(make_task("quadruped", terrain=terrain), soft=True, dtype="f8", threads=1)
        worlds = runner.begin(runner.identities(0, 4))
        state = runner.traced.state.split(worlds.state)
        state["q"][:, :7] = 0.3, 0.1, level + 0.33, 1, 0, 0, 0
        state["memory/command"][:], state["memory/phase"][:] = 0.3, 0.1
        for action in np.random.default_rng(0).uniform(-0.3, 0.3, (20, 4, 12)):
            worlds = (taken := runner.step(worlds, action)).after
        results.append(np.c_[taken.report, worlds.observation, worlds.privileged])
    np.testing.assert_allclose(*results, atol=1e-6)


def test_an_episode_is_truncated_before_a_foot_can_leave_the_terrain():
    task = make_task("quadruped", terrain=HILL)
    runner = Runner(task, soft=True, threads=1)
    worlds = runner.begin(runner.identities(0, 3))
    edge = 3 - task.anatomy.reach
    places = [[edge - 0.01, 0.01 - edge, 1], [edge + 0.01, 0, 1], [0, -edge - 0.01, 1]]
    runner.traced.state.split(worlds.state)["q"][:, :3] = places
    taken = runner.step(worlds, np.zeros((3, 12)))
    assert taken.truncated.tolist() == [False, True, True]
    assert not taken.terminated.any() and not taken.failures


def test_gradients_on_terrain_equal_finite_differences():
    random = np.random.default_rng(1)
    actions = torch.tensor(random.uniform(-0.5, 0.5, (14, 3, 12)), requires_grad=True)
    env = make_torch("quadruped", 3, terrain=HILL, dtype="float64", soft=True, threads=1)

    def loss(actions):
        env.reset(0)
        steps = [env.step(each) for each in actions]
        return sum(step.reward + step.privileged.sin().sum(1) for step in steps)

    (gradient,) = torch.autograd.grad(loss(actions).sum(), actions)
    for nudge in 1e-7 * torch.tensor(random.normal(size=(3, *actions.shape))):
        with torch.no_grad():
            difference = (loss(actions + nudge) - loss(actions - nudge)) / 2
        torch.testing.assert_close((gradient * nudge).sum((0, 2)), difference, rtol=1e-4, atol=0)


def test_a_world_on_terrain_has_the_same_bits_beside_any_neighbours():
    def run(actions, first):
        options = {"terrain": HILL, "soft": True, "first_world": first, "threads": 1}
        env = make_torch("quadruped", actions.shape[1], **options)
        actions = actions.clone().requires_grad_()
        env.reset(0)
        rewards = torch.stack([env.step(each).reward for each in actions])
        rewards.sum().backward()
        return torch.cat([rewards.detach()[..., None], actions.grad], -1)

    actions = torch.tensor(np.random.default_rng(2).uniform(-1, 1, (12, 19, 12)).astype("f4"))
    actions[5, 4] = torch.nan
    together = run(actions, 0)
    assert together.isfinite().all() and together[:, 5].all()
    for world in (3, 5, 18):
        assert_same_bits(run(actions[:, world : world + 1], world)[:, 0], together[:, world])


def test_a_named_terrain_grows_with_the_robot():
    low, high = (
        make_task("quadruped", terrain="rough", pose=[0, bend, -2 * bend]) for bend in (1.1, 0.6)
    )
    ratio = high.anatomy.height / low.anatomy.height
    np.testing.assert_allclose(high.course.terrain.heights, ratio * low.course.terrain.heights)
    np.testing.assert_allclose(high.course.terrain.size, ratio * low.course.terrain.size)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terrain": "ruogh"}, "did you mean 'rough'"),
        ({"terrain": np.eye(2)}, "None, a Terrain or one of slope, steps, rough"),
        ({"terrain": BUMPS}, "too small for this robot"),
        (
            {"robot": sf.load("quadruped", floating=True, ground=HILL, control="position")},
            "give the task a terrain",
        ),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(sf.SurefootError, match=message):
        make_task("quadruped", **options)


def test_the_quadrupeds_height_scan_is_that_of_a_ray_sensor():
    hill = sf.terrain.rough(0.1, size=8)
    env = make_torch("quadruped", 4, terrain=hill, height_scan=True, noise=0.0)
    seen, grid = env.reset(seed=0)[:, -40:].numpy(), env.task.constants()
    builder = sf.Builder()
    builder.add_terrain(hill)
    builder.add_joint(builder.add_body("base", mass=1, inertia=(1, 1, 1)), "free")
    builder.add_height_scan(
        "scan", builder.add_site("base", "base"), grid["scan_x"], grid["scan_y"]
    )
    sim = sf.Simulator(builder.build(), 1e-6)
    path = sim.rollout(
        sim.state(q=env.snapshot()["state"][:, :7]), np.zeros((1, 0)), outputs=["sensors"]
    )
    np.testing.assert_allclose(seen, path.sensors["scan"].reshape(4, 40), atol=1e-5)
    assert np.ptp(seen, axis=1).min() > 0.02
