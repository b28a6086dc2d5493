"""Read robot files into a builder."""
