"""The viewer and its exported page, in headless Chromium."""

import os
import re
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np
import pytest
from selenium.webdriver import Keys

import surefoot as sf
from browser import Browser
from keyframed import servo_dog
from mjcf_text import write_mjcf
from painted import painted_robot
from paths import STORED
from surefoot import view
from surefoot.compiler.cpu.linking import compiling
from surefoot.view.opening import open_source
from surefoot.view.player import Player
from urdf_text import joint, link

pytestmark = pytest.mark.slow
# Nothing else on a page has these colours.
MAGENTA, RED, GREEN, BLUE = (1, 0, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1)
MARKUP = "<u id=injected>**x**</u></script>"
FRAMES = 100
# Set MENAGERIE to a checkout of mujoco_menagerie to include its robots.
SCENES = sorted(Path(x).glob("*/scene*.xml")) if (x := os.environ.get("MENAGERIE")) else []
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
    """A magenta box that slides along x, with a ball to collide with, beside a grey post."""
    builder = sf.Builder(MARKUP)
    for name in ("box", "post"):
        builder.add_body(name, position=(0, 0, 0) if name == "box" else (1, 0.6, 0))
        builder.add_joint(name, "prismatic", axis=(1, 0, 0))
    builder.add_shape("box", "sphere", 0.15, colour=(0.5, 0.5, 0.5))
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
    assert browser.driver.title == f"{MARKUP} · Surefoot"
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
            field = browser.control(f"↳ {MARKUP}")
            assert browser.driver.title == f"{MARKUP} · Surefoot"
            assert browser.text().count(MARKUP) == 3 and not browser.all("#injected")
            browser.type(field, "1000000")
            browser.until(lambda: place(browser) > rest + 40, "the cart at its upper stop")
            browser.until_text("t = 0.000 s")
            browser.click("Play")
            browser.until_text("Pause")
            browser.type(browser.control(MARKUP), "-0.27")
            browser.until(lambda: place(browser) < rest - 30, "the servo to pull the cart back")
            assert "t = 0.000 s" not in browser.text()
            browser.control("Add").click()
            browser.click(f"position: {MARKUP}")
            browser.until_text(f"position: {MARKUP}", ".u-title")
            file.write_text(file.read_text().replace("1 0 1 1", "0 1 0 1"))
            browser.click("Reload")
            browser.until(lambda: place(browser, GREEN) > 0, "the cart in its new colour")
            browser.until_text(f"position: {MARKUP}", ".u-title")
            file.write_text("<robot")
            browser.click("Reload")
            browser.until_text("r.urdf", "[role=alert]")
            assert place(browser, GREEN) > 0 and not browser.all("#injected")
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


def middle_of(browser, colour=MAGENTA):
    browser.until(lambda: place(browser, colour) > 0, "the robot")
    return np.median(browser.pixels(colour), axis=0)


def with_magenta(model, body):
    visuals = (replace(x, colour=MAGENTA) if x.body == body else x for x in model.visuals)
    is_its = model.shape_body[:, None] == model.body(body).id
    colours = np.where(is_its, MAGENTA[:3], model.shape_colour)
    return replace(model, visuals=tuple(visuals), shape_colour=colours)


