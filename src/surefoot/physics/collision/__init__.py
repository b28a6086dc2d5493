"""Find where shapes touch now, or may before the part ends. Start at `detection.py`."""
