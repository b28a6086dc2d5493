"""Read mesh files, and cut them into convex pieces."""
