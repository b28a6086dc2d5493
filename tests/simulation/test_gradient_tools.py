"""`linearize` and `check_gradients`."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from robots import (
    STANDING,
    leg_targets,
    loose_body,
    menagerie,
    pendulum,
    quadruped,
    rotation,
    slider,
)
from surefoot import ops


def test_linearize_matches_differences_in_tangent_coordinates():
    model, rng = menagerie(), np.random.default_rng(0)
    sim, nv = sf.Simulator(model, dtype="float64"), model.nv
    turns = model.quaternion_starts[:, None] + np.arange(4)
    spins = (model.quaternion_starts - np.arange(3))[:, None] + np.arange(3)
    plain_q, plain_v = np.setdiff1d(np.arange(model.nq), turns), np.setdiff1d(np.arange(nv), spins)
    q, v, ctrl = model.default_q, rng.normal(size=(2, nv)), rng.normal(size=model.nu)
    a, b = sim.linearize(sim.state(q=q, v=v), ctrl, 2)

    def moved(change):
        start = q.copy()
        start[plain_q] += change[plain_v]
        start[turns] = (rotation(q[turns]) * Rotation.from_rotvec(change[spins])).as_quat(
            scalar_first=True
        )
        return sim.step(
            sim.state(q=start, v=v[1] + change[nv : 2 * nv]), ctrl + change[2 * nv :], 2
        )

    columns = []
    for change in 1e-6 * np.eye(2 * nv + model.nu):
        ahead, behind, dq = moved(change), moved(-change), np.zeros(nv)
        dq[plain_v] = (ahead.q - behind.q)[0, plain_q]
        dq[spins] = (rotation(behind.q[0, turns]).inv() * rotation(ahead.q[0, turns])).as_rotvec()
        columns.append(np.r_[dq, (ahead.v - behind.v)[0]] / 2e-6)
    np.testing.assert_allclose(np.c_[a[1], b[1]], np.array(columns).T, atol=1e-6)


def verdicts(report):
    return {row.input: row.verdict for row in report.rows}


def test_a_right_gradient_passes_and_is_printed(capsys):
    sim = sf.Simulator(quadruped())
    options = {
        "params": {"body_mass": sim.model.body_mass, "shape_friction": 0.8},
        "outputs": ["contact_force"],
    }
    report = sf.check_gradients(sim, sim.state(2, q=STANDING), leg_targets(10, 2), 4, **options)
    assert (
        report.ok
        and {"q", "v", "ctrl[8:10]", "body_mass", "shape_friction"} <= verdicts(report).keys()
    )
    assert list(report.growth) == [10, 8, 6, 4, 2, 0] and 0 < report.precision_error < 0.1
    assert capsys.readouterr().out == f"{report}\n"


def test_a_wrong_gradient_is_found_and_placed():
    def cheat(world):
        return ops.where(world.time > 0.017, ops.stop_gradient(world.ctrl), world.ctrl)

    sim = sf.Simulator(slider("torque"), controller=cheat)
    report = sf.check_gradients(sim, sim.state(), np.ones((6, 1)), seeds={"final": {"v": 1}})
    assert [name for name, verdict in verdicts(report).items() if verdict != "ok"] == [
        "ctrl[4:5]",
        "ctrl[5:6]",
    ]
    assert verdicts(report)["ctrl[4:5]"] == "WRONG" and not report.ok


def test_a_kink_is_told_from_a_fault():
    sim = sf.Simulator(slider("torque", motor={"effort": 1.0}))
    assert verdicts(sf.check_gradients(sim, sim.state(), [[1.0]]))["ctrl[0:1]"] == "kink"


def test_a_jump_in_the_split_is_told_from_a_fault():
    # This torque adds exactly the turn at which a step is halved.
    sim = sf.Simulator(loose_body("sphere", 0.5, mass=10.0, ground=False), dt=0.125)
    forces = np.zeros((2, 2, 6))
    forces[1, 1, 5] = 0.25 / 0.125**2
    state = sim.state(v=[0, 0, 0, 0.2, 0, 0])  # about another axis, or halving would change nothing
    report = sf.check_gradients(sim, state, np.zeros((2, 0)), forces=forces)
    assert [(row.verdict, row.split_at) for row in report.rows if row.input == "forces"] == [
        ("jump", 1)
    ]


def test_chaos_is_told_from_a_fault():
    sim = sf.Simulator(pendulum(2))
    report = sf.check_gradients(sim, sim.state(q=[2.5, 1]), np.zeros((80, 0)), 50)
    assert set(verdicts(report).values()) == {"chaos"}
    assert report.growth[0] > 1e3 * report.growth[40] > 1e6


def test_a_flagged_world_is_not_passed():
    sim = sf.Simulator(slider("torque"))
    with pytest.warns(sf.SurefootWarning):
        report = sf.check_gradients(sim, sim.state(2), [[[1.0], [np.nan]]])
    assert {(row.world, row.verdict) for row in report.rows} == {(0, "ok")}
    assert report.flagged == (1,) and not report.ok


@pytest.mark.parametrize(("controls", "angle"), [(2, np.pi), (150, np.pi), (2, 3.0)])
def test_a_missing_gradient_is_found_even_at_an_unstable_rest(controls, angle):
    def cost(world):
        return ops.stop_gradient(world.params["lost"]) * (2 + world.q[0])

    model = sf.load("cartpole")
    sim = sf.Simulator(model, dtype="float64", cost=cost, user_params={"lost": 1.0})
    params = {"lost": 1.0, "body_mass": model.body_mass, "joint_damping": [5000.0, 0]}
    report = sf.check_gradients(
        sim, sim.state(q=[0, angle]), np.zeros((controls, 2)), 4, params=params
    )
    assert [name for name, verdict in verdicts(report).items() if verdict == "WRONG"] == ["lost"]


def test_a_switch_in_a_controller_is_a_jump():
    sim = sf.Simulator(slider("torque"), controller=lambda world: ops.where(world.q[0] > 0, 1, -1))
    assert verdicts(sf.check_gradients(sim, sim.state(), [[0.0]]))["q"] == "jump"


def test_linearize_gives_no_row_of_a_world_whose_gradient_overflows_in_one():
    builder = sf.Builder()
    for name in ("first", "second"):
        builder.add_body(name, mass=1.0, com=(0, 0, 0.2), inertia=[1e-3] * 3)
        builder.add_joint(name, "continuous", axis=(0, 1, 0))
    sim = sf.Simulator(builder.build())
    with pytest.warns(sf.SurefootWarning, match="1 of 2 worlds") as caught:
        a, _ = sim.linearize(sim.state(q=[[0, np.pi], [np.pi, np.pi]]), substeps=2400)
    assert len(caught) == 1 and not a[0].any() and a[1].any(axis=1).all()
