"""Describe what is simulated: `SceneBuilder` collects parts, and `Model` holds them as tables."""
