"""The programs that run a block of worlds through a stretch of controls, forwards or backwards."""
