"""Collect a scene's parts, and make a `Model` of them. Start at `scene.py`."""
