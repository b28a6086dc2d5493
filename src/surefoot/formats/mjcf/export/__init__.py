"""Describe a model to MuJoCo."""
