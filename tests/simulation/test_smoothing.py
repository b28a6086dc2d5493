"""`creep_speed` and `softness` reach the kernels, and whatever rebuilds a simulator keeps them."""

import pickle

import numpy as np
import pytest

import surefoot as sf
from paths import STORED
from surefoot.diagnosis import doctor
from surefoot.diagnosis.trial import Trial, run_trial
from surefoot.envs.runner import Runner
from tasks import Sled, sled

SMOOTH = {"creep_speed": 0.25, "softness": 8.0}
MODEL = sled().replace(joint_friction=[5.0])


def assert_smooth(engine):
    tables = engine.tables(frozenset())
    assert (tables["creep_squared"].tolist(), tables["softness"].tolist()) == ([0.0625], [8])


@pytest.mark.parametrize("creep_speed", [1e-8, 1e-3, 0.25])
def test_a_push_within_the_friction_creeps_in_proportion(creep_speed):
    """3 N = 5 N × v / √(v² + ε²) at v = 0.75 ε."""
    sim = sf.Simulator(MODEL, creep_speed=creep_speed)
    speed = sim.step(sim.state(), [3.0], substeps=1000).v.item()
    assert speed == pytest.approx(0.75 * creep_speed, rel=0.01, abs=1e-6)


def test_every_copy_of_a_simulator_keeps_them(tmp_path, monkeypatch):
    sim = sf.Simulator(MODEL, **SMOOTH)
    assert (sim.creep_speed, sim.softness) == (0.25, 8)
    with pytest.warns(sf.SurefootWarning):
        sim.rollout(sim.state(), [[3.0], [np.nan]], 9).final.failures[0].save(tmp_path / "failure")
    failure = sf.Failure.load(tmp_path / "failure")
    assert failure.replay().is_exact
    run_trial(sim, 1, 0.02, 0, 0.3, with_gradient=False).save(tmp_path / "run")
    copies = [pickle.loads(pickle.dumps(sim)), Trial.load(tmp_path / "run").sim]
    monkeypatch.setattr(doctor, "CHECKS", {"spy": lambda own: copies.append(own) or ()})
    sf.examine(sim)
    assert len(copies) == 3
    for engine in (sim.engine.in_float64(), failure._engine, *(each.engine for each in copies)):
        assert_smooth(engine)


def test_a_tasks_physics_has_them():
    class Soft(Sled):
        def soft_physics(self):
            return self.physics()._replace(**SMOOTH)

    assert_smooth(Runner(Soft(), soft=True).engine)
    assert Runner(Soft()).engine.smoothing == sf.Simulator(MODEL).engine.smoothing


def test_a_failure_of_version_one_takes_the_defaults():
    engine = sf.Failure.load(STORED / "failure-1.npz")._engine
    assert (engine.creep_speed, engine.softness) == (sf.Simulator(MODEL).creep_speed, 1)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, 1e-30, 1e30, "soft", [1, 2]])
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(sf.ArgumentError, match=name):
        sf.Simulator(MODEL, **{name: value})
