"""Add each kind of MJCF element to the builder."""
