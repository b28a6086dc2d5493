"""All the tables of this package."""

from surefoot.physics.deformable import elasticity, materials, rods, ruts, soil, vertices
from surefoot.physics.deformable.collision import tables as surfaces
from surefoot.physics.layout import Layout, Tables


def tables(layout: Layout) -> Tables:
    found = vertices.tables(layout) | ruts.tables(layout)
    if layout.model.nsoil:
        found |= soil.tables(layout)
    if layout.model.ndeformable:
        found |= materials.tables(layout) | rods.tables(layout)
    if layout.is_of_mesh.any():
        found |= elasticity.tables(layout) | surfaces.tables(layout)
    return found
