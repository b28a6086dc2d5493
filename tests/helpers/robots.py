"""Models and files for the tests."""

import sysconfig
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import surefoot as sf
from urdf_text import repairing

REAL_ROBOTS = Path(sysconfig.get_path("purelib")) / "cmeel.prefix/share/example-robot-data/robots"
GO1 = REAL_ROBOTS / "go1_description/urdf/go1.urdf"
LEGS = np.tile([0.0, 0.9, -1.8], 4)
STANDING = np.r_[0, 0, 0.3, 1, 0, 0, 0, LEGS]
G = 9.81


def loading(path):
    """Expect a warning of the Go1, whose file needs repairs, and of no other robot."""
    return repairing() if path == GO1 else nullcontext()


def quadruped(path="quadruped", self_collision=False):
    options = {"control": "position", "kp": 35.0, "kd": 0.5, "armature": 0.005, "friction": 0.8}
    with loading(path):
        return sf.load(path, floating=True, ground=True, self_collision=self_collision, **options)


def leg_targets(controls, worlds, swing=0.3, seed=0):
    return LEGS + swing * np.random.default_rng(seed).uniform(-1, 1, (controls, worlds, 12))


def loose_body(kind, size=(), *, mass=1.0, friction=0.5, slope=0.0, ground=True, **body):
    """One free body. Gravity is tilted so that the ground falls away along +x by `slope`."""
    builder = sf.Builder(gravity=G * np.array([np.sin(slope), 0, -np.cos(slope)]))
    vertices = body.pop("vertices", None)
    builder.add_joint(builder.add_body("body", mass=mass, **body), "free")
    builder.add_shape("body", kind, size, vertices=vertices, friction=friction)
    if ground:
        builder.add_ground(friction=friction)
    return builder.build()


def slider(actuator=None, gravity=0.0, mass=2.0, motor=None, **joint):
    """A mass on a rail along z."""
    builder = sf.Builder(gravity=(0, 0, -gravity))
    builder.add_joint(builder.add_body("mass", mass=mass), "prismatic", **joint)
    if actuator:
        builder.add_actuator("mass", actuator, **(motor or {}))
    return builder.build()


def pendulum(links=1, length=0.5):
    """Point masses of 1 kg that hang along −z and swing about y."""
    builder, parent = sf.Builder(), "world"
    for k in range(links):
        position = (0, 0, -length if k else 0)
        parent = builder.add_body(
            f"link{k}", parent, position=position, mass=1, com=(0, 0, -length)
        )
        builder.add_joint(parent, "continuous", axis=(0, 1, 0))
    return builder.build()


def coast(model, seconds, dt=0.005, dtype="float64", q=None, v=None, ctrl=0.0, **options):
    """Roll out with one control held throughout."""
    sim = sf.Simulator(model, dt, dtype)
    ctrls = np.full((round(seconds / dt), model.nu), ctrl)
    return sim.rollout(sim.state(q=q, v=v), ctrls, **options)


def rotation(quaternion):
    return Rotation.from_quat(quaternion, scalar_first=True)


def random_inertia(rng):
    turn = Rotation.random(rng=rng).as_matrix()
    second_moments = turn @ np.diag(rng.uniform(0.002, 0.02, 3)) @ turn.T
    return np.trace(second_moments) * np.eye(3) - second_moments


def random_q(model, rng, worlds):
    q = model.default_q + rng.uniform(-1, 1, (worlds, model.nq))
    for start in model.quaternion_starts:
        q[:, start : start + 4] = Rotation.random(worlds, rng=rng).as_quat(scalar_first=True)
    return q


def menagerie(seed=0):
    """Two trees near the ground, with every type of joint, shape and actuator, and every cost."""
    rng, builder = np.random.default_rng(seed), sf.Builder(gravity=(0.3, -0.2, -G))
    soft = {"stiffness": 3e3, "dissipation": 0.7}
    builder.add_shape("world", "plane", rotation=(1, 0.01, 0.02, 0), friction=0.6, **soft)
    passive = {"damping": 0.05, "armature": 0.01, "friction": 0.02, "stiffness": 0.3}
    stops = {"limit_stiffness": 30.0, "rest": 0.1}
    parts = [
        ("base", "world", "free", "box", (0.1, 0.08, 0.06), {}),
        ("arm", "base", "revolute", "capsule", (0.05, 0.06), {"limits": (-0.01, 0.01), **stops}),
        ("load", "arm", "fixed", "sphere", 0.08, {}),
        (
            "ram",
            "load",
            "prismatic",
            "cylinder",
            (0.07, 0.06),
            {"limits": (-0.002, 0.002), **stops},
        ),
        ("head", "base", "ball", "hull", (), {}),
        ("stone", "world", "free", "sphere", 0.07, {}),
    ]
    for name, parent, joint, shape, size, extra in parts:
        builder.add_body(
            name,
            parent,
            position=np.r_[rng.uniform(-0.2, 0.2, 2), 0.06 if parent == "world" else 0],
            rotation=np.r_[1, rng.uniform(-0.06, 0.06, 3)],
            mass=rng.uniform(0.5, 1.5),
            com=rng.uniform(-0.02, 0.02, 3),
            inertia=random_inertia(rng),
        )
        axis = rng.normal(size=3)
        if joint != "fixed":
            builder.add_joint(name, joint, axis=axis, **passive, **extra)
        vertices = rng.uniform(-0.09, 0.09, (12, 3)) if shape == "hull" else None
        friction = rng.uniform(0.3, 0.9)
        builder.add_shape(name, shape, size, vertices=vertices, friction=friction, **soft)
    builder.add_actuator("arm", "position", kp=3.0, kd=0.1)
    builder.add_actuator("ram", "velocity", kd=2.0)
    builder.add_actuator("head", dof=0, effort=0.05)
    builder.add_actuator("head", dof=1, velocity_limit=1.0)
    return builder.build()
