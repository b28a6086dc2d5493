"""Friction that differs by direction, in MuJoCo's contact frame.

The impulse lies on an ellipse, where it dissipates most: −n D² w / |D w|, for the slip w and the
diagonal D of the two coefficients. That is isotropic friction on a slip that is squeezed along the
slipperier tangent, with its impulse squeezed alike. So the solver needs no other law.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Real,
    argument,
    function,
    lookup,
    loop,
    maximum,
    scratch,
    table,
    where,
)
from surefoot.physics.forces.materials import Coefficients
from surefoot.physics.jacobians.contacts import Contacts
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.multibody.kinematics import Kinematics
from surefoot.physics.multibody.spatial import Force, Motion, SpatialMatrix
from surefoot.physics.vectors import AXES, Mat3, Sym3, Vec3
from surefoot.physics.world import World

_UPRIGHT = 1e-10  # the squared sine within which a capsule's axis gives no tangent


@dataclass(slots=True)
class _Ratios:
    """The friction along the second tangent, over that along the first."""

    sliding: Real
    rolling: Real


@dataclass(slots=True)
class Squeeze:
    """A symmetric map of a contact's motion, which leaves what is along the normal as it is."""

    angular: Sym3
    linear: Sym3
    gains: _Ratios  # the greater of the two coefficients, over the first

    def coefficients(self, first: Coefficients) -> Coefficients:
        sliding, rolling = self.gains.sliding * first.sliding, self.gains.rolling * first.rolling
        return Coefficients(sliding, first.torsional, rolling)

    def motion(self, motion: Motion) -> Motion:
        return Motion(self.angular @ motion.angular, self.linear @ motion.linear)

    def force(self, force: Force) -> Force:
        return Force(self.angular @ force.angular, self.linear @ force.linear)

    def slope(self, slope: SpatialMatrix) -> SpatialMatrix:
        half = SpatialMatrix(*map(self.force, slope)).transposed
        return SpatialMatrix(*map(self.force, half)).transposed


def tables(layout: Layout) -> Tables:
    types = np.array(layout.model.shape_types, str)
    return {f"shape_is_{kind}": (types == kind).astype(float) for kind in ("plane", "capsule")}


@function
def squeezes(
    world: World, kinematics: Kinematics, lists: Sequence[Contacts]
) -> list[Array[Squeeze]]:
    """For each list, each contact's `Squeeze`."""
    of_shape, of_pair = (_ratios(world, owner) for owner in ("shape", "pair"))
    axes = lookup(Vec3, "nshape")
    for shape in loop(0, argument("nshape")):
        rigid = world.rigid_bodies.of_body[table("shape_body", Index)[shape]]
        axes[shape] = kinematics.orientation[rigid] @ world.shapes.solid[shape].axes.z
    found = [scratch(Squeeze, contacts.capacity) for contacts in lists]
    for contacts, own in zip(lists, found, strict=True):
        for contact in contacts.each():
            (first, second, _), normal = contacts.where_is(contact), contacts.points[contact].normal
            one, other = of_shape[first], of_shape[second]
            ratios = _Ratios(one.sliding * other.sliding, one.rolling * other.rolling)
            if world.features.has_pairs:
                pair = contacts.pairing(contact).named_pair
                ratios = where(pair < 0, ratios, of_pair[maximum(pair, 0)])
            tangent = _first_tangent(normal, first, second, axes)
            own[contact] = _squeeze(Mat3(normal, tangent, normal.cross(tangent)), ratios)
    return found


def _ratios(world: World, owner: str) -> Array[_Ratios]:
    found = lookup(_Ratios, f"n{owner}")
    sliding, rolling = (world.parameters[f"{owner}_{x}anisotropy"] for x in ("", "rolling_"))
    for row in loop(0, argument(f"n{owner}")):
        found[row] = _Ratios(sliding[row], rolling[row])
    return found


def _first_tangent(normal: Vec3, first: Real, second: Real, axes: Array[Vec3]) -> Vec3:
    """For a capsule on a plane, the tangent along its axis.

    Otherwise it is the one nearest to y, or to z if the normal is near y.
    """

    def tangent_along(direction: Vec3, otherwise: Vec3) -> Vec3:
        tangent = direction.across(normal)
        return where(tangent.dot(tangent) > _UPRIGHT, tangent, otherwise)

    usual = where(abs(normal.y) < 0.5, AXES[1], AXES[2]).across(normal)
    is_plane, is_capsule = table("shape_is_plane", Real), table("shape_is_capsule", Real)
    is_skate = is_plane[first] * is_capsule[second] + is_plane[second] * is_capsule[first] > 0
    axis = axes[where(is_plane[first] > 0, second, first)]
    tangent = where(is_skate, tangent_along(axis, tangent_along(AXES[0], usual)), usual)
    # For a nearly upright capsule, rounding leaves part of the tangent along the normal.
    return tangent.normalised().across(normal).normalised()


def _squeeze(frame: Mat3, ratios: _Ratios) -> Squeeze:
    gains = _Ratios(maximum(ratios.sliding, 1), maximum(ratios.rolling, 1))
    normal, first, second = (Sym3.outer(axis, axis) for axis in frame)
    angular = normal + (1 / gains.rolling) * (first + ratios.rolling * second)
    return Squeeze(angular, normal + (1 / gains.sliding) * (first + ratios.sliding * second), gains)
