"""Turn the XML of an MJCF file into elements with their defaults, names and poses."""
