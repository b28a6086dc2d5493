"""Calls as differentiable operations of PyTorch and JAX."""
