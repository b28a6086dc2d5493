"""Rigid bodies on joints: where they are, how they move, and what impulse that takes."""