def test_a_drag_moves_a_robot_and_a_twist_turns_it(browser, tmp_path):
    robot = sf.load(servo_dog(tmp_path))
    trunk = int(robot.joint_body[0])
    with view.show(with_magenta(robot, robot.body_names[trunk]), port=0) as viewer:
        browser.open(viewer.url)
        player, start = viewer._player, middle_of(browser)
        browser.check("Follow")
        for text in ("Selected", "Drag a body"):
            with browser.dragging(start, (0, 0)):  # a click
                pass
            browser.until_text(text)
        with browser.dragging(start, (110, -130)):
            browser.until_text(f"Selected: {robot.body_names[trunk]}")
            browser.until(lambda: place(browser) > start[0] + 70, "the robot to follow the pointer")
        browser.until(lambda: player.source.drag is None, "it to be let go")
        assert np.linalg.norm(player.frame.q[:2]) > 0.1

        browser.press(Keys.SPACE)
        browser.until_text("Play")
        browser.press(Keys.BACKSPACE)
        browser.until(lambda: abs(place(browser) - start[0]) < 25, "the robot back at its start")
        for key, time in ((Keys.RIGHT, "0.020"), (Keys.RIGHT, "0.040"), (Keys.LEFT, "0.020")):
            browser.press(key)
            browser.until_text(f"t = {time} s")
        with browser.dragging(start, (200, 0), with_control=True):
            browser.until(lambda: player.frame.q[6] > 0.02, "the trunk to turn to its left")
            browser.until_text("× real time")
        with compiling:
            browser.until_text("compiling")
        browser.until(lambda: "compiling" not in browser.text(), "the notice to go")


def test_a_walking_policy_recovers_from_a_push(browser):
    with pytest.warns(sf.SurefootWarning, match="trained on only"):
        source = open_source(str(STORED / "training-1"), {}, {})
    trunk = int(source.model.joint_body[0])
    source.model = with_magenta(source.model, source.model.body_names[trunk])
    player = Player(source)
    player.record(2.0), player.toggle()

    def velocity():
        """Over the last second, in the trunk's axes."""
        first, last = player.frames[-51], player.frames[-1]
        return (last.poses - first.poses)[trunk, :3] @ last.pose(trunk).matrix

    walking = velocity()
    assert walking[:2] == pytest.approx([0.5, 0], abs=0.15)
    with view.Viewer(player, "visual", "127.0.0.1", 0) as viewer:
        browser.open(viewer.url)
        slider = browser.all("[role=slider]")[1]
        assert [slider.get_attribute(f"aria-value{end}") for end in ("min", "max")] == ["-1", "1"]
        player.speed = 0.1  # so that a slow browser does not hold the robot for long
        with browser.dragging(middle_of(browser), (-70, 0)):
            browser.until(lambda: velocity()[0] < 0.3, "the pull to hold the robot back")
        browser.until(lambda: source.drag is None, "it to be let go")
        player.speed, released = 1.0, player.frame.time
        browser.until(lambda: player.frame.time > released + 3, "three more seconds")
        browser.press(Keys.SPACE)
        browser.until_text("Play")
        assert player.frame.episode == 1 and velocity() == pytest.approx(walking, abs=0.1)
        assert player.frame.pose(trunk).matrix[2, 2] > 0.95 and place(browser) > 0


def test_a_handle_moves_a_mocap_body_in_a_loop_of_ones_own(browser):
    builder = sf.Builder()
    builder.add_body("hand", mocap=True)
    builder.add_shape("hand", "box", (0.1, 0.1, 0.1), colour=(0.5, 0.5, 0.5))
    sim = sf.Simulator(builder.build())
    with view.launch_passive(sim, state := sim.state(), port=0) as viewer:
        browser.open(viewer.url)

        def z_axis():
            pixels = browser.pixels(BLUE)  # as the panel's buttons are
            return pixels[pixels[:, 0] < browser.all("canvas")[0].size["width"] * 0.7]

        browser.until(lambda: len(z_axis()) > 20, "the handle")
        pixels = z_axis()
        with browser.dragging(pixels[pixels[:, 1].argmin()] + np.array([0, 8]), (0, -60)):
            browser.until(lambda: viewer.mocap[0, 2] > 0.03, "the handle to rise")
        viewer.sync(sim.step(state, None, 100, mocap=viewer.mocap))
        browser.until_text("t = 0.500 s")
        assert viewer._player.frame.poses[1, 2] > 0.03


def test_on_a_phone_the_panel_is_under_the_robot(browser, shuttle):
    with view.show(shuttle, port=0) as viewer, browser.as_phone():
        browser.open(viewer.url)
        middle_of(browser)
        canvas, panel = (browser.all(x)[0] for x in ("canvas", "[style*='max-height: 60%']"))
        assert canvas.rect["height"] <= panel.rect["y"] + 1 and panel.rect["width"] == 390
        browser.click("Play")
        browser.until_text("Pause")


