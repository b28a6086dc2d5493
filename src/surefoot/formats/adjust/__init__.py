"""Apply the options of `load` to a robot that has been read, whatever its format."""
