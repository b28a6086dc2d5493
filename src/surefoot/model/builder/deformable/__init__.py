"""Cables, cloth, solids and soil in a builder. `methods.py` has the calls."""
