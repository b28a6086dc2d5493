"""Models, states and failures are stored exactly, and files of every version still open."""

import json
from contextlib import suppress

import numpy as np
import pytest

import surefoot as sf
from kernels import assert_same_bits
from paths import STORED
from robots import menagerie, quadruped
from surefoot import files


@pytest.mark.parametrize("make", [menagerie, quadruped, sf.Builder().build])
def test_a_model_and_its_state_come_back_exactly(make, tmp_path):
    model = make()
    sim = sf.Simulator(model)
    state = sim.step(sim.state(2), substeps=9).replace(status=[0, 8])
    model.save(tmp_path / "model"), state.save(tmp_path / "state")
    model_again, again = sf.Model.load(tmp_path / "model"), sf.State.load(tmp_path / "state")
    assert (model_again.digest, model_again.report) == (model.digest, model.report)
    assert again.default_q == state.default_q
    for field in ("q", "v", "act", "time", "status"):
        assert_same_bits(getattr(again, field), getattr(state, field))


def test_version_one_still_opens():
    model, state = sf.Model.load(STORED / "model-1.npz"), sf.State.load(STORED / "state-1.npz")
    assert model.body_names == ("world", "rail", "cart", "pole")
    assert model.body_mass.tolist() == [0, 0, 1, 0.1]
    assert sf.Simulator(model).step(state).time.tolist() == [0.005, 0.005]
    assert state.q.tolist() == [[0, 1], [2, 3]]
    failure = sf.Failure.load(STORED / "failure-1.npz")
    assert (failure.world, failure.status, failure.time) == (1, sf.Status.BAD_CONTROL, 0.01)
    assert len(failure.replay().time) == 2


def test_version_three_still_opens():
    model = sf.Model.load(STORED / "model-3.npz")
    assert model.constraint_types == ("joint", "tendon", "connect", "weld")
    assert model.term_coefficient.tolist() == [1, -0.5, 2, -0.3]
    assert (model.na, model.nsite, model.keyframe_names) == (2, 3, ("raised",))


def test_damage_is_noticed_or_harmless(tmp_path):
    model, path, rng = menagerie(), tmp_path / "model.npz", np.random.default_rng(0)
    model.save(path)
    whole, refused = path.read_bytes(), 0
    for place in rng.integers(len(whole), size=150):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :],
        ):
            path.write_bytes(content)
            try:
                assert sf.Model.load(path).digest == model.digest
            except sf.FileError:
                refused += 1
    assert refused > 200


def test_no_flipped_bit_loses_or_changes_an_array(tmp_path):
    """A run's gradient is optional, and so large that NumPy reads its shape before its checksum."""
    arrays, path = {"q": np.ones(3), "grad_ctrl": np.zeros((9, 99))}, tmp_path / "run.npz"
    files.save_archive(path, "run", {"dt": 0.25}, arrays)
    whole = path.read_bytes()
    for bit in range(8 * whole.index(b"grad_ctrl"), 8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with suppress(sf.FileError), files.reading_archive(path, "run") as (header, found):
            assert header["dt"] == 0.25 and found.keys() == arrays.keys()
            assert all(np.array_equal(found[name], arrays[name]) for name in arrays)


@pytest.mark.filterwarnings("ignore::surefoot.SurefootWarning")
def test_a_failure_folder_keeps_failures_that_differ_only_in_their_settings(tmp_path):
    sim = sf.Simulator(sf.load("cartpole"), failure_folder=tmp_path)
    for substeps in (1, 2, 2):
        sim.rollout(sim.state(), [[1.0, 1.0], [np.nan, 1.0]], substeps)
    assert sorted(sf.Failure.load(path).time for path in tmp_path.iterdir()) == [0.005, 0.01]


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": files.VERSIONS["model"] + 1}, {}, "needs a newer Surefoot"),
        ({"format": "surefoot state"}, {}, "holds a surefoot state"),
        ({}, {"actuator_dof": np.array([0, 99])}, "actuator_dof does not fit"),
        ({}, {"body_com": np.zeros((2, 3))}, "body_com does not fit"),
        ({}, {"gravity": np.array([None])}, "allow_pickle"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, header, arrays, message):
    with np.load(STORED / "model-1.npz") as good:
        text = json.dumps(json.loads(good["header"].item()) | header).encode()
        np.savez(tmp_path / "bad.npz", **{**good, **arrays, "header": text})
    with pytest.raises(sf.FileError, match=message):
        sf.Model.load(tmp_path / "bad.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **content):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    menagerie().save(path := tmp_path / "model.npz")
    old = path.read_bytes()
    monkeypatch.setattr(files.np, "savez_compressed", fill_the_disk)
    with pytest.raises(sf.FileError, match="No space left"):
        quadruped().save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]


def test_saving_keeps_links_and_modes_and_refuses_a_folder(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    quadruped().save(link)
    assert (
        link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and sf.Model.load(real).nu == 12
    )
    with pytest.raises(sf.FileError, match="folder"):
        quadruped().save(tmp_path)
    with pytest.raises(sf.FileError, match=r"Model\.load"):
        sf.load(real)


def test_a_state_whose_fields_disagree_is_refused(tmp_path):
    with np.load(STORED / "state-1.npz") as good:
        np.savez(tmp_path / "bad.npz", **{**good, "time": np.zeros(3)})
    with pytest.raises(sf.FileError, match="time must have shape"):
        sf.State.load(tmp_path / "bad.npz")


def test_version_two_still_opens():
    model = sf.Model.load(STORED / "model-2.npz")
    assert model.shape_types == ("heightfield",) * 2 + ("sphere", "ellipsoid", "box", "hull")
    assert model.shape_grid[:2].tolist() == [[2, 3], [4, 6]] and len(model.hull_triangles) == 4
    assert (model.shape_restitution[1], model.shape_group[2]) == (0.5, 2**31)
    assert model.spring_stiffness.tolist() == [40, 7] and model.excluded_bodies.tolist() == [[2, 4]]
