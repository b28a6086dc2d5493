"""One shape of each convex type, and scenes of loose bodies."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

import surefoot as sf

_POINTS = np.random.default_rng(1).normal(size=(20, 3))
PEBBLE = _POINTS / np.linalg.norm(_POINTS, axis=1, keepdims=True) * [0.12, 0.09, 0.07]
PEBBLE -= (PEBBLE.max(axis=0) + PEBBLE.min(axis=0)) / 2
SHAPES = {
    "sphere": {"size": 0.08},
    "capsule": {"size": (0.05, 0.09)},
    "cylinder": {"size": (0.08, 0.06)},
    "ellipsoid": {"size": (0.11, 0.08, 0.06)},
    "box": {"size": (0.1, 0.07, 0.05)},
    "hull": {"vertices": PEBBLE},
}
PAIRS = list(itertools.combinations_with_replacement(SHAPES, 2))


def add_loose(builder, kind, position=(0, 0, 0), rotation=(1, 0, 0, 0), mass=1.0, **options):
    name = f"{kind}{len(builder.parts.bodies)}"
    builder.add_joint(
        builder.add_body(name, position=position, rotation=rotation, mass=mass), "free"
    )
    builder.add_shape(
        name, kind, **({} if {"size", "vertices"} & options.keys() else SHAPES[kind]), **options
    )
    return name


def with_every_family(builder):
    """Build it with some shapes far away, so that many tests share one kernel."""
    builder.add_body("far", position=(50, 0, 50))
    for kind in ("ellipsoid", "box", "hull", "sphere"):
        builder.add_shape("far", kind, **SHAPES[kind])
    builder.add_shape("far", "heightfield", (1, 1), heights=np.zeros((2, 2)))
    return builder.build()


def two_bodies(kinds, **material):
    builder = sf.Builder(gravity=(0, 0, 0))
    for kind in kinds:
        add_loose(builder, kind, **material)
    return with_every_family(builder)


def random_turns(rng, count):
    return Rotation.random(count, rng=rng).as_quat(scalar_first=True)


def nearest(contacts, worlds):
    """The row of each world's least distance."""
    order = np.lexsort((contacts.distance, contacts.world))
    found, first = np.unique(contacts.world[order], return_index=True)
    assert len(found) == worlds
    return order[first]


def pile(worlds, **material):
    """One of each shape, just above a rough tray, in other poses for each world."""
    builder, rng = sf.Builder(), np.random.default_rng(0)
    heights = rng.uniform(-0.02, 0.02, (9, 9)) + 0.1 * (np.linspace(-1, 1, 9)[:, None] ** 2)
    builder.add_shape("world", "heightfield", (0.6, 0.6), heights=heights, **material)
    builder.add_ground(**material)
    for kind in SHAPES:
        add_loose(builder, kind, **material)
    places = np.indices((2, 1, 3)).reshape(3, -1).T * 0.2 + [-0.1, 0, 0.13]
    shuffled = np.array([rng.permutation(places) for _ in range(worlds)])
    turns = random_turns(rng, 6 * worlds).reshape(worlds, 6, 4)
    return builder.build(), np.dstack([shuffled, turns]).reshape(worlds, -1)


def dropped_pile():
    model, q = pile(worlds=1)
    return model.replace(default_q=q[0])


def beads(count=12):
    """Bouncy particles in a narrow shaft. Every third is tied to the one before."""
    builder, rng, bouncy = sf.Builder(), np.random.default_rng(0), {"restitution": 0.8}
    builder.add_ground(**bouncy)
    for side in (-1, 1):
        turn = (1, 0, side, 0)
        builder.add_shape("world", "plane", position=(-0.07 * side, 0, 0), rotation=turn, **bouncy)
    for k, cell in enumerate(np.indices((count // 4, 2, 2)).reshape(3, -1).T[:, ::-1]):
        place = 0.066 * cell + [-0.033, 0, 0.035] + rng.uniform(-0.002, 0.002, 3)
        builder.add_particle(f"bead{k}", place, mass=rng.uniform(0.1, 0.3), radius=0.03, **bouncy)
        if k % 3 == 2:
            builder.add_spring(f"bead{k - 1}", f"bead{k}", 50.0, damping=0.1)
    return builder.build()
