"""What a force can act along: a coordinate, a row of coefficients, or a pair of points."""
