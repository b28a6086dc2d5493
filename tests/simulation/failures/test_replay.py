"""A replay says whether a stored failure happens again, and blames only what goes wrong in it."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import surefoot as sf
from surefoot.diagnosis.plots import plot_replay
from surefoot.files import reading_archive, save_archive
from surefoot.view.recordings import RecordedFailure

HARMLESS = np.ones((6, 2))


def spoiled(control, actuator):
    ctrls = HARMLESS.copy()
    ctrls[control, actuator] = np.nan
    return ctrls


@pytest.fixture
def stored(tmp_path):
    """A failure in the last control, as a release with other results would have saved it."""
    sim, path = sf.Simulator(sf.load("cartpole")), tmp_path / "failure.npz"
    with pytest.warns(sf.SurefootWarning):
        sim.rollout(sim.state(), spoiled(5, 0), 2).final.failures[0].save(path)

    def load(changes, **story):
        with reading_archive(path, "failure") as (header, arrays):
            save_archive(path, "failure", header | story, arrays | changes)
        return sf.Failure.load(path)

    return load


@pytest.mark.parametrize(
    ("changes", "story", "outcome", "words", "steps"),
    [
        ({}, {}, "same", "bit for bit. BAD_CONTROL: world 0 at t = 0.05 s: actuator 'slider'", 10),
        ({"last/v": np.ones(2, np.float32)}, {}, "different", "with other bits. BAD_CONTROL", 10),
        ({}, {"status": 8, "subject": "old"}, "different", "differently. BAD_CONTROL", 10),
        ({}, {"time": 0.045}, "different", "differently. BAD_CONTROL: world 0 at t = 0.05 s", 10),
        ({"given/ctrl": spoiled(2, 1)}, {}, "different", "t = 0.02 s: actuator 'hinge'", 4),
        ({"given/v": np.array([[0, np.inf]])}, {}, "different", "BAD_STATE: world 0 at t = 0", 0),
        ({"given/ctrl": HARMLESS}, {"status": 8, "subject": "old"}, "gone", "no longer fails", 12),
    ],
)
def test_the_result_the_plot_and_the_viewer_tell_what_happened(
    stored, changes, story, outcome, words, steps, tmp_path, monkeypatch
):
    failure = stored(changes, **story)
    replay = failure.replay()
    assert (replay.outcome, replay.is_exact) == (outcome, outcome == "same")
    assert words in replay.verdict and "old" not in replay.verdict and len(replay.time) == steps
    assert len(replay.ctrl) == min(steps // 2 + 1, 6)
    if outcome == "gone":
        assert replay.failure is None
    else:
        assert replay.failure.replay().is_exact

    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    plot_replay(failure.model, replay, tmp_path / "plot.png")
    marks = [line.get_xdata()[0] for line in figures[0].axes[0].lines if line.get_color() == "red"]
    assert figures[0].get_suptitle() == replay.verdict
    assert marks == ([] if outcome == "gone" else [pytest.approx(0.005 * steps)])

    source = RecordedFailure(failure)
    assert source.begin(0)[-1].flag == replay.verdict
    assert source.flagged_worlds == ([] if outcome == "gone" else [0])
