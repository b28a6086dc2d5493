"""The colours of the default robots, as red, green and blue."""

LIGHT, DARK = (0.82, 0.84, 0.88), (0.2, 0.4, 0.7)
