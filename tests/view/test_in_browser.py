"""The viewer and its exported page, in headless Chromium."""

import re
import signal
import subprocess
import sys
import warnings
from functools import partial
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest

import surefoot as sf
from browser import Browser
from surefoot import view
from urdf_text import joint, link

pytestmark = pytest.mark.slow
# Nothing else on a page has these colours.
MAGENTA, GREEN = (1, 0, 1, 1), (0, 1, 0)
MARKUP = "<u id=injected>**x**</u></script>"
FRAMES = 100
ENOUGH = 150  # pixels, for a thing to count as drawn


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.driver.get("about:blank")  # or the page is drawn in software all through the next test


@pytest.fixture(scope="module")
def shuttle():
    """A magenta box that slides along x, with a green collision shape, beside a grey post."""
    builder = sf.Builder(MARKUP)
    for name in ("box", "post"):
        builder.add_body(name, position=(0, 0, 0) if name == "box" else (1, 0.6, 0))
        builder.add_joint(name, "prismatic", axis=(1, 0, 0))
    builder.add_shape("box", "sphere", 0.15, colour=GREEN)
    builder.add_visual("box", "box", (0.15, 0.15, 0.15), colour=MAGENTA)
    builder.add_shape("post", "cylinder", (0.02, 0.3), colour=(0.5, 0.5, 0.5))
    return builder.build()


@pytest.fixture(scope="module")
def path(shuttle):
    """In world 0 the box crosses 1 m in 2 s. World 1 is flagged at once."""
    sim = sf.Simulator(shuttle)
    state = sim.state(v=[[0.5, 0], [np.nan, 0]])
    with warnings.catch_warnings(action="ignore"):
        return sim.rollout(state, np.zeros((FRAMES, 0)), substeps=4)


def place(browser, colour=MAGENTA):
    """How far right a colour is drawn, in pixels, or NaN if it is not to be seen."""
    pixels = browser.pixels(colour)
    return pixels[:, 0].mean() if len(pixels) > ENOUGH else np.nan


def until_moving(browser):
    first = browser.until(lambda: np.nan_to_num(place(browser)), "the robot")
    browser.until(lambda: abs(place(browser) - first) > 10, "the robot to move")


def test_the_viewer_plays_scrubs_and_changes_worlds_and_shapes(browser, shuttle, path):
    with view.show(shuttle, path, world=0, port=0) as viewer:
        browser.open(viewer.url)
        until_moving(browser)
        browser.click("Pause")
        browser.until_text("Play")
        browser.until_text("Flagged worlds: 1")
        assert browser.text("[role=alert]").count("Flagged") == 0

        browser.type(browser.control("World"), "1")
        browser.until_text("BAD_STATE", "[role=alert]")
        middle = browser.all("canvas")[0].size["width"] / 2
        browser.until(lambda: place(browser) < middle - 30, "the flagged box, at the start")
        browser.type(browser.control("World"), "0")
        browser.until_text("world 0")
        browser.type(browser.control("Frame"), "99999")
        browser.until_text("t = 2.000 s")
        browser.until(lambda: place(browser) > middle + 30, "the box at the end")
        browser.click_along(browser.all(".mantine-Slider-track")[0], 0.1)
        browser.until(lambda: place(browser) < middle - 20, "the box near the start")

        browser.control("Shapes").click()
        browser.click("collision")
        browser.until(lambda: place(browser, GREEN) > 0, "the collision shape")
        assert np.isnan(place(browser))
        assert browser.hosts_asked() == {"127.0.0.1"}


def test_an_exported_page_plays_and_scrubs_offline(browser, shuttle, path, tmp_path):
    view.export(shuttle, path, world=0).save(tmp_path / "page.html")
    browser.open((tmp_path / "page.html").as_uri())
    until_moving(browser)
    (slider,) = browser.all(".mantine-Slider-track")
    middle = browser.all("canvas")[0].size["width"] / 2
    browser.click_along(slider, 0.95)
    browser.until(lambda: place(browser) > middle + 30, "the box at the end")
    browser.click_along(slider, 0.05)
    browser.until(lambda: place(browser) < middle - 30, "the box at the start")
    assert MARKUP in browser.text() and not browser.all("#injected")
    assert browser.hosts_asked() == {"file"}


def test_a_notebook_shows_a_flagged_world(browser, shuttle, path, tmp_path):
    (tmp_path / "notebook.html").write_text(view.export(shuttle, path)._repr_html_())
    browser.open((tmp_path / "notebook.html").as_uri(), in_frame=True)
    browser.until_text("BAD_STATE", "[role=alert]")
    browser.until(lambda: place(browser) > 0, "the robot")


def test_the_command_poses_and_simulates_a_robot(browser, tmp_path):
    box = '<geometry><box size="0.3 0.3 0.3"/></geometry>'
    colour = '<material name="m"><color rgba="1 0 1 1"/></material>'
    limit = '<limit lower="-0.3" upper="0.3" effort="100" velocity="5"/>'
    slide = joint("rail", "cart", "prismatic", limit).replace('"cart"', quoteattr(MARKUP), 1)
    links = link("rail") + link("cart", f"<visual>{box}{colour}</visual>")
    (file := tmp_path / "r.urdf").write_text(
        f"<robot name={quoteattr(MARKUP)}>{links}{slide}</robot>"
    )
    command = [sys.executable, "-m", "surefoot", "view", file, "--port", "0"]
    # A shell's background job inherits deafness to Ctrl+C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        try:
            browser.open(re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0])
            rest = browser.until(lambda: np.nan_to_num(place(browser)), "the robot")
            field = browser.control(MARKUP)
            assert browser.text().count(MARKUP) == 2 and not browser.all("#injected")
            browser.type(field, "1000000")
            browser.until(lambda: place(browser) > rest + 40, "the cart at its upper stop")
            browser.until_text("t = 0.000 s")
            browser.click("Play")
            browser.until_text("Pause")
            browser.click_along(browser.all(".mantine-Slider-track")[1], 0.05)
            browser.until(lambda: place(browser) < rest - 30, "the servo to pull the cart back")
            assert "t = 0.000 s" not in browser.text()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["spot", "directional", "point"])
def test_the_viewer_has_the_models_cameras_and_lights(browser, kind):
    """A grey box, under a magenta light from above. One camera is over it, and one under it."""
    builder = sf.Builder()
    builder.add_joint(builder.add_body("box"), "prismatic", axis=(1, 0, 0))
    builder.add_shape("box", "box", (0.15, 0.15, 0.15), colour=(0.5, 0.5, 0.5))
    builder.add_light("lamp", type=kind, position=(0, 0, 2), diffuse=(2, 0, 2))
    for name, x in (("left", -0.3), ("right", 0.3)):
        builder.add_viewpoint(name, position=(x, 0, 2))
    builder.add_viewpoint("under", position=(0, 0, -2), rotation=(0, 1, 0, 0))
    with view.show(builder.build(), port=0) as viewer:
        browser.open(viewer.url)
        middle = browser.until(lambda: np.nan_to_num(place(browser)), "the lit face")
        for name, is_shown in (
            ("left", lambda: place(browser) > middle + 50),
            ("right", lambda: place(browser) < middle - 50),
            ("under", lambda: np.isnan(place(browser))),
            ("(free)", lambda: abs(place(browser) - middle) < 5),
        ):
            browser.control("Camera").click()
            browser.click(name)
            browser.until(is_shown, f"the view {name}")
