"""The same bits when neighbouring worlds have different contacts, for each way of solving."""

import warnings

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits, cpu
from surefoot.compiler import Interpreter
from surefoot.diagnosis.selfcheck import REFERENCE, SCENES
from surefoot.physics.outputs import OUTPUTS

pytestmark = pytest.mark.slow
WORLDS = 19


class Scene:
    def __init__(self, name):
        self.model, self.dt = sf.Model.load(REFERENCE / f"{name}.npz"), SCENES[name].dt
        rng, model = np.random.default_rng(0), self.model
        self.q, self.v = (
            np.tile(model.default_q, (WORLDS, 1)),
            rng.uniform(-1, 1, (WORLDS, model.nv)),
        )
        self.ctrls = rng.uniform(-3, 3, (25, WORLDS, model.nu))
        self.sizes = model.shape_size * rng.uniform(0.9, 1, (WORLDS, model.nshape, 1))
        self.reference = self.run()

    def run(self, worlds=slice(None), device="cpu", threads=1, budget=None, **changed):
        """All results and gradients, with the worlds on the first axis."""
        given = vars(self) | changed
        sim = sf.Simulator(self.model, self.dt, device=device, threads=threads)
        state = sim.state(q=given["q"][worlds], v=given["v"][worlds])
        options = {"params": {"shape_size": given["sizes"][worlds]}, "memory_budget": budget}
        path, tape = sim.record(state, given["ctrls"][:, worlds], 2, outputs=OUTPUTS, **options)
        grads = tape.backward(q=1e-3, contact_force=1e-6)
        series = {**path.series, **{f"sensor {n}": each for n, each in path.sensors.items()}}
        del series["sensors"], series["vertex_position"]
        found = {name: array.swapaxes(0, 1) for name, array in series.items()}
        return found | {
            "dq": grads.q,
            "dv": grads.v,
            "size": grads.params["shape_size"],
            "status": grads.status,
        }


@pytest.fixture(scope="module", params=["pile", "tangle", "beads", "machine"])
def scene(request):
    return Scene(request.param)


def assert_all_same(ours, theirs, worlds=slice(None)):
    for name, array in ours.items():
        assert_same_bits(array, theirs[name][worlds])


@pytest.mark.parametrize("scene", ["pile", "tangle", "beads"], indirect=True)
def test_the_worlds_differ_in_what_touches_what(scene):
    sim, kinds = sf.Simulator(scene.model), [set() for _ in range(WORLDS)]
    for q in scene.reference["q"].swapaxes(0, 1):
        contacts = sim.contacts(sim.state(q=q), margin=1e-3, params={"shape_size": scene.sizes})
        moving = scene.model.shape_body[contacts.shapes].all(axis=1)
        for world, pair in zip(contacts.world[moving], contacts.shapes[moving], strict=True):
            kinds[world].add(tuple(pair))
    assert len(set(map(frozenset, kinds))) > WORLDS // 2
    assert not scene.reference["status"].any()


@pytest.mark.parametrize(
    "worlds", [[5], np.random.default_rng(0).permutation(WORLDS), np.arange(50) % 7]
)
def test_any_batch_slot_and_thread_count(scene, worlds):
    assert_all_same(scene.run(worlds, threads=3), scene.reference, worlds)


def test_one_lane(scene):
    assert_all_same(scene.run(device=cpu(32)), scene.reference)


def test_checkpoints(scene):
    assert_all_same(scene.run(budget=400_000), scene.reference)


def test_the_interpreter(scene):
    """It also proves that no row is out of range, and that no memory is read unwritten."""
    forces = np.abs(scene.reference["contact_force"][:, 5:]).astype(bool).sum(axis=(2, 3))
    world, control = np.unravel_index(forces.argmax(), forces.shape)
    busy = {name: scene.reference[name][:, control + 4] for name in ("q", "v")}
    busy["ctrls"] = scene.ctrls[:1]
    assert_all_same(scene.run([world], Interpreter(), **busy), scene.run([world], **busy))


@pytest.mark.parametrize("value", [np.nan, 1e8])
@pytest.mark.parametrize("where", ["q", "v", "sizes"])
def test_a_wild_world_stays_finite_and_the_others_never_notice(scene, where, value):
    spoilt = getattr(scene, where).copy()
    spoilt[3, 2] = value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurefootWarning)
        found = scene.run(**{where: spoilt})
    assert all(np.isfinite(array).all() for array in found.values())
    others = np.arange(WORLDS) != 3
    assert_all_same({name: array[others] for name, array in found.items()}, scene.reference, others)
