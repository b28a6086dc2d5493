"""Meshes and scenes for the tests of cables, cloth, solids and soil."""

import itertools

import numpy as np

import surefoot as sf
from surefoot.geometry.elements import edges_of, measures

G = 9.81
CLOTH = {"thickness": 1e-3, "density": 300.0, "young": 1e5}
FOAM = {"density": 300.0, "young": 5e4}
ROPE = {"radius": 0.005, "density": 1000.0, "young": 1e7}


def sheet(count, width, centre=(0, 0, 0), alternating=False):
    """A level square. Its diagonals all run one way, or alternate."""
    i, j = np.indices((count, count)).reshape(2, -1)
    vertices = np.c_[np.c_[i, j] * width / (count - 1) - width / 2, 0 * i] + centre
    a = np.flatnonzero((i < count - 1) & (j < count - 1))
    b, c, d = a + count, a + count + 1, a + 1
    is_other = (alternating * (i + j)[a] % 2 > 0)[:, None]
    return vertices, np.where(is_other, np.c_[a, b, d, b, c, d], np.c_[a, b, c, a, c, d]).reshape(
        -1, 3
    )


def block(counts, size, centre=(0, 0, 0)):
    """Each cell is Kuhn's six tetrahedra."""
    places, numbers = (
        np.indices(counts).reshape(3, -1).T,
        np.arange(np.prod(counts)).reshape(counts),
    )
    vertices = (places / (np.array(counts) - 1) - 0.5) * size + centre
    strides, firsts = (
        numbers[1, 0, 0] * np.r_[1, 0, 0] + [0, counts[2], 1],
        numbers[:-1, :-1, :-1].ravel(),
    )
    paths = np.array([np.cumsum([0, *order]) for order in itertools.permutations(strides)])
    cells = (firsts[:, None, None] + paths).reshape(-1, 4)
    return vertices, np.where(measures(vertices, cells)[:, None] < 0, cells[:, [1, 0, 2, 3]], cells)


def line(count, length, start=(0, 0, 0)):
    return np.linspace(0, length, count + 1)[:, None] * [1, 0, 0] + start


def vertices_of(sim, state, name="it"):
    return sim.measure(state, outputs=["vertex_position"]).vertex_position[name]


def settled(builder, seconds, ctrl=None, **options):
    sim = sf.Simulator(builder.build(), on_failure="raise", **options)
    return sim, sim.step(sim.state(), ctrl, round(seconds / sim.dt))


def piercings(points, triangles, segments=None):
    """How many of the `segments`, which are by default its own edges, pass through a mesh."""
    points, edges = points.astype(float), edges_of(triangles)
    start, end = points[edges.T] if segments is None else segments
    corners = points[triangles.T]
    normals = np.cross(corners[1] - corners[0], corners[2] - corners[0])
    before, after = (x @ normals.T - (corners[0] * normals).sum(axis=1) for x in (start, end))
    i, j = np.nonzero(before * after < 0)
    hits = start[i] + (before[i, j] / (before[i, j] - after[i, j]))[:, None] * (end - start)[i]
    sides = [
        (np.cross(corners[k][j] - corners[k - 1][j], hits - corners[k - 1][j]) * normals[j]).sum(1)
        > 0
        for k in range(3)
    ]
    if segments is None:
        sides.append(~(edges[i][:, :, None] == triangles[j][:, None]).any(axis=(1, 2)))
    return int(np.all(sides, axis=0).sum())


def everything():
    """A folded cloth and a cable that hang on a wheel, and a solid, all on soil."""
    builder = sf.Builder("soft")
    builder.add_soil((0.6, 0.4), cell=0.04, soil="hard")
    builder.add_body("wheel", position=(0.01, 0.003, 0.048), mass=2.0)
    builder.add_joint("wheel", "free")
    builder.add_shape("wheel", "cylinder", (0.05, 0.03), rotation=(1, 1, 0, 0))
    builder.add_shape("world", "box", (0.02, 0.03, 0.02), position=(0.14, 0.01, 0.02))
    vertices, triangles = sheet(5, 0.2, (0.08, 0, 0.101))
    is_folded = vertices[:, 0] > 0.15
    vertices[is_folded] += [-0.085, 0.004, 0.003]
    builder.add_cloth("cloth", vertices, triangles, **CLOTH, friction=0.5)
    builder.add_solid("solid", *block((2, 2, 3), 0.06, (-0.1, 0, 0.031)), **FOAM, friction=0.5)
    builder.add_cable("cable", line(4, 0.16, (-0.2, 0.005, 0.068)), **ROPE)
    builder.pin("cable", -1, "wheel")
    builder.pin("cloth", 0, "wheel")
    return builder.build()
