"""Models with shapes that touch one another, and a concave mesh."""

import numpy as np
import trimesh

import surefoot as sf

HEIGHTS = np.random.default_rng(0).uniform(-0.3, 0.1, (4, 6))
TETRAHEDRON = 0.1 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def ell():
    """Three unit cubes, in a box of 2 × 2 × 1 that is hollow around (1.5, 1.5)."""
    outline = np.array([[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]], float)
    fan = [[0, k, k + 1] for k in range(1, 5)]
    return trimesh.creation.extrude_triangulation(outline, np.array(fan), 1.0)


def playground():
    """It leaves no table empty that describes shapes, springs or what touches what."""
    builder = sf.Builder()
    builder.add_shape("world", "heightfield", (1, 1), heights=np.ones((2, 3)), position=(9, 0, 0))
    builder.add_shape("world", "heightfield", (2, 3), heights=HEIGHTS, restitution=0.5)
    builder.add_particle("bead", (0.3, 0, 1), mass=0.2, radius=0.05, group=2**31, mask=3)
    builder.add_joint(builder.add_body("egg", position=(1, 0, 1), rotation=(4, 1, 2, 3)), "free")
    builder.add_shape("egg", "ellipsoid", (0.1, 0.2, 0.3), position=(0, 0.1, 0))
    builder.add_body("sled", position=(-1, 0.5, 2), rotation=(1, 2, 3, 4))
    builder.add_joint("sled", "translational", damping=0.1, stiffness=2.0)
    builder.add_shape("sled", "box", (0.1, 0.2, 0.1), rotation=(1, 0, 1, 0))
    builder.add_joint(builder.add_body("flag", "sled", position=(0, 0, 0.3)), "revolute", default=1)
    builder.add_shape("flag", "hull", vertices=TETRAHEDRON, position=(0.1, 0, 0))
    builder.add_spring("bead", "egg", 40.0, damping=0.3, length=0.5, anchors=[(0, 0, 0), (0, 0, 1)])
    builder.add_spring("world", "sled", 7.0)
    builder.add_actuator("sled", dof=1)
    builder.exclude("egg", "flag")
    return builder.build()


def tangle(seed, bodies=8, surfaces_move=True):
    """Random trees, robots, groups and exclusions, with every shape inside every other."""
    rng, scene = np.random.default_rng(seed), sf.Builder()

    def material():
        return {name: int(rng.choice([1, 1, 1, 0, 2, 3, 2**31])) for name in ("group", "mask")}

    for self_collision in (False, True):
        builder, is_static = sf.Builder(self_collision=self_collision), {"world": True}
        for k in range(bodies):
            parent = str(rng.choice(["world", *is_static]))
            loose = ["free", "translational"] if parent == "world" else []
            joint = str(rng.choice(["fixed", "fixed", "revolute", "ball", *loose]))
            builder.add_joint(builder.add_body(f"{k}", parent, mass=1, inertia=(1, 1, 1)), joint)
            is_static[f"{k}"] = is_static[parent] and joint == "fixed"
        for name in is_static:
            for _ in range(rng.integers(3)):
                builder.add_shape(name, "sphere", 1, position=rng.random(3) / 4, **material())
            if rng.random() < 0.4 and (surfaces_move or is_static[name]):
                builder.add_shape(name, "plane", **material())
        for _ in range(3):
            builder.exclude(*rng.choice(list(is_static), 2, replace=False).tolist())
        scene.add_builder(builder, prefix=f"{self_collision}/")
    return scene.build()
