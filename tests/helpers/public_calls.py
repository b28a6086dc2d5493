"""The public calls that take real numbers, each with arguments that are right."""

from functools import cache, partial

import numpy as np

import surefoot as sf
from surefoot import envs, ops, terrain
from surefoot.envs.adapters.gymnasium_env import TaskEnv, TaskVectorEnv
from surefoot.formats.loading import BUILT_IN_ROBOTS
from tasks import Sled

MODEL = sf.load("cartpole")
SIM = sf.Simulator(MODEL)
STATE = SIM.state(q=[0.1, 2.0], v=[0.3, -0.4])
POLE, PAIR, THREE, TURN = MODEL.body_names[-1], [0.3, 0.6], [0.2, 0.3, 0.4], [0.5, 0.5, 0.5, 0.5]
AT = {"state": STATE, "params": {"body_offset": MODEL.body_offset + 0.1}}
STEP = {**AT, "ctrl": PAIR}
ROLLOUT = {**AT, "ctrls": [PAIR] * 2, "forces": np.ones((2, MODEL.nbody, 6))}
POSE = {"position": THREE, "rotation": TURN}


def built(method):
    def call(**arguments):
        builder = sf.Builder()
        for name in ("a", "b", "loose"):
            builder.add_body(name, mass=1.0, inertia=[1, 1, 1])
            builder.add_shape(name, "sphere", 0.1, name=name)
        for name in "ab":
            builder.add_joint(name, "revolute", name=name)
        builder.add_actuator("a")
        builder.add_site("site", "a")
        builder.add_cable("cable", np.eye(3), radius=0.1, density=1, young=1)
        getattr(builder, method)(**arguments)

    return call


@cache
def environment(make, *arguments):
    env = make(*arguments)
    env.reset()
    return env


def torch_env():
    env = environment(envs.make_torch, Sled, 1)
    env.reset(seed=0)
    return env


def controlled(**arguments):
    return sf.Simulator(MODEL, controller=lambda w: w.params["k"] * w.q, **arguments)


def made(**given):
    return getattr(SIM.state(**given), *given)


SUBSTANCE = {"density": 2.0, "young": 1e3, "poisson": 0.25, "damping": 0.5, "colour": THREE}
BUILDER = {
    "add_body": {"name": "c", **POSE, "mass": 1.0, "com": THREE, "inertia": THREE},
    "add_joint": {"body": "loose", "type": "revolute", "axis": THREE, "limits": [-1.0, 1.0]},
    "add_shape": [
        {"body": "a", "type": "box", "size": THREE, **POSE, "friction": 0.5, "colour": THREE},
        {"body": "a", "type": "hull", "vertices": np.eye(4, 3)},
        {"body": "world", "type": "heightfield", "size": PAIR, "heights": np.eye(2)},
    ],
    "add_ground": {"friction": 0.5, "stiffness": 1e4, "restitution": 0.5},
    "add_terrain": {"terrain": terrain.slope(size=1), "position": THREE},
    "add_particle": {"name": "c", "mass": 1.0, "radius": 0.1},
    "add_pair": {"first": "a", "second": "b", "friction": 0.5},
    "add_builder": {"other": sf.Builder(), **POSE},
    "add_file": {"path": "cartpole", "control": "position", "kp": 2.0, "kd": 0.5, **POSE},
    "add_mesh": {"body": "a", "path": "box.stl", "scale": 0.5, **POSE},
    "set_fluid": {"density": 2.0, "viscosity": 0.5, "wind": THREE},
    "add_fluid_ellipsoid": {"body": "a", "size": THREE, **POSE, "drag": THREE, "kutta_lift": 0.5},
    "add_spring": {"first": "a", "second": "b", "stiffness": 2.0, "anchors": [THREE, THREE]},
    "add_cable": {"name": "c", "points": np.eye(3), "radius": 0.1, **SUBSTANCE},
    "add_cloth": {
        "name": "c",
        "vertices": np.eye(3),
        "triangles": ((0, 1, 2),),
        "thickness": 0.1,
        **SUBSTANCE,
    },
    "add_solid": {
        "name": "c",
        "vertices": np.eye(4, 3),
        "tetrahedra": ((0, 2, 1, 3),),
        **SUBSTANCE,
    },
    "pin": {"name": "cable", "indices": [0.0]},
    "add_soil": {"size": PAIR, "cell": 0.1},
    "add_tendon": {"name": "c", "joints": {"a": 0.5}, "limits": PAIR},
    "add_wrap": {"name": "c", "body": "a", "type": "sphere", "radius": 0.1, **POSE},
    "add_actuator": [
        {"joint": "b", "type": "position", "kp": 2.0, "kd": 0.5, "ctrl_limits": PAIR},
        {"joint": "b", "type": "general", "gain": THREE, "bias": THREE},
        {"joint": "b", "dynamics": "filter", "time_constant": 0.5, "act_limits": PAIR},
        {"site": "site", "axis": THREE, "delay": 0.5, "lead": 0.5},
        {"joint": "b", "type": "pid", "ki": 2.0, "integral_limit": 0.5, "slew_limit": 0.5},
        {"joint": "b", "type": "muscle", "force": 2.0, "optimal_length": 0.5, "smoothing": 0.5},
    ],
    "limit_actuators": {"limits": PAIR, "joint": "a"},
    "add_coupling": {"first": "a", "second": "b", "coefficients": PAIR},
    "add_connect": {"first": "a", "second": "b", "anchor": THREE},
    "add_weld": {"first": "a", "second": "b", "rotation": TURN},
    "add_site": {"name": "c", "body": "a", **POSE, "size": 0.5},
    "add_sensor": {"name": "c", "type": "gyro", "target": "site", "cutoff": 2.0},
    "add_keyframe": {"name": "c", "q": {"a": 0.5}, "v": {"a": 0.5}, "ctrl": {"a": 0.5}},
    "add_visual": {"body": "a", "type": "box", "size": THREE, **POSE},
    "add_range_finder": {"name": "c", "site": "site", "far": 2.0},
    "add_lidar": {"name": "c", "site": "site", "azimuths": PAIR, "elevations": PAIR},
    "add_height_scan": {"name": "c", "site": "site", "x": PAIR, "y": PAIR},
    "add_viewpoint": {
        "name": "c",
        **POSE,
        "fov": 0.5,
        "focal": PAIR,
        "principal": PAIR,
        "distortion": PAIR,
    },
    "add_light": {
        "name": "l",
        "position": THREE,
        "direction": THREE,
        "diffuse": THREE,
        "ambient": THREE,
        "attenuation": THREE,
        "cutoff": 0.5,
        "exponent": 2.0,
    },
    "add_camera": {"name": "c", "site": "site", "fov": 0.5},
}

