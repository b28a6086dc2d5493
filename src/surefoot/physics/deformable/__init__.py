"""Cables, cloth, soft solids and soil. `docs/deformables.md` gives their laws."""
