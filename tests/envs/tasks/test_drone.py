"""The drone, its mixer and its score."""

import functools

import gymnasium
import mujoco
import numpy as np
import pytest

import surefoot as sf
from surefoot import learn
from surefoot.envs import make_task, register
from surefoot.envs.tasks import drone

WORLDS = 32


def hexarotor(most=9, drag=0.03):
    """Its centre of mass is off its origin, and its rotors lag."""
    angles = np.arange(6) * np.pi / 3
    sites = (
        f'<site name="r{k}" pos="{np.cos(a) / 4} {np.sin(a) / 4} 0"/>' for k, a in enumerate(angles)
    )
    rotors = (
        f'<general site="r{k}" gear="0 0 1 0 0 {drag * (-1) ** k}" ctrlrange="0 {most}" '
        'dyntype="filterexact" dynprm="0.02"/>'
        for k in range(6)
    )
    return f"""<mujoco><worldbody><body pos="0 0 1"><freejoint/>{"".join(sites)}
      <geom type="box" size=".2 .2 .02" pos=".02 .01 .03" mass="2"/></body></worldbody>
      <actuator>{"".join(rotors)}</actuator></mujoco>"""


class Inspected(drone.DroneWaypoints):
    """It also reports the weight of its score."""

    def metrics(self, world):
        value, weight = super().metrics(world)["waypoints_reached"]
        return {"reached": value, "weight": weight}


register("tests/Drone-v0", Inspected)


@functools.cache
def make():
    return gymnasium.make_vec("tests/Drone-v0", WORLDS, threads=1)


def steer(observation):
    """Lean towards the wanted acceleration, as a cascade of proportional loops."""
    waypoint, velocity, spin, down = np.split(observation[:, :12], 4, axis=1)
    wanted = (2 * waypoint - 1.1 * velocity).clip(-1.5, 1.5) * 4 - 9.81 * down
    lean = np.cross([0, 0, 1], wanted / np.linalg.norm(wanted, axis=1, keepdims=True))
    return np.c_[wanted[:, 2] - 9.81, 150 * lean - 20 * spin] / drone.AUTHORITY


def fly(policy):
    """Return the share of the waypoints that were reached, and that of the crashes."""
    env = make()
    observation, running = env.reset(seed=0)[0], np.ones(WORLDS, bool)
    reached = weights = crashes = 0
    while running.any():
        observation, _, terminated, truncated, info = env.step(policy(observation))
        weight = info["metric/weight"] * running
        reached, weights = (
            reached + weight @ info["metric/reached"],
            weights + weight.sum(),
        )
        crashes += np.sum(terminated & running)
        running &= ~(terminated | truncated)
    assert weights == pytest.approx(4 * WORLDS)  # each waypoint counts once, whatever happens
    return reached / weights, crashes / WORLDS


def test_a_scripted_controller_reaches_the_waypoints():
    reached, crashes = fly(steer)
    assert reached > 0.95 and crashes == 0


def test_a_drone_that_drops_misses_them_all():
    assert fly(lambda _: np.tile([-1.0, 0, 0, 0], (WORLDS, 1))) == (0, 1)


def test_the_mixer_gives_each_action_its_own_acceleration_in_mujoco(tmp_path):
    (path := tmp_path / "six.xml").write_text(hexarotor())
    constants, twin = (
        make_task("drone", robot=path).constants(),
        mujoco.MjModel.from_xml_path(str(path)),
    )
    for action in (np.zeros(4), *0.2 * np.eye(4)):
        data = mujoco.MjData(twin)
        data.act = constants["hover"] + constants["mixer"] @ action
        mujoco.mj_forward(twin, data)
        rise = data.qacc[2] + np.cross(data.qacc[3:], twin.body_ipos[1])[2]
        np.testing.assert_allclose([rise, *data.qacc[3:]], drone.AUTHORITY * action, atol=1e-4)


def test_slow_rotors_already_hover_at_the_start(tmp_path):
    text = hexarotor().replace('dynprm="0.02"', 'dynprm="0.02" delay="0.01" nsample="5"')
    sensor = '<sensor><gyro site="r0" delay="0.02" nsample="10"/></sensor></mujoco>'
    (path := tmp_path / "six.xml").write_text(text.replace("</mujoco>", sensor))
    (still := tmp_path / "still.xml").write_text(
        text.replace('dyntype="filterexact"', "").replace('delay="0.01"', "")
    )
    found = []
    for robot in (path, still):
        (env := gymnasium.make_vec("surefoot/DroneWaypoints-v0", 4, robot=robot)).reset(seed=0)
        found.append(env.step(np.zeros((4, 4)))[0])
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"robot": sf.loads(hexarotor(most=2))}, "cannot hover"),
        ({"robot": sf.loads(hexarotor(drag=0))}, "cannot lift, roll, pitch and yaw"),
        ({"robot": sf.load("cartpole")}, "needs a free base"),
        ({"robot": sf.loads(hexarotor()), "wind": 2.0}, "wind needs air"),
        ({"wind": -1.0}, "wind"),
    ],
)
def test_what_cannot_fly_is_refused(options, message):
    with pytest.raises(sf.SurefootError, match=message):
        make_task("drone", **options)


@pytest.mark.slow
def test_it_learns_from_gradients_and_flies_in_mujoco_too(tmp_path):
    learn.train("drone", tmp_path, threads=1)
    for engine in ("surefoot", "mujoco"):
        scores = learn.evaluate(tmp_path, episodes=32, engine=engine)
        assert scores["waypoints_reached"] > 0.95 and scores["flagged_rate"] == 0
