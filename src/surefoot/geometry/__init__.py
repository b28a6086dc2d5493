"""Meshes, hulls, poses and solids, in NumPy."""
