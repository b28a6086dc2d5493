"""Rendering, and the videos made of it."""

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

import surefoot as sf
from shapes import add_loose
from surefoot.cli.main import app
from surefoot.envs import make_sb3

RED = (1, 0, 0)


def ball():
    builder = sf.Builder()
    add_loose(builder, "sphere", size=0.3, colour=RED)
    return sf.Simulator(builder.build())


def red_pixels(picture):
    return np.argwhere((picture[..., 0] > 60) & (picture[..., 2] < 40))


def frames_of(path):
    if path.suffix == ".gif":
        return [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(Image.open(path))]
    about, *frames = imageio_ffmpeg.read_frames(str(path))
    return [np.frombuffer(each, np.uint8).reshape(*about["size"][::-1], 3) for each in frames]


def test_a_ball_is_drawn_where_and_as_large_as_a_pinhole_shows_it():
    sim = ball()
    state = sim.state(q=[[0, 0, 9, 1, 0, 0, 0], [0, 0.5, 0.25, 1, 0, 0, 0]])
    camera = sf.Camera(201, 150, azimuth=0, elevation=0, distance=10, target=(0, 0, 0), fov=0.2)
    pixels, scale = red_pixels(sim.render(state, 1, camera)), 75 / np.tan(0.1) / 10
    assert pixels.mean(axis=0) == pytest.approx([74.5 - 0.25 * scale, 100 + 0.5 * scale], abs=0.2)
    assert len(pixels) == pytest.approx(np.pi * (0.3 * scale) ** 2, rel=0.02)
    assert not len(red_pixels(sim.render(state, 0, camera)))
    sizes = {"shape_size": np.multiply.outer([1, 0.5], sim.model.shape_size)}
    assert len(red_pixels(sim.render(state, 1, camera, params=sizes))) == pytest.approx(
        len(pixels) / 4, rel=0.05
    )
    assert red_pixels(sim.render(state, 0)).mean(axis=0) == pytest.approx([179.5, 239.5], abs=0.2)


@pytest.mark.parametrize(
    ("x", "camera", "message"),
    [
        (np.nan, {}, "q of world 0 is NaN"),
        (0, {"elevation": 30}, "elevation must be in rad"),
        (0, {"distance": 1e12}, "camera's place"),
    ],
)
def test_a_picture_that_cannot_be_made_is_refused(x, camera, message):
    sim = ball()
    with pytest.raises(sf.ArgumentError, match=message):
        sim.render(sim.state(q=[x, 0, 0, 1, 0, 0, 0]), camera=sf.Camera(**camera))


@pytest.mark.parametrize("name", ["ball.gif", "ball.mp4"])
def test_a_video_holds_its_pictures(name, tmp_path):
    sim, camera = ball(), sf.Camera(64, 48, azimuth=0, elevation=0, distance=3, target=(0, 0, 0))
    pictures = [sim.render(sim.state(q=[0, y, 0, 1, 0, 0, 0]), 0, camera) for y in (-0.5, 0, 0.5)]
    sf.save_video(tmp_path / name, iter(pictures))
    assert np.abs(np.subtract(frames_of(tmp_path / name), pictures, dtype=int)).mean() < 5


@pytest.mark.parametrize(
    ("name", "pictures", "message"),
    [
        ("a.avi", [], ".gif or .mp4"),
        ("no/a.gif", [], "folder that exists"),
        ("a.gif", [], "at least one"),
        ("a.gif", [np.zeros((2, 2, 3))], "must be uint8"),
        ("a.gif", None, "must be a sequence"),
        ("a.gif", np.zeros((2, 2, 3), np.uint8), r"\(height, width, 3\), not uint8"),
        ("a.gif", [np.zeros((0, 2, 3), np.uint8)], "picture 0"),
        ("a.mp4", [np.zeros((2, 3, 3), np.uint8)], "even"),
        ("a.mp4", [np.zeros((2, n, 3), np.uint8) for n in (2, 4)], "picture 1"),
    ],
)
def test_a_wrong_video_is_refused_and_leaves_no_file(name, pictures, message, tmp_path):
    with pytest.raises(sf.SurefootError, match=message):
        sf.save_video(tmp_path / name, pictures)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fps", [60, 0.001])
def test_a_rate_that_a_gif_cannot_keep_is_refused(fps, tmp_path):
    with pytest.raises(sf.ArgumentError, match=r"fps must be from 0\.01 to 50 for a\.gif"):
        sf.save_video(tmp_path / "a.gif", [np.zeros((2, 2, 3), np.uint8)], fps)


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::SyntaxWarning", "ignore:.*Overwriting"
)
def test_gymnasium_records_a_video(tmp_path):
    env = gymnasium.make("surefoot/CartPoleSwingUp-v0", render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path))
    env.reset(seed=0)
    for _ in range(12):
        env.step(np.ones(1, np.float32))
    env.close()
    frames = frames_of(next(tmp_path.glob("*.mp4")))
    assert len(frames) >= 13 and frames[0].shape == (360, 480, 3)
    assert np.abs(np.subtract(frames[0], frames[-1], dtype=int)).max() > 100


def test_vector_environments_draw_each_world():
    vector = gymnasium.make_vec("surefoot/CartPoleSwingUp-v0", 2, render_mode="rgb_array")
    sb3 = make_sb3("surefoot/CartPoleSwingUp-v0", 2, render_mode="rgb_array")
    vector.reset(seed=0), sb3.seed(0), sb3.reset()
    first, second = vector.render()
    assert (first != second).any() and np.array_equal(sb3.get_images(), [first, second])


def test_run_films_its_first_world(tmp_path):
    arguments = ["run", "quadruped", "--floating", "--ground", "--worlds", "2", "--seconds", "0.4"]
    result = CliRunner().invoke(app, [*arguments, "--video", str(tmp_path / "run.gif")])
    assert result.exit_code == 0 and len(frames_of(tmp_path / "run.gif")) == 10
