"""Where rays meet shapes. `scene.py` is the place to start."""
