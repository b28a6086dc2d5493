"""Read what holds for the whole stage: gravity, the time step, and the state that it starts in."""

from math import inf

import numpy as np

from surefoot.formats.usd.joints import DEGREE, state
from surefoot.formats.usd.links import Links
from surefoot.formats.usd.reading import Reading
from surefoot.formats.usd.tree import Dof
from surefoot.model.default_pose import STANDARD_GRAVITY


def read_scene(reading: Reading) -> None:
    scenes = reading.of_type("PhysicsScene")
    for other in scenes[1:]:
        reading.note("ignored", other, f"the scene {scenes[0].path} simulates everything")
    for scene in scenes[:1]:
        direction = reading.to_z_up @ scene.numbers("physics:gravityDirection", (0, 0, 0))
        direction = direction / np.linalg.norm(direction) if direction.any() else -np.eye(3)[2]
        if (size := reading.metre * scene.bound("physics:gravityMagnitude", -inf)) == inf:
            raise scene.error("physics:gravityMagnitude must be finite")
        is_on = scene.flag(scene.first("newton:gravityEnabled", "mjc:flag:gravity"), True)
        reading.builder.gravity = is_on * (STANDARD_GRAVITY if size < 0 else size) * direction + 0.0
        reading.builder.set_fluid(
            density=scene.amount("mjc:option:density"),
            viscosity=scene.amount("mjc:option:viscosity"),
            wind=reading.to_z_up @ scene.numbers("mjc:option:wind", (0, 0, 0)),
        )
        rates = (f"{engine}:timeStepsPerSecond" for engine in ("newton", "physxScene"))
        if scene.has(name := scene.first("mjc:option:timestep", *rates)):
            if (value := scene.number(name)) <= 0:
                raise scene.error(f"{name} must be positive, not {value:g}")
            reading.parts.timestep = value if name.startswith("mjc") else 1 / value


def add_start(reading: Reading, links: Links, dofs: list[Dof], targets: dict[str, float]) -> None:
    """A model starts at rest with zero controls, so anything else goes into a keyframe."""
    v = {}
    for dof in (dof for dof in dofs if dof.number is None):
        v[dof.joint] = np.array([state(reading, dof.prim, dof.axis, "velocity") or 0.0])
    free = {
        joint.body: name for name, joint in reading.parts.joints.items() if joint.type == "free"
    }
    for prim, link in links.bodies.items():
        # Both are in the body's axes, and the first is that of its centre of mass.
        linear = reading.metre * prim.numbers("physics:velocity", (0, 0, 0))
        angular = DEGREE * prim.numbers("physics:angularVelocity", (0, 0, 0))
        if link.name in free:
            linear -= np.cross(angular, np.asarray(reading.parts.bodies[link.name].com))
            v[free[link.name]] = np.r_[link.pose.matrix @ linear, angular]
        elif linear.any() or angular.any():
            reading.note("ignored", prim, "its velocity, since it has no free joint")
    if any(targets.values()) or any(map(np.any, v.values())):
        reading.builder.add_keyframe("start", v=v, ctrl=targets)
