"""The common part of costs between two points, on segments that may differ from world to world."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surefoot.compiler import Array, argument, detached, lookup, loop, zero
from surefoot.physics.coupling import Link
from surefoot.physics.spatial import ArticulatedInertia, Force, Motion
from surefoot.physics.vectors import ZERO, Mat3, Sym3, Vec3
from surefoot.physics.world import World


def as_lookup(motions: Array[Motion]) -> Array[Motion]:
    copy = lookup(Motion, "segments")
    for segment in loop(0, argument("segments")):
        copy[segment] = motions[segment]
    return copy


def stiffening(curvature: Sym3, arm: Vec3, exact: bool) -> ArticulatedInertia:
    """What a curvature at a point adds to its segment. For the padding see `implicit_gradient`."""
    added = ArticulatedInertia(zero(Sym3), zero(Mat3), curvature).acting_at(arm)
    return detached(added.padded() if exact else added)


@contextmanager
def pushing(world: World, exact: bool) -> Iterator[Callable[[Link, Vec3, Sym3], None]]:
    """Yield a function that applies an impulse to a link's second point, and back on its first."""
    loads, stiffenings = lookup(Force, "segments"), lookup(ArticulatedInertia, "segments")
    loads.clear()
    stiffenings.clear()

    def push(link: Link, impulse: Vec3, curvature: Sym3) -> None:
        assert world.coupling
        ends = (link.first, link.first_arm, impulse), (link.second, link.second_arm, -impulse)
        for segment, arm, load in ends:
            loads.add(segment, Force(ZERO, load).acting_at(arm))
            stiffenings.add(segment, stiffening(curvature, arm, exact))
        world.coupling.add(link, curvature)

    yield push
    for segment in loop(1, argument("segments")):
        world.dynamics.load.add(segment, loads[segment])
        world.hessian.on_segment.add(segment, stiffenings[segment])
