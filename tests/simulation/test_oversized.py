"""An input that would not fit in memory is refused by name, before anything large is made."""

import tracemalloc
import zipfile
from pathlib import Path

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import surefoot as sf
from surefoot import envs, learn, memory
from surefoot.diagnosis.trial import run_trial
from tasks import Sled

MODEL = sf.load("cartpole")
SIM = sf.Simulator(MODEL)
ONE, MANY = SIM.state(), SIM.state(10_000)
FREE = 2**27  # bytes


def zeros(*shape):
    return np.broadcast_to(np.float32(0), shape)


def crowd(worlds):
    """A state that takes no memory."""
    fields = (zeros(worlds, size) for size in (2, 2, 0, 0, 2))
    return sf.State(*fields, zeros(worlds), zeros(worlds), (), ONE.held_layout)


def shape(*arguments, **options):
    sf.Builder().add_shape("world", *arguments, **options)


def sensor(method, *arguments, **options):
    builder = sf.Builder()
    builder.add_site("site", "world")
    getattr(builder, method)("eye", "site", *arguments, **options)


def task(**methods):
    return envs.make_torch(type("Own", (Sled,), methods), 1)


def pictures():
    env = envs.make_sb3(Sled, 1000, render_mode="rgb_array")
    env.reset()
    env.get_images()


# Each array of most of these would fit in a usual machine, so only a check in advance can pass.
OVERSIZED = {
    "worlds": (lambda: SIM.state(10**7), "a state of 10,000,000 worlds"),
    "vast worlds": (lambda: SIM.state(2**62), "a state of 4,611,686,018,427,387,904 worlds"),
    "rows of q": (lambda: SIM.state(q=zeros(10**12, 2)), "1,000,000,000,000 worlds"),
    "rows of a tensor": (lambda: SIM.state(q=torch.zeros(2).expand(10**9, 2)), "000 worlds"),
    "step": (lambda: SIM.step(crowd(10**7)), "10,000,000 worlds"),
    "horizon": (lambda: SIM.rollout(ONE, zeros(10**7, 2)), "10,000,000 controls of 1 worlds"),
    "horizon and worlds": (lambda: SIM.rollout(MANY, zeros(1000, 2)), "1,000 controls of 10,000"),
    "in PyTorch": (lambda: SIM.rollout(MANY, torch.zeros(1000, 2)), "1,000 controls of 10,000"),
    "in JAX": (
        lambda: SIM.rollout(ONE.replace(v=jnp.zeros(2)), zeros(10**8, 2), keep="final"),
        "100,000,000 controls",
    ),
    "outputs": (
        lambda: SIM.rollout(MANY, zeros(500, 2), keep="final", outputs=["body_rotation"]),
        "with body_rotation after each",
    ),
    "a gradient": (
        lambda: SIM.record(MANY, zeros(10**4, 2), keep="final"),
        "the gradient of 10,000 controls of 10,000 worlds by ctrl",
    ),
    "substeps": (lambda: SIM.record(MANY, zeros(1, 2), 10**4), "10,000 substeps for each"),
    "memory_budget": (
        lambda: SIM.record(MANY, zeros(100, 2), 100, memory_budget=2**50),
        "a tape of 100 controls",
    ),
    "a list": (lambda: SIM.rollout(ONE, [[[0.0] * 2] * 10**5] * 10**5), "ctrls, of shape"),
    "a range": (lambda: SIM.step(ONE, range(10**9)), "ctrl, of shape"),
    "linearize": (lambda: SIM.linearize(crowd(500_000)), "A and B of shape"),
    "mass_matrix": (lambda: SIM.mass_matrix(crowd(10**7)), r"\(10000000, 2, 2\)"),
    "body_poses": (lambda: SIM.body_poses(crowd(10**6)), "poses of shape"),
    "contacts": (lambda: SIM.contacts(crowd(10**6)), "1,000,000 worlds"),
    "rays": (lambda: SIM.cast_rays(MANY, zeros(1000, 3), (0, 0, 1)), "origins and directions"),
    "picture": (lambda: SIM.render(ONE, camera=sf.Camera(10**6, 10**6)), "height must be"),
    "check": (lambda: sf.check_gradients(SIM, MANY, zeros(100, 2)), "a check of 100 controls"),
    "user_params": (
        lambda: sf.Simulator(MODEL, cost=lambda w: 0, user_params={"k": zeros(10**6)}),
        r"k, of shape \(1000000,\)",
    ),
    "terrain": (lambda: sf.Terrain(zeros(5000, 5000), 1), "heights must .* 16,000,000"),
    "terrain's size": (lambda: sf.terrain.rough(size=1e5), "at most 16,000,000"),
    "terrain's points": (
        lambda: sf.terrain.slope().height(zeros(10**4, 1), zeros(10**4)),
        "the heights at x",
    ),
    "height field": (
        lambda: shape("heightfield", (1, 1), heights=zeros(10**5, 10**5)),
        "heights must .* at most",
    ),
    "hull": (lambda: shape("hull", vertices=zeros(10**10, 3)), "vertices must .* at most"),
    "position": (lambda: shape("sphere", 1, position=zeros(10**7)), "position must be finite"),
    "lidar": (lambda: sensor("add_lidar", zeros(10**5), zeros(10**5)), "4,194,304 rays"),
    "camera": (lambda: sensor("add_camera", width=10**5, height=10**5), "height must be at most"),
    "run": (lambda: run_trial(SIM, 64, 1e4, 0, 0.3, with_gradient=False), "10000 seconds of 64"),
    "endless run": (lambda: run_trial(SIM, 1, 1e308, 0, 0.3, with_gradient=False), "seconds"),
    "make_vec": (
        lambda: gymnasium.make_vec("surefoot/CartPoleSwingUp-v0", 10**6),
        "num_envs=1,000,000",
    ),
    "make_torch": (lambda: envs.make_torch(Sled, 10**6), "num_envs=1,000,000"),
    "make_sb3": (lambda: envs.make_sb3(Sled, 10**9), "num_envs must be at most"),
    "pictures": (pictures, "a picture for each of num_envs=1,000"),
    "noise": (lambda: envs.make_torch(Sled, 100).noise(0, 0, 10**6), "1,000,000 steps"),
    "ops": (lambda: sf.ops.sin(zeros(10**10)), r"surefoot.ops, of shape \(10000000000,\)"),
    "ops of two": (lambda: sf.ops.maximum(zeros(10**5, 1), zeros(10**5)), "surefoot.ops"),
    "ops of a range": (lambda: sf.ops.norm(range(10**10)), "surefoot.ops"),
    "rotate": (lambda: sf.ops.rotate([1, 0, 0, 0], zeros(10**10, 3)), "surefoot.ops"),
    "action_size": (lambda: task(action_size=10**6), "action_size=1,000,000"),
    "random numbers": (
        lambda: task(randomise=lambda _, random: {"gravity": random.uniform(size=10**6)}),
        "random numbers of size",
    ),
}


