"""Work out a body's mass from its MassAPI and its colliders, by the precedence of UsdPhysics."""

from dataclasses import replace

import numpy as np

from surefoot.formats.messages import listed
from surefoot.formats.usd.colliders import Collider, Piece
from surefoot.formats.usd.links import Link
from surefoot.formats.usd.prim import Prim
from surefoot.formats.usd.reading import Reading
from surefoot.geometry import solids
from surefoot.geometry.mass_properties import NEGLIGIBLE, MassProperties, primitive, total
from surefoot.geometry.pose import Pose
from surefoot.model.builder.tables import WATER

_RADIUS = 0.1  # m, of the ball that UsdPhysics takes a body without colliders for


def body_mass(reading: Reading, link: Link, colliders: list[Collider]) -> MassProperties:
    assert link.prim
    found = [_of_collider(reading, each, _density(reading, link.prim)) for each in colliders]
    heavy = [each for each in found if each.mass > NEGLIGIBLE]
    own = _with_mass_api(reading, link.prim, link, total(heavy) if heavy else MassProperties())
    if not own.mass:
        reading.note("assumed", link.prim, "has no mass and no collider, so it weighs nothing")
    elif not own.moments.any():
        reading.note("assumed", link.prim, f"has no inertia, so it is a ball of {_RADIUS} m radius")
        own = replace(own, moments=np.full(3, 0.4 * own.mass * _RADIUS**2))
    if (nearest := solids.nearest_physical_inertia(np.diag(own.moments))) is None:
        return own
    before, after = listed(own.moments), listed(nearest.diagonal())
    # A flat body's moments round to either side of what is possible.
    if np.abs(nearest.diagonal() - own.moments).max() > 1e-6 * own.moments.max():
        fault = f"no body has an inertia with principal moments {before}"
        reading.repair(link.prim, fault, f"they become {after}")
    return replace(own, moments=nearest.diagonal())


def _density(reading: Reading, prim: Prim) -> float:
    if "PhysicsMassAPI" not in prim.schemas:
        return 0.0
    return prim.amount("physics:density") * reading.kilogram / reading.metre**3


def _of_collider(reading: Reading, collider: Collider, inherited: float) -> MassProperties:
    prim, link = collider.prim, collider.link
    own = _density(reading, prim) or _density(reading, collider.holder)
    volumes = [each for each in map(_of_piece, collider.pieces) if each.mass > NEGLIGIBLE]
    solid = total(volumes) if volumes else MassProperties(frame=collider.pieces[0].pose)
    solid = solid.times(own or inherited or collider.density or WATER)
    return solid if prim is link.prim else _with_mass_api(reading, prim, link, solid)


def _of_piece(piece: Piece) -> MassProperties:
    """A piece's mass and inertia at a density of 1."""
    if piece.kind == "plane":
        return MassProperties()
    if piece.vertices is None:
        return primitive(piece.kind, piece.size, is_shell=False).at(piece.pose)
    return MassProperties.of(*solids.solid("hull", np.ones(3), piece.vertices)).at(piece.pose)


def _with_mass_api(
    reading: Reading, prim: Prim, link: Link, solid: MassProperties
) -> MassProperties:
    """Override `solid` by the prim's MassAPI, in which zeros and a centre at −∞ mean unset."""
    if "PhysicsMassAPI" not in prim.schemas:
        return solid
    if mass := reading.kilogram * prim.amount("physics:mass"):
        solid = solid.times(mass / solid.mass) if solid.mass else replace(solid, mass=mass)
    centre = solid.frame.position
    if not np.isneginf(prim.array("physics:centerOfMass", [-np.inf])).all():
        matrix, offset = reading.affine(prim)
        local = prim.numbers("physics:centerOfMass", (0, 0, 0))
        centre = link.pose.inverse.apply(offset + matrix @ local)
    moments = prim.numbers("physics:diagonalInertia", (0, 0, 0))
    axes = (
        link.pose.inverse
        @ reading.pose(prim)
        @ Pose(rotation=prim.rotation("physics:principalAxes"))
    )
    if (moments < 0).any():
        raise prim.error(f"physics:diagonalInertia must not be negative, but is {moments.tolist()}")
    if prim is link.prim and prim.array("newton:inertia").size:  # the whole tensor
        tensor = prim.numbers("newton:inertia", [0] * 6)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
        if tensor.any():
            return MassProperties.of(
                solid.mass, centre, tensor * reading.kilogram * reading.metre**2
            )
    if moments.any():
        moments = moments * reading.kilogram * reading.metre**2
        return MassProperties(solid.mass, Pose(centre, axes.rotation), moments)
    shift = centre - solid.frame.position
    inertia = solid.inertia + solid.mass * solids.point_inertia(shift) * solid.moments.any()
    return MassProperties.of(solid.mass, centre, inertia)


def scaled_to_total(reading: Reading, masses: list[MassProperties]) -> list[MassProperties]:
    """Scale the masses to add up to MuJoCo's `settotalmass`, if that is positive."""
    wanted = sum(x.number("mjc:compiler:setTotalMass") for x in reading.of_type("PhysicsScene")[:1])
    found = sum(each.mass for each in masses)
    return [each.times(wanted / found) for each in masses] if min(wanted, found) > 0 else masses
