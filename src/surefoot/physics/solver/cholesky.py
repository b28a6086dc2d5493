"""Damped least squares over the dofs, by a dense factorisation that can be differentiated."""

from surefoot.compiler import Array, Index, Real, argument, function, loop, maximum, scratch


class NormalEquations:
    """Jᵀ J x = Jᵀ e. Only the matrix's lower triangle is kept."""

    def __init__(self) -> None:
        self._matrix, self.downhill = scratch(Real, "nv_squared"), scratch(Real, "nv")
        self.square = scratch(Real)  # of e
        for array in (self._matrix, self.downhill, self.square):
            array.clear()

    @function
    def add(self, jacobian: Array[Real], start: Index, error: Real, weight: Real) -> None:
        """A row of J, which begins at `start`, and its entry of e."""
        self.square.add(0, weight * error * error)
        for i in self.downhill.each():
            slope = weight * jacobian[start + i]
            self.downhill.add(i, slope * error)
            for j in loop(0, i + 1):
                self._matrix.add(i * argument("nv") + j, slope * jacobian[start + j])

    @function
    def solve(self, damping: Real, is_moved: Array[Real]) -> Array[Real]:
        """The x that is zero wherever `is_moved` is, by L D Lᵀ."""
        nv = argument("nv")
        scaled, lower = scratch(Real, "nv_squared"), scratch(Real, "nv_squared")  # L D, and L
        inverse, forward, x = (scratch(Real, "nv") for _ in range(3))
        for i in x.each():
            scaled[i * nv + i] = self._matrix[i * nv + i] + damping
            forward[i] = is_moved[i] * self.downhill[i]
            for j in loop(0, i):
                scaled[i * nv + j] = is_moved[i] * is_moved[j] * self._matrix[i * nv + j]
                for k in loop(0, j):
                    scaled.add(i * nv + j, -scaled[i * nv + k] * lower[j * nv + k])
                entry = lower[i * nv + j] = scaled[i * nv + j] * inverse[j]
                scaled.add(i * nv + i, -entry * scaled[i * nv + j])
                forward.add(i, -entry * forward[j])
            # Only rounding can make a pivot smaller than the damping.
            inverse[i] = 1 / maximum(scaled[i * nv + i], damping)
        for i in loop(0, nv, reverse=True):
            x[i] = forward[i] * inverse[i]
            for j in loop(i + 1, nv):
                x.add(i, -lower[j * nv + i] * x[j])
        return x
