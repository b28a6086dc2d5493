"""The rover, its suspension, its camera and its score."""

import functools

import gymnasium
import numpy as np
import pytest

import surefoot as sf
from surefoot import ops
from surefoot.envs import make_task, register
from surefoot.envs.tasks import rover

WORLDS = 32


class Inspected(rover.RoverWaypoints):
    """It also reports how far each rod's end is from its crank, and the rockers' angles."""

    def metrics(self, world):
        def point(body, local):
            return world.body_position(body) + ops.rotate(world.body_rotation(body), local)

        model, sides = self.physics().model, ("left", "right")
        rod_end, crank_end = np.array([rover.ROD, 0, 0]), np.array([0, 0, rover.CRANK])
        gaps = [point(f"{s}_rod", rod_end) - point(f"{s}_rocker", crank_end) for s in sides]
        joints = [model.joint_names.index(f"{side}_rocker") for side in sides]
        return super().metrics(world) | {
            "gaps": [ops.norm(gap) for gap in gaps],
            "rockers": world.q[model.joint_q_start[joints]],
        }


register("tests/Rover-v0", Inspected)


@functools.cache
def make(**options):
    """Each set of options is compiled anew, so there are as few as possible."""
    return gymnasium.make_vec("tests/Rover-v0", WORLDS, threads=1, waypoints=2, **options)


@functools.cache
def blank_image():
    return make(soft=True, blind=True).reset(seed=0)[0]["depth"]


def steer(observation):
    """Head for the waypoint, but turn away from the nearest thing that stands in the way."""
    depth = observation["depth"][:, 1]  # this row looks just below the horizon
    leftward = np.tan(rover.FOV / 2) * (rover.COLUMNS - 1 - 2 * np.arange(rover.COLUMNS))
    aside = depth * leftward / rover.ROWS
    ahead = np.where(abs(aside) < 0.5, depth, np.inf)
    side = np.sign((aside * (ahead < 1.1)).sum(axis=1))
    bearing = np.arctan2(*observation["waypoint_direction"].T[::-1])
    is_blocked = ahead.min(axis=1) < np.minimum(0.9, observation["waypoint_distance"].ravel())
    turn = np.where(is_blocked, -side, (1.5 * bearing).clip(-0.5, 0.5))
    turn = np.where(abs(bearing) > 1.7, np.sign(bearing), turn)
    forward = np.where(abs(bearing) > 1.7, 0, np.where(is_blocked, 0.2, 0.8))
    return np.c_[forward, turn]


def scores(env, controller):
    """The share of its waypoints that each world reaches in its first episode."""
    (observation, _), shares = env.reset(seed=0), np.full(WORLDS, np.nan)
    while np.isnan(shares).any():
        observation, _, terminated, truncated, info = env.step(controller(observation))
        ends = (terminated | truncated) & np.isnan(shares)
        shares[ends] = info["metric/waypoints_reached"][ends]
    return shares


def test_the_observation_is_a_dict_with_a_depth_image():
    env = make(soft=True)
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space and env.single_action_space.shape == (2,)
    depth = observation["depth"]
    assert depth.shape == (WORLDS, 6, 16) and depth.min() > 0 and depth.max() == rover.FAR
    assert set(observation["waypoint_distance"].astype(float).round(2).flat) == {4.0, 5.66}


def test_a_blanked_camera_shows_what_level_ground_would():
    builder = sf.Builder()
    builder.add_ground()
    rover._add_rover(builder, rover.RIDE_HEIGHT, ball_wheels=True)
    sim = sf.Simulator(builder.build(), threads=1)
    level = sim.rollout(sim.state(), np.zeros((1, 4)), outputs=["sensors"]).sensors["depth"][0, 0]
    assert np.abs(blank_image() - level).max() < 0.01


@pytest.mark.parametrize(("soft", "widest_gap"), [(False, 1e-4), (True, 1e-3)])
@pytest.mark.slow
def test_under_random_actions_the_loops_stay_closed_and_no_world_is_flagged(soft, widest_gap):
    env, generator, rockers = make(soft=soft), np.random.default_rng(0), []
    env.reset(seed=0)
    for action in np.repeat(generator.uniform(-1, 1, (15, WORLDS, 2)), 5, axis=0):
        *_, info = env.step(action)
        assert not np.any(info.get("status", 0)) and info["metric/gaps"].max() < widest_gap
        rockers.append(info["metric/rockers"])
    left, right = np.concatenate(rockers).T
    assert left.std() > 0.02 and np.abs(left + right).max() < 0.25 * np.abs(left).max()


def test_a_scripted_driver_succeeds_only_with_the_camera():
    seeing = scores(make(soft=True), steer)
    blind = scores(make(soft=True), lambda seen: steer(seen | {"depth": blank_image()}))
    assert seeing.mean() > 0.7 and blind.mean() < 0.4
    assert set(seeing) | set(blind) == {0, 0.5, 1}


def test_a_rover_that_stands_still_misses_every_waypoint():
    assert not scores(make(soft=True), lambda _: np.zeros((WORLDS, 2))).any()


def test_it_is_scored_on_another_field():
    task = make_task("rover", blind=True)
    scored = task.for_evaluation()
    trained_on, scored_on = task.physics().model, scored.physics().model
    assert scored.blind and not np.allclose(trained_on.field_heights, scored_on.field_heights)
    assert not np.allclose(trained_on.shape_offset[:50], scored_on.shape_offset[:50])


@pytest.mark.parametrize(("name", "value"), [("field", -1), ("waypoints", 0), ("blind", "no")])
def test_bad_options_are_refused(name, value):
    with pytest.raises(sf.ArgumentError, match=name):
        make_task("rover", **{name: value})
