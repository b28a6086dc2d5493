"""The nearest points of a point and a triangle, or of two edges, and whether they pass through."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from surefoot.compiler import Mask, Real, Variable, clip, loop, minimum, nowhere, real, when, where
from surefoot.physics.vectors import TINY, ZERO, Vec3

_PARALLEL = 1e-4  # the squared sine between two edges that have no common normal
_SECANTS = 4  # iterations of the search for the time of a crossing


class Nearest(NamedTuple):
    weights: list[Real]  # of the four points, whose weighted sum is the `offset`
    offset: Vec3  # from the second primitive to the first
    face: Vec3  # the triangle's unit normal, or the edges' common one, in either direction
    has_face: Mask

    @property
    def height(self) -> Real:
        return self.face.dot(self.offset)

    @property
    def aside(self) -> Vec3:
        """The offset's part along the face: zero unless a nearest point is on a border."""
        return self.offset - self.height * self.face

    def normal(self, is_round: Mask, insets: Sequence[Vec3]) -> Vec3:
        """The offset's direction, or for thin things the face's, lest they catch on every edge.

        The face's sign is judged with each point moved by its inset, so it holds at zero distance.
        """
        side = self.height + self.face.dot(self.of(insets))
        return where(is_round, self.offset.normalised(), where(side < 0, -1, 1) * self.face)

    def of(self, values: Sequence[Vec3]) -> Vec3:
        """The same weighted sum of other values."""
        return sum(
            (w * (x - values[3]) for w, x in zip(self.weights[:3], values, strict=False)), ZERO
        )


Primitives: TypeAlias = Callable[[Sequence[Vec3]], Nearest]


def _foot(point: Vec3, edge: Vec3) -> Real:
    """The point of an edge that is nearest to `point`, as a share of the edge from its start."""
    return clip(point.dot(edge) / (edge.dot(edge) + TINY), 0, 1)


def point_and_triangle(points: Sequence[Vec3]) -> Nearest:
    point, first, second = (points[k] - points[1] for k in (0, 2, 3))
    normal = first.cross(second)
    turned = (1 / (normal.dot(normal) + TINY)) * point.cross(normal)
    u, v, third = -turned.dot(second), turned.dot(first), _foot(point - first, second - first)
    is_inside = minimum(minimum(u, v), 1 - u - v) >= 0
    borders = [(_foot(point, first), real(0)), (real(0), _foot(point, second)), (1 - third, third)]

    def on_border(s: Real, t: Real) -> Vec3:
        """The point's two coordinates in the triangle, and its squared distance."""
        miss = point - s * first - t * second
        return Vec3(s, t, miss.dot(miss))

    best = on_border(*borders[0])
    for border in borders[1:]:
        own = on_border(*border)
        best = where(own.z < best.z, own, best)
    u, v = where(is_inside, u, best.x), where(is_inside, v, best.y)
    has_face = normal.dot(normal) > _PARALLEL**2 * first.dot(first) * second.dot(second)
    weights = [real(1), u + v - 1, -u, -v]
    return Nearest(weights, point - u * first - v * second, normal.normalised(), has_face)


def two_edges(points: Sequence[Vec3]) -> Nearest:
    one, other, apart = points[1] - points[0], points[3] - points[2], points[2] - points[0]
    normal = one.cross(other)
    has_face = normal.dot(normal) > _PARALLEL * one.dot(one) * other.dot(other)
    on_line = apart.cross(other).dot(normal) / (normal.dot(normal) + TINY)
    s = where(has_face, clip(on_line, 0, 1), 0.5)
    t = _foot(s * one - apart, other)
    s = _foot(apart + t * other, one)
    weights = [1 - s, s, t - 1, -t]
    return Nearest(weights, s * one - apart - t * other, normal.normalised(), has_face)


def cross(
    primitives: Primitives, points: Sequence[Vec3], travels: Sequence[Vec3], within: Real
) -> Mask:
    """Whether they come `within` a distance at a time when all four points are in one plane."""

    def moved(time: Real | float) -> list[Vec3]:
        return [
            (x - points[0]) + time * (d - travels[0]) for x, d in zip(points, travels, strict=True)
        ]

    def volume(time: Real | float) -> Real:
        _, a, b, c = moved(time)
        return a.dot(b.cross(c))

    found, first, last = Variable(nowhere()), volume(0.0), volume(1.0)
    with when((first < 0) & (last > 0) | (first > 0) & (last < 0)):
        # The Illinois method. The third entries are unused.
        old, new = Variable(Vec3.of(0, first, 0)), Variable(Vec3.of(1, last, 0))
        for _ in loop(0, _SECANTS):
            a, b = old.get(), new.get()
            time = clip(b.x - b.y * (b.x - a.x) / (b.y - a.y + TINY), 0, 1)
            there = volume(time)
            keeps_sign = (there < 0) & (b.y < 0) | (there > 0) & (b.y > 0)
            old.set(where(keeps_sign, Vec3.of(a.x, a.y / 2, 0), b))
            new.set(Vec3.of(time, there, 0))
        offset = primitives(moved(new.get().x)).offset
        found.set(offset.dot(offset) < within * within)
    return found.get()