@pytest.mark.parametrize(("call", "words"), OVERSIZED.values(), ids=OVERSIZED)
def test_an_oversized_input_is_refused_by_name(call, words, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: FREE)
    tracemalloc.start()
    try:
        with pytest.raises(sf.ArgumentError, match=words):
            call()
        assert tracemalloc.get_traced_memory()[1] < FREE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("algo", ["shac", "ppo"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("horizon", 10**6),
        ("worlds", 50_000),
        ("policy_layers", (60_000, 60_000)),
        ("critic_layers", (60_000, 60_000)),
    ],
)
def test_an_oversized_training_is_refused_by_name(algo, name, value, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: FREE)
    with pytest.raises(sf.ArgumentError, match=f"{name}=.* would take"):
        learn.train(Sled, tmp_path, algo=algo, settings={name: value}, on_progress=pytest.fail)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*has been trained on only")
def test_an_oversized_evaluation_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: FREE)
    with pytest.raises(sf.ArgumentError, match="episodes=1,000,000 would take"):
        learn.evaluate(Path(__file__).parents[1] / "stored/training-2", episodes=10**6)


def test_the_free_memory_is_the_machines_own():
    assert SIM.state(2_000_000).worlds == 2_000_000  # large enough for the system to be asked
    with pytest.raises(sf.ArgumentError, match=r"would take 55,879.35 GiB of memory, and .* free"):
        SIM.state(10**12)


def test_a_long_broadcast_input_that_fits_is_taken(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 0)
    monkeypatch.setattr(memory, "_SURELY_FITS", 2**16)
    path = SIM.rollout(SIM.state(8), zeros(10_000, 8, 2), keep="final")
    assert path.final.time[0] == pytest.approx(10_000 * SIM.dt)


def test_memory_that_runs_out_all_the_same_names_the_call(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: np.inf)
    with pytest.raises(sf.ArgumentError, match=r"Simulator\.state ran out of memory"):
        SIM.state(2**55)


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/job/task\n", {"job/memory.max": "1000\n", "job/task/memory.max": "max\n"}),
        ("0::/not/mounted\n", {"memory.max": "1000\n"}),
        ("5:cpu:/\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": "1000\n"}),
    ],
)
def test_a_containers_or_a_jobs_limit_counts(groups, limits, tmp_path):
    assert memory._cgroup_limit(tmp_path) == np.inf
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{n}": x for n, x in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory._cgroup_limit(tmp_path) == 1000


@pytest.mark.parametrize("load", [sf.State.load, sf.Model.load, sf.Failure.load])
@pytest.mark.parametrize(("claimed", "held"), [(10**15, 0), (10**30, 0), (2**27, 2**27)])
def test_an_archive_of_a_huge_array_is_refused(load, claimed, held, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: FREE // 2)
    header = {"descr": "|u1", "fortran_order": False, "shape": (claimed,)}
    with (
        zipfile.ZipFile(tmp_path / "huge.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("q.npy", "w") as entry,
    ):
        np.lib.format.write_array_header_1_0(entry, header)
        entry.write(bytes(held))
    with pytest.raises(sf.FileError, match=r"huge\.npz.*(MemoryError|OverflowError|would take)"):
        load(tmp_path / "huge.npz")


def test_a_whole_archive_that_does_not_fit_is_not_called_damaged(tmp_path, monkeypatch):
    sf.load("cartpole").save(path := tmp_path / "model.npz")
    monkeypatch.setattr(memory, "_SURELY_FITS", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 1000)
    with pytest.raises(sf.FileError, match=r"^cannot read .*model\.npz: its arrays would take"):
        sf.Model.load(path)
