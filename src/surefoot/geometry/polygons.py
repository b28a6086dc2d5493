"""Cut a face of a mesh into triangles that cover it once, even if it is concave."""

import math
from collections.abc import Sequence

MAX_CONCAVE_CORNERS = 2000  # the time to cut a concave face grows at least as their square

Point = Sequence[float]


def triangulate(corners: Sequence[Point]) -> list[tuple[int, int, int]]:
    """Cut by ear clipping. The triangles index `corners`, and turn the same way as the face."""
    flat, count = _flattened(corners), len(corners)
    # Only a corner that is not convex can lie within an ear.
    turns = [_turn(flat[i - 2], flat[i - 1], flat[i]) for i in range(count)]
    dents = [flat[i - 1] for i in range(count) if turns[i] <= 0]
    if count > MAX_CONCAVE_CORNERS and dents:
        raise ValueError(f"a concave face has over {MAX_CONCAVE_CORNERS:,} corners")
    left, triangles, at, misses = list(range(count)), [], 0, 0
    # A warped quad's volume depends on the cut. MuJoCo's is along the shorter diagonal.
    if count == 4 and math.dist(*corners[::2]) >= math.dist(*corners[1::2]):
        at = 1
    while len(left) > 2:
        a, b, c = (left[(at + step) % len(left)] for step in range(3))
        if misses < len(left) and not _is_ear(flat[a], flat[b], flat[c], dents):
            at, misses = (at + 1) % len(left), misses + 1
            continue
        # What has no ear has no area or crosses itself, and becomes a fan.
        misses = 0 if misses < len(left) else misses
        triangles.append((a, b, c))
        left.remove(b)
        at = left.index(a)
    return triangles


def _flattened(corners: Sequence[Point]) -> list[Point]:
    """Project along the axis that shows the most area, so that the face is anticlockwise."""
    views: list[list[Point]] = [
        [(each[u], each[v]) for each in corners] for u, v in ((0, 1), (1, 2), (2, 0))
    ]
    areas = [sum(_turn(x[0], x[i - 1], x[i]) for i in range(2, len(x))) for x in views]
    view = views[areas.index(area := max(areas, key=abs))]
    return view if area > 0 else [each[::-1] for each in view]


def _is_ear(a: Point, b: Point, c: Point, dents: list[Point]) -> bool:
    # A face with a hole passes twice through the corners that join the hole to its outline.
    return _turn(a, b, c) > 0 and not any(
        _turn(a, b, p) >= 0 and _turn(b, c, p) >= 0 and _turn(c, a, p) >= 0 and p not in (a, b, c)
        for p in dents
    )


def _turn(a: Point, b: Point, c: Point) -> float:
    """Twice the triangle's area, positive if it is anticlockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
