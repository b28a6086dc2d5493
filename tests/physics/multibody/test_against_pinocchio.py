"""Rigid-body dynamics against Pinocchio, on random trees and on real robots."""

import numpy as np
import pinocchio as pin
import pytest
from scipy.spatial.transform import Rotation

import surefoot as sf
from robots import REAL_ROBOTS, random_inertia, random_q, rotation


def random_forest(seed):
    """The same random trees, made with each library's own builder."""
    rng, ours, theirs = np.random.default_rng(seed), sf.Builder(), pin.Model()
    frames = {"world": (0, pin.SE3.Identity())}  # each body's joint, and its pose from there
    for k in range(14):
        kind = str(
            rng.choice(
                ["fixed", "revolute", "prismatic", "ball", "free"]
                if k > 3
                else [["free", "ball", "prismatic", "revolute"][k]]
            )
        )
        parent = "world" if kind == "free" else str(rng.choice(list(frames)))
        position, turn = rng.uniform(-0.3, 0.3, 3), Rotation.random(rng=rng)
        mass, com, inertia = rng.uniform(0.1, 3), rng.uniform(-0.1, 0.1, 3), random_inertia(rng)
        axis, name = Rotation.random(rng=rng).apply([1, 0, 0]), f"body{k}"
        quaternion = turn.as_quat(scalar_first=True)
        ours.add_body(
            name,
            parent,
            position=position,
            rotation=quaternion,
            mass=mass,
            com=com,
            inertia=inertia,
        )
        ours.add_joint(name, kind, axis=axis)

        joint, pose = frames[parent]
        pose = pin.SE3.Identity() if kind == "free" else pose * pin.SE3(turn.as_matrix(), position)
        if kind != "fixed":
            made = {
                "revolute": pin.JointModelRevoluteUnaligned(axis),
                "prismatic": pin.JointModelPrismaticUnaligned(axis),
                "ball": pin.JointModelSpherical(),
                "free": pin.JointModelFreeFlyer(),
            }
            joint, pose = theirs.addJoint(joint, made[kind], pose, name), pin.SE3.Identity()
        theirs.appendBodyToJoint(joint, pin.Inertia(mass, com, inertia), pose)
        frames[name] = joint, pose
    return ours.build(), theirs


class Twin:
    """Pinocchio at one of our states, answering in our coordinates."""

    def __init__(self, ours, theirs, q, v):
        self.model, self.data = theirs, theirs.createData()
        self.q = np.zeros(theirs.nq)
        self.to_theirs = np.zeros((theirs.nv, ours.nv))
        self.drift = np.zeros(ours.nv)  # what our acceleration has when theirs is zero
        starts = zip(ours.joint_q_start, ours.joint_v_start, strict=True)
        for name, kind, (at, dof) in zip(ours.joint_names, ours.joint_types, starts, strict=True):
            joint = theirs.joints[theirs.getJointId("root_joint" if name == "root" else name)]
            block = np.eye(joint.nv)
            if kind == "free":  # Pinocchio's linear velocity is in body axes
                turn = rotation(q[at + 3 : at + 7])
                block[:3, :3] = turn.as_matrix().T
                self.drift[dof : dof + 3] = np.cross(
                    turn.apply(v[dof + 3 : dof + 6]), v[dof : dof + 3]
                )
                value = np.r_[q[at : at + 3], turn.as_quat()]
            elif kind == "ball":
                value = rotation(q[at : at + 4]).as_quat()
            else:
                value = [q[at]] if joint.nq == 1 else [np.cos(q[at]), np.sin(q[at])]
            self.q[joint.idx_q : joint.idx_q + joint.nq] = value
            self.to_theirs[joint.idx_v : joint.idx_v + joint.nv, dof : dof + joint.nv] = block
        self.v = self.to_theirs @ v

    def acceleration(self, force):
        theirs = pin.aba(self.model, self.data, self.q, self.v, self.to_theirs @ force)
        return self.to_theirs.T @ theirs + self.drift

    def inverse_dynamics(self, acceleration):
        theirs = self.to_theirs @ (acceleration - self.drift)
        return self.to_theirs.T @ pin.rnea(self.model, self.data, self.q, self.v, theirs)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8 * max(1, np.abs(theirs).max() / 1e3))


