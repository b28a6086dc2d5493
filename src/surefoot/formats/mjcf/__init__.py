"""Read MuJoCo's MJCF. `reader.py` lists the stages, and `docs/mjcf.md` states each rule."""
