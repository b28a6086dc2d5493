"""Newton's method, its adjoint, and the linear solvers that give their directions."""
