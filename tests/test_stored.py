"""Every version of every file format has a sample, which opens whole."""

import json

import numpy as np
import onnxruntime
import pytest

import surefoot as sf
from paths import STORED
from surefoot import learn
from surefoot.diagnosis.trial import Trial
from surefoot.files import VERSIONS, check_destination
from surefoot.view.meshes import visual_pieces

NAMES = {"checkpoint": "training-{}/checkpoint.safetensors", "policy": "policy-{}.onnx"}
OPENERS = {
    "model": sf.Model.load,
    "state": sf.State.load,
    "failure": sf.Failure.load,
    "run": Trial.load,
    "checkpoint": learn.Run.load,
    "policy": onnxruntime.InferenceSession,
}


def sample(kind, version):
    return STORED / NAMES.get(kind, kind + "-{}.npz").format(version)


@pytest.mark.parametrize("kind", sorted(VERSIONS.keys() - {"pieces"}))  # which are only cached
def test_each_version_has_a_sample_that_opens(kind, monkeypatch):
    for version in range(VERSIONS[kind], 0, -1):
        monkeypatch.undo()
        OPENERS[kind](path := check_destination(sample(kind, version), kind))
        monkeypatch.setitem(VERSIONS, kind, version - 1)
        with pytest.raises(sf.FileError, match="newer Surefoot"):
            check_destination(path, kind)


@pytest.mark.parametrize(
    ("kind", "version", "model_of"),
    [
        ("model", 4, lambda model: model),
        ("run", 3, lambda run: run.sim.model),
        ("failure", 2, lambda failure: failure.model),
        ("checkpoint", 2, lambda run: run.task().physics().model),
    ],
)
def test_a_sample_shows_its_mesh(kind, version, model_of):
    model = model_of(OPENERS[kind](sample(kind, version)))
    flag = visual_pieces(model)[len(model.visuals) - 1]
    assert flag.colour == (1, 0, 0, 1) and flag.vertices.max(axis=0).tolist() == [1, 0, 2]


def test_a_policy_of_version_1_runs():
    session = onnxruntime.InferenceSession(sample("policy", 1))
    description = json.loads(session.get_modelmeta().custom_metadata_map["surefoot"])
    columns = max(stop for _, stop in description["observation"].values())
    (action,) = session.run(["action"], {"observation": np.ones((3, columns), np.float32)})
    assert action.shape == (3, description["action_size"]) and 0 < np.abs(action).max() < 1