# For each call: how to make it, and one or more sets of arguments that are right. These give
# their gradients, and so return an array.
DIFFERENTIABLE = {
    "Simulator.state": (made, [{"q": PAIR}, {"v": PAIR}]),
    "Simulator.step": (
        lambda **given: SIM.step(substeps=20, **given).v,
        {**STEP, "forces": ROLLOUT["forces"][0]},
    ),
    "Simulator.rollout": (lambda **given: SIM.rollout(substeps=10, **given).v, ROLLOUT),
    "Simulator.body_poses": (SIM.body_poses, AT),
    "Simulator.acceleration": (SIM.acceleration, STEP),
    "Simulator.inverse_dynamics": (SIM.inverse_dynamics, {**AT, "acceleration": PAIR}),
    "Simulator.mass_matrix": (SIM.mass_matrix, AT),
    "Simulator.body_jacobian": (SIM.body_jacobian, {**AT, "body": POLE, "point": THREE}),
    "Simulator.measure": (
        lambda **given: SIM.measure(outputs="acceleration", **given).acceleration,
        {**STEP, "forces": ROLLOUT["forces"][0]},
    ),
    "State.replace": (lambda **given: STATE.replace(**given).q, {"q": PAIR}),
    "State.concatenate": (
        lambda states: sf.State.concatenate([STATE, STATE.replace(q=states)]).q,
        {"states": PAIR},
    ),
    "State.reset": (lambda **given: STATE.reset([True], **given).q, {"q": PAIR}),
}
CONSTANT = {
    "loads": (
        partial(sf.loads, BUILT_IN_ROBOTS["cartpole"].read_text("utf-8")),
        {"control": "position", "kp": PAIR, "kd": 0.5},
    ),
    "load": (sf.load, {"path": "cartpole", "control": "position", "kp": PAIR, "kd": 0.5}),
    "Builder": (sf.Builder, {"gravity": THREE}),
    **{f"Builder.{name}": (built(name), given) for name, given in BUILDER.items()},
    "Model.replace": (MODEL.replace, {"joint_damping": PAIR, "default_q": PAIR}),
    "Soil": (sf.Soil, {"kphi": 2e6, "n": 1.5, "cohesion": 2.0}),
    "Terrain": (sf.Terrain, {"heights": np.eye(2), "cell": 0.5}),
    "Terrain.height": (terrain.slope(size=1).height, {"x": PAIR, "y": 0.5}),
    "slope": (terrain.slope, {"angle": 0.5, "heading": 0.5, "size": 2.0, "cell": 0.5}),
    "steps": (terrain.steps, {"height": 0.5, "width": 1.0, "size": 2.0, "cell": 0.5}),
    "rough": (terrain.rough, {"height": 0.5, "width": 1.0, "size": 2.0, "cell": 0.5}),
    "Simulator": (
        controlled,
        {
            "dt": 0.25,
            "tolerance": 0.0625,
            "creep_speed": 0.25,
            "softness": 2.0,
            "user_params": {"k": PAIR},
        },
    ),
    "Simulator.record": (SIM.record, ROLLOUT),
    "Simulator.cast_rays": (SIM.cast_rays, {**AT, "origins": THREE, "directions": THREE}),
    "Camera": (
        lambda **given: SIM.render(STATE, camera=sf.Camera(4, 4, **given)),
        {"azimuth": 0.5, "elevation": 0.5, "distance": 2.0, "target": THREE, "fov": 0.5},
    ),
    "Tape.backward": (
        lambda **seeds: SIM.record(**ROLLOUT)[1].backward(**seeds),
        {"q": 1.0, "final": {"v": [PAIR], "time": 1.0}},
    ),
    "Physics": (
        lambda **given: envs.make_torch(
            type("Own", (Sled,), {"physics": lambda _: Sled().physics()._replace(**given)}), 1
        ),
        {"dt": 0.25, "creep_speed": 0.25, "softness": 2.0},
    ),
    "make_task": (partial(envs.make_task, "cartpole"), {"force": 2.0}),
    "make_torch": (partial(envs.make_torch, Sled, 1), {"kick": 0.5}),
    "make_jax": (partial(envs.make_jax, Sled), {"kick": 0.5}),
    "make_sb3": (partial(envs.make_sb3, Sled, 1), {"kick": 0.5}),
    "TaskEnv": (partial(TaskEnv, Sled), {"kick": 0.5}),
    "TaskVectorEnv": (partial(TaskVectorEnv, Sled), {"kick": 0.5}),
    "TaskEnv.step": (lambda action: environment(TaskEnv, Sled).step(action), {"action": [0.5]}),
    "TaskVectorEnv.step": (
        lambda actions: environment(TaskVectorEnv, Sled).step(actions),
        {"actions": [[0.5]]},
    ),
    "TaskVecEnv.step_async": (
        lambda actions: environment(envs.make_sb3, Sled, 1).step(actions),
        {"actions": [[0.5]]},
    ),
    "TorchEnv.restore": (
        lambda snapshot: (env := torch_env()).restore(env.snapshot() | snapshot),
        {"snapshot": {"observation": [PAIR]}},
    ),
    "solve": (ops.solve, {"matrix": np.eye(2), "right": PAIR}),
    "norm": (ops.norm, {"vector": THREE}),
    "rotate": (ops.rotate, {"quaternion": TURN, "vector": THREE}),
    "rotation_vector": (ops.rotation_vector, {"quaternion": TURN}),
    **{n: (getattr(ops, n), {"angle": THREE}) for n in ("sin", "cos", "tan")},
    **{n: (getattr(ops, n), {"x": THREE}) for n in ("exp", "log", "tanh", "sqrt", "stop_gradient")},
    **{n: (getattr(ops, n), {"a": THREE, "b": 0.3}) for n in ("minimum", "maximum")},
    "atan2": (ops.atan2, {"y": THREE, "x": 0.3}),
    "clip": (ops.clip, {"x": THREE, "low": 0.25, "high": 0.35}),
    "where": (ops.where, {"condition": True, "a": THREE, "b": 0.3}),
}
CALLS = DIFFERENTIABLE | CONSTANT

# Why the other calls that take numbers need no row.
EXEMPT = {
    "returns a picture, a file or a report": "Simulator.render save_video check_gradients",
    "only holds what it is given": "State Path Contacts Hits Gradients GradientReport Failure "
    "Model Start Mean Aim register",
    "runs on traced values": "Task.act Task.aim Task.mirror "
    "Random.uniform Random.normal Random.chance ground_height "
    "TaskWorld.push TaskWorld.ground_height TaskWorld.measure",
    "has tests in test_tables.py": "Table Table.at TorchEnv.set_progress",
    "has tests in test_quantities.py or test_inverse_kinematics.py": "Simulator.contacts "
    "Simulator.linearize Simulator.inverse_kinematics",
    "has a test of its own here": "TorchEnv.step TorchEnv.info",
    "is reached through its maker": "TorchEnv TaskVecEnv",
    "takes no reals": "TorchEnv.reset TaskVectorEnv.reset TaskVecEnv.set_attr "
    "TaskVecEnv.env_method Builder.add_variants Model.variant_params",
}