@pytest.mark.parametrize("seed", range(8))
def test_random_trees(seed):
    ours, theirs = random_forest(seed)
    rng, sim = np.random.default_rng(seed), sf.Simulator(ours, dtype="float64")
    q, (v, wanted) = random_q(ours, rng, 3), rng.normal(size=(2, 3, ours.nv))
    state = sim.state(q=q, v=v)
    for world in range(3):
        twin = Twin(ours, theirs, q[world], v[world])
        assert_close(sim.acceleration(state)[world], twin.acceleration(np.zeros(ours.nv)))
        assert_close(
            sim.inverse_dynamics(state, wanted)[world], twin.inverse_dynamics(wanted[world])
        )
        bias = twin.inverse_dynamics(np.zeros(ours.nv))
        columns = [twin.inverse_dynamics(unit) - bias for unit in np.eye(ours.nv)]
        assert_close(sim.mass_matrix(state)[world], np.array(columns))


@pytest.mark.parametrize(
    ("file", "floating"),
    [
        ("a1_description/urdf/a1.urdf", True),
        ("solo_description/robots/solo12.urdf", True),
        ("talos_data/robots/talos_reduced_corrected.urdf", True),
        ("go1_description/urdf/go1.urdf", True),
        ("panda_description/urdf/panda.urdf", False),
        ("ur_description/urdf/ur5_robot.urdf", False),
        ("kinova_description/robots/kinova.urdf", False),
        ("baxter_description/urdf/baxter.urdf", False),
    ],
)
def test_real_robots(file, floating, tmp_path):
    # The Go1's dummy link has an impossible inertia, which we would repair and Pinocchio would not.
    text = (REAL_ROBOTS / file).read_text()
    for product in ("ixy", "ixz", "iyz") if "go1" in file else ():
        text = text.replace(f'{product}="1e-6"', f'{product}="0"')
    (path := tmp_path / "robot.urdf").write_text(text)
    ours = sf.load(path, floating=floating, armature=0.01, missing_meshes="skip")
    assert not [entry for entry in ours.report if entry.action == "repaired"]
    ours = ours.replace(joint_friction=0, actuator_effort=np.inf, actuator_velocity_limit=np.inf)
    theirs = pin.buildModelFromUrdf(str(path), *([pin.JointModelFreeFlyer()] if floating else []))
    theirs.armature[6 * floating :] = 0.01

    rng, sim = np.random.default_rng(0), sf.Simulator(ours, dtype="float64")
    q, v, ctrl = (
        random_q(ours, rng, 4),
        rng.normal(size=(4, ours.nv)),
        rng.normal(size=(4, ours.nu)),
    )
    state = sim.state(q=q, v=v)
    for world, acceleration in enumerate(sim.acceleration(state, ctrl)):
        force = -ours.joint_damping * v[world]
        force[ours.actuator_dof] += ctrl[world]
        twin = Twin(ours, theirs, q[world], v[world])
        assert_close(acceleration, twin.acceleration(force))

    link, frame = ours.body_names[-1], pin.ReferenceFrame.LOCAL_WORLD_ALIGNED
    number = theirs.getFrameId(link, pin.FrameType.BODY)
    jacobian = pin.computeFrameJacobian(theirs, twin.data, twin.q, number, frame)
    assert_close(sim.body_jacobian(state, link)[-1], jacobian @ twin.to_theirs)


def test_the_step_tends_to_the_acceleration():
    model, _ = random_forest(0)
    rng = np.random.default_rng(0)
    q, v, errors = random_q(model, rng, 1), rng.normal(size=model.nv), []
    for dt in (1e-3, 1e-4):
        sim = sf.Simulator(model, dt, "float64")
        state = sim.state(q=q, v=v)
        errors.append(np.abs((sim.step(state).v - state.v) / dt - sim.acceleration(state)).max())
    assert errors[1] < errors[0] / 9 < 0.1


def test_a_light_fingertip_far_from_the_root_keeps_its_accuracy_in_float32():
    builder, parent = sf.Builder(), "world"
    for k, (mass, length) in enumerate([(5, 0.5), (3, 0.5), (1, 0.1), (0.001, 0.01)]):
        offset = (0, 0, 0.5 if k < 3 else 0.1)
        parent = builder.add_body(f"link{k}", parent, position=offset, mass=mass)
        builder.add_joint(parent, "revolute", axis=np.eye(3)[k % 2])
        builder.add_shape(
            parent, "box", (length / 10, length / 10, length / 2), position=(0, 0, length / 2)
        )
    model, (q, v) = builder.build(), np.random.default_rng(0).normal(size=(2, 32, 4))
    single, double = (
        (sim := sf.Simulator(model, dtype=dtype)).acceleration(sim.state(q=q, v=v))
        for dtype in ("float32", "float64")
    )
    assert np.abs(single - double)[:, 3].max() < 1e-5 * np.abs(double[:, 3]).max()