def test_a_texture_is_drawn_and_overlays_show_through_transparency(browser, tmp_path):
    with view.show(sf.load(painted_robot(tmp_path, "mjcf")), port=0) as viewer:
        browser.open(viewer.url)
        browser.until(lambda: place(browser, GREEN) > place(browser) + 40, "the image's halves")
        opaque = len(browser.pixels(MAGENTA))
        browser.unfold("Overlays")
        browser.check("Transparent")
        browser.until(lambda: len(browser.pixels(MAGENTA)) < opaque / 2, "the mesh to fade")
        assert not len(browser.pixels(RED))
        browser.check("Frames")
        browser.until(lambda: len(browser.pixels(RED)) > 20, "the world's x axis")


def test_a_floor_and_a_box_that_can_be_dragged_have_builtin_textures(browser, tmp_path):
    asset = """<texture name="{0}" type="{1}" builtin="checker" width="8" height="8" rgb1="{2}"/>
      <material name="{0}" texture="{0}"/>"""
    assets = asset.format("floor", "2d", "0 0.4 0") + asset.format("box", "cube", "1 0 1")
    world = """<geom type="plane" size="1 1 1" material="floor"/>
      <body pos="0 0 0.1"><freejoint/><geom type="box" size="0.1 0.1 0.1" material="box"/></body>"""
    with view.show(
        sf.load(write_mjcf(tmp_path, world, f'<option gravity="0 0 0"/><asset>{assets}</asset>')),
        port=0,
    ) as viewer:
        browser.open(viewer.url)
        browser.until(lambda: len(browser.pixels(GREEN)) > 50 * ENOUGH, "the floor")
        with browser.dragging(middle_of(browser), (0, -150)):
            browser.until(lambda: viewer._player.frame.q[2] > 0.12, "the box to rise")


def sag(before, after):
    """How far any body has sunk, as a share of the robot's size."""
    return (before - after)[:, 2].max() / np.linalg.norm(np.ptp(before, axis=0))


@pytest.mark.filterwarnings("ignore::surefoot.SurefootWarning")  # of what a file asks for
@pytest.mark.parametrize("scene", [None, *SCENES], ids=lambda x: x and f"{x.parent.name}/{x.stem}")
def test_a_robot_that_stands_in_mujoco_stands_after_4_s_of_play(browser, scene, tmp_path):
    scene = scene or servo_dog(tmp_path)
    data = mujoco.MjData(twin := mujoco.MjModel.from_xml_path(str(scene)))
    if twin.nkey:
        mujoco.mj_resetDataKeyframe(twin, data, 0)
    mujoco.mj_forward(twin, data)
    start = data.xpos.copy()
    mujoco.mj_step(twin, data, round(4 / twin.opt.timestep))

    player = Player(open_source(str(scene), {}, {}))
    with view.Viewer(player, "visual", "127.0.0.1", 0) as viewer:
        browser.open(viewer.url)
        browser.click("Play")
        browser.until(lambda: player.frame.time >= 4 or player.frame.flag, "4 s of play")
        viewer._requests.put(partial(player.scrub, round(4 / player.source.period)))
        browser.until(lambda: re.search(r"t = (3\.99|4\.00)\d s(?!,)", browser.text()), "a pause")
        browser.driver.save_screenshot(tmp_path / "after.png")
    ours, theirs = (
        sag(player.frames[0].poses[:, :3], player.frame.poses[:, :3]),
        sag(start, data.xpos),
    )
    print(f"{scene.parent.name}/{scene.name} sank by {ours:.3f}, and in MuJoCo by {theirs:.3f}")
    assert not player.frame.flag
    if theirs > 0.25:
        pytest.skip("it does not stand in MuJoCo")
    assert ours < theirs + 0.02
