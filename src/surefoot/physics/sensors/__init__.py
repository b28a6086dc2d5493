"""The readers of each type of sensor. `outputs/sensors.py` puts their readings side by side."""
