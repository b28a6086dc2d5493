"""XML elements that know their place in a file, for URDF and MJCF alike."""
