"""A task as an environment of Gymnasium, Stable-Baselines3, PyTorch or JAX."""
