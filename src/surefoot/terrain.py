"""Height fields, and the makers of slopes, steps and rough ground."""

from surefoot.model.terrain import Terrain, rough, slope, steps

__all__ = ["Terrain", "rough", "slope", "steps"]
