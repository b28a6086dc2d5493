"""The built-in tasks. Each is one file, and one line of `BUILT_IN` in `registry.py`."""
