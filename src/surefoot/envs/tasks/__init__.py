"""The built-in tasks. Each is one file, and one line of `BUILT_IN` in `registry.py`.

`course.py`, `gym_models.py`, `vectors.py` and `walking.py` hold what several of them use.
"""
