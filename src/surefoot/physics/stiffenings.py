"""What costs add to the inertias of segments, most of which get nothing."""

from surefoot.compiler import Index, Variable, argument, branch, index, loop, scratch
from surefoot.physics.spatial import ArticulatedInertia


class Stiffenings:
    """A block skips the segments on which none of its worlds has any.

    A world that has none holds −0, the one number whose addition changes no bit.
    """

    def __init__(self) -> None:
        self._sums = scratch(ArticulatedInertia, "segments")
        self._is_used = scratch(Index, "segments")
        for segment in loop(0, argument("segments")):
            self._empty(segment)

    def clear(self) -> None:
        """For every world of the block, so it must not be under `when`."""
        for segment in loop(0, argument("segments")):
            with branch(self._is_used[segment] > 0):
                self._empty(segment)

    def add(self, segment: Index, stiffening: ArticulatedInertia) -> None:
        self._sums.add(segment, stiffening)
        self._is_used[segment] = index(1)

    def added_to(self, inertia: ArticulatedInertia, segment: Index) -> ArticulatedInertia:
        total = Variable(inertia)
        with branch(self._is_used[segment] > 0):
            total.add(self._sums[segment])
        return total.get()

    def _empty(self, segment: Index) -> None:
        width = self._sums.buffer.width
        for k in range(width):
            self._sums.flat[segment * width + k] = -0.0
        self._is_used[segment] = index(0)
