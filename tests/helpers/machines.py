"""Models with tendons, constraints and sensors."""

import numpy as np

import surefoot as sf
from surefoot.geometry.pose import Pose, turn_about
from surefoot.model.types import SENSOR_TYPES

CRANK, COUPLER, ROCKER, BASE = 0.1, 0.35, 0.25, 0.3  # m: the crank can go all the way round


def rocker_tip(crank_angle):
    """Where the coupler meets the rocker, as x + iz. The crank turns from x towards z."""
    pin = CRANK * np.exp(1j * crank_angle)
    span = np.abs(BASE - pin)
    along = (COUPLER**2 - ROCKER**2 + span**2) / (2 * span)
    return pin + (along + 1j * np.sqrt(COUPLER**2 - along**2)) * (BASE - pin) / span


def four_bar(rotation=(1, 0, 0, 0), gravity=9.81, masses=(0.3, 1.0, 0.7), **joint):
    """A crank and a rocker in the x-z plane of `rotation`. Sensor "gap" reads how open it is."""
    plane, tip = sf.Builder(gravity=(0, 0, -gravity)), rocker_tip(0.0)
    links = [
        ("crank", "world", 0, CRANK),
        ("coupler", "crank", CRANK, tip - CRANK),
        ("rocker", "world", BASE, tip - BASE),
    ]
    for (name, parent, start, span), mass in zip(links, masses, strict=True):
        end = np.array([np.real(span), 0, np.imag(span)])
        inertia = mass / 12 * (end @ end * np.eye(3) - np.outer(end, end)) + 1e-5 * mass * np.eye(3)
        plane.add_body(
            name, parent, position=(start, 0, 0), mass=mass, com=end / 2, inertia=inertia
        )
        plane.add_joint(name, "continuous", axis=(0, -1, 0), **joint)
        plane.add_site(name, name, position=end)
    plane.add_connect("coupler", "rocker", plane.parts.sites["coupler"].pose.position)
    plane.add_actuator("crank", "velocity", kd=0.0)
    plane.add_sensor("gap", "position", "coupler", reference="rocker")
    builder = sf.Builder(gravity=plane.gravity)
    builder.add_builder(plane, rotation=rotation)
    return builder.build()


def machine():
    """A cart on the ground with every kind of rigging and sensor, which leans on a ball."""
    builder, rng = sf.Builder(gravity=(0.2, -0.1, -9.81)), np.random.default_rng(0)
    soft = {"stiffness": 3e3, "dissipation": 0.7, "torsional_friction": 0.02}
    builder.add_ground(friction=0.6, rolling_friction=0.004, **soft)

    def link(name, parent, position, **options):
        turn, com = np.r_[1, rng.uniform(-0.05, 0.05, 3)], rng.uniform(-0.02, 0.02, 3)
        mass, inertia = rng.uniform(0.5, 1.5), rng.uniform(0.006, 0.01, 3)
        builder.add_body(
            name,
            parent,
            position=position,
            rotation=turn,
            mass=mass,
            com=com,
            inertia=inertia,
            **options,
        )

    link("cart", "world", (0, 0, 0.055))
    builder.add_joint("cart", "free")
    builder.add_shape("cart", "sphere", 0.06, name="hull", rolling_friction=0.002, **soft)
    link("ball", "world", (0.115, 0, 0.055))
    builder.add_joint("ball", "free")
    builder.add_shape("ball", "sphere", 0.06, name="ball", condim=6, priority=1, **soft)
    builder.add_pair("hull", "ball", (0.4, 0.01, 0.003))
    link("boom", "cart", (0, 0.1, 0.1), gravity_compensation=0.5)
    builder.add_joint("boom", "prismatic", name="lift", axis=(0, 0.2, 1), reference=0.1)
    builder.add_joint("boom", "revolute", name="swing", anchor=(0.02, 0, 0.03), reference=0.3)
    for name, x in (("left", -0.1), ("right", 0.1)):
        link(name, "boom", (x, 0.1, 0))
        builder.add_joint(name, "revolute", axis=(0.1, 1, 0.2))
    link("hook", "left", (0, 0, 0.1))
    builder.add_joint("hook", "ball")

    passive = {"damping": 0.1, "friction": 0.05, "stiffness": 2.0, "limit_stiffness": 30.0}
    builder.add_tendon(
        "grip", {"left": 1.0, "right": -0.5}, limits=(-2e-3, 2e-3), rest=0.1, **passive
    )
    builder.add_tendon("stay", {"lift": 2.0, "swing": -0.3}, **passive)
    builder.add_coupling("right", "swing", (-0.1, 0.3, 0.2, -0.1, 0.1), stiffness=20.0)
    builder.add_coupling("stay", "grip", (0.11, 0.5), type="tendon", stiffness=40.0)
    builder.add_connect("hook", "cart", (0.05, 0, 0.1), stiffness=500.0)
    builder.add_weld("right", "ball", (0, 0.1, 0), stiffness=300.0)
    builder.add_actuator(
        tendon="grip", type="position", kp=3.0, kd=0.1, gear=1.5, time_constant=0.03
    )
    builder.add_actuator("lift", "general", gain=(4, -1, -0.5), bias=(0.5, 2, 0.8), gear=-2.0)
    builder.add_actuator("swing", dynamics="integrator", ctrl_limits=(-1, 0.8), act_limits=(-1, 1))
    builder.add_actuator("left", force_limits=(-1, 0.5))

    tilted = Pose(rotation=turn_about((0.6, 0, 0.8), 0.7)).rotation
    builder.add_site("imu", "left", position=(0.02, 0.01, 0.03), rotation=tilted)
    builder.add_site("skin", "cart", size=0.08)
    targets = {"joint": "hook", "tendon": "stay", "actuator": "grip", "site": "imu", "body": "boom"}
    for kind, (target, _, takes_reference) in [*SENSOR_TYPES.items()][:20]:  # as first recorded
        on = "skin" if kind == "touch" else targets[target]
        builder.add_sensor(kind, kind, on, reference="skin" if takes_reference else None)
    builder.add_site("eye", "boom", position=(0, 0, 0.2), rotation=(1, -0.2, -0.05, 0))
    builder.add_height_scan("scan", "imu", [0, 0.1], 0.05)
    for image in ("depth", "segmentation", "colour"):
        builder.add_camera(image, "eye", image, width=3, height=2, fov=0.4)
    builder.add_keyframe(
        "raised", q={"lift": 0.11}, v={"left": 1}, ctrl={"lift": 2}, act={"grip": 0.1}
    )
    return builder.build()
