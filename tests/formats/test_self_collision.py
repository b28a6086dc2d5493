import dataclasses

import mujoco
import numpy as np
import pytest

import surefoot as sf
from robots import GO1, REAL_ROBOTS, loading
from surefoot.formats.mjcf.export import to_mujoco
from surefoot.model.analysis.touching import Touching
from urdf_text import BALL, LIMIT, joint, link, reported, write_urdf


def at(x):
    return f'{LIMIT}<origin xyz="{x} 0 0"/>'


def may_touch(model, first, second):
    one, other = (
        np.flatnonzero(model.shape_body == model.body_names.index(name)) for name in (first, second)
    )
    return Touching(model).allows(one[:, None], other).any()


def excluded(model):
    return [(model.body_names[a], model.body_names[b]) for a, b in model.excluded_bodies]


def test_links_that_start_inside_each_other_are_excluded(tmp_path):
    links = (link(name, BALL + BALL) for name in "abcd")
    joints = joint("a", "b"), joint("b", "c", content=at(0.15)), joint("c", "d", content=at(0.05))
    path = write_urdf(tmp_path / "r.urdf", *links, *joints)
    assert not may_touch(plain := sf.load(path), "a", "d") and not excluded(plain)
    model = sf.load(path, floating=True, self_collision=True)
    assert excluded(model) == [("a", "c")] and not model.body_robot.any()
    assert may_touch(model, "a", "d")  # they are flush
    assert sum("links 'a' and 'c'" in str(entry) for entry in model.report) == 1

    scene = sf.Builder()
    scene.add_file(path, self_collision=True, prefix="1/")
    scene.add_file(path, prefix="2/")
    model = scene.build()
    assert excluded(model) == [("1/a", "1/c")] and may_touch(model, "1/b", "2/b")
    assert may_touch(model, "1/a", "1/d") and not may_touch(model, "2/a", "2/d")


@pytest.mark.parametrize("self_collision", [None, True])
def test_what_is_bolted_down_is_one_robot_and_what_floats_another(tmp_path, self_collision):
    path = write_urdf(
        tmp_path / "r.urdf",
        *(link(name, BALL) for name in ("left", "right", "toy")),
        joint("world", "toy", "floating", ""),
        joint("world", "left"),
        joint("world", "right", content=at(1)),
    )
    model = sf.load(path, self_collision=self_collision)
    assert may_touch(model, "left", "right") == bool(self_collision)
    assert may_touch(model, "left", "toy") and not excluded(model)


@pytest.mark.parametrize("self_collision", [None, True])
def test_a_link_passes_through_its_pedestal_but_not_through_the_scene(tmp_path, self_collision):
    links = link("world", BALL, mass=None), link("a", BALL), link("b", BALL)
    path = write_urdf(
        tmp_path / "r.urdf", *links, joint("world", "a"), joint("a", "b", content=at(1))
    )
    model = sf.load(path, ground=True, self_collision=self_collision)
    assert excluded(model) == [("world_shapes", "a")] and reported(model, "'world' and 'a'")
    assert may_touch(model, "world", "a") and may_touch(model, "world_shapes", "b")
    assert model.body_names == ("world", "a", "b", "world_shapes")


@pytest.mark.parametrize("path", [GO1, REAL_ROBOTS / "solo_description/robots/solo12.urdf"])
def test_mujoco_finds_the_same_pairs_in_real_robots(path):
    with loading(path):
        model = sf.load(path, floating=True, self_collision=True)
    bare = dataclasses.replace(model, excluded_bodies=np.zeros((0, 2), np.int64))
    twin = to_mujoco(bare, 0.002)
    data = mujoco.MjData(twin)
    data.qpos = model.default_q
    mujoco.mj_forward(twin, data)
    theirs = np.sort(twin.geom_bodyid[data.contact.geom[data.contact.dist < -1e-5]])
    assert {*map(tuple, theirs)} == {*map(tuple, model.excluded_bodies)}


def test_a_wall_is_no_ground_and_a_second_ground_is_reported():
    scene = sf.Builder()
    scene.add_shape("world", "plane", position=(-5, 0, 0), rotation=(1, 0, 1, 0))
    scene.add_file("quadruped", floating=True, ground=True)
    scene.add_file("quadruped", floating=True, ground=True, friction=0.3, prefix="other/")
    model = scene.build()
    assert model.shape_types.count("plane") == 2 and reported(model, "friction stays 1")
